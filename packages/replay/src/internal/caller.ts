import { Effect, Option, Stream } from "effect"
import type { Session } from "effect-duplex"
import type { AudioFormat, SessionEvent } from "effect-duplex/protocol"
import { until } from "#audio/time"
import { SessionState } from "#harness/state/SessionState"
import { makeMicrophone } from "./microphone.ts"

/** How long a model gets, after the caller has finished, to show that it heard anything. */
const noticeMs = 3000

/** The records by which a model shows that it heard the caller, or is made to answer. */
const notices = (event: SessionEvent) =>
  ("role" in event && event.role === "user") ||
  ["speech.started", "speech.stopped", "message.input", "assistant.turn.requested", "delegation.created"].includes(
    event.type
  )

export interface Caller {
  /** Adds to what is being said. */
  readonly queue: (pcm: Uint8Array) => Effect.Effect<void, Session.StartError>
  /** Waits until all queued audio has been sent. At the `instant` pace, it also waits for the answer. */
  readonly pause: Effect.Effect<void, Session.StartError>
}

/**
 * Plays the caller's part, then silence, and closes the session once the call has settled or its time is up. It
 * fails only if the caller's part does while the session is live.
 */
export const holdCall = Effect.fnUntraced(function* <E, R>(
  session: Session.Session,
  options: {
    readonly format: AudioFormat
    readonly streamId?: string | undefined
    readonly pace: "realtime" | "instant"
    readonly quietMs: number
    readonly timeoutMs: number
    readonly talk: (caller: Caller) => Effect.Effect<void, E, R>
    /** The session's end reason in each case. */
    readonly reasons: { readonly settled: string; readonly timeout: string }
    readonly onUnnoticed?: Effect.Effect<void>
  }
) {
  const state = new SessionState()
  let sequence = 0
  let hasNoticed = false
  // The input is such a model's clock, so it cannot be hurried.
  const pace = session.capabilities.inputCadence === "continuous" ? "realtime" : options.pace
  const microphone = makeMicrophone(session, options.format, pace, options.streamId)

  /** The session time since which nothing has been owed, pending or playing. It lies ahead while that is not so. */
  const quietSinceMs = () => (state.floor.hasSpoken ? Math.max(state.pausedSinceMs(), state.idleSinceMs()) : Infinity)

  const quietFor = (ms: number) =>
    Effect.map(
      session.stats,
      ({ heldAudioBytes, sessionTimeMs }) => sessionTimeMs - quietSinceMs() >= ms && heldAudioBytes < 48_000
    )

  const answered = Effect.gen(function* () {
    const { recorded } = yield* session.stats
    yield* until(Effect.sync(() => sequence >= recorded))
    if (hasNoticed) yield* until(quietFor(0))
  })

  const converse = Effect.gen(function* () {
    const pause = pace === "instant" ? Effect.andThen(microphone.drain, answered) : microphone.drain
    yield* Effect.andThen(options.talk({ queue: microphone.queue, pause }), microphone.drain)
    const noticed = yield* Effect.timeoutOption(until(Effect.sync(() => hasNoticed)), noticeMs)
    if (Option.isNone(noticed)) yield* Effect.andThen(options.onUnnoticed ?? Effect.void, session.requestTurn())
    // What was sent last has to reach the log before it can count as unanswered.
    yield* Effect.andThen(answered, until(quietFor(options.quietMs)))
  })

  const following = Stream.runForEach(session.events(), (event) =>
    Effect.sync(() => {
      sequence = event.sequence
      hasNoticed ||= notices(event)
      state.add(event)
    })
  )
  const played = yield* session.ready.pipe(
    Effect.andThen(Effect.raceAllFirst([following, microphone.run, converse])),
    Effect.timeoutOption(options.timeoutMs),
    Effect.result
  )
  const { settled, timeout } = options.reasons
  const end = yield* session.close(
    played._tag === "Failure" ? "caller_failed" : Option.isSome(played.success) ? settled : timeout
  )
  // A session that ends by itself cuts the caller short, and only the session knows whether that was a fault.
  return played._tag === "Failure" && end.by === "host" ? yield* Effect.fail(played.failure) : end
})
