import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { EventStore, Guardrail, Harness, Policy, Session, Task, Tool, VoiceProvider } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { Replay, Shadow } from "effect-duplex/replay"
import { advanceUntilDone, providerConformance } from "effect-duplex/testkit"
import { caller, cascadeCall, fakeEngines, reportOf, wait } from "../support/cascade.ts"
import { rig } from "../support/harness.ts"
import { started } from "../support/records.ts"

const tool = (name, effect) =>
  Tool.make(name, {
    description: `Does ${name}`,
    parameters: Schema.Struct({ n: Schema.optional(Schema.Number) }),
    handler: () => effect
  })
const after = (ms, value) => Effect.delay(Effect.succeed(value), ms)

const { capabilities } = started

describe("a cascade conforms", () => {
  for (const { name, run, scenario } of providerConformance({ ...capabilities, reconfigures: true })) {
    const answers = scenario.turns.map(({ steps }) =>
      steps.map((step) => ("say" in step ? `${step.say} `.repeat(Math.ceil(step.durationMs / 1500)) : step))
    )
    it.effect(name, () => advanceUntilDone(Effect.provide(run, fakeEngines({ answers, hears: () => "Hi" }).provider())))
  }
})

describe("tools on a cascade", () => {
  it.effect("calls made together are answered together, and a model's repeated ids do not lose a call", () =>
    Effect.gen(function* () {
      const tools = [tool("a", after(100, "A")), tool("b", after(1000, { b: 1 }))]
      const answers = [
        ["Let me see.", { call: "a", arguments: { n: 1 } }, 300, { call: "b" }],
        ["", { call: "a" }]
      ]
      const { lines, seen, type } = yield* cascadeCall({ answers }, { tools })
      yield* type("Hi", 3000)
      expect(seen.requests[0].tools.map(({ description, jsonSchema }) => [description, jsonSchema.type])).toEqual([
        ["Does a", "object"],
        ["Does b", "object"]
      ])
      expect(seen.prompts[1].slice(1)).toEqual([
        ["user", "Hi"],
        ["assistant", 'Let me see.|{"n":1}|{}'],
        ["tool", '"A"|{"b":1}']
      ])
      expect((yield* lines).slice(2)).toEqual(["tool: a", "tool: b", "tool: a", "assistant: Fine."])
    })
  )

  it.effect("a slow call does not hold back a quick one's answer for long, and its result is told once", () =>
    Effect.gen(function* () {
      const tools = [tool("a", after(100, "A")), tool("b", after(9000, "slow result"))]
      const { lastPrompt, seen, type } = yield* cascadeCall({ answers: [[{ call: "a" }, { call: "b" }]] }, { tools })
      yield* type("Hi", 3500)
      expect(lastPrompt().at(-1)[1]).toMatch(/^"A"\|{"status":"running"/)
      yield* wait(7000)
      expect(seen.prompts).toHaveLength(3)
      expect(JSON.stringify(lastPrompt()).match(/slow result/g)).toHaveLength(1)
      expect(lastPrompt().at(-1)[1]).toMatch(/The tool b has answered: slow result/)
    })
  )

  it.effect("an unknown tool and wrong arguments fail the call, not the answer", () =>
    Effect.gen(function* () {
      const answers = [[{ call: "nope" }, { call: "a", arguments: { n: "x" } }]]
      const { lastPrompt, type } = yield* cascadeCall({ answers }, { tools: [tool("a", Effect.void)] })
      yield* type("Hi", 500)
      expect(lastPrompt().at(-1)[1]).toMatch(/unknown_tool.*invalid_arguments/)
    })
  )

  it.effect("a model that only ever calls tools is made to speak", () =>
    Effect.gen(function* () {
      const answers = (index) => (index < 16 ? [{ call: "a" }] : ["Done."])
      const { seen, type } = yield* cascadeCall({ answers }, { tools: [tool("a", Effect.void)] })
      yield* type("Hi", 2000)
      expect(seen.requests.map((request) => request.toolChoice)).toEqual([...Array(16).fill("auto"), "none"])
    })
  )

  it.effect("the caller can talk while an approval waits, and a task reports back afterwards", () =>
    Effect.gen(function* () {
      const { events, lastPrompt, seen, session, type } = yield* cascadeCall(
        { answers: [[{ call: "a" }]] },
        { tools: [tool("a", Task.start(after(5000, "all done")))], policy: () => Effect.succeed(Policy.ask()) }
      )
      yield* Effect.andThen(type("Hi"), type("Well?"))
      expect(lastPrompt()[2][1]).toMatch(/awaiting_approval/)
      yield* session.decide((yield* events("tool.approval_requested"))[0].callId, Policy.allow)
      yield* wait(6000)
      expect(seen.prompts).toHaveLength(4)
      expect(lastPrompt().at(-1)[1]).toMatch(/^\[From the system.*task\.completed.*all done/s)
    })
  )
})

describe("the harness's features on a cascade", () => {
  it.effect("a handoff changes the instructions and the tools, and keeps the conversation", () =>
    Effect.gen(function* () {
      const { lastPrompt, seen, session, type } = yield* cascadeCall(
        {},
        { instructions: "Reception.", tools: [tool("a", Effect.void), tool("b", Effect.void)], activeTools: ["a"] }
      )
      yield* Effect.andThen(session.appendContext({ kind: "instructions", text: "Softly." }), type("Hi"))
      expect(seen.prompts[0][0][1]).toMatch(/^Reception\..*Softly/s)
      yield* Effect.andThen(session.handOff({ instructions: "Billing.", tools: ["b"] }), type("Again"))
      expect(seen.prompts[1][0][1].match(/Reception|Billing|Softly/g)).toEqual(["Billing", "Softly"])
      expect([seen.requests[1].tools.map(({ name }) => name), lastPrompt().length]).toEqual([["b"], 3])
    })
  )

  it.effect("a guardrail stops the speech, and its guidance holds for one answer", () =>
    Effect.gen(function* () {
      const { lastPrompt, seen, session, type } = yield* cascadeCall({
        answers: [["The secret is 4. ", 3000, "More."]]
      })
      const check = ({ text }) => Effect.succeed(/secret/.test(text) ? Guardrail.steer("Refuse.") : Guardrail.pass)
      yield* Guardrail.attach(session, { name: "secrets", check })
      yield* type("Hi", 4000)
      expect(seen.spoken).toEqual(["The secret is 4.", "Fine."])
      expect(lastPrompt()).toEqual([["user", "Hi\n[From the system, not the caller] Refuse."]])
      yield* type("Again")
      expect(lastPrompt()[0]).toEqual(["user", "Hi"])
    })
  )

  it.effect("a resumed call knows what was said and done, and makes new calls", () =>
    Effect.gen(function* () {
      const options = { tools: [tool("a", Effect.succeed("booked"))] }
      const engines = { answers: (index) => (index % 2 === 0 ? [{ call: "a" }] : ["Done."]) }
      const { seen, services, session, store, type } = yield* cascadeCall(engines, options)
      yield* type("Book it", 1000)
      yield* Effect.provideContext(
        Harness.use((harness) => advanceUntilDone(harness.drain(0))),
        services
      )
      const next = yield* Layer.build(Layer.provide(Harness.layer(), Layer.succeed(EventStore, store.inner)))
      const resumed = yield* Session.resume(session.id, options).pipe(
        Effect.provideContext(next),
        Effect.provideContext(services)
      )
      yield* Effect.andThen(resumed.sendText("Another"), wait(1000))
      expect(JSON.stringify(seen.prompts[2])).toMatch(/Book it.*You called the tool a.*booked.*Done.*Another/)
      expect((yield* reportOf(resumed)).calls.map(({ status }) => status)).toEqual(["completed", "completed"])
    })
  )

  it.effect("its recording can be replayed, and shadowed on another cascade", () =>
    Effect.gen(function* () {
      const tools = [tool("a", Effect.succeed("A"))]
      const engines = { hears: ["Hello"], answers: [[{ call: "a" }], ["It is A."]] }
      const { quiet, services, session, stored, talk } = yield* cascadeCall(engines, { tools })
      yield* Effect.all([talk(1000), quiet(2000), advanceUntilDone(session.close())])
      const recording = Stream.fromArray(yield* stored(session.id))
      const rerun = (effect) => advanceUntilDone(Effect.provideContext(effect, services))
      const original = yield* reportOf(session)
      const replayed = yield* rerun(Replay.run(recording, { tools }))
      const shadowed = yield* rerun(Effect.provide(Shadow.run(recording, { tools }), fakeEngines(engines).provider()))
      const gist = ({ messages }) => messages.map((message) => message.text ?? message.call.result)
      expect([original, replayed, shadowed].map(gist)).toEqual(Array(3).fill(["Hello", "A", "It is A."]))
      expect([replayed.stages, shadowed.end.reason]).toEqual([original.stages, "shadow_complete"])
    })
  )

  it.effect("it takes over a call from a realtime model that is lost", () =>
    Effect.gen(function* () {
      const { provider, seen } = fakeEngines({ hears: ["Still there?"] })
      let emit
      const connect = ({ connection }, listener) => {
        if (connection > 1) return Effect.fail(new ProviderError({ reason: { _tag: "Refused" }, message: "No quota" }))
        emit = listener.emit
        emit({ type: "provider.ready" })
        return Effect.succeed({ sendAudio() {}, send: () => Effect.void, close: () => Effect.void })
      }
      const realtime = Layer.succeed(VoiceProvider, { id: "realtime", capabilities, inputSampleRate: 24_000, connect })
      const { start } = yield* rig({ provider: VoiceProvider.layerFailover(realtime, provider()) })
      const session = yield* start({ voice: "marin" })
      yield* session.sendText("I am Sam")
      emit({ type: "provider.closed", kind: "retryable", reason: "gone" })
      yield* wait(2000)
      const { quiet, talk } = caller(session)
      yield* Effect.andThen(talk(1000), quiet(1000))
      expect(session.provider).toBe("cascade")
      expect(JSON.stringify(seen.prompts.at(-1))).toMatch(/I am Sam.*Fine.*Still there/)
    })
  )

  it.effect("the history stays within its limit for hours, and keeps tool calls the longest", () =>
    Effect.gen(function* () {
      const { lastPrompt, seen, type } = yield* cascadeCall(
        { answers: [[{ call: "a" }]] },
        { tools: [tool("a", Effect.succeed(`booking 77 ${"x".repeat(9000)}`))] },
        { maxHistoryBytes: 4096 }
      )
      yield* type("Book it")
      expect(lastPrompt().at(-1)[1].length).toBeGreaterThan(9000)
      for (let turn = 0; turn < 300; turn++) yield* type(`Turn ${turn} ${"word ".repeat(20)}`, 40)
      const sizes = seen.prompts
        .slice(2)
        .map((prompt) => prompt.slice(1).reduce((sum, [, text]) => sum + text.length, 0))
      expect(Math.max(...sizes)).toBeLessThan(4200)
      expect(JSON.stringify(lastPrompt())).toMatch(/booking 77.*Turn 298.*Turn 299/)
      expect(JSON.stringify(lastPrompt())).not.toMatch(/Turn 100 /)
      expect(lastPrompt()[0][0]).toBe("user")
    })
  )

  it.effect("images go to the model only if it is said to take them", () =>
    Effect.gen(function* () {
      for (const images of [false, true]) {
        const { lastPrompt, session } = yield* cascadeCall({}, {}, { images })
        yield* session.sendMessage([{ type: "image", mediaType: "image/png", data: "AAAA", name: "a.png" }])
        yield* wait(100)
        expect(lastPrompt()).toEqual([["user", `[image: a.png (image/png)]${images ? '|"image/png"' : ""}`]])
      }
    })
  )
})
