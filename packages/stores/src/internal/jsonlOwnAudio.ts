/**
 * Reading an audio line that this package wrote, without its samples. A log is nearly all such lines, so they get a reader
 * that knows their layout. It checks all that the schema does, and leaves any other line to `jsonlAudio.ts`.
 */
import { Schema } from "effect"
import { AudioFormat, type SessionEvent } from "effect-duplex/protocol"
import { NodeBuffer } from "#common/bytes"

const count = String.raw`(0|[1-9]\d{0,14})`
const time = String.raw`((?:0|[1-9]\d{0,14})(?:\.\d+)?)`
/** Printable ASCII that needs no escape. */
const plain = String.raw`([ !#-[\]-~]*)`

/** As `opening` in `jsonlLines.ts` writes it. */
const opening = new RegExp(
  String.raw`^\{"id":"${plain}:${count}","sessionId":"\1","sequence":\2,"recordedAtMs":${time},"sessionTimeMs":${time}` +
    String.raw`,"type":"audio\.(?:(i)n|out)put"(,"syntheticSilence":true)?,"chunk":\{"streamId":"${plain}","sequence":${count}` +
    String.raw`,"encoding":"pcm_s16le","sampleRate":${count},"channels":([12]),"startSample":${count},"byteLength":${count}` +
    String.raw`(?:,"audible":(?:(t)rue|(f)alse))?,"data":"`
)

/** Enough for an opening with ids of the usual length. */
const openingBytes = 512

const isFormat = Schema.is(AudioFormat)
const knownRates = new Set<number>()

/** For each two bytes, 1 unless both are digits of base64. */
const strays = new Uint8Array(65_536).fill(1)
const digits = new TextEncoder().encode("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
for (const high of digits) for (const low of digits) strays[(high << 8) | low] = 0

/** Gives what reads the line between two offsets of `bytes`. There is none on a platform without `Buffer`. */
export const ownAudioIn = (bytes: Uint8Array) => {
  const buffer = NodeBuffer?.from(bytes.buffer, bytes.byteOffset, bytes.length)
  if (buffer === undefined) return undefined
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)

  const isBase64 = (from: number, to: number) => {
    let found = 0
    for (let at = from; at < to; at += 4) {
      const four = view.getInt32(at, true)
      found |= (strays[four & 0xffff] as number) | (strays[four >>> 16] as number)
    }
    return found === 0
  }

  /** Whether `byteLength` bytes in base64 lie between the offsets, and then the end of the record. */
  const holds = (from: number, end: number, byteLength: number) => {
    const [whole, rest] = [from + 4 * Math.floor(byteLength / 3), byteLength % 3]
    if (whole + (rest === 0 ? 3 : 7) !== end || !isBase64(from, whole)) return false
    if (rest === 0) return bytes[whole] === 34 && bytes[whole + 1] === 125 && bytes[whole + 2] === 125
    return (rest === 1 ? /^[A-Za-z\d+/]{2}=="\}\}$/ : /^[A-Za-z\d+/]{3}="\}\}$/).test(
      buffer.toString("latin1", whole, end)
    )
  }

  return (from: number, end: number): SessionEvent | undefined => {
    const found = opening.exec(buffer.toString("latin1", from, Math.min(end, from + openingBytes)))
    if (found === null) return undefined
    const [sequence, sampleRate, channels, byteLength] = [
      Number(found[2]),
      Number(found[9]),
      Number(found[10]),
      Number(found[12])
    ]
    if (sequence < 2 || byteLength % (2 * channels) !== 0 || !holds(from + found[0].length, end, byteLength))
      return undefined
    if (!knownRates.has(sampleRate)) {
      if (!isFormat({ encoding: "pcm_s16le", sampleRate, channels })) return undefined
      knownRates.add(sampleRate)
    }
    const chunk: Record<string, unknown> = {
      streamId: found[7],
      sequence: Number(found[8]),
      encoding: "pcm_s16le",
      sampleRate,
      channels,
      startSample: Number(found[11]),
      byteLength
    }
    if ((found[13] ?? found[14]) !== undefined) chunk.audible = found[13] !== undefined
    const record: Record<string, unknown> = {
      id: `${found[1]}:${found[2]}`,
      sessionId: found[1],
      sequence,
      recordedAtMs: Number(found[3]),
      sessionTimeMs: Number(found[4]),
      type: found[5] === undefined ? "audio.output" : "audio.input",
      chunk
    }
    if (found[6] !== undefined) record.syntheticSilence = true
    return record as unknown as SessionEvent
  }
}
