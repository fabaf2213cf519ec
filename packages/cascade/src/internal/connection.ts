/**
 * One call on a cascade: it opens the stages, joins them, and takes the session's commands.
 */
import { Effect, Exit, Scope } from "effect"
import type { ConnectOptions, ProviderConnection, ProviderListener } from "effect-duplex"
import { SpeechToText, TextToSpeech, VoiceActivity } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { LanguageModel } from "effect/ai"
import { givenResampler } from "#audio/converter"
import { stopwatch } from "#audio/time"
import { makeAgent } from "./agent.ts"
import { openVoice } from "./answering/voice.ts"
import { openHearing } from "./hearing/hear.ts"
import type { Settings } from "./settings.ts"
import { isLasting } from "./stages.ts"
import { makeTurnTaking } from "./turnTaking.ts"

export const findEngines = Effect.all({
  voiceActivity: VoiceActivity,
  speechToText: SpeechToText,
  languageModel: LanguageModel.LanguageModel,
  textToSpeech: TextToSpeech,
  resampler: givenResampler
})

/** After this many pieces in a row could not be recognised, asking the caller to repeat is of no use. */
const maxMissedPieces = 3

export const connect = Effect.fnUntraced(function* (
  engines: Effect.Success<typeof findEngines>,
  settings: Settings,
  call: ConnectOptions,
  listener: ProviderListener
): Effect.fn.Return<ProviderConnection, ProviderError, Scope.Scope> {
  const now = yield* stopwatch
  const stages = yield* Scope.fork(yield* Effect.scope)
  let isClosed = false
  let missedPieces = 0
  const emit: ProviderListener["emit"] = (event) => void (isClosed || listener.emit(event))

  const close = (kind: "retryable" | "final" | "fatal", reason: string) => {
    emit({ type: "provider.closed", kind, reason })
    isClosed = true
  }

  const report = ({ code, message }: ProviderError, recoverable: boolean, about?: { failedAnswer: true }) => {
    emit({ type: "provider.error", code, message, recoverable, ...about })
    if (!recoverable) close("fatal", message)
  }

  const { agent, hearing } = yield* Effect.gen(function* () {
    const voice =
      call.outputModalities?.includes("audio") === false
        ? undefined
        : yield* openVoice(
            engines,
            { voice: call.voice, timeoutMs: settings.stageTimeoutMs, now },
            { emit, emitAudio: (chunk) => void (isClosed || listener.emitAudio(chunk)) }
          )
    const answerer = { languageModel: engines.languageModel, voice, settings, emit, now }
    const agent = yield* makeAgent(answerer, call, (error) => report(error, !isLasting(error), { failedAnswer: true }))
    const onSpeech = makeTurnTaking({
      agent,
      settings,
      emit,
      now,
      connection: call.connection,
      speechModel: engines.speechToText.model,
      onMissed(error) {
        missedPieces = error === undefined ? 0 : missedPieces + 1
        if (error !== undefined) report(error, !isLasting(error) && missedPieces < maxMissedPieces)
      }
    })
    const hearing = yield* openHearing(engines, settings, emit, onSpeech)
    const onDeaf = (error: ProviderError) => {
      report(error, !isLasting(error))
      close("retryable", error.message)
    }
    yield* Effect.forkScoped(Effect.catch(hearing.run, (error) => Effect.sync(() => onDeaf(error))))
    return { agent, hearing }
  }).pipe(Scope.provide(stages))

  emit({ type: "provider.ready", model: settings.model })
  return {
    sendAudio: (pcm) => void (isClosed || hearing.push(pcm)),
    send: (command) =>
      Effect.suspend(() =>
        isClosed
          ? Effect.fail(new ProviderError({ reason: { _tag: "Closed" }, message: "The cascade's call has closed" }))
          : Effect.sync(() => agent.take(command))
      ),
    close: (reason) =>
      Effect.sync(agent.breakOff).pipe(
        Effect.andThen(Scope.close(stages, Exit.void)),
        Effect.map(() => close("final", reason))
      )
  }
})
