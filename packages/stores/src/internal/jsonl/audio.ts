/**
 * Reading an audio record without its samples. Nearly every line of a log is one, so this is most of a resume's work.
 */
import { Predicate, Result, Schema } from "effect"
import { AudioFormat, LogFormat, type SessionEvent } from "effect-duplex/protocol"

const dataKey = /"data": ?"/g
const notBase64 = /[^A-Za-z0-9+/]/g
const isFormat = Schema.is(AudioFormat)

type Fields = { readonly [name: PropertyKey]: unknown }

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0
const isFlag = (value: unknown) => value === undefined || typeof value === "boolean"

/** The sample rates that the schema has accepted. */
const knownRates = new Set<unknown>()

export const isRate = (sampleRate: unknown): boolean =>
  knownRates.has(sampleRate) ||
  (isFormat({ encoding: "pcm_s16le", sampleRate, channels: 1 }) && knownRates.add(sampleRate).has(sampleRate))

/**
 * Passes the usual audio record in a fraction of the schema's time. It must pass none that the schema would refuse, and
 * leaves the rest to it. The reader checks `sessionId` and `sequence` against the records before.
 */
const isUsual = (record: Fields, chunk: Fields) =>
  typeof record.id === "string" &&
  isCount(record.sequence) &&
  record.id === `${record.sessionId as string}:${record.sequence}` &&
  record.sequence > 1 &&
  Number.isFinite(record.recordedAtMs) &&
  Number.isFinite(record.sessionTimeMs) &&
  (record.sessionTimeMs as number) >= 0 &&
  record.correlationId === undefined &&
  record.causationId === undefined &&
  isFlag(record.redacted) &&
  isFlag(record.syntheticSilence) &&
  typeof chunk.streamId === "string" &&
  chunk.encoding === "pcm_s16le" &&
  isRate(chunk.sampleRate) &&
  (chunk.channels === 1 || chunk.channels === 2) &&
  isCount(chunk.sequence) &&
  isCount(chunk.startSample) &&
  isCount(chunk.byteLength) &&
  chunk.byteLength % (2 * chunk.channels) === 0 &&
  isFlag(chunk.audible)

/** The line with its base64 cut out, and how many bytes that stood for. */
const withoutBase64 = (line: string): readonly [rest: string, bytes: number | undefined] => {
  dataKey.lastIndex = 0
  if (!dataKey.test(line)) return [line, undefined]
  const from = (notBase64.lastIndex = dataKey.lastIndex)
  const digits = (notBase64.exec(line)?.index ?? from) - from
  const end = from + 4 * Math.ceil(digits / 4)
  const closing = `${"=".repeat(end - from - digits)}"`
  if (digits % 4 === 1 || !line.startsWith(closing, from + digits)) return [line, undefined]
  return [line.slice(0, from) + line.slice(end), Math.floor((digits * 3) / 4)]
}

/** The audio record on a line, with its base64 checked but not decoded. Nothing if the line has to be read in full. */
export const skimAudio = (line: string): SessionEvent | undefined => {
  if (!line.includes('"audio.')) return undefined
  const [rest, bytes] = withoutBase64(line)
  const record: unknown = JSON.parse(rest)
  if (!Predicate.isObject(record) || (record.type !== "audio.input" && record.type !== "audio.output")) return undefined
  const { chunk } = record
  if (!Predicate.isObject(chunk)) return undefined
  if (bytes === undefined ? chunk.data !== undefined : chunk.data !== "" || chunk.byteLength !== bytes) return undefined
  delete chunk.data
  if (isUsual(record, chunk)) return record as unknown as SessionEvent
  return Result.getOrUndefined(LogFormat.decode(record))
}
