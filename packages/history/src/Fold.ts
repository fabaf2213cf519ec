import { Effect, Stream } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"

/**
 * A view of a session, computed from its records and from nothing else. The same fold serves a live call and a stored
 * one. It keeps its state in place, so that a record costs the same in the tenth hour as in the first minute.
 */
export interface Fold<A, Event = SessionEvent> {
  readonly add: (event: Event) => void
  /** The view so far. Later records do not change it, and changing it does not reach the fold or the log. */
  readonly snapshot: () => A
}

/** Folds records that are at hand. */
export const over = <A, Event = SessionEvent>(make: () => Fold<A, Event>, events: Iterable<NoInfer<Event>>): A => {
  const fold = make()
  for (const event of events) fold.add(event)
  return fold.snapshot()
}

/** Folds a stream to its end, holding none of it. */
export const run = <A, E, R, Event = SessionEvent>(
  make: () => Fold<A, Event>,
  events: Stream.Stream<NoInfer<Event>, E, R>
): Effect.Effect<A, E, R> =>
  Stream.runFold(events, make, (fold, event) => (fold.add(event), fold)).pipe(Effect.map((fold) => fold.snapshot()))
