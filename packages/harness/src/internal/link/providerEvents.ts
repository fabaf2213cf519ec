import { Result, Schema } from "effect"
import { type AudioChunk, EventBody } from "effect-duplex/protocol"
import { isLaw } from "#common/g711"
import { toJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"
import { type ReportedType, reportedTypes } from "../../model/reportedTypes.ts"
import type { ProviderEvent } from "../../VoiceProvider.ts"

export const isReported = <Event extends { readonly type: string }>(
  event: Event
): event is Extract<Event, { readonly type: ReportedType }> => reportedTypes.some((type) => type === event.type)

const { Literal, String, Struct, optional } = Schema

const isCount = (value: number) => Number.isSafeInteger(value) && value >= 0

/** `AudioChunk`'s schema, spelled out because it runs for every frame. */
export const isValidChunk = (chunk: AudioChunk): boolean =>
  typeof chunk.streamId === "string" &&
  chunk.encoding === "pcm_s16le" &&
  (chunk.law === undefined || isLaw(chunk.law)) &&
  (chunk.channels === 1 || chunk.channels === 2) &&
  isCount(chunk.sampleRate - 8000) &&
  chunk.sampleRate <= 96_000 &&
  isCount(chunk.sequence) &&
  isCount(chunk.startSample) &&
  chunk.data instanceof Uint8Array &&
  chunk.data.length % (chunk.channels * 2) === 0

/** The same for a piece of a transcript, of which there are several a second. */
const isValidDelta = ({ delta, role, streamId = "" }: EventBody<"transcript.delta">) =>
  (role === "user" || role === "assistant") && typeof delta === "string" && typeof streamId === "string"

const decode = Schema.decodeUnknownResult(
  Schema.Union([
    ...EventBody.members.filter((member) => reportedTypes.some((type) => type === member.fields.type.literal)),
    Struct({
      type: Literal("provider.ready"),
      model: optional(String),
      answersSpeech: optional(Schema.Boolean),
      silentDuringCalls: optional(Schema.Boolean)
    }),
    Struct({ type: Literal("provider.resumable"), handle: optional(String) }),
    Struct({ type: Literal("provider.expiring"), inMs: optional(Schema.Finite), atMs: optional(Schema.Finite) }),
    Struct({ type: Literal("barge_in") }),
    Struct({ type: Literal("tool.withdrawn"), callId: String }),
    Struct({ type: Literal("tool.delivery_failed"), callId: String, error: String }),
    Struct({
      type: Literal("provider.closed"),
      reason: String,
      kind: Schema.Literals(["retryable", "final", "fatal"]),
      finalized: optional(Schema.Boolean)
    })
  ])
)

const maxDiagnosticBytes = 16_384

export const invalid = (problem: string): EventBody<"provider.diagnostic"> => ({
  type: "provider.diagnostic",
  diagnostic: { kind: "invalid_provider_event", problem: excerpt(oneLine(problem), 500) }
})

/**
 * An event that is safe to log. Providers are anyone's code, and one bad record would make a whole log unreadable, so
 * what does not fit the format becomes a diagnostic.
 */
export const vet = (event: ProviderEvent, maxToolBytes: number): ProviderEvent => {
  if (event.type === "transcript.delta" && isValidDelta(event)) {
    const { delta, role, streamId, type } = event
    return streamId === undefined ? { type, role, delta } : { type, role, delta, streamId }
  }
  if (event.type === "provider.diagnostic") {
    return Result.match(toJson(event.diagnostic, maxDiagnosticBytes), {
      onSuccess: (diagnostic) => ({ type: "provider.diagnostic" as const, diagnostic }),
      onFailure: (problem) => invalid(`a diagnostic ${problem.message}`)
    })
  }
  if (event.type === "tool.requested") {
    // The call still needs its answer. Arguments that are not an object get a failed one.
    const args = Result.getOrElse(
      toJson(event.call.arguments, maxToolBytes),
      (problem) => `(the value ${problem.message})`
    )
    event = { type: event.type, call: { ...event.call, arguments: args } }
  }
  const decoded = decode(event)
  // The filter above keeps just the reported types, which the compiler cannot see.
  return Result.isSuccess(decoded)
    ? (decoded.success as ProviderEvent)
    : invalid(`${event.type}: ${decoded.failure.message}`)
}
