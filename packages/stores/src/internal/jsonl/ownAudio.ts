/**
 * Reading an audio line that this package wrote. A log is nearly all such lines, so they get a reader
 * that knows their layout. It checks all that the schema does, and leaves any other line to `audio.ts`.
 */
import type { SessionEvent } from "effect-duplex/protocol"
import { isRate } from "./audio.ts"
import { LineCursor, literal, type Literal } from "./lineCursor.ts"

/** The text between the values, as `opening` in `lines.ts` writes it. */
const before = {
  id: literal('{"id":"'),
  recordedAtMs: literal(',"recordedAtMs":'),
  sessionTimeMs: literal(',"sessionTimeMs":'),
  streamId: literal(',"chunk":{"streamId":"'),
  chunkSequence: literal('","sequence":'),
  sampleRate: literal(',"encoding":"pcm_s16le","sampleRate":'),
  channels: literal(',"channels":'),
  startSample: literal(',"startSample":'),
  byteLength: literal(',"byteLength":'),
  data: literal(',"data":"'),
  end: literal('"}}')
}

const words = {
  input: literal(',"type":"audio.input"'),
  output: literal(',"type":"audio.output"'),
  synthetic: literal(',"syntheticSilence":true'),
  audible: literal(',"audible":true'),
  inaudible: literal(',"audible":false')
}

/** Gives what reads the line between two offsets of `bytes`, in the log of a session whose id needs no escaping. */
export const ownAudioIn = (bytes: Uint8Array, sessionId: string, pcm: boolean) => {
  if (JSON.stringify(sessionId) !== `"${sessionId}"`) return undefined
  const line = new LineCursor(bytes)
  const [idStart, idEnd] = [`${sessionId}:`, `","sessionId":"${sessionId}","sequence":`]
  const [beforeNumber, beforeSequence] = [literal(idStart), literal(idEnd)]
  /** The two directions take turns, and each mostly stays with one stream. */
  const streams: Array<{ readonly id: string; readonly text: Literal } | undefined> = []

  const streamIdOf = (side: number) => {
    const last = streams[side]
    if (last !== undefined && line.skips(last.text)) return last.id
    const id = line.plainText()
    line.expect(before.chunkSequence)
    streams[side] = { id, text: literal(`${id}","sequence":`) }
    return id
  }

  return (from: number, end: number): SessionEvent | undefined => {
    line.start(from, end)
    const number = line.expect(before.id).expect(beforeNumber).count()
    const sequence = line.expect(beforeSequence).count()
    const recordedAtMs = line.expect(before.recordedAtMs).decimal()
    const sessionTimeMs = line.expect(before.sessionTimeMs).decimal()
    const isInput = line.skips(words.input)
    if (!isInput) line.expect(words.output)
    const isSynthetic = isInput && line.skips(words.synthetic)
    if (line.expect(before.streamId).failed) return undefined
    const streamId = streamIdOf(isInput ? 0 : 1)
    const chunk: Record<string, unknown> & Record<"sampleRate" | "channels" | "byteLength", number> = {
      streamId,
      sequence: line.count(),
      encoding: "pcm_s16le",
      sampleRate: line.expect(before.sampleRate).count(),
      channels: line.expect(before.channels).count(),
      startSample: line.expect(before.startSample).count(),
      byteLength: line.expect(before.byteLength).count()
    }
    if (line.skips(words.audible)) chunk.audible = true
    else if (line.skips(words.inaudible)) chunk.audible = false
    const { byteLength, channels, sampleRate } = chunk
    line.expect(before.data)
    if (pcm) chunk.data = line.decoded(byteLength)
    else line.base64(byteLength)
    if (!line.expect(before.end).isDone()) return undefined
    const isWhole = (channels === 1 || channels === 2) && byteLength % (2 * channels) === 0
    if (number !== sequence || sequence < 2 || !isWhole || !isRate(sampleRate)) return undefined
    const type = isInput ? "audio.input" : "audio.output"
    const record = { id: idStart + sequence, sessionId, sequence, recordedAtMs, sessionTimeMs, type, chunk }
    return (isSynthetic ? { ...record, syntheticSilence: true } : record) as unknown as SessionEvent
  }
}
