import { Effect, Fiber, Latch, Stream } from "effect"
import type { ProviderCommand, ProviderEvent, ProviderListener, VoiceProvider } from "effect-duplex"
import type { SessionEvent } from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import { isReported } from "#harness/link/providerEvents"
import { messageOf } from "#common/text"
import { soundOf } from "./frames.ts"
import type { Survey } from "./survey.ts"

export interface PlayerOptions {
  readonly pace?: "realtime" | "instant" | undefined
  readonly onCommand?: (command: ProviderCommand) => void
  readonly onAudio?: (pcm: Uint8Array) => void
  /** Runs for each record, before the provider's part in it. */
  readonly before?: (event: SessionEvent) => Effect.Effect<void, unknown> | undefined
}

/** The provider's part in each record of one log. */
const makeScript = ({ emit, emitAudio }: ProviderListener, heldText: Survey["heldText"]) => {
  let offsetMs = 0
  const shift = (ms: number | undefined) => (ms === undefined ? undefined : ms + offsetMs)
  const eventOf = (event: SessionEvent): ProviderEvent | undefined => {
    switch (event.type) {
      case "audio.output": {
        const data = soundOf(event.chunk)
        return void (data && emitAudio({ ...event.chunk, data }))
      }
      case "provider.ready":
        // A replay has one connection, where the recording's each had a clock of their own.
        if (event.connection > 1) offsetMs = event.sessionTimeMs + 2000
        return undefined
      case "transcript.fragment":
        return {
          ...event,
          text: heldText.of(event.sequence) ?? event.text,
          startMs: shift(event.startMs),
          endMs: shift(event.endMs)
        }
      case "tool.requested":
        // Arguments that were left out of the log are null, which no tool takes.
        return event.redacted === true && event.call.arguments === null
          ? { ...event, call: { ...event.call, arguments: {} } }
          : event
      case "tool.cancelled":
      case "task.cancelled":
        return event.reason === "withdrawn" ? { type: "tool.withdrawn", callId: event.callId } : undefined
      case "tool.delivery_failed":
        return event.source === "provider" ? event : undefined
      default:
        return isReported(event) ? event : undefined
    }
  }
  return (event: SessionEvent) => {
    const told = eventOf(event)
    if (told !== undefined) emit(told)
  }
}

/** A provider that plays the provider's half of a log. */
export const makePlayer = (
  events: Stream.Stream<SessionEvent, unknown>,
  { heldText, lastClose, readyAtMs = 0, report, started }: Survey,
  options: PlayerOptions
): VoiceProvider["Service"] => ({
  id: "replay",
  capabilities: {
    ...started.capabilities,
    reconfigures: true,
    scripted: true,
    attaches: false,
    reportsSpeechLate: false
  },
  inputSampleRate: 24_000,
  connect: Effect.fnUntraced(function* (_, listener) {
    const now = yield* stopwatch
    const perform = makeScript(listener, heldText)
    const answered = new Set<string>()
    const anotherAnswer = Latch.makeUnsafe()
    let failed = false
    let lateMs = -readyAtMs

    const step = Effect.fnUntraced(function* (event: SessionEvent) {
      // After a fatal error the session is closing, and only what trails is left.
      if (!failed) {
        const waitMs = event.sessionTimeMs + lateMs - now()
        if (options.pace !== "instant" && waitMs > 0) yield* Effect.sleep(waitMs)
        // The model went on only once it had the result. What the result is makes no difference.
        if (event.type === "tool.delivered") {
          while (!answered.has(event.callId)) yield* anotherAnswer.await
          lateMs = Math.max(lateMs, now() - event.sessionTimeMs)
        }
        yield* options.before?.(event) ?? Effect.void
      }
      if (event.type === "provider.error" && !event.recoverable) failed = true
      perform(event)
    })

    listener.emit({ type: "provider.ready", model: report.model })
    const { finalized, reason = "replay_complete" } = lastClose ?? {}
    const playing = yield* Stream.runForEach(events, step).pipe(
      Effect.match({
        onSuccess: (): ProviderEvent => ({ type: "provider.closed", kind: "final", reason, finalized }),
        onFailure: (error): ProviderEvent => ({
          type: "provider.error",
          code: "replay_failed",
          message: messageOf(error),
          recoverable: false
        })
      }),
      Effect.map((last) => listener.emit(last)),
      Effect.forkScoped
    )
    return {
      sendAudio: (pcm: Uint8Array) => options.onAudio?.(pcm),
      send: (command: ProviderCommand) =>
        Effect.sync(() => {
          options.onCommand?.(command)
          if (command.type === "tool_result") answered.add(command.callId)
        }).pipe(Effect.andThen(anotherAnswer.release), Effect.asVoid),
      close: () => Effect.suspend(() => Effect.asVoid(failed ? Fiber.await(playing) : Fiber.interrupt(playing)))
    }
  })
})
