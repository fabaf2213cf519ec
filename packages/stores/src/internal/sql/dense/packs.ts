/**
 * Many records in one row. `records` is a JSON array, and `pcm` their samples, one after another.
 *
 * An item of the array is a record, in which `chunk.data: true` says that its samples are in `pcm`. Or it is
 * `[kind, wallMs, sessionMs]`: the audio record that comes next in its stream, so much later than the last one in the same
 * direction, and otherwise like it. `kind` is 0 for input and 1 for output, plus 2 if `audible` has changed.
 */
import { Bytes, Predicate, Result } from "effect"
import { parseJson } from "#common/json"
import type { EventRow } from "../pages.ts"
import { bytesOf, type Frame, type Row } from "../rows.ts"

/** A larger record gets a row of its own, which can be read in slices. */
const maxPackedBytes = 1024 * 1024

export const isPackable = (row: Row): boolean =>
  bytesOf(row) <= maxPackedBytes &&
  (typeof row.record === "string" || row.pcm.length === 0 || row.pcm.length === row.record.chunk.byteLength)

const successor = (last: Frame, sequence: number, [kind, wallMs, sessionMs]: Step): Frame => {
  const { chunk } = last
  return {
    ...last,
    id: `${last.sessionId}:${sequence}`,
    sequence,
    recordedAtMs: last.recordedAtMs + wallMs,
    sessionTimeMs: last.sessionTimeMs + sessionMs,
    chunk: {
      ...chunk,
      sequence: chunk.sequence + 1,
      startSample: chunk.startSample + chunk.byteLength / (2 * chunk.channels),
      ...(kind >= 2 && { audible: !chunk.audible })
    }
  }
}

type Step = readonly [kind: number, wallMs: number, sessionMs: number]

const sideOf = (frame: Frame) => (frame.type === "audio.input" ? 0 : 1)

/** Whether each has the other's fields. An absent field is the same as one that is `undefined`. */
const isAlike = (one: object, other: object) => {
  const [a, b] = [one, other] as [Record<string, unknown>, Record<string, unknown>]
  for (const key in a) if (key !== "chunk" && a[key] !== b[key]) return false
  for (const key in b) if (key !== "chunk" && a[key] !== b[key]) return false
  return true
}

/** Nothing unless the step gives back exactly this frame. */
const stepTo = (last: Frame, frame: Frame): Step | undefined => {
  const kind = sideOf(frame) + (frame.chunk.audible === last.chunk.audible ? 0 : 2)
  const step: Step = [kind, frame.recordedAtMs - last.recordedAtMs, frame.sessionTimeMs - last.sessionTimeMs]
  const expected = successor(last, frame.sequence, step)
  return isAlike(expected, frame) && isAlike(expected.chunk, frame.chunk) ? step : undefined
}

/** A pack's `records`. */
export const packedRecords = (rows: ReadonlyArray<Row>): string => {
  const latest: Array<Row | undefined> = []
  const items = rows.map((row) => {
    const { pcm, record } = row
    if (typeof record === "string") return record
    const last = latest[sideOf(record)]
    latest[sideOf(record)] = row
    const step = last?.pcm.length === pcm.length ? stepTo(last.record as Frame, record) : undefined
    return JSON.stringify(step ?? (pcm.length === 0 ? record : { ...record, chunk: { ...record.chunk, data: true } }))
  })
  return `[${items.join()}]`
}

export const pack = (rows: ReadonlyArray<Row>) => {
  const [records, pcm] = [packedRecords(rows), Bytes.concat(rows.map((row) => row.pcm))]
  return {
    first_sequence: rows[0]?.sequence ?? 0,
    last_sequence: rows.at(-1)?.sequence ?? 0,
    bytes: records.length + pcm.length,
    records,
    pcm: pcm.length === 0 ? null : pcm
  }
}

const hasChunk = (value: unknown): value is Frame =>
  Predicate.hasProperty(value, "chunk") &&
  Predicate.isObject(value.chunk) &&
  Predicate.hasProperty(value, "type") &&
  (value.type === "audio.input" || value.type === "audio.output")

/** The records are not checked here. What cannot be made out is given as it is, for its reader to call damaged. */
export const unpack = (firstSequence: number, records: string, pcm: Uint8Array | null): ReadonlyArray<EventRow> => {
  const items = Result.getOrUndefined(parseJson(records))
  if (!Array.isArray(items)) return [{ sequence: firstSequence, record: records }]
  const latest: Array<{ readonly frame: Frame; readonly hasSamples: boolean } | undefined> = []
  let offset = 0
  return items.map((item: object, index): EventRow => {
    const sequence = firstSequence + index
    const last = Array.isArray(item) ? latest[item[0] % 2] : undefined
    if (last === undefined && !hasChunk(item)) return { sequence, record: item }
    const frame = last === undefined ? (item as Frame) : successor(last.frame, sequence, item as Step)
    const chunk: { byteLength: number; data?: unknown } = frame.chunk
    const hasSamples = last?.hasSamples ?? chunk.data === true
    if (last === undefined) delete chunk.data
    latest[sideOf(frame)] = { frame, hasSamples }
    const samples = hasSamples ? pcm?.subarray(offset, (offset += chunk.byteLength)) : undefined
    return { sequence, record: frame, pcm: samples ?? null }
  })
}
