import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Agent, Consent, Switchboard, Tool } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { Export, Replay } from "effect-duplex/replay"
import { reasonOf } from "../support/harness.ts"
import { filesWith, jsonl } from "../support/stores.ts"
import { heardIn, host, textsIn } from "./talk.ts"

const all = (events) => [
  textsIn(events.filter(({ type }) => type !== "transcript.delta")),
  heardIn(events),
  heardIn(events, "audio.output")
]

describe("a pause of the recording", () => {
  it.effect("leaves out both sides' audio, and shows as one gap", () =>
    Effect.gen(function* () {
      const { start, store, stored } = yield* host()
      const { answer, model, say, session } = yield* start()
      yield* Effect.all([say("One", "before"), session.pauseRecording(), say("Two", "paused"), answer("Yes", "paused")])
      yield* Effect.all([say("Three", "paused"), session.resumeRecording(), say("Four", "after"), session.close()])
      expect(all(yield* stored())).toEqual([["One", "Two", "Yes", "Three", "Four"], ["before", "after"], []])
      expect(model.audio).toHaveLength(8)
      const { gaps } = yield* Fold.run(Report.make, store.read("a"))
      expect(gaps.map(({ ms, reason, side }) => [side, reason, ms])).toEqual([
        ["caller", "paused", 800],
        ["agent", "paused", 200]
      ])
      expect(Export.text(yield* Export.transcript(store.read("a")))).toMatch(
        /One\n.* recording: Recording of audio paused \(host\)\n[^]*lifted \(host\)\n.*Four/
      )
    })
  )

  it.effect("with words, also leaves out a tool's data, and a transcript that comes after it", () =>
    Effect.gen(function* () {
      const tools = [Tool.make("look", { description: "", handler: () => "secret result" })]
      const { start, stored } = yield* host()
      const { emit, press, say, session, speak, transcribe, type } = yield* start({ tools })
      yield* Effect.all([
        session.pauseRecording({ words: true }),
        say("secret", "paused"),
        type("secret"),
        press("7", "paused")
      ])
      yield* emit({ type: "tool.requested", call: { callId: "c", name: "look", arguments: { a: "secret" } } })
      const late = yield* speak("paused")
      yield* Effect.all([session.resumeRecording(), transcribe("user", late, "secret too"), say("Public", "after")])
      expect(textsIn(yield* session.history())).toContain("secret too")
      expect([JSON.stringify(yield* stored()).includes("secret"), ...all(yield* stored())]).toEqual([
        false,
        ["Public"],
        ["after"],
        []
      ])
    })
  )

  it.effect("holds after a crash, and until each who asked for it has lifted it", () =>
    Effect.gen(function* () {
      const first = yield* host()
      yield* (yield* first.start()).session.pauseRecording({ name: "tool" })
      const { resume, use } = yield* host({ store: first.store })
      const { say, session } = yield* resume()
      const send = (command) =>
        use(
          Effect.provide(
            Switchboard.use((board) => board.send("a", command)),
            Layer.fresh(Switchboard.layer)
          )
        )
      yield* Effect.all([
        say("One", "paused"),
        send({ type: "pauseRecording", words: true }),
        session.resumeRecording({ name: "tool" })
      ])
      expect(session.control.state.pauses).toEqual([{ name: "operator", words: true }])
      yield* Effect.all([say("Two", "paused"), send({ type: "resumeRecording" }), say("Three", "after")])
      expect(all(yield* first.stored())).toEqual([["One", "Three"], ["after"], []])
      expect(yield* reasonOf(session.pauseRecording({ word: true }))).toBe("InvalidInput")
    })
  )

  it.effect("is a gap in a replay too", () =>
    Effect.gen(function* () {
      const { start, store, use } = yield* host()
      const { say, session } = yield* start()
      yield* Effect.all([
        say("One", "before"),
        session.pauseRecording(),
        say("Two", "paused"),
        session.resumeRecording(),
        say("Three", "after"),
        session.close()
      ])
      const { gaps } = yield* use(Replay.run(store.read("a"), { pace: "instant", id: "b" })).pipe(
        Effect.andThen(Fold.run(Report.make, store.read("b")))
      )
      expect(gaps.map(({ ms, reason }) => [reason, ms])).toEqual([["paused", 400]])
    })
  )
})

describe("consent", () => {
  const agent = Agent.make({ plugins: [Consent.make()], activeTools: [], limits: { answerTimeout: Infinity } })
  let calls = 0
  const tell = ({ emit, wait }, agrees) =>
    Effect.andThen(
      emit({
        type: "tool.requested",
        call: { callId: `c${++calls}`, name: "set_recording_consent", arguments: { agrees } }
      }),
      wait(100)
    )
  const answer = (made, resume) => made.talkTo(Agent.answer(agent, undefined, { id: "a", resume }))

  it.effect("is asked for, and nothing is stored until it is given", () =>
    Effect.gen(function* () {
      const made = yield* host()
      const caller = yield* answer(made)
      yield* Effect.all([
        caller.wait(500),
        caller.say("Hello", "early"),
        caller.say("Yes", "early"),
        tell(caller, true),
        caller.say("My order", "after")
      ])
      expect(caller.model.commands.find(({ type }) => type === "turn").guidance).toMatch(/May we record this call/)
      expect(caller.model.options.tools.map(({ name }) => name)).toEqual(["set_recording_consent"])
      expect(all(yield* made.stored())).toEqual([["My order"], ["after"], []])
    })
  )

  it.effect.each([
    [false, []],
    [true, ["Still here"]]
  ])("%j holds after a crash, and is not asked for again", ([agrees, kept]) =>
    Effect.gen(function* () {
      const made = yield* host()
      yield* tell(yield* answer(made), agrees)
      const caller = yield* answer(yield* host({ store: made.store }), true)
      yield* caller.say("Still here", "after")
      expect([
        Consent.answerOf(caller.session),
        caller.session.control.state.isOpen,
        all(yield* made.stored())[0]
      ]).toEqual([agrees, true, kept])
      expect(JSON.stringify(caller.model.commands)).not.toMatch(/May we record/)
    })
  )

  it.effect.each([Infinity, 2, 3])(
    "that is withdrawn takes what was stored out of every file, with a kill after %d writes",
    (writes) =>
      Effect.gen(function* () {
        const { directory, store } = yield* jsonl()
        const made = yield* host({ store })
        const caller = yield* answer(made)
        yield* Effect.all([
          tell(caller, true),
          caller.wait(100),
          caller.say("I am Quill", "Quill"),
          caller.answer("Hello, Quill", "Quill")
        ])
        expect(filesWith(directory, "Quill")).toHaveLength(3)
        made.life.writes = writes === Infinity ? writes : writes - 1
        yield* Effect.ignore(Consent.answer(caller.session, false))
        yield* Effect.all([caller.say("Quill again", "Quill"), Effect.ignore(caller.session.close())])
        yield* (yield* host({ store })).sweep
        expect([filesWith(directory, "Quill"), (yield* made.stored()).at(-1).type]).toEqual([[], "session.ended"])
      })
  )
})
