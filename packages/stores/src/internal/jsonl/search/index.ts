/**
 * The index in memory. Each use first brings it, and its files, up to date with the folder.
 */
import { Effect, Result, Semaphore } from "effect"
import type { SessionQuery, SessionSummary } from "#harness"
import { newestFirst } from "#history/search/model"
import { conditionsOf, isInPeriod, matches } from "#history/search/facts"
import { type Entry, factsOf, idOf, isCurrent, isWorthSaving, makeEntryReader, type Stamps } from "./entries.ts"
import { type Folder, isMissing } from "../folder.ts"
import { type IndexFiles, shardOf } from "./files.ts"
import { looksSame, type Stamp, type Stamper } from "../stamps.ts"
import { deleteStrayNotes, makeSurvey } from "./survey.ts"
import { isPast, pageOf } from "#history/search/paging"

/** A folder with fewer logs and fewer bytes than this is read so quickly that it gets no index on disk. */
const minLogs = 20
const minBytes = 1024 * 1024

/** What is known of one of the index's files. */
interface Shard {
  readonly number: number
  stamp: Stamp | undefined
  /** Nothing if the file could not be used. */
  saved: ReadonlyMap<string, Entry> | undefined
  readonly entries: Map<string, Entry>
}

const byId = (entries: ReadonlyArray<Entry>) => new Map(entries.map((entry) => [idOf(entry), entry]))

/** Whether the file holds anything that is no longer so. */
const isOutdated = ({ entries, saved }: Shard) =>
  saved === undefined || [...saved].some(([id, entry]) => entries.get(id) !== entry)

export const makeIndex = (folder: Folder, stamper: Stamper, files: IndexFiles) => {
  const survey = makeSurvey(folder, stamper)
  const reader = makeEntryReader(folder)
  const shards = files.paths.map((_, number): Shard => ({
    number,
    stamp: undefined,
    saved: new Map(),
    entries: new Map()
  }))
  /** The shards whose files may differ from their entries. */
  const unsaved = new Set<Shard>()
  let sorted: ReadonlyArray<Entry> = []
  let isSorted = true

  const put = (shard: Shard, sessionId: string, entry: Entry | undefined) => {
    if (entry === undefined) {
      shard.entries.delete(sessionId)
      reader.forget(sessionId)
    } else shard.entries.set(sessionId, entry)
    unsaved.add(shard)
    isSorted = false
  }

  /** Picks up what another process saved, and notices a file that was deleted or damaged. */
  const load = Effect.fnUntraced(function* (shard: Shard, stamp: Stamp | undefined) {
    if (stamp === undefined || shard.stamp === undefined ? stamp === shard.stamp : looksSame(shard.stamp, stamp)) return
    const entries = stamp === undefined ? [] : yield* files.load(shard.number)
    shard.saved = entries && byId(entries)
    shard.stamp = stamp
    unsaved.add(shard)
  })

  const update = (shard: Shard, sessions: ReadonlyMap<string, Stamps>) => {
    for (const id of shard.entries.keys()) if (!sessions.has(id)) put(shard, id, undefined)
    const changed: Array<Effect.Effect<void>> = []
    sessions.forEach((now, id) => {
      const [saved, known] = [shard.saved?.get(id), shard.entries.get(id)]
      if (saved !== undefined && isCurrent(saved, now)) return saved === known ? undefined : put(shard, id, saved)
      if (known !== undefined && isCurrent(known, now)) return
      changed.push(Effect.map(reader.read(id, now, known ?? saved), (entry) => put(shard, id, entry)))
    })
    return Effect.all(changed, { concurrency: 4, discard: true })
  }

  /** Says whether the folder can still be written. If it cannot, the index is kept in memory alone. */
  const save = Effect.fnUntraced(function* (shard: Shard, writes: boolean) {
    const entries = [...shard.entries.values()].filter(isWorthSaving)
    const outdated = isOutdated(shard)
    if (!outdated && entries.length === shard.saved?.size) return (unsaved.delete(shard), writes)
    const saved = writes ? yield* Effect.result(files.save(shard.number, entries)) : undefined
    if (saved === undefined || Result.isFailure(saved)) {
      if (outdated) yield* Effect.ignore(files.discard(shard.number))
      return saved !== undefined && isMissing(saved.failure)
    }
    shard.stamp = (yield* stamper(files.paths.slice(shard.number, shard.number + 1)))[0]
    shard.saved = byId(saved.success)
    return true
  })

  const refresh = Effect.gen(function* () {
    yield* Effect.ignore(files.deleteDrafts)
    const onDisk = yield* stamper(files.paths)
    yield* Effect.forEach(shards, (shard) => load(shard, onDisk[shard.number]), { concurrency: 4, discard: true })
    const { ids, stamps, strays } = yield* survey
    for (const id of strays) {
      const shard = shards[shardOf(id)]
      yield* deleteStrayNotes(folder, stamper, id, (shard?.entries.get(id) ?? shard?.saved?.get(id)) !== undefined)
    }

    const sessions = shards.map(() => new Map<string, Stamps>())
    ids.forEach((id, at) => stamps[at] && sessions[shardOf(id)]?.set(id, stamps[at]))
    let writes = ids.length >= minLogs || stamps.reduce((sum, { log }) => sum + (log?.size ?? 0), 0) >= minBytes
    // Each shard is saved as soon as it is read, so a first indexing that is cut short is not lost.
    for (const shard of shards) {
      yield* update(shard, sessions[shard.number] ?? new Map())
      if (unsaved.has(shard)) writes = yield* save(shard, writes)
    }

    if (isSorted) return sorted
    // Those that were there before come first and in order, which leaves the sort little to do.
    const added = new Set(shards.flatMap(({ entries }) => [...entries.values()]))
    const kept = sorted.filter((entry) => added.delete(entry))
    sorted = [...kept, ...added].sort((one, other) => newestFirst(one.log.facts.summary, other.log.facts.summary))
    isSorted = true
    return sorted
  }).pipe(Semaphore.makeUnsafe(1).withPermits(1))

  return {
    list: Effect.map(refresh, (entries) => entries.map((entry) => factsOf(entry).summary)),
    query: (query: SessionQuery) =>
      Effect.map(refresh, (entries) => {
        const conditions = conditionsOf(query)
        const found: Array<SessionSummary> = []
        for (const entry of entries) {
          const { summary } = entry.log.facts
          if (!isInPeriod(summary, conditions) || !isPast(summary, query)) continue
          const facts = factsOf(entry)
          if (matches(facts, conditions) && found.push(facts.summary) > query.limit) break
        }
        return pageOf(found, query.limit)
      })
  }
}
