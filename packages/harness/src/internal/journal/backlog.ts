import { Effect, FiberSet } from "effect"

/** What may wait for the store in a whole process. The audio is some three minutes of 90 phone calls. */
const maxAudioBytes = 256 * 1024 * 1024
const maxRecords = 1_000_000

/** A call whose oldest record has waited this long is behind. */
const behindMs = 5000

/** One that has waited less is not what fills the backlog, and is not held to its limits. */
const keepingUpMs = 2000

interface Log {
  waitingMs(): number
}

/** What all the sessions of a harness have waiting for the store. */
export class Backlog {
  audioBytes = 0
  records = 0
  /** The logs of live sessions. */
  readonly logs = new Set<Log>()
  readonly #finishing: FiberSet.FiberSet<void, never>

  static readonly make = Effect.map(FiberSet.make<void, never>(), (finishing) => new Backlog(finishing))

  private constructor(finishing: FiberSet.FiberSet<void, never>) {
    this.#finishing = finishing
  }

  /** `log` is the one that asks. */
  hasRoomForAudio(log: Log): boolean {
    return this.audioBytes < maxAudioBytes || log.waitingMs() < keepingUpMs
  }

  hasRoomForRecords(log: Log): boolean {
    return this.records < maxRecords || log.waitingMs() < keepingUpMs
  }

  /** Whether the store is behind for at least half of the live calls. One log's trouble is not the store's. */
  isBehind(): boolean {
    let behind = 0
    for (const log of this.logs) if (log.waitingMs() >= behindMs) behind++
    return behind > 0 && 2 * behind >= this.logs.size
  }

  /** Goes on writing the log of a session that is over, for as long as the harness lasts. */
  finish(writing: Effect.Effect<void>): Effect.Effect<void> {
    return Effect.asVoid(FiberSet.run(this.#finishing, Effect.interruptible(writing), { startImmediately: true }))
  }

  get finished(): Effect.Effect<void> {
    return FiberSet.awaitEmpty(this.#finishing)
  }
}
