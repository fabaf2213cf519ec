/**
 * What a switchboard needs for a call that is live in another process.
 */
import { Effect, Result, Schedule, Schema, Stream } from "effect"
import { JournalError, ProviderError, SessionError, type SessionEvent, StoreError } from "effect-duplex/protocol"
import { type EventStore, type Session, SessionCommand, type Switchboard } from "#harness"
import { checker } from "#protocol/checks"

const pollMs = 100

/** A read gives up after about ten seconds, so a follower outlasts some five minutes of an outage. */
const whileUnavailable = Schedule.spaced(pollMs).pipe(
  Schedule.setInputType<StoreError>(),
  Schedule.while(({ attempt, input }) => attempt <= 30 && input.reason._tag === "Unavailable")
)

const Outcome = Schema.fromJsonString(
  Schema.toCodecJson(Schema.NullOr(Schema.Union([SessionError, ProviderError, JournalError, StoreError])))
)

export const checkCommand = checker("command", SessionCommand)

/** Carries a command out in the process that has the call. Gives the outcome as text, for `outcomeOf`. */
export const carryOut = (local: Switchboard["Service"], sessionId: string, command: SessionCommand) =>
  Effect.flatMap(Effect.result(local.send(sessionId, command)), (result) =>
    Effect.orDie(Schema.encodeEffect(Outcome)(Result.getOrNull(Result.flip(result))))
  )

/** Succeeds or fails as the command did in the other process. */
export const outcomeOf = (text: string) =>
  Effect.flatMap(Effect.orDie(Schema.decodeEffect(Outcome)(text)), (error) =>
    error ? Effect.fail(error) : Effect.void
  )

/** A call's log, past and future, as the store gets it. */
export const followStored = (
  store: EventStore["Service"],
  sessionId: string,
  { afterSequence = 0, audio = true, pcm = false }: Session.EventsOptions = {}
) =>
  Stream.suspend(() => {
    let last = afterSequence
    return Stream.suspend(() => store.read(sessionId, { afterSequence: last, pcm })).pipe(
      Stream.map((event: SessionEvent) => ((last = event.sequence), event)),
      Stream.retry(whileUnavailable),
      Stream.repeat(Schedule.spaced(pollMs)),
      Stream.takeUntil((event) => event.type === "session.ended"),
      Stream.filter((event) => audio || !("chunk" in event))
    )
  })
