import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Schema } from "effect"
import { Agent, Consent, Plugin, Policy, Tool } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { Comparison, Replay, Shadow } from "effect-duplex/replay"
import { Redaction } from "effect-duplex/stores"
import { sourceOfEval } from "../../packages/evals/src/internal/fromRecording.ts"
import { pass } from "../support/harness.ts"
import { host } from "./talk.ts"

const wrapWriter = Redaction.writer(Redaction.text((text) => text.replace(/\b\d{9}\b/g, "[secret]")))
const transcripts = (events) => events.filter(({ type }) => type === "transcript").map(({ text }) => text)

let calls = 0
const call = ({ emit, wait }, name, args) =>
  Effect.andThen(emit({ type: "tool.requested", call: { callId: `c${++calls}`, name, arguments: args } }), wait(100))

describe("a discard", () => {
  it.effect("drops the keys that a redaction was holding back", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { press, say, session, wait } = yield* start({ wrapWriter })
      yield* Effect.all([press("1234", "keys"), session.pauseRecording({ discard: true }), wait(40_000)])
      yield* Effect.all([say("Bye", "paused"), session.close()])
      expect((yield* stored()).filter(({ key, released }) => key || released)).toEqual([])
    })
  )
})

describe("a call that ends while words are paused", () => {
  it.effect.each([
    ["Quill was angry", "other", true],
    ["caller_finished", "caller_finished", undefined]
  ])("stores the reason %j as %j", ([given, ...expected]) =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { session } = yield* start()
      yield* Effect.all([session.pauseRecording({ words: true }), session.close(given)])
      const { reason, redacted } = (yield* stored()).at(-1)
      expect([reason, redacted]).toEqual(expected)
    })
  )
})

describe("after a pause of words that ends in a sound", () => {
  const resumed = Effect.fnUntraced(function* (capabilities, inPause) {
    const { start, stored } = yield* host({ fake: { capabilities } })
    const caller = yield* start()
    const { session, sound } = caller
    yield* session.pauseRecording({ words: true })
    const streamId = inPause && (yield* inPause(caller))
    yield* Effect.all([sound("paused"), session.resumeRecording()])
    return { ...caller, streamId, words: Effect.map(stored(), transcripts) }
  })

  it.effect.each([400, 5000])("speech that begins %d ms later is kept", (ms) =>
    Effect.gen(function* () {
      const { say, wait, words } = yield* resumed()
      yield* Effect.all([wait(ms), say("Public", "after")])
      expect(yield* words).toEqual(["Public"])
    })
  )

  it.effect("speech that runs on from that sound is left out, and the next is kept", () =>
    Effect.gen(function* () {
      const { say, words } = yield* resumed()
      yield* Effect.all([say("secret", "after"), say("Public", "after")])
      expect(yield* words).toEqual(["", "Public"])
    })
  )

  it.effect.each([
    [{}, false],
    [{ reportsSpeechLate: true }, true]
  ])("the sound's words are left out if a vendor with %j tells of it late", ([capabilities, soundsAgain]) =>
    Effect.gen(function* () {
      const { emit, sound, transcribe, wait, words } = yield* resumed(capabilities, ({ say }) => say("One", "paused"))
      yield* Effect.all([wait(2000), soundsAgain ? sound("after") : Effect.void])
      yield* Effect.all([emit({ type: "speech.started", streamId: "late" }), transcribe("user", "late", "secret")])
      expect(yield* words).toEqual(["", ""])
    })
  )

  it.effect("the transcript of earlier speech does not pass for that sound's", () =>
    Effect.gen(function* () {
      const { emit, streamId, transcribe, words } = yield* resumed({}, ({ speak }) => speak("paused"))
      yield* transcribe("user", streamId, "One")
      yield* Effect.all([emit({ type: "speech.started", streamId: "late" }), transcribe("user", "late", "secret")])
      expect(yield* words).toEqual(["", ""])
    })
  )
})

const ran = []
const find = Tool.make("find", {
  description: "",
  parameters: Schema.Struct({ order: Schema.String }),
  handler: ({ order }) => (ran.push(order), { found: order })
})

it.effect("an eval that is made from a call expects no arguments that were blanked or redacted", () =>
  Effect.gen(function* () {
    const { start, stored } = yield* host()
    const { session, ...caller } = yield* start({ tools: [find], wrapWriter })
    const order = (order) => Effect.all([caller.type("Find it"), call(caller, "find", { order })])
    yield* Effect.all([order("1042"), order("123456789"), session.pauseRecording({ words: true })])
    yield* Effect.all([order("7"), session.close()])
    const source = yield* sourceOfEval(yield* stored())
    expect(source.match(/Expect\.called\(.*\)/g)).toEqual([
      'Expect.called("find", { order: "1042" })',
      'Expect.called("find")'
    ])
  })
)

describe("a call with consent", () => {
  const takePin = Tool.make("take_pin", {
    description: "",
    handler: (_, { session }) => Effect.as(session.pauseRecording({ words: true }), "Go on")
  })
  const settings = {
    plugins: [Consent.make()],
    tools: [find, takePin],
    activeTools: ["find", "take_pin"],
    policy: ({ arguments: args }) => (args.order === "denied" ? Policy.deny("No") : Policy.allow),
    limits: { answerTimeout: Infinity }
  }
  const consent = (caller, agrees) => call(caller, "set_recording_consent", { agrees })
  const order = (caller, order) => Effect.all([caller.say("My order", "order"), call(caller, "find", { order })])
  const talks = {
    agreed: (caller) => [consent(caller, true), order(caller, "1")],
    refused: (caller) => [consent(caller, false), order(caller, "1")],
    withdrawn: (caller) => [consent(caller, true), order(caller, "1"), consent(caller, false)],
    paused: (caller) => [
      consent(caller, true),
      call(caller, "take_pin", {}),
      caller.type("1234"),
      order(caller, "secret"),
      order(caller, "denied"),
      caller.session.resumeRecording(),
      order(caller, "1")
    ]
  }
  const record = Effect.fnUntraced(function* (name, agent = settings) {
    const made = yield* host()
    const caller = yield* made.talkTo(Agent.answer(Agent.make(agent), undefined, { id: "a" }))
    yield* Effect.all([caller.wait(600), caller.answer("May we?", "ask"), caller.say("Well", "early")])
    yield* Effect.all([...talks[name](caller), caller.answer("Bye", "bye"), caller.session.close()])
    ran.length = 0
    return { ...made, before: yield* Fold.run(Report.make, made.store.read("a")) }
  })
  const ways = { live: settings, recorded: { ...settings, liveTools: false }, "no agent's": { liveTools: false } }
  const cases = Object.keys(talks).flatMap((name) => Object.keys(ways).map((way) => [name, way]))

  it.effect.each(cases)("that was %s replays with %s tools as it went", ([name, way]) =>
    Effect.gen(function* () {
      const { before, store, use } = yield* record(name)
      const after = yield* use(Replay.run(store.read("a"), { ...ways[way], pace: "instant", id: "b" }))
      expect([Comparison.make(before, after).differences, after.errors]).toEqual([[], []])
      expect(after.calls.map(({ status }) => status)).toEqual(before.calls.map(({ status }) => status))
      expect(ran).toEqual(way === "live" && ["agreed", "paused"].includes(name) ? ["1"] : [])
    })
  )

  it.effect("is shadowed with the plugin's own tool, and a stand-in for that of a plugin with side effects", () =>
    Effect.gen(function* () {
      const orders = Plugin.make("orders", { tools: [find], attach: () => Effect.void })
      const agent = { ...settings, tools: [], activeTools: [], plugins: [Consent.make(), orders] }
      const { before, store } = yield* record("agreed", agent)
      const made = before.calls.map(({ callId, name }) => ({
        type: "tool.requested",
        call: { callId, name, arguments: name === "find" ? { order: "1" } : { agrees: true } }
      }))
      const onCommand = ({ type }, model) => (type === "turn" ? model.emit(...made.splice(0)) : Effect.void)
      const { use } = yield* host({ store, fake: { onCommand } })
      const running = yield* Effect.forkChild(
        use(Shadow.run(store.read("a"), { ...agent, liveTools: false, id: "b", timeout: "20 seconds" }))
      )
      yield* pass("30 seconds")
      const after = yield* Fiber.join(running)
      expect([Comparison.make(before, after).differences, after.calls.length, ran]).toEqual([["words"], 2, []])
    })
  )
})
