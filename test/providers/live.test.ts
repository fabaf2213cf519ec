import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Task, Tool } from "effect-duplex"
import { OpenAiLive } from "effect-duplex/providers"
import { tone } from "effect-duplex/testkit"
import { logged, pass, reasonOf, settle } from "../support/harness.ts"
import { duplexServer as server, live } from "../support/live.ts"

const tool = (name, effect) => Tool.make(name, { description: `Does ${name}`, handler: () => effect })
const begun = [server.delegated("responses", "r1"), server.created("r1")]
const appended = (call, channel) => call.sent(`session.${channel}.append`)

describe("the session", () => {
  it.effect("starts with the default models, and gives the backend our tools and the hosted ones", () =>
    Effect.gen(function* () {
      const backend = { hostedTools: [{ type: "web_search" }] }
      const call = yield* live({ instructions: "Be brief.", tools: [tool("look", Effect.void)] }, { backend })
      const [{ session }] = call.sent("session.start")
      expect(session.model).toBe("gpt-live-1.1")
      expect(session.instructions).toMatch(/^Be brief\..*- look: Does look/s)
      expect(session.delegation.responses.tools).toMatchObject([{ name: "look" }, { type: "web_search" }])
    })
  )

  it.effect("gets a frame every 100 ms, with logged silence for the gaps", () =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* call.session.sendAudio(tone(300))
      yield* pass(1000)
      const sizes = call.sent("session.input_audio.append").map(({ audio }) => Buffer.from(audio, "base64").length)
      expect(sizes).toEqual(Array(10).fill(4800))
      const madeUp = (yield* logged(call.session, "audio.input")).filter((event) => event.syntheticSilence)
      expect(madeUp.reduce((bytes, { chunk }) => bytes + chunk.byteLength, 0)).toBe(7 * 4800)
    })
  )

  it.effect("groups the fragments of speakers who overlap", () =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* call.push(server.heard("I would", 0), server.said("Mm", 100), server.heard(" like tea.", 200))
      yield* call.push(server.said("-hm.", 300), server.said("Tea it is.", 1600))
      expect((yield* call.report).messages.map(({ text }) => text)).toEqual([
        "I would like tea.",
        "Mm-hm.",
        "Tea it is."
      ])
    })
  )

  it.effect("drops interrupted speech until the model pauses", () =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* call.push(server.speech, server.speech)
      yield* call.session.interrupt
      yield* call.push(server.speech, Array(4).fill(server.silence), server.speech)
      const streams = (yield* logged(call.session, "audio.output")).map(({ chunk }) => [
        chunk.streamId,
        chunk.byteLength / 48
      ])
      expect(streams).toEqual([
        ["live-1-1", 200],
        ["live-1-2", 100]
      ])
      expect(appended(call, "instructions")).toHaveLength(1)
    })
  )

  it.effect.each([true, false])("is finalized only if the vendor confirms the close: %s", (confirms) =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* call.push(server.billed(15), server.billed(15))
      const closing = yield* Effect.forkChild(call.session.close())
      yield* settle
      expect(call.sent("session.close")).toHaveLength(1)
      yield* confirms ? call.push(server.closed("close_requested", 21)) : pass(4000)
      yield* Fiber.join(closing)
      expect(yield* logged(call.session, "provider.closed")).toMatchObject([{ finalized: confirms }])
      expect((yield* call.report).usage).toMatchObject([{ seconds: confirms ? 21 : 15 }])
    })
  )

  it.effect("ends on a refused start or a spent quota, and goes on after other errors", () =>
    Effect.gen(function* () {
      const refused = yield* live({}, {}, [server.error("invalid_value")])
      expect((yield* refused.session.awaitEnd).error.code).toBe("invalid_value")
      const call = yield* live()
      yield* call.push(server.error("invalid_value"), server.error("insufficient_quota"))
      yield* pass(5000)
      expect((yield* call.report).errors.map((error) => error.recoverable)).toEqual([true, false])
    })
  )
})

describe("context", () => {
  it.effect.each(Object.entries({ instructions: "instructions", background: "thinking", say: "commentary" }))(
    "of the kind %s is split to the vendor's limit, and confirmed once all of it is",
    ([kind, channel]) =>
      Effect.gen(function* () {
        const call = yield* live()
        const text = "Größe 🎉 matters here. ".repeat(100)
        yield* call.session.appendContext({ kind, text })
        const pieces = appended(call, channel)
        expect(pieces.map(({ content }) => content).join("")).toBe(text)
        expect(pieces.every(({ content }) => content.isWellFormed() && Buffer.byteLength(content) <= 500)).toBe(true)
        yield* call.push(pieces.slice(1).map(server.appended))
        expect(yield* logged(call.session, "context.delivery")).toEqual([])
        yield* call.push(server.appended(pieces[0]))
        expect(yield* logged(call.session, "context.delivery")).toMatchObject([{ status: "acknowledged" }])
      })
  )

  it.effect("that is refused, or too large, fails", () =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* call.session.appendContext({ kind: "say", text: "Hello" })
      yield* call.push(server.error("invalid_value", appended(call, "commentary")[0].event_id))
      expect(yield* reasonOf(call.session.appendContext({ kind: "say", text: "x".repeat(300_001) }))).toBe("Refused")
      expect(yield* logged(call.session, "context.delivery")).toMatchObject([
        { status: "failed" },
        { status: "failed" }
      ])
    })
  )
})

describe("delegation", () => {
  it.effect("parallel calls get one request, once all are answered, and the backend's work is logged", () =>
    Effect.gen(function* () {
      const call = yield* live({ tools: [tool("fast", Effect.succeed(1)), tool("slow", Effect.sleep(2000))] })
      const search = { id: "ws1", type: "web_search_call" }
      yield* call.push(
        begun,
        ["added", "done"].map((phase) => server.nested(`response.output_item.${phase}`, { item: search })),
        server.call("c1", "fast"),
        server.call("c2", "slow"),
        server.completed("r1", { input_tokens: 30, output_tokens: 5, input_tokens_details: { cached_tokens: 10 } })
      )
      expect(call.sent("response.create")).toEqual([])
      yield* pass(2000)
      expect([call.results().length, call.sent("response.create").length]).toEqual([2, 1])
      expect(
        (yield* logged(call.session, "backend")).map(({ name, phase }) => `${name ?? "response"} ${phase}`)
      ).toEqual(["response started", "web_search started", "web_search completed", "response completed"])
      expect((yield* call.report).usage).toMatchObject([
        { source: "backend", tokens: { inputText: 20, cachedText: 10 } }
      ])
    })
  )

  it.effect("a task's progress and status are silent, and its result is to be said", () =>
    Effect.gen(function* () {
      const call = yield* live({ tools: [tool("book", Task.start(Effect.as(Tool.progress("halfway"), "booked")))] })
      yield* call.push(begun, server.call("c1", "book"), server.completed("r1"))
      yield* pass(100)
      const all = (channel) =>
        appended(call, channel)
          .map(({ content }) => content)
          .join("")
      expect(all("thinking")).toMatch(/"running".*"background".*halfway.*"completed"/)
      expect(all("commentary")).toMatch(/^{"type":"task.completed".*booked/)
    })
  )

  it.effect("a result that the backend no longer waits for goes to the voice, and a long one is cut to fit", () =>
    Effect.gen(function* () {
      const tools = [
        tool("slow", Effect.as(Effect.sleep(1000), "late")),
        tool("long", Effect.succeed("é".repeat(50_000)))
      ]
      const call = yield* live({ tools })
      yield* call.push(begun, server.call("c1", "slow"), server.nested("response.failed", { response: { id: "r1" } }))
      yield* pass(1000)
      expect(appended(call, "commentary")).toMatchObject([{ content: "The tool slow answered: late" }])
      yield* call.push(server.created("r2"), server.call("c2", "long"))
      expect(Buffer.byteLength(JSON.stringify(call.results()[0].item))).toBeLessThan(32_768)
      expect(call.results()[0].item.output).toMatch(/cut off/)
    })
  )

  it.effect("typed text goes to the backend, and the voice is told of it", () =>
    Effect.gen(function* () {
      const call = yield* live()
      yield* call.session.sendText("Hello")
      expect(
        call
          .frames()
          .slice(1)
          .map(({ type }) => type)
      ).toEqual(["response.item.create", "session.thinking.append", "response.create"])
    })
  )

  it.effect("to the client runs the host's handler on the caller's words", () =>
    Effect.gen(function* () {
      const handler = ({ request }) => Effect.succeed(`Did: ${request}`)
      const call = yield* live({ tools: [OpenAiLive.delegate({ description: "Anything", handler })] })
      expect(call.sent("session.start")[0].session.delegation).toEqual({ type: "client" })
      yield* call.push(server.heard("Check", 0), server.heard(" staging", 200), server.delegated("client"))
      expect(appended(call, "commentary")).toMatchObject([{ delegation_id: "d1", content: "Did: Check staging" }])
    })
  )
})
