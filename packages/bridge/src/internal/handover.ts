/**
 * A tool's result is lost if its call is taken over while it runs, so the node that a client comes back through waits
 * for it first. The nodes share only the store: the old one shows that it is alive by keeping the log growing.
 */
import { Effect, Latch, Stream } from "effect"
import type { EventStore, Session } from "effect-duplex"
import type { SessionEvent } from "effect-duplex/protocol"
import { stopwatch, until } from "#audio/time"

/**
 * The heartbeat: while a tool or task runs, a record is added after each period that had none. It is shorter for a
 * phone call, which cannot show the caller that it is reconnecting.
 */
export const beatsMs = { client: 500, phone: 250 }

/** A node whose log has not grown for this long is taken to be dead. */
export const silenceOf = (beatMs: number): number => 4 * beatMs

interface Timing {
  readonly limitMs: number
  readonly beatMs: number
}

const pollMs = 100

/** Work that is over within this needs no heartbeat. */
const quickMs = 50

/** A handover waits for a background task only in its first 15 seconds, since the line is silent during the wait. */
const taskPatienceMs = 15_000

/** Twice what a call of format 1 logs with audio both ways. It turns a time into a number of records to look back. */
const recordsPerMs = 0.2

/** Folds a log into the session time until which its tools and tasks are waited for. */
class Work {
  /** How far the log has been read. */
  afterSequence: number
  readonly #deadlines = new Map<string, number>()
  #settledAtMs = -Infinity
  readonly #limitMs: number

  constructor(limitMs: number, afterSequence: number) {
    this.#limitMs = limitMs
    this.afterSequence = afterSequence
  }

  awaitedUntilMs(): number {
    return Math.max(this.#settledAtMs, ...this.#deadlines.values())
  }

  add(event: SessionEvent): void {
    const [atMs, deadlines, limitMs] = [event.sessionTimeMs, this.#deadlines, this.#limitMs]
    this.afterSequence = event.sequence
    switch (event.type) {
      case "tool.requested":
        return void deadlines.set(`call ${event.call.callId}`, atMs + limitMs)
      case "tool.started":
        if (event.repeatable === true) return this.#settle(`call ${event.callId}`, -Infinity)
        return void deadlines.set(`call ${event.callId}`, atMs + limitMs)
      case "task.accepted":
        // A task is repeatable if its call is.
        if (!deadlines.has(`call ${event.callId}`)) return
        return void deadlines.set(`task ${event.taskId}`, atMs + Math.min(limitMs, taskPatienceMs))
      // The first two run nothing yet, so the next node can take them up.
      case "tool.approval_requested":
      case "tool.repeated":
      case "tool.completed":
      case "tool.failed":
      case "tool.denied":
      case "tool.cancelled":
        return this.#settle(`call ${event.callId}`, atMs)
      case "task.completed":
      case "task.failed":
      case "task.cancelled":
        return this.#settle(`task ${event.taskId}`, atMs)
      case "session.suspended":
      case "session.resumed":
      case "session.ended":
        return deadlines.clear()
    }
  }

  #settle(key: string, atMs: number): void {
    this.#settledAtMs = Math.max(this.#settledAtMs, Math.min(atMs, this.#deadlines.get(key) ?? -Infinity))
    this.#deadlines.delete(key)
  }
}

interface Signals extends Timing {
  readonly afterSequence: number
  readonly beat: Effect.Effect<unknown, unknown>
}

const isBusy = ({ control: { state } }: Session.Session) => state.openCalls + state.openTasks > 0

const beatWhileBusy = (session: Session.Session, work: Work, { beat, beatMs }: Signals) => {
  const working = Latch.makeUnsafe()
  const follow = Stream.runForEachWhile(
    session.events({ afterSequence: work.afterSequence, unstored: true }),
    (event) =>
      Effect.sync(() => {
        work.add(event)
        if (work.awaitedUntilMs() > event.sessionTimeMs) working.openUnsafe()
        return isBusy(session) || work.afterSequence < session.control.state.lastSequence
      })
  )
  const tick = Effect.gen(function* () {
    yield* working.await
    const before = yield* session.stats
    const after = yield* Effect.delay(session.stats, beatMs)
    if (work.awaitedUntilMs() <= after.sessionTimeMs) working.closeUnsafe()
    else if (after.recorded === before.recorded) yield* beat
  })
  return Effect.raceFirst(follow, Effect.forever(tick))
}

/** Records are read only while there is work, since most calls have none for most of the time. */
const signal = Effect.fnUntraced(function* (session: Session.Session, work: Work, signals: Signals) {
  const { state, waitFor } = session.control
  do {
    yield* waitFor(() => {
      if (!isBusy(session)) work.afterSequence = state.lastSequence
      return isBusy(session)
    })
    yield* Effect.sleep(quickMs)
    if (isBusy(session)) yield* beatWhileBusy(session, work, signals)
  } while (state.isOpen)
}, Effect.ignoreCause())

/**
 * The old node's part, for the scope: it runs `beat` while work runs in a quiet log. The result waits until another
 * node that is waiting for that work has had the time to take the call.
 */
export const signalWork = Effect.fnUntraced(function* (session: Session.Session, signals: Signals) {
  const work = new Work(signals.limitMs, signals.afterSequence)
  yield* Effect.forkScoped(signal(session, work, signals))
  return Effect.suspend(() => {
    const silenceMs = silenceOf(signals.beatMs)
    const isPast = Effect.map(session.stats, ({ sessionTimeMs }) => sessionTimeMs >= work.awaitedUntilMs() + silenceMs)
    return Effect.timeoutOption(until(isPast), signals.limitMs + silenceMs)
  })
})

/** The new node's part: waits while a live node runs work for the call, and gives the last sequence that it read. */
export const awaitWork = Effect.fnUntraced(function* (
  store: EventStore["Service"],
  sessionId: string,
  options: Timing & { readonly seenSequence: number; readonly isCalledOff: Effect.Effect<boolean> }
) {
  const { isCalledOff, limitMs, seenSequence } = options
  const silenceMs = silenceOf(options.beatMs)
  const now = yield* stopwatch
  // Work that began over `limitMs` before the client's last event no longer counts, so a long log is not read whole.
  const work = new Work(limitMs, Math.max(0, seenSequence - Math.ceil(Math.max(limitMs, 10_000) * recordsPerMs)))
  let sessionTimeMs = 0
  let grewAtMs = 0
  while (!(yield* isCalledOff)) {
    const askedAtMs = now()
    yield* Stream.runForEach(store.read(sessionId, { afterSequence: work.afterSequence, pcm: false }), (event) =>
      Effect.sync(() => {
        work.add(event)
        sessionTimeMs = event.sessionTimeMs
        grewAtMs = now()
      })
    )
    if (work.awaitedUntilMs() <= sessionTimeMs || askedAtMs - grewAtMs >= silenceMs || now() >= limitMs) break
    yield* Effect.sleep(pollMs)
  }
  return work.afterSequence
})
