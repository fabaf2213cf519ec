/**
 * Reading a log and its notes into an entry of the index.
 */
import { Effect, Result } from "effect"
import type { Note } from "#harness"
import type { StoreError } from "effect-duplex/protocol"
import { conditionsOf, type Facts, makeFacts, withNotes } from "#history/search/facts"
import { foldInto } from "#history/search/paging"
import { type Folder, isMissing } from "../folder.ts"
import { readNotes } from "../notes.ts"
import { openToRead, type Position, readAt, readLog, startOfLog } from "../reader.ts"
import { isUnchanged, looksSame, type Stamp } from "../stamps.ts"

/** What the index holds of a session, as plain JSON. Each part has the stamp of the file that it was read from. */
export interface Entry {
  readonly log: {
    readonly stamp?: Stamp | undefined
    readonly facts: Facts
    /** Set if only the log's new records were read. That is not saved, as it would miss an edit of the older ones. */
    readonly followed?: true
  }
  readonly notes?:
    | { readonly stamp?: Stamp | undefined; readonly all: ReadonlyArray<Note>; readonly problem?: string }
    | undefined
}

/** A session's files as they are now. */
export interface Stamps {
  readonly log: Stamp | undefined
  readonly notes: Stamp | undefined
}

export const idOf = (entry: Entry): string => entry.log.facts.summary.sessionId

export const isCurrent = (entry: Entry, now: Stamps): boolean =>
  isUnchanged(entry.log.stamp, now.log) &&
  (entry.notes === undefined ? now.notes === undefined : isUnchanged(entry.notes.stamp, now.notes))

export const isWorthSaving = ({ log, notes }: Entry): boolean =>
  log.followed === undefined && log.stamp?.settled === true && (notes === undefined || notes.stamp?.settled === true)

const merged = new WeakMap<Entry, Facts>()

/** The facts of the log and its notes together. Notes that cannot be read are the session's `problem`. */
export const factsOf = (entry: Entry): Facts => {
  const { log, notes } = entry
  if (notes === undefined) return log.facts
  if (notes.problem !== undefined) {
    const terms = [...log.facts.terms, ...conditionsOf({ damaged: true }).all]
    return { ...log.facts, terms, summary: { problem: notes.problem, ...log.facts.summary } }
  }
  const facts = merged.get(entry) ?? withNotes(log.facts, notes.all)
  merged.set(entry, facts)
  return facts
}

/** How many logs that have not ended are followed. Any more are read whole when they change. */
const maxFollowed = 5000
const anchorBytes = 1024

/** Where the reading of a log that has not ended left off. */
interface Progress {
  readonly stamp: Stamp
  readonly position: Position
  readonly facts: ReturnType<typeof makeFacts>
  /** The bytes before the position. If they have changed, the log was not just appended to. */
  readonly anchor: string
}

/** Whether a read error may go away. Such a file gets no stamp, so that it is read again next time. */
const isTemporary = (error: StoreError | undefined) => error?.reason._tag === "Unavailable"

export const makeEntryReader = ({ fs, pathOf }: Folder) => {
  const followed = new Map<string, Progress>()

  const anchorAt = (path: string, { offset }: Position) =>
    openToRead(fs, path).pipe(
      Effect.flatMap((file) => readAt(file, path, Math.max(0, offset - anchorBytes), Math.min(offset, anchorBytes))),
      Effect.map((bytes) => new TextDecoder().decode(bytes)),
      Effect.scoped,
      Effect.orElseSucceed(() => undefined)
    )

  const onlyGrew = Effect.fnUntraced(function* (path: string, { anchor, position, stamp }: Progress, now: Stamp) {
    const grew = looksSame(stamp, now) || (stamp.inode === now.inode && stamp.size < now.size)
    return grew && (yield* anchorAt(path, position)) === anchor
  })

  const readLogPart = Effect.fnUntraced(function* (
    sessionId: string,
    stamp: Stamp | undefined
  ): Effect.fn.Return<Entry["log"] | undefined> {
    const path = pathOf(sessionId, "log")
    const progress = followed.get(sessionId)
    followed.delete(sessionId)
    const goesOn = progress !== undefined && stamp !== undefined && (yield* onlyGrew(path, progress, stamp))
    const { facts, position } = goesOn ? progress : { facts: makeFacts(sessionId), position: startOfLog() }
    const error = yield* foldInto(facts, readLog(fs, path, { pcm: false, position, size: stamp?.size }))
    if (error !== undefined && isMissing(error)) return undefined
    const snapshot = facts.snapshot(error?.message)
    const isOpen = error === undefined && snapshot.summary.endReason === undefined
    if (isOpen && stamp !== undefined && followed.size < maxFollowed) {
      const anchor = yield* anchorAt(path, position)
      if (anchor !== undefined) followed.set(sessionId, { stamp, position, facts, anchor })
    }
    // With no stamp, a log that was followed to its end is read whole once, and can then be saved.
    if (isTemporary(error) || (goesOn && !isOpen)) return { facts: snapshot }
    return { stamp, facts: snapshot, ...(goesOn && { followed: true }) }
  })

  const readNotesPart = (sessionId: string, stamp: Stamp, { facts }: Entry["log"]) =>
    Effect.map(Effect.result(readNotes(fs, pathOf(sessionId, "notes"), facts.summary.startedAtMs)), (read) =>
      Result.isSuccess(read)
        ? { stamp, all: read.success }
        : { stamp: isTemporary(read.failure) ? undefined : stamp, all: [], problem: read.failure.message }
    )

  return {
    /** Reads what has changed since `before`. It gives nothing if the log is gone. */
    read: Effect.fnUntraced(function* (sessionId: string, now: Stamps, before: Entry | undefined) {
      const log = isUnchanged(before?.log.stamp, now.log) ? before?.log : yield* readLogPart(sessionId, now.log)
      return log && { log, notes: now.notes && (yield* readNotesPart(sessionId, now.notes, log)) }
    }),
    forget: (sessionId: string) => void followed.delete(sessionId)
  }
}
