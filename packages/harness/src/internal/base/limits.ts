import { Context, Effect, Record } from "effect"
import type { Limits } from "../../Limits.ts"
import { checkCount, checkDuration, invalid } from "#protocol/checks"

/** Limits that have been checked. Durations are in milliseconds. */
export type Bounds = { readonly [Name in keyof Limits]: number }

const KiB = 1024
const MiB = 1024 * KiB

export const defaultBounds: Bounds = {
  maxPendingAppends: 200_000,
  maxPendingAudioBytes: 32 * MiB,
  maxPendingTextBytes: 32 * MiB,
  persistenceTimeout: Infinity,
  maxReplayEvents: 1024,
  maxReplayAudioBytes: 512 * KiB,
  maxOutputBytes: 16 * MiB,
  maxHeldAudioBytes: 8 * MiB,
  maxAudioChunkBytes: 8 * MiB,
  maxInputStreams: 10_000,
  maxMessageBytes: 15 * MiB,
  maxTextBytes: MiB,
  maxToolBytes: 256 * KiB,
  maxConcurrentCalls: 16,
  maxPendingCalls: 256,
  maxLiveTasks: 64,
  maxToolRounds: 25,
  answerTimeout: 10_000,
  toolTimeout: 60_000,
  taskTimeout: 3_600_000,
  approvalTimeout: 120_000,
  readyTimeout: 15_000,
  maxReconnectAttempts: 8,
  sendTimeout: 10_000,
  closeTimeout: 6000,
  maxDuration: 48 * 3_600_000
}

/** Tells a store that a write is a live session's, and gives its `persistenceTimeout`. The session ends the wait. */
export const PersistenceTimeout = Context.Reference<number | undefined>("effect-duplex/internal/PersistenceTimeout", {
  defaultValue: () => undefined
})

/** Whether a call goes on, whatever becomes of its store. */
export const mayGoUnrecorded = ({ persistenceTimeout }: Bounds): boolean => persistenceTimeout === Infinity

/** How long a start, a tool or a flush waits for the store. */
export const patienceOf = (bounds: Bounds): number => (mayGoUnrecorded(bounds) ? 10_000 : bounds.persistenceTimeout)

/** The default `maxPendingAudioBytes`, which grows with the minutes in a finite `persistenceTimeout`. */
const defaultBacklog = (bounds: Bounds) => defaultBounds.maxPendingAudioBytes * Math.ceil(patienceOf(bounds) / 60_000)

/** `base` with `changes` checked and applied. */
export const resolveBounds = Effect.fnUntraced(function* (base: Bounds, changes: Partial<Limits> = {}) {
  if (Object.keys(changes).length === 0) return base
  const bounds = { ...base }
  for (const [name, value] of Record.toEntries(changes as Limits)) {
    if (!Object.hasOwn(base, name)) return yield* invalid(`there is no limit called ${name}`)
    if (value === undefined) continue
    bounds[name] = yield* /Timeout$|Duration$/.test(name)
      ? checkDuration(name, value)
      : checkCount(name, value, /Bytes$|^maxReplay|Attempts$/.test(name) ? 0 : 1)
  }
  const wasSet = changes.maxPendingAudioBytes !== undefined || base.maxPendingAudioBytes !== defaultBacklog(base)
  if (!wasSet) bounds.maxPendingAudioBytes = defaultBacklog(bounds)
  return bounds satisfies Bounds
})
