/**
 * The failures of a stage, as errors that name it in their code and their message.
 */
import { Cause, Effect, Stream } from "effect"
import { ProviderError } from "effect-duplex/protocol"
import { AiError } from "effect/ai"
import { excerpt, messageOf, oneLine } from "#common/text"

const titles = {
  voice_activity: "Voice activity detection",
  speech_to_text: "Speech-to-text",
  language_model: "The language model",
  text_to_speech: "Text-to-speech"
}

type Stage = keyof typeof titles

type Reason = ProviderError["reason"]["_tag"]

/** Whether the same request would fail again. */
export const isLasting = ({ reason: { _tag } }: ProviderError): boolean =>
  _tag === "InvalidConfig" || _tag === "Refused" || _tag === "Unsupported"

export const stageFailure = (stage: Stage, _tag: Reason, why: string): ProviderError =>
  new ProviderError({
    reason: { _tag },
    code: `${stage}_${_tag === "Timeout" ? "timeout" : "failed"}`,
    message: `${titles[stage]} failed: ${excerpt(oneLine(why), 1000)}`
  })

const stageTimeout = (stage: Stage, ms: number): ProviderError =>
  stageFailure(stage, "Timeout", `it gave nothing for ${ms} ms (stageTimeout)`)

/** A text model's key is known only to its client, so whatever looks like a key is hidden, and so is a URL's path. */
const withoutSecrets = (text: string) =>
  text.replace(/https?:\/\/[^\s)"]+|[\w+/=~-]{8,}/g, (word) => {
    if (URL.canParse(word)) return new URL(word).origin
    return /^[A-Za-z]{8,19}$|^(?![a-z]{2}_)[a-z_]+$/.test(word) ? word : "[hidden]"
  })

const modelFailure = ({ isRetryable, reason }: AiError.AiError) => {
  const status = "http" in reason ? reason.http?.response?.status : undefined
  const http = status === undefined ? "" : `HTTP ${status}. `
  // A refusal of the key is the likeliest to quote it.
  const why = reason._tag === "AuthenticationError" ? "The key was refused." : withoutSecrets(reason.message)
  // An unknown error, or a content filter's refusal of one answer, may not happen on the next request.
  const mayPass = isRetryable || reason._tag === "UnknownError" || reason._tag === "ContentPolicyError"
  return stageFailure("language_model", mayPass ? "ConnectFailed" : "Refused", `${http}${why}`)
}

/** Engines are anyone's code, so an exception in one is a failure of its stage too. */
const failureOf = (stage: Stage, error: unknown): ProviderError => {
  if (error instanceof ProviderError) return stageFailure(stage, error.reason._tag, error.message)
  if (AiError.isAiError(error)) return modelFailure(error)
  return stageFailure(stage, "Closed", withoutSecrets(messageOf(error)))
}

/** Runs one request to a stage. Its time is counted from when `clockStarts` completes. */
export const runStage = <A, R>(
  stage: Stage,
  request: () => Effect.Effect<A, unknown, R>,
  timeoutMs: number,
  clockStarts: Effect.Effect<void> = Effect.void
): Effect.Effect<A, ProviderError, R> =>
  Effect.raceFirst(
    Effect.catchCause(Effect.suspend(request), (cause) => Effect.fail(failureOf(stage, Cause.squash(cause)))),
    Effect.andThen(clockStarts, Effect.delay(Effect.fail(stageTimeout(stage, timeoutMs)), timeoutMs))
  )

/** A stage's stream, in which each item has to come within the timeout. */
export const streamStage = <A>(
  stage: Stage,
  request: () => Stream.Stream<A, unknown>,
  timeoutMs: number
): Stream.Stream<A, ProviderError> =>
  Stream.suspend(request).pipe(
    Stream.catchCause((cause) => Stream.fail(failureOf(stage, Cause.squash(cause)))),
    Stream.timeoutOrElse({ duration: timeoutMs, orElse: () => Stream.fail(stageTimeout(stage, timeoutMs)) })
  )
