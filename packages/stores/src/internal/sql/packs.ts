/**
 * Reads the packs that 0.2.0 wrote: many records in one row. `records` is a JSON array, and their samples are one after
 * another in `pcm`, or compressed in part of an object.
 *
 * An item of the array is a record, in which `chunk.data: true` says that it has samples. Or it is
 * `[kind, wallMs, sessionMs]`: the audio record that comes next in its stream, so much later than the last one in the same
 * direction, and otherwise like it. `kind` is 0 for input and 1 for output, plus 2 if `audible` has changed.
 */
import { Effect, Predicate, Result } from "effect"
import type { LogFormat } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import type { Bucket } from "./bucket/client.ts"
import type { Sql } from "./dialect.ts"
import type { EventRow } from "./pieces.ts"

/** A page has up to so many packs, and ends with the one that takes it past so many bytes. */
const [pagePacks, pageBytes] = [200, 4 * 1024 * 1024]

interface PackRow {
  readonly first_sequence: number
  readonly records: string
  readonly pcm: Uint8Array | null
  readonly object: string | null
  readonly object_from: number
  readonly object_to: number
}

type Frame = Extract<LogFormat.StoredEvent, { readonly chunk: unknown }>
type Step = readonly [kind: number, wallMs: number, sessionMs: number]

const successor = ({ chunk, ...last }: Frame, sequence: number, [kind, wallMs, sessionMs]: Step): Frame => ({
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
})

const isFrame = (value: unknown): value is Frame =>
  Predicate.isObject(value) && Predicate.isObject(value.chunk) && /^audio\.(in|out)put$/.test(String(value.type))

/** What cannot be made out is given as it is, for its reader to call damaged. */
const unpack = ({ first_sequence: first, records }: PackRow, pcm: Uint8Array | null | undefined) => {
  const items = Result.getOrUndefined(parseJson(records))
  if (!Array.isArray(items)) return [{ sequence: first, record: records }]
  const latest: Array<{ readonly frame: Frame; readonly hasSamples: boolean } | undefined> = []
  let offset = 0
  return items.map((item: object, index): EventRow => {
    const sequence = first + index
    const last = Array.isArray(item) ? latest[item[0] % 2] : undefined
    if (last === undefined && !isFrame(item)) return { sequence, record: item }
    const frame = last === undefined ? (item as Frame) : successor(last.frame, sequence, item as Step)
    const chunk: { byteLength: number; data?: unknown } = frame.chunk
    const hasSamples = last?.hasSamples ?? chunk.data === true
    if (last === undefined) delete chunk.data
    latest[frame.type === "audio.input" ? 0 : 1] = { frame, hasSamples }
    if (!hasSamples || pcm === null) return { sequence, record: frame }
    if (pcm === undefined) return { sequence, record: frame, size: -1 }
    return { sequence, record: frame, pcm: pcm.subarray(offset, (offset += chunk.byteLength)) }
  })
}

/** A zlib stream of the differences between samples, in zigzag code, with all the low bytes before the high ones. */
const inflate = async (bytes: Uint8Array<ArrayBuffer>) => {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))
  const planes = new Uint8Array(await new Response(stream).arrayBuffer())
  const samples = new Int16Array(planes.length >> 1)
  for (let at = 0, sample = 0; at < samples.length; at++) {
    const folded = (planes[at] ?? 0) | ((planes[samples.length + at] ?? 0) << 8)
    samples[at] = sample += (folded >> 1) ^ -(folded & 1)
  }
  return new Uint8Array(samples.buffer)
}

const recordsOf = Effect.fnUntraced(function* (pack: PackRow, bucket: Bucket | undefined) {
  if (bucket === undefined || pack.object === null) return unpack(pack, pack.pcm)
  const bytes = yield* bucket.range(pack.object, pack.object_from, pack.object_to)
  // Bytes that have changed give no samples, and so each record has too few.
  return unpack(pack, bytes && (yield* Effect.promise(() => inflate(bytes).catch(() => new Uint8Array()))))
})

/** The packed records that follow `after`, with their samples if there is a `bucket` to ask for those that have moved. */
export const readPacks = Effect.fnUntraced(function* (sql: Sql, id: string, after: number, bucket: Bucket | undefined) {
  const packs = yield* sql<PackRow>`SELECT first_sequence, records, object, object_from, object_to,
      ${bucket === undefined ? sql`CAST(NULL AS BYTEA)` : sql`pcm`} AS pcm
    FROM duplex_packs WHERE session_id = ${id} AND last_sequence > ${after} AND last_sequence <= (
      SELECT MAX(last_sequence) FROM (
        SELECT last_sequence, sum(bytes) OVER (ORDER BY last_sequence ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
          SELECT last_sequence, bytes FROM duplex_packs WHERE session_id = ${id} AND last_sequence > ${after}
          ORDER BY last_sequence LIMIT ${pagePacks}
        ) AS sized
      ) AS summed WHERE earlier < ${pageBytes}
    ) ORDER BY last_sequence`
  const rows = yield* Effect.forEach(packs, (pack) => recordsOf(pack, bucket), { concurrency: 4 })
  return rows.flat().filter(({ sequence }) => sequence > after)
})
