/**
 * Reading an audio record that has its samples in its line, without decoding them. Nearly every line of format 1 is one.
 */
import { Predicate, Result } from "effect"
import { LogFormat, type SessionEvent } from "effect-duplex/protocol"
import { storedLength } from "#protocol/samples"

const dataKey = /"data": ?"/g
const notBase64 = /[^A-Za-z0-9+/]/g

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
  if (!line.includes('"data":')) return undefined
  const [rest, bytes] = withoutBase64(line)
  const record: unknown = bytes === undefined ? undefined : JSON.parse(rest)
  if (!Predicate.isObject(record) || !Predicate.isObject(record.chunk) || record.chunk.data !== "") return undefined
  delete record.chunk.data
  const event = Result.getOrUndefined(LogFormat.decode(record))
  const isAudio = event?.type === "audio.input" || event?.type === "audio.output"
  return isAudio && storedLength(event.chunk) === bytes ? event : undefined
}
