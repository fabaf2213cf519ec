import { Effect, Stream } from "effect"
import { EventStore, type LogWriter, type Note } from "#harness"
import { LogFormat, StoreError } from "effect-duplex/protocol"
import { newestFirst, summarize } from "#history/search/model"
import * as Contract from "./contract.ts"

interface Log {
  records: Array<LogFormat.StoredEvent>
  readonly notes: Map<string, Note>
  epoch: number
  /** The epoch of the writer that is open, if one is. */
  writer?: number | undefined
}

const hasEnded = (log: Log) => log.records.at(-1)?.type === "session.ended"

const withoutSamples = (record: LogFormat.StoredEvent) =>
  "chunk" in record && record.chunk.audible !== undefined
    ? { ...record, chunk: { ...record.chunk, data: undefined } }
    : record

const amend = ({ records }: Log, changed: ReadonlyArray<LogFormat.StoredEvent>) => {
  for (const record of changed) if (record.sequence <= records.length) records[record.sequence - 1] = record
}

export const makeMemoryStore = () => {
  const logs = new Map<string, Log>()
  const marks = new Map<string, string>()

  const find = (sessionId: string) =>
    Effect.flatMap(Contract.checkId(sessionId), () => {
      const log = logs.get(sessionId)
      return log === undefined ? Effect.fail(Contract.notFound(sessionId)) : Effect.succeed(log)
    })

  const openWriter = Effect.fnUntraced(function* (sessionId: string, log: Log) {
    const epoch = (log.writer = ++log.epoch)
    yield* Effect.addFinalizer(() => Effect.sync(() => void (log.writer === epoch && (log.writer = undefined))))
    const owned = Effect.suspend(() =>
      log.writer === epoch ? Effect.void : Effect.fail(Contract.takenOver(sessionId))
    )
    return {
      epoch,
      lastSequence: log.records.length,
      append: Effect.fnUntraced(function* (batch) {
        yield* owned
        const fresh = Contract.unwritten(batch, log.records.length)
        if (fresh instanceof StoreError) return yield* fresh
        for (const event of fresh) log.records.push(event)
      }),
      amend: (records) => Effect.map(owned, () => amend(log, records)),
      flush: owned
    } satisfies LogWriter
  })

  const read: EventStore["Service"]["read"] = (sessionId, options) =>
    Stream.fromArrayEffect(
      Effect.map(find(sessionId), (log) => log.records.slice(options?.afterSequence ?? 0).slice(0, options?.limit))
    ).pipe(
      Stream.map((record) => (options?.pcm === false ? withoutSamples(record) : record)),
      // Through text, as with any other store, so that what a reader gets is its own.
      Stream.mapEffect((record) => Effect.fromResult(LogFormat.decode(JSON.parse(JSON.stringify(record)))))
    )

  return EventStore.make({
    create: Effect.fnUntraced(function* (sessionId) {
      yield* Contract.checkId(sessionId)
      if (logs.has(sessionId)) return yield* Contract.alreadyExists(sessionId)
      const log = { records: [], notes: new Map(), epoch: 0 }
      logs.set(sessionId, log)
      return yield* openWriter(sessionId, log)
    }),
    takeOver: Effect.fnUntraced(function* (sessionId, options) {
      const log = yield* find(sessionId)
      if (hasEnded(log)) return yield* Contract.ended(sessionId)
      if (options?.unlessAlive === true && log.writer !== undefined) return yield* Contract.writerAlive(sessionId)
      return yield* openWriter(sessionId, log)
    }),
    read,
    remove: Effect.fnUntraced(function* (sessionId) {
      const log = yield* find(sessionId)
      if (log.writer !== undefined && !hasEnded(log)) return yield* Contract.writerAlive(sessionId)
      logs.delete(sessionId)
    }),
    strip: Effect.fnUntraced(function* (sessionId) {
      const log = yield* find(sessionId)
      if (!hasEnded(log)) return yield* Contract.notEnded(sessionId)
      log.records = yield* Stream.runCollect(Stream.map(read(sessionId), Contract.stripped))
    }),
    amend: Effect.fnUntraced(function* (sessionId, records) {
      const log = yield* find(sessionId)
      return hasEnded(log) ? amend(log, records) : yield* Contract.notEnded(sessionId)
    }),
    marks: {
      names: Effect.sync(() => [...marks.keys()]),
      read: (name) => Effect.sync(() => marks.get(name)),
      write: (name, text, options) =>
        Effect.sync(() => void ((options?.unlessThere && marks.has(name)) || marks.set(name, text))),
      remove: (name) => Effect.sync(() => void marks.delete(name))
    },
    notes: {
      read: (sessionId) => Effect.map(find(sessionId), ({ notes }) => structuredClone([...notes.values()])),
      write: (sessionId, note) =>
        Effect.map(find(sessionId), ({ notes }) => {
          const follows = note.version === (notes.get(note.name)?.version ?? 0) + 1
          if (follows) notes.set(note.name, JSON.parse(JSON.stringify(note)))
          return follows
        })
    },
    list: Stream.suspend(() =>
      Stream.fromArray(
        Array.from(logs, ([id, { records }]) => summarize(id, records[0], records.at(-1))).sort(newestFirst)
      )
    )
  })
}
