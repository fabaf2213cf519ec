// A store of your own. The map stands for a table, and each function for one transaction on it.
import { Effect, Layer, Schema, Stream } from "effect"
import { EventStore, type LogWriter, type SessionSummary } from "effect-duplex"
import { LogFormat, SessionId, StoreError } from "effect-duplex/protocol"

interface Row {
  lines: Array<string>
  epoch: number
  isOpen: boolean
}

const refuse = (_tag: StoreError["reason"]["_tag"], id: string) =>
  Effect.fail(new StoreError({ reason: { _tag }, message: `Session ${id}: ${_tag}` }))

const parse = (line: string): LogFormat.StoredEvent => JSON.parse(line)

const summarize = (sessionId: string, { lines }: Row): SessionSummary => {
  const [first, last] = [lines[0], lines.at(-1)].map((line) => (line === undefined ? undefined : parse(line)))
  return {
    sessionId,
    ...(first?.type === "session.started" && { provider: first.provider, audioRetention: first.audioRetention }),
    startedAtMs: first?.recordedAtMs,
    durationMs: last?.sessionTimeMs,
    endReason: last?.type === "session.ended" ? last.reason : undefined
  }
}

const withoutAudio = (record: LogFormat.StoredEvent) =>
  record.type === "session.started"
    ? { ...record, audioRetention: "metadata" }
    : "chunk" in record
      ? { ...record, chunk: { ...record.chunk, data: undefined } }
      : record

const openWriter = Effect.fnUntraced(function* (id: string, row: Row) {
  const epoch = ++row.epoch
  row.isOpen = true
  yield* Effect.addFinalizer(() => Effect.sync(() => row.epoch === epoch && (row.isOpen = false)))
  const fence = Effect.suspend(() => (row.isOpen && row.epoch === epoch ? Effect.void : refuse("TakenOver", id)))
  const append: LogWriter["append"] = Effect.fnUntraced(function* (batch) {
    yield* fence
    const fresh = batch.filter((record) => record.sequence > row.lines.length)
    if (fresh[0] !== undefined && fresh[0].sequence !== row.lines.length + 1) return yield* refuse("OutOfOrder", id)
    for (const record of fresh) row.lines.push(JSON.stringify(record))
  })
  const amend: LogWriter["amend"] = (records) =>
    Effect.map(fence, () => records.forEach((record) => (row.lines[record.sequence - 1] = JSON.stringify(record))))
  return { epoch, lastSequence: row.lines.length, append, amend, flush: fence }
})

export const TableStore = Layer.sync(EventStore, () => {
  const table = new Map<string, Row>()
  const checkId = (id: string) => (Schema.is(SessionId)(id) ? Effect.void : refuse("InvalidId", id))
  const find = Effect.fnUntraced(function* (id: string) {
    yield* checkId(id)
    const row = table.get(id) ?? (yield* refuse("NotFound", id))
    return { row, hasEnded: summarize(id, row).endReason !== undefined }
  })

  return EventStore.make({
    create: Effect.fnUntraced(function* (id) {
      yield* checkId(id)
      if (table.has(id)) return yield* refuse("AlreadyExists", id)
      const row = { lines: [], epoch: 0, isOpen: false }
      table.set(id, row)
      return yield* openWriter(id, row)
    }),
    takeOver: Effect.fnUntraced(function* (id, options) {
      const { hasEnded, row } = yield* find(id)
      if (hasEnded) return yield* refuse("Ended", id)
      return yield* options?.unlessAlive && row.isOpen ? refuse("WriterAlive", id) : openWriter(id, row)
    }),
    read: (id, options) =>
      Stream.fromArrayEffect(Effect.map(find(id), ({ row }) => row.lines.slice(options?.afterSequence))).pipe(
        Stream.mapEffect((line) => Effect.fromResult(LogFormat.decode(parse(line))))
      ),
    list: Stream.suspend(() => Stream.fromArray(Array.from(table, ([id, row]) => summarize(id, row)).reverse())),
    remove: Effect.fnUntraced(function* (id) {
      const { hasEnded, row } = yield* find(id)
      if (row.isOpen && !hasEnded) return yield* refuse("WriterAlive", id)
      table.delete(id)
    }),
    strip: Effect.fnUntraced(function* (id) {
      const { hasEnded, row } = yield* find(id)
      if (!hasEnded) return yield* refuse("NotEnded", id)
      row.lines = row.lines.map((line) => JSON.stringify(withoutAudio(parse(line))))
    })
  })
})
