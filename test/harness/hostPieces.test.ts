import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Logger } from "effect"
import { FailureMessage, Guardrail, Harness, HoldSound, IdlePolicy, Task, Tool } from "effect-duplex"
import { advanceUntilDone } from "effect-duplex/testkit"
import { reportOf, wait } from "../support/cascade.ts"
import { call, logged, pass, reasonOf, settle } from "../support/harness.ts"
import { attend, begin, callOn, clip, everyProvider, listen, voice } from "../support/hostSpeech.ts"

const hello = [{ say: "Hello there" }]
const tools = [
  Tool.make("slow", { description: "", repeatable: true, handler: () => Effect.sleep(8000) }),
  Tool.make("quick", { description: "", handler: () => Effect.sleep(1500) }),
  Tool.make("refund", { description: "", needsApproval: true, handler: () => Effect.void }),
  Tool.make("task", { description: "", handler: () => Task.start(Effect.sleep(60_000)) }),
  Tool.make("note", { description: "", handler: () => Effect.succeed(Tool.noReply("noted")) })
]
const drain = ({ services }) => advanceUntilDone(Context.get(services, Harness).drain(0))
const forbid = (word, waitMs = 300) => ({
  name: "promises",
  check: ({ text }) =>
    Effect.delay(Effect.succeed(text.includes(word) ? Guardrail.steer("Promise nothing.") : Guardrail.pass), waitMs)
})

describe.each(everyProvider)("on %s", (name) => {
  it.effect("a slow tool has a filler and a hold sound until the agent speaks, and neither is an answer", () =>
    Effect.gen(function* () {
      const { heard, session, talk } = yield* callOn(name, [[{ call: "slow" }], hello], { tools })
      yield* HoldSound.attach(session, { filler: "One moment, please..", sound: clip(700) })
      yield* Effect.andThen(talk(1000), wait(14_000))
      const [[first, holdMs], ...rest] = heard()
      expect([first, holdMs >= 5900 && holdMs <= 6800, rest]).toEqual(["hold", true, [["agent", 1000]]])
      const { interruptions, latenciesMs, milestones } = yield* reportOf(session)
      expect([interruptions, milestones, latenciesMs.map((ms) => ms > 8000)]).toEqual([[], [], [true]])
    }).pipe(Effect.provide(voice()))
  )

  it.effect("a silent caller is asked twice, also across a resume, and then told goodbye", () =>
    Effect.gen(function* () {
      const first = yield* callOn(name, [])
      const attach = (session) =>
        IdlePolicy.attach(session, {
          after: "5 seconds",
          prompt: session.play(clip(500)),
          goodbye: session.play(clip(2000))
        })
      yield* Effect.all([attach(first.session), wait(7000), drain(first)])
      const { heard, session } = yield* attend(yield* first.resume)
      yield* attach(session)
      expect((yield* advanceUntilDone(session.awaitEnd, 50)).reason).toBe("caller_silent")
      expect([first.heard(), heard()]).toEqual([[["host", 500]], [["host", 2500]]])
    })
  )

  it.effect("a result that asks for no reply gets none, unless the model waits for it or another result asks", () =>
    Effect.gen(function* () {
      const answers = [[{ call: "note" }], [{ call: "note" }, { call: "quick" }], hello]
      const { events, heard, session } = yield* callOn(
        name,
        name === "gemini-live" ? answers.toSpliced(1, 0, []) : answers,
        { tools }
      )
      yield* Effect.andThen(session.sendText("Note this"), wait(30_000))
      expect([heard(), yield* events("tool.delivered|turn.retried|provider.error")]).toMatchObject([[], [{}]])
      yield* Effect.andThen(session.sendText("And this"), wait(8000))
      expect([heard(), yield* events("turn.retried|provider.error")]).toEqual([[["agent", 1000]], []])
    })
  )

  it.effect("a forbidden phrase is never heard, or holding is refused", () =>
    Effect.gen(function* () {
      const { events, heard, session } = yield* callOn(name, [[{ say: "We guarantee it" }], hello])
      const holding = Guardrail.hold(session, forbid("guarantee"))
      if (name === "openai-live") return expect(yield* reasonOf(holding)).toBe("Unsupported")
      yield* Effect.all([holding, session.sendText("Will it work?"), wait(15_000)])
      expect(heard()).toEqual([["agent", 1000]])
      expect(JSON.stringify(yield* events("transcript"))).not.toContain("guarantee")
      expect(yield* events("guardrail|turn.retried")).toMatchObject([
        { withheld: expect.stringContaining("We guarantee it") }
      ])
    })
  )
})

describe("a hold sound", () => {
  const waiting = Effect.fnUntraced(function* (tool) {
    const made = yield* call({ tools })
    yield* HoldSound.attach(made.session, { sound: clip(1000) })
    return { ...made, ...(yield* Effect.tap(listen(made.session), made.request(tool))) }
  })

  it.effect("does not start for a quick tool", () =>
    Effect.gen(function* () {
      const { heard } = yield* Effect.tap(waiting("quick"), wait(6000))
      expect(heard()).toEqual([])
    })
  )

  it.effect("covers an approval, stops for the caller and for the host, and comes back after each", () =>
    Effect.gen(function* () {
      const { heard, items, model, session } = yield* Effect.tap(waiting("refund"), wait(3000))
      yield* Effect.andThen(model.emit({ type: "speech.started" }), settle)
      expect([heard(), items.at(-1).type]).toEqual([[["hold", 1000]], "interrupted"])
      yield* Effect.all([wait(4000), model.emit({ type: "speech.stopped" }, { type: "speech.ignored" }), wait(2000)])
      yield* Effect.all([advanceUntilDone(session.play(clip(400))), wait(1700), session.close()])
      expect(heard()).toEqual([
        ["hold", 1500],
        ["host", 400],
        ["hold", 200]
      ])
    })
  )

  it.effect("does not keep a mute model from being asked again", () =>
    Effect.gen(function* () {
      const { sent } = yield* Effect.tap(waiting("slow"), wait(18_100))
      expect(sent("turn")).toMatchObject([{ again: true }])
    })
  )

  it.effect("is one copy for all the calls that play it", () =>
    Effect.gen(function* () {
      const sound = { data: clip(1000).data, sampleRate: 16_000 }
      const firstFrame = Effect.gen(function* () {
        const { request, session } = yield* call({ tools })
        const { items } = yield* Effect.tap(listen(session), HoldSound.attach(session, { sound: { ...sound } }))
        return yield* Effect.map(Effect.andThen(request("slow"), pass(2000)), () => items[0].chunk.data)
      })
      expect((yield* firstFrame) === (yield* firstFrame)).toBe(true)
    })
  )
})

describe("an idle policy", () => {
  it.effect("asks the model for the words, and starts afresh when the caller answers, even during the goodbye", () =>
    Effect.gen(function* () {
      const { model, sent, session } = yield* call()
      const answer = (id) => Effect.all([wait(5000), model.speak(id, 1000), wait(1000)])
      yield* IdlePolicy.attach(session, { after: "5 seconds", prompts: 1 })
      yield* Effect.all([answer("a"), wait(5000), model.speak("b", 1000), wait(500)])
      expect(sent("turn").map(({ guidance }) => guidance)).toEqual([
        expect.stringMatching(/still there/),
        expect.stringMatching(/goodbye/)
      ])
      yield* Effect.all([session.record({ type: "key.pressed", key: "1" }), wait(500), answer("c"), answer("d")])
      expect((yield* session.awaitEnd).reason).toBe("caller_silent")
      expect((yield* logged(session, "caller.prompted")).map(({ attempt }) => attempt)).toEqual([1, 2, 1, 2])
    })
  )

  it.effect("does not talk over a caller whom the vendor has not yet told of", () =>
    Effect.gen(function* () {
      const { heard, session, talk } = yield* callOn("gemini-live", [hello])
      yield* IdlePolicy.attach(session, { after: "5 seconds", prompt: session.play(clip(500)) })
      yield* Effect.all([wait(4000), talk(4000), wait(3000)])
      expect(heard()).toEqual([["agent", 1000]])
    })
  )

  it.effect("leaves a caller alone who is waiting for a task", () =>
    Effect.gen(function* () {
      const { model, request, session } = yield* call({ tools })
      yield* Effect.all([IdlePolicy.attach(session), request("task"), model.speak("s", 100), wait(59_000)])
      expect(yield* logged(session, "caller.prompted")).toEqual([])
    })
  )
})

describe("a failure message", () => {
  const failing = Effect.fnUntraced(function* (hook = Effect.void, options = {}) {
    const made = yield* call(options)
    const listener = yield* listen(made.session)
    const seen = []
    const onFailure = ({ reason }) =>
      Effect.andThen(
        Effect.map(logged(made.session, "host.speech_ended|session.ended"), (log) =>
          seen.push([reason, log.map(({ whole }) => whole)])
        ),
        hook
      )
    yield* FailureMessage.attach(made.session, { clip: clip(2000), onFailure })
    return { ...made, ...listener, seen }
  })
  const refusal = { type: "provider.error", message: "no quota", recoverable: false }

  it.effect.each([
    ["answer_failed", ({ session }) => session.sendText("Hello?")],
    ["provider_error", ({ model }) => model.emit(refusal)],
    ["provider_closed", ({ model }) => model.emit({ type: "provider.closed", kind: "final", reason: "policy" })]
  ])("is heard whole, and then the hook runs, before %s", ([reason, cause]) =>
    Effect.gen(function* () {
      const made = yield* Effect.tap(failing(), cause)
      expect((yield* advanceUntilDone(made.session.awaitEnd, 100)).reason).toBe(reason)
      expect([made.heard(), made.seen]).toEqual([[["host", 2000]], [[reason, [true]]]])
    })
  )

  it.effect("still runs its hook if the caller hangs up, and does not wait for ever on one", () =>
    Effect.gen(function* () {
      const left = yield* failing()
      yield* Effect.andThen(left.model.emit(refusal), pass(500))
      expect((yield* left.session.close("client_stopped")).reason).toBe("provider_error")
      expect(left.seen).toEqual([["provider_error", [false]]])

      const stuck = yield* failing(Effect.uninterruptible(Effect.never))
      const ending = yield* Effect.andThen(stuck.model.emit(refusal), begin(stuck.session.awaitEnd))
      yield* wait(32_100)
      expect(ending.pollUnsafe()).toBeDefined()
    }).pipe(Effect.provide(Logger.layer([])))
  )

  it.effect("is not played at an ordinary end", () =>
    Effect.gen(function* () {
      const { heard, seen, session } = yield* failing()
      yield* session.close()
      expect([heard(), seen]).toEqual([[], []])
    })
  )
})

describe("a guardrail that holds speech", () => {
  const respond = (model, streamId, ...words) =>
    Effect.all([
      model.emit({ type: "response.state", state: "active" }),
      model.speak(streamId, 1000),
      model.emit(...words.map((delta) => ({ type: "transcript.delta", role: "assistant", delta, streamId }))),
      model.emit({ type: "response.state", state: "idle" })
    ])
  const guarded = Effect.fnUntraced(function* (options = forbid("guarantee")) {
    const made = yield* call()
    yield* Effect.andThen(Guardrail.hold(made.session, options), made.session.sendText("Will it work?"))
    return { ...made, ...(yield* listen(made.session)) }
  })

  it.effect("sees words that come during its check, and lets no sound through that has none", () =>
    Effect.gen(function* () {
      const { heard, model, session } = yield* guarded()
      yield* Effect.andThen(respond(model, "a", "We"), wait(700))
      yield* model.emit({ type: "transcript.delta", role: "assistant", delta: " guarantee", streamId: "a" })
      yield* Effect.all([wait(2000), respond(model, "b"), wait(4000)])
      expect(heard()).toEqual([])
      const log = yield* logged(session, "guardrail|provider.error|turn.retried")
      expect(log).toMatchObject([{ withheld: "We guarantee" }, { reason: expect.stringMatching(/no transcript/) }])
    })
  )

  it.effect("checks a good answer once, and lets the caller cut in on its late end", () =>
    Effect.gen(function* () {
      const checked = []
      const { heard, model } = yield* guarded({
        name: "all",
        check: ({ text }) => (checked.push(text), Effect.succeed(Guardrail.pass))
      })
      yield* Effect.all([respond(model, "a", "It ", "may"), wait(1300), model.emit({ type: "speech.started" }), settle])
      expect([checked, heard()]).toEqual([["It may"], [["agent", 800]]])
    })
  )

  it.effect("leaves the host's own words alone when it trips", () =>
    Effect.gen(function* () {
      const { heard, model, session } = yield* guarded()
      yield* Effect.all([begin(session.play(clip(3000))), respond(model, "a", "I guarantee"), wait(4000)])
      expect([heard(), (yield* logged(session, "guardrail")).length]).toEqual([[["host", 3000]], 1])
    })
  )

  it.effect("ends the call if the model keeps failing it, or the check itself fails", () =>
    Effect.gen(function* () {
      const stubborn = yield* guarded()
      for (const id of "abcd") yield* Effect.andThen(respond(stubborn.model, id, "I guarantee"), wait(1000))
      const broken = yield* guarded({ name: "down", check: () => Effect.fail("no") })
      yield* Effect.andThen(respond(broken.model, "a", "Hello"), wait(1000))
      const ends = [(yield* stubborn.session.awaitEnd).reason, (yield* broken.session.awaitEnd).reason]
      expect([ends, stubborn.heard(), broken.heard()]).toEqual([["answer_failed", "guardrail_tripped"], [], []])
    })
  )
})

it.effect("a result that asks for no reply is owed none, however many turns end that way", () =>
  Effect.gen(function* () {
    const { request, sent, session } = yield* call({ tools, limits: { maxToolRounds: 2 } })
    for (const id of "abcd") yield* Effect.all([session.sendText("Note this"), request("note", {}, id), pass(20_000)])
    expect(sent("tool_result")).toMatchObject(Array(4).fill({ answer: { result: "noted" }, noReply: true }))
    expect(sent("turn")).toEqual([])
  })
)
