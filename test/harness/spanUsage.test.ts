import { expect, it } from "@effect/vitest"
import { Effect, Tracer } from "effect"
import { advanceUntilDone, Simulator } from "effect-duplex/testkit"
import { cascadeCall } from "../support/cascade.ts"
import { gemini, google } from "../support/gemini.ts"
import { call, logged, pass, rig } from "../support/harness.ts"
import { duplexServer, live } from "../support/live.ts"
import { wires } from "../support/wires.ts"

/** Gives the test each `chat` span as an exporter would get it: as it was when it ended. */
const traced = (test) =>
  Effect.suspend(() => {
    const chats = []
    class Exported extends Tracer.NativeSpan {
      end(endTime, exit) {
        super.end(endTime, exit)
        if (!this.name.startsWith("chat")) return
        const tokens = ["input", "output"].map((side) => this.attributes.get(`gen_ai.usage.${side}_tokens`))
        chats.push({ tokens, ms: Number(endTime - this.startTime) / 1e6 })
      }
    }
    return Effect.withTracer(
      Effect.gen(() => test(chats)),
      Tracer.make({ span: (options) => new Exported(options) })
    )
  })

const tokensOf = (chats) => chats.map((chat) => chat.tokens)
const usageMetadata = (promptTokenCount, responseTokenCount) => ({ promptTokenCount, responseTokenCount })

it.effect.each(wires)("each chat span has the usage of its response on %s", (wire) =>
  traced(function* (chats) {
    const turns = ["One", "Two and more"].map((say) => ({ steps: [{ say, durationMs: 300 }] }))
    const { start } = yield* rig({ provider: Simulator.layerProvider({ wire, scenario: { turns } }) })
    const session = yield* advanceUntilDone(start())
    for (const text of ["Hi", "Go on"]) {
      yield* advanceUntilDone(Effect.andThen(session.sendText(text), Effect.sleep(4000)))
    }
    const used = (yield* logged(session, "usage$")).map(({ usage }) => usage).filter((usage) => usage.totalTokens > 0)
    expect(used).toHaveLength(2)
    expect(tokensOf(chats)).toEqual(used.map((usage) => [usage.inputTokens, usage.outputTokens]))
    yield* advanceUntilDone(session.close())
  })
)

it.effect("a cascade's chat span has the usage of its text model", () =>
  traced(function* (chats) {
    const finish = { type: "finish", reason: "stop", usage: { inputTokens: { total: 7 }, outputTokens: { total: 2 } } }
    const { type } = yield* cascadeCall({ answers: [["Good day.", finish]] })
    yield* type("Hi", 3000)
    expect(tokensOf(chats)).toEqual([[7, 2]])
  })
)

it.effect("a span that waits for Gemini's usage still ends when its response did", () =>
  traced(function* (chats) {
    const { push } = yield* gemini()
    yield* Effect.all([push(google.audio(900)), pass(200), push(google.generated), pass(700)])
    yield* push({ ...google.done, usageMetadata: usageMetadata(30, 5) })
    expect(chats).toEqual([{ tokens: [30, 5], ms: 200 }])
  })
)

it.effect("usage in the frame that starts Gemini's next remark is for the remark before", () =>
  traced(function* (chats) {
    const { push } = yield* gemini()
    const goesOn = google.content({ turnComplete: true, interactionStatus: "IN_PROGRESS" })
    yield* Effect.all([push(google.audio(100)), pass(100), push({ ...goesOn, usageMetadata: usageMetadata(1, 2) })])
    yield* Effect.all([
      push(google.audio(100)),
      pass(100),
      push({ ...google.done, usageMetadata: usageMetadata(3, 4) })
    ])
    expect(tokensOf(chats)).toEqual([
      [1, 2],
      [3, 4]
    ])
  })
)

it.effect("responses of Live's backend that overlap each get their own usage", () =>
  traced(function* (chats) {
    const { completed, created } = duplexServer
    const { push } = yield* live()
    yield* push(["a", "b", "c"].map(created))
    yield* push(completed("b", { input_tokens: 3, output_tokens: 4 }), completed("c"))
    yield* push(completed("a", { input_tokens: 1, output_tokens: 2 }))
    expect(tokensOf(chats)).toEqual([
      [3, 4],
      [undefined, undefined],
      [1, 2]
    ])
  })
)

it.effect("a span whose usage never comes is ended, and takes no other's", () =>
  traced(function* (chats) {
    const [active, idle] = ["active", "idle"].map((state) => ({ type: "response.state", state }))
    const used = (usage) => ({ type: "usage", source: "response", usage })
    const reply = used({ inputTokens: 1, outputTokens: 2, totalTokens: 3 })
    const fee = used({ inputTokens: 0, outputTokens: 0, totalTokens: 0, textItems: 1 })
    yield* Effect.scoped(
      Effect.flatMap(call(), ({ model }) =>
        Effect.all([model.emit(active, idle, fee, active), pass(50), model.emit(reply, reply, idle, active, idle)])
      )
    )
    expect(tokensOf(chats)).toEqual([
      [undefined, undefined],
      [2, 4],
      [undefined, undefined]
    ])
  })
)
