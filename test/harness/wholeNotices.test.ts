import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { advanceUntilDone } from "effect-duplex/testkit"
import { call, logged } from "../support/harness.ts"
import { clip, voice } from "../support/hostSpeech.ts"

const notice = "This call is recorded. Этот звонок записывается. Thank you."
const latinOnly = (text) => (/^[ -~]*$/.test(text) ? Stream.make({ ...clip(500), channels: 1 }) : Stream.empty)

it.effect.each([
  ["says so beforehand", { canSay: (text) => /^[ -~]*$/.test(text) }, "Unsupported"],
  ["gives no sound for a sentence", {}, "Refused"]
])("a notice is not heard whole, nor skipped the next time, if the voice %s", ([, more, reason]) =>
  Effect.gen(function* () {
    const { session } = yield* call()
    const say = (text) =>
      advanceUntilDone(Effect.provide(session.say(text, { once: "notice" }), voice(latinOnly, more)))
    expect((yield* Effect.flip(say(notice))).reason._tag).toBe(reason)
    expect((yield* logged(session, "host.speech_ended")).filter(({ whole }) => whole)).toEqual([])
    expect(yield* say("This call is recorded.")).toEqual({ heardMs: 500, whole: true })
  })
)
