import { Effect, Layer, Stream } from "effect"
import { SpeechToText, TextToSpeech, VoiceActivity } from "effect-duplex"
import { Cascade } from "effect-duplex/cascade"
import { Report } from "effect-duplex/history"
import { advanceUntilDone, tone } from "effect-duplex/testkit"
import { LanguageModel } from "effect/ai"
import { logged, rig } from "./harness.ts"

/** A message of a prompt as `[role, text]`, with tool calls and results in JSON. */
const plain = (message) => [
  message.role,
  typeof message.content === "string"
    ? message.content
    : message.content.map((part) => part.text ?? JSON.stringify(part.params ?? part.result ?? part.mediaType)).join("|")
]

/** A step of a fake model's answer is text, a pause in ms, a stream of parts, a whole part, or `{ call }`. */
const partsOf = (step, index) => {
  if (typeof step === "string") return Stream.make({ type: "text-delta", id: "t", delta: step })
  if (typeof step === "number") return Stream.fromEffectDrain(Effect.sleep(step))
  if (Stream.isStream(step)) return step
  if ("type" in step) return Stream.make(step)
  return Stream.make({ type: "tool-call", id: `id${index}`, name: step.call, params: step.arguments ?? {} })
}

/**
 * Engines that a test scripts and watches. Any loud sound is speech, each piece of it is heard as the next of `hears`,
 * each request gets the next of `answers`, and the voice takes 50 ms for each character.
 */
export const fakeEngines = ({ answers = [], hears = [], ...engines } = {}) => {
  const seen = { requests: [], prompts: [], spoken: [], piecesMs: [], writing: 0, speaking: 0 }
  const next = (script, index, otherwise) =>
    typeof script === "function" ? script(index) : (script[index] ?? otherwise)
  const counted = (name, stream) => {
    seen[name]++
    return Stream.ensuring(
      stream,
      Effect.sync(() => seen[name]--)
    )
  }
  const transcribe = (clip) =>
    Effect.suspend(() => {
      const heard = next(hears, seen.piecesMs.push(clip.data.length / 32) - 1, "")
      return Effect.isEffect(heard) ? heard : Effect.succeed({ text: heard })
    })
  const streamText = (request) => {
    seen.requests.push(request)
    const steps = next(answers, seen.prompts.push(request.prompt.content.map(plain)) - 1, ["Fine."])
    return counted(
      "writing",
      Stream.flatMap(Stream.fromArray(steps.map(partsOf)), (parts) => parts)
    )
  }
  const speak = (text) => {
    seen.spoken.push(text)
    const clip = { sampleRate: 16_000, channels: 1, data: tone(50 * text.length, { sampleRate: 16_000 }) }
    return counted("speaking", engines.speak?.(text, clip) ?? Stream.make(clip))
  }
  const { billed } = engines
  const layer = Layer.mergeAll(
    engines.voiceActivity ? Layer.succeed(VoiceActivity, engines.voiceActivity) : VoiceActivity.layerLoudness,
    Layer.succeed(SpeechToText, engines.speechToText ?? SpeechToText.fromClips({ model: "ears", billed, transcribe })),
    Layer.effect(LanguageModel.LanguageModel, LanguageModel.make({ generateText: Effect.die, streamText })),
    Layer.succeed(TextToSpeech, {
      model: "mouth",
      billed,
      open: engines.openVoice ?? (() => Effect.succeed({ speak }))
    })
  )
  return { seen, layer, provider: (options) => Layer.provide(Cascade.layer({ model: "brain", ...options }), layer) }
}

export const wait = (ms) => advanceUntilDone(Effect.sleep(ms), 20)

export const reportOf = (session) =>
  Effect.map(session.history(), (events) => {
    const report = Report.make()
    for (const event of events) report.add(event)
    return report.snapshot()
  })

/** What a test does with a session, under `TestClock`. */
export const caller = (session) => {
  const send = (data, ms) =>
    advanceUntilDone(
      Effect.replicateEffect(
        Effect.andThen(session.sendAudio({ data, sampleRate: 16_000 }), Effect.sleep(20)),
        ms / 20
      ),
      20
    )
  return {
    talk: (ms) => send(tone(20, { sampleRate: 16_000, hertz: 200 }), ms),
    quiet: (ms) => send(new Uint8Array(640), ms),
    events: (pattern) => logged(session, pattern),
    lines: Effect.map(reportOf(session), ({ messages }) =>
      messages.map(
        (message) => `${message.role}: ${message.interrupted?.heardText ?? message.text ?? message.call.name}`
      )
    )
  }
}

/** A session on a cascade of fake engines. */
export const cascadeCall = Effect.fnUntraced(function* (engines, sessionOptions?, cascadeOptions?) {
  const { provider, seen } = fakeEngines(engines)
  const made = yield* rig({ provider: provider(cascadeOptions) })
  const session = yield* made.start(sessionOptions)
  const type = (text, ms = 100) => Effect.andThen(session.sendText(text), wait(ms))
  return { ...made, ...caller(session), session, seen, type, lastPrompt: () => seen.prompts.at(-1).slice(1) }
})
