import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Wav } from "effect-duplex/audio"
import { ProviderError } from "effect-duplex/protocol"
import { advanceUntilDone, tone } from "effect-duplex/testkit"
import { reportOf, wait } from "../support/cascade.ts"
import { call, logged, pass, reasonOf, settle } from "../support/harness.ts"
import { attend, begin, callOn, clip, everyProvider, listen, voice } from "../support/hostSpeech.ts"

const notice = "This call is recorded for the safety of both parties, thanks"
const hello = [{ say: "Hello there" }]

describe.each(everyProvider)("on %s", (name) => {
  it.effect("a clip waits for the agent, and the agent waits for a clip", () =>
    Effect.gen(function* () {
      const { heard, session } = yield* callOn(name, [hello, hello])
      yield* Effect.andThen(session.requestTurn(), wait(700))
      const playing = yield* begin(session.play(clip(3000)))
      yield* Effect.andThen(wait(2000), session.sendText("And?"))
      yield* wait(6000)
      expect(yield* Fiber.join(playing)).toEqual({ heardMs: 3000, whole: true })
      expect(heard()).toEqual([
        ["agent", 1000],
        ["host", 3000],
        ["agent", 1000]
      ])
      expect((yield* reportOf(session)).milestones).toEqual([])
    })
  )

  it.effect("the caller cuts the host's words off, and is answered", () =>
    Effect.gen(function* () {
      const { session, speakers, talk } = yield* callOn(name, [hello])
      const saying = yield* begin(session.say(notice.repeat(3)))
      yield* Effect.all([wait(1000), talk(1200), wait(4000)])
      const { heardMs, whole } = yield* Fiber.join(saying)
      expect([whole, heardMs >= 1000 && heardMs < 3200, speakers()]).toEqual([false, true, ["host", "agent"]])
      const [said] = (yield* reportOf(session)).messages
      expect(said).toMatchObject({
        by: "host",
        interrupted: { heardMs, heardText: expect.stringMatching(/^This call/) }
      })
    }).pipe(Effect.provide(voice()))
  )

  it.effect.each(["answer", "drop"])(
    "a notice that the caller talks over plays whole, with meanwhile: %s",
    (meanwhile) =>
      Effect.gen(function* () {
        const { events, heard, session, talk } = yield* callOn(name, [hello])
        const saying = yield* begin(session.say(notice, { interruptible: false, meanwhile }))
        yield* Effect.all([wait(500), talk(1200), wait(15_000)])
        expect(yield* Fiber.join(saying)).toEqual({ heardMs: 3000, whole: true })
        expect(heard()).toEqual([["host", 3000], ...(meanwhile === "answer" ? [["agent", 1000]] : [])])
        const spoken = (yield* events("audio.input")).filter(({ chunk }) => chunk.audible)
        expect(spoken.reduce((ms, { chunk }) => ms + chunk.byteLength / 48, 0)).toBe(1200)
        expect(yield* events("context.delivery")).toMatchObject([{ status: "acknowledged" }])
      }).pipe(Effect.provide(voice()))
  )

  it.effect.each([-300, 0, 100, 500])(
    "a protected greeting is heard whole, if the caller starts %i ms into it",
    (atMs) =>
      Effect.gen(function* () {
        const { events, heard, session, talk } = yield* callOn(name, [hello, hello, hello])
        const greet = session.requestTurn({ guidance: "Greet.", interruptible: false, meanwhile: "drop" })
        yield* begin(Effect.delay(greet, 300))
        yield* Effect.all([wait(300 + atMs), talk(700), wait(8000)])
        expect(heard()[0][1]).toBeGreaterThanOrEqual(1000)
        expect(
          (yield* reportOf(session)).messages.findLast(({ role }) => role === "assistant").interrupted
        ).toBeUndefined()
        expect((yield* events("floor.|turn.retried")).map(({ type }) => type)).toEqual([
          "floor.protected",
          "floor.opened"
        ])
      })
  )

  it.effect("a notice that a drain cuts short is said again by the resumed call, and then never", () =>
    Effect.gen(function* () {
      const first = yield* callOn(name, [hello])
      const open = (session) => session.say(notice, { interruptible: false, once: "notice" })
      const saying = yield* begin(open(first.session))
      yield* Effect.andThen(wait(200), first.talk(1000))
      yield* advanceUntilDone(Context.get(first.services, Harness).drain(0))
      expect(yield* reasonOf(Fiber.join(saying))).toBe("Ended")
      const second = yield* attend(yield* first.resume)
      yield* Effect.andThen(begin(open(second.session)), wait(9000))
      expect(yield* open(second.session)).toEqual({ heardMs: 0, whole: true })
      expect(second.heard()).toEqual([
        ["host", 3000],
        ["agent", 1000]
      ])
    }).pipe(Effect.provide(voice()))
  )
})

describe("the host's speech", () => {
  it.effect("is out at once, is logged, is told to the model, and answers nothing", () =>
    Effect.gen(function* () {
      const { model, sent, session, stored } = yield* call()
      const { items } = yield* listen(session)
      yield* model.emit({ type: "speech.started" }, { type: "speech.stopped" })
      yield* Effect.andThen(begin(session.play(clip(2500), { text: "One moment." })), settle)
      expect(items).toHaveLength(11)
      yield* wait(12_400)
      expect([sent("context")[0].text, sent("turn"), sent("truncate")]).toEqual([
        expect.stringContaining('"One moment."'),
        [],
        []
      ])
      yield* wait(200)
      expect(sent("turn")).toMatchObject([{ again: true }])
      yield* Effect.andThen(model.speak("s", 100), session.flush)
      const pcm = (yield* stored(session.id)).flatMap(({ chunk }) =>
        chunk?.streamId.startsWith("duplex") ? chunk.data : []
      )
      expect(Buffer.concat(pcm).equals(clip(2500).data)).toBe(true)
      expect(yield* reportOf(session)).toMatchObject({
        latenciesMs: [12_600],
        messages: [{ by: "host", text: "One moment." }]
      })
    })
  )

  it.effect("finishes when the player says so, or soon after it should have", () =>
    Effect.gen(function* () {
      const { session } = yield* call()
      const { items } = yield* listen(session)
      for (const [through, heard] of [
        [24_000, { heardMs: 1000, whole: true }],
        [12_000, { heardMs: 500, whole: false }]
      ]) {
        const playing = yield* Effect.tap(begin(session.play(clip(1000))), settle)
        const report = (playedThroughSample) =>
          session.reportPlayout({ streamId: items.at(-1).chunk.streamId, playedThroughSample })
        yield* Effect.andThen(report(0), pass(3000))
        expect(playing.pollUnsafe()).toBeUndefined()
        yield* Effect.andThen(report(through), pass(through === 24_000 ? 0 : 3000))
        expect(yield* Fiber.join(playing)).toEqual(heard)
      }
    })
  )

  it.effect("can cut in, keeps its order, stops when interrupted, and holds a hang-up off", () =>
    Effect.gen(function* () {
      const { model, sent, session } = yield* call()
      const { heard } = yield* listen(session)
      yield* Effect.andThen(model.speak("s", 9000), pass(500))
      const dropped = yield* begin(session.play(clip(700)))
      yield* begin(Effect.timeoutOption(session.play(clip(9000), { cutIn: true, interruptible: false }), 1000))
      yield* Effect.andThen(settle, begin(session.play(clip(300))))
      yield* Effect.andThen(session.interrupt, begin(session.play(clip(600))))
      yield* advanceUntilDone(session.hangUp())
      expect([heard(), (yield* Fiber.join(dropped)).whole]).toEqual([
        [
          ["agent", 500],
          ["host", 1600]
        ],
        false
      ])
      expect(sent("truncate")).toMatchObject([{ streamId: "s" }])
    })
  )

  it.effect("goes on through a reconnection, whose model knows of it, and is asked for the answer that was held", () =>
    Effect.gen(function* () {
      const { fake, model, session } = yield* call()
      const { heard } = yield* listen(session)
      yield* Effect.andThen(
        begin(session.play(clip(4000), { text: "Terms", interruptible: false })),
        session.sendText("Hi")
      )
      yield* Effect.andThen(model.speak("lost", 500), session.sendAudio(tone(500)))
      yield* Effect.andThen(model.emit({ type: "provider.closed", kind: "retryable", reason: "reset" }), wait(2000))
      const next = yield* fake.latest
      expect(next.options.history).toContainEqual({ role: "assistant", text: "Terms" })
      expect([next.audio, next.commands.at(-1).type]).toEqual([[], "turn"])
      yield* Effect.andThen(next.speak("new", 800), wait(3000))
      expect(heard()).toEqual([
        ["host", 4000],
        ["agent", 800]
      ])
      expect(Buffer.concat(next.audio).equals(tone(500))).toBe(true)
    })
  )

  it.effect("takes a WAV file at any rate, and refuses a bad clip before anything plays", () =>
    Effect.gen(function* () {
      const { session } = yield* call()
      const file = Wav.encode({ data: tone(2000, { sampleRate: 44_100 }), sampleRate: 44_100, channels: 2 })
      for (const [bad, reason, message] of [
        [{ data: file, sampleRate: 24_000 }, "InvalidInput", /Wav.decode/],
        [{ data: Buffer.from("ID3\x04\0\0\0\0\0\0\0\0"), sampleRate: 24_000 }, "InvalidInput", /sound file/],
        [{ data: tone(10), sampleRate: 4000 }, "InvalidInput", /4000 Hz/],
        [{ data: new Uint8Array(3), sampleRate: 8000 }, "InvalidInput", /whole/],
        [{ data: new Uint8Array(), sampleRate: 8000 }, "InvalidInput", /empty/],
        [undefined, "InvalidInput", /Uint8Array/],
        [{ data: new Uint8Array(601 * 16_000), sampleRate: 8000 }, "LimitExceeded", /10 minutes/]
      ]) {
        expect(yield* Effect.flip(session.play(bad))).toMatchObject({
          reason: { _tag: reason },
          message: expect.stringMatching(message)
        })
      }
      expect(yield* logged(session, "audio|host|floor")).toEqual([])
      const { heardMs } = yield* advanceUntilDone(session.play(yield* Wav.decode(file)))
      expect(Math.abs(heardMs - 1000)).toBeLessThan(10)
      expect((yield* logged(session, "audio.output"))[0].chunk).toMatchObject({ sampleRate: 24_000, channels: 1 })
    })
  )

  it.effect("fails with the voice, gives the floor back, and bills what was made", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      const { heard } = yield* listen(session)
      const refused = new ProviderError({ reason: { _tag: "Refused" }, message: "no credit" })
      const say = (text, speak) =>
        reasonOf(
          advanceUntilDone(Effect.provide(session.say(text, { interruptible: false }), voice(speak, { billed: true })))
        )
      const firstOnly = (text) => (text === "One." ? Stream.make(clip(500)) : Stream.fail(refused))
      expect([
        yield* say("One. Two.", firstOnly),
        yield* say("Hi", () => Stream.never),
        yield* say("Hi", () => Stream.empty),
        yield* say(" ")
      ]).toEqual(["Refused", "Timeout", "Refused", "InvalidInput"])
      yield* Effect.andThen(model.speak("s", 300), session.sendAudio(tone(20)))
      yield* settle
      expect([heard().at(-1), model.audio.length]).toEqual([["agent", 300], 1])
      expect(yield* logged(session, "usage")).toMatchObject([{ source: "speech", model: "reader", seconds: 0.5 }])
    })
  )
})

describe("a call that starts from an earlier one", () => {
  it.effect("gives every connection that conversation, and keeps no copy of it", () =>
    Effect.gen(function* () {
      const { fake, model, services, session, start, store, stored } = yield* call({ id: "monday" })
      yield* Effect.andThen(
        session.sendText("I am Ada"),
        model.emit({ type: "transcript", role: "assistant", text: "Hi Ada" })
      )
      yield* session.close()
      expect(yield* reasonOf(start({ id: "x", earlierSessionId: "sunday" }))).toBe("NotFound")
      yield* start({ id: "tuesday", earlierSessionId: "monday" })
      const known = [
        { role: "user", text: "I am Ada" },
        { role: "assistant", text: "Hi Ada" },
        { role: "system", text: expect.stringContaining("earlier call") }
      ]
      expect((yield* fake.latest).options.history).toEqual(known)
      expect(JSON.stringify(yield* stored("tuesday"))).not.toContain("Ada")

      const resumed = Effect.gen(function* () {
        yield* Session.resume("tuesday")
        return (yield* fake.latest).options.history
      }).pipe(
        Effect.provide(Harness.layer(), { local: true }),
        Effect.provideService(EventStore, store.inner),
        Effect.provideContext(services)
      )
      expect(yield* resumed).toEqual(known)
    })
  )
})
