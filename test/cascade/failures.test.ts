import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { ProviderError } from "effect-duplex/protocol"
import { advanceUntilDone } from "effect-duplex/testkit"
import { AiError } from "effect/ai"
import { cascadeCall, fakeEngines, wait } from "../support/cascade.ts"

const failure = (_tag) => new ProviderError({ reason: { _tag }, message: "out of order" })
const aiError = (reason) => Stream.fail(AiError.make({ module: "Test", method: "streamText", reason }))

/** Engines in which one stage does this instead of its work. */
const stages = {
  voice_activity: (effect) => ({ voiceActivity: { open: Effect.succeed({ detect: () => effect }) } }),
  speech_to_text: (effect) => ({ hears: () => effect }),
  language_model: (effect) => ({ answers: () => [Stream.fromEffect(effect)] }),
  text_to_speech: (effect) => ({ speak: () => Stream.fromEffect(effect) })
}

const spokenTo = Effect.fnUntraced(function* (engines) {
  const call = yield* cascadeCall({ hears: () => "Hello", ...engines })
  yield* Effect.ignore(Effect.andThen(call.talk(400), call.quiet(600)))
  return call
})

describe("a stage of a cascade that fails", () => {
  for (const [stage, doing] of Object.entries(stages)) {
    it.effect(`${stage}: a hang is an error that names it, within the timeout`, () =>
      Effect.gen(function* () {
        const { events } = yield* spokenTo(doing(Effect.never))
        yield* wait(8000)
        expect((yield* events("provider.error"))[0]).toMatchObject({ code: `${stage}_timeout`, recoverable: true })
      })
    )

    it.effect(`${stage}: an exception is an error that names it, and the call goes on`, () =>
      Effect.gen(function* () {
        const { events } = yield* spokenTo(doing(Effect.die(new Error("out of order"))))
        const [error] = yield* events("provider.error")
        expect(error).toMatchObject({ code: `${stage}_failed`, recoverable: true })
        expect(error.message).toMatch(/ failed: out of order$/)
      })
    )

    it.effect(`${stage}: a lasting refusal ends the call with a typed error that names it`, () =>
      Effect.gen(function* () {
        const { session } = yield* spokenTo(doing(Effect.fail(failure("Refused"))))
        const { error, reason } = yield* advanceUntilDone(session.awaitEnd)
        expect([reason, error._tag, error.code]).toEqual(["provider_error", "ProviderError", `${stage}_failed`])
      })
    )
  }

  it.effect("a piece that fails once is recognised again from the same audio", () =>
    Effect.gen(function* () {
      const { events, lines, seen } = yield* spokenTo({ hears: [Effect.fail(failure("Closed")), "Hello"] })
      expect([yield* lines, yield* events("provider.error")]).toEqual([["user: Hello", "assistant: Fine."], []])
      expect(seen.piecesMs[1]).toBe(seen.piecesMs[0])
    })
  )

  it.effect("a caller who cannot be made out is asked to repeat, but not for ever", () =>
    Effect.gen(function* () {
      const { lastPrompt, quiet, seen, session, talk } = yield* spokenTo({
        hears: () => Effect.fail(failure("Closed"))
      })
      expect([lastPrompt().at(-1)[1], seen.spoken]).toEqual([expect.stringMatching(/ask them to repeat/), ["Fine."]])
      yield* Effect.ignore(Effect.all([quiet(500), talk(400), quiet(1100), talk(400), quiet(600)]))
      expect((yield* advanceUntilDone(session.awaitEnd)).error.code).toBe("speech_to_text_failed")
    })
  )

  it.effect("a voice that gives no audio is an error", () =>
    Effect.gen(function* () {
      const { events } = yield* spokenTo({ speak: () => Stream.empty })
      expect((yield* events("provider.error"))[0].message).toBe("Text-to-speech failed: it gave no audio")
    })
  )

  it.effect("a text model's error says why, without a key that the server quoted", () =>
    Effect.gen(function* () {
      const description = "No model named llama. Got sk-abc123DEF and sk_live_key at https://a.example/v1?key=hush"
      for (const [reason, message] of [
        [
          new AiError.InvalidRequestError({ description }),
          "Invalid request. No model named llama. Got [hidden] and [hidden] at https://a.example"
        ],
        [new AiError.AuthenticationError({ kind: "InvalidKey", description }), "The key was refused."]
      ]) {
        const { session } = yield* spokenTo({ answers: [[aiError(reason)]] })
        expect((yield* advanceUntilDone(session.awaitEnd)).error.message).toBe(`The language model failed: ${message}`)
      }
    })
  )

  it.effect("a voice that cannot be opened fails the start, and a bad option fails the layer", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(cascadeCall({ openVoice: () => Effect.fail(failure("InvalidConfig")) }))
      expect([error.reason._tag, error.code]).toEqual(["InvalidConfig", "text_to_speech_failed"])
      for (const options of [{ endOfTurn: "soon" }, { stageTimeout: 0 }, { maxHistoryBytes: Number.NaN }]) {
        const refused = yield* Effect.flip(Layer.build(fakeEngines().provider(options)))
        expect(refused.message).toMatch(`The cascade's ${Object.keys(options)[0]} must be from`)
      }
    })
  )

  it.effect("the end of the call stops the model and the voice", () =>
    Effect.gen(function* () {
      const { seen, session } = yield* spokenTo({ answers: [["Hello. ", 5000]], speak: () => Stream.never })
      expect([seen.writing, seen.speaking]).toEqual([1, 1])
      yield* advanceUntilDone(session.close())
      expect([seen.writing, seen.speaking]).toEqual([0, 0])
    })
  )
})
