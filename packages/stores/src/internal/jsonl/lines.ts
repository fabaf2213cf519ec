import type { LogFormat } from "effect-duplex/protocol"
import { NodeBuffer } from "#common/bytes"

type Audio = Extract<LogFormat.StoredEvent, { readonly chunk: unknown }>

const encoder = new TextEncoder()

/** The two streams of a batch take turns, so each direction remembers the id that it quoted last. */
const quoted = { "audio.input": { id: "", json: '""' }, "audio.output": { id: "", json: '""' } }

const quotedStreamId = ({ chunk: { streamId }, type }: Audio) => {
  const last = quoted[type]
  if (last.id !== streamId) [last.id, last.json] = [streamId, JSON.stringify(streamId)]
  return last.json
}

/** An audio record's line, up to its base64. The journal gives audio no other fields, and its ids need no escaping. */
const opening = (event: Audio) => {
  const { chunk } = event
  return (
    `{"id":"${event.id}","sessionId":"${event.sessionId}","sequence":${event.sequence}` +
    `,"recordedAtMs":${event.recordedAtMs},"sessionTimeMs":${event.sessionTimeMs},"type":"${event.type}"` +
    (event.type === "audio.input" && event.syntheticSilence === true ? ',"syntheticSilence":true' : "") +
    `,"chunk":{"streamId":${quotedStreamId(event)},"sequence":${chunk.sequence},"encoding":"pcm_s16le"` +
    `,"sampleRate":${chunk.sampleRate},"channels":${chunk.channels},"startSample":${chunk.startSample}` +
    `,"byteLength":${chunk.byteLength}${chunk.audible === undefined ? "" : `,"audible":${chunk.audible}`},"data":"`
  )
}

const hasSamples = (event: LogFormat.StoredEvent): event is Audio & { readonly chunk: { readonly data: string } } =>
  (event.type === "audio.input" || event.type === "audio.output") &&
  event.chunk.data !== undefined &&
  (event.correlationId ?? event.causationId) === undefined

const closing = '"}}\n'

const lineOf = (event: LogFormat.StoredEvent) =>
  hasSamples(event) ? opening(event) + event.chunk.data + closing : `${JSON.stringify(event)}\n`

/**
 * A batch as lines of JSON, in `buffer` if they fit. Base64 is copied straight in: it has no characters to escape, and
 * looking for them, or joining it to other text first, is most of what writing it would cost.
 */
export const encodeLines = (batch: ReadonlyArray<LogFormat.StoredEvent>, buffer: Uint8Array): Uint8Array => {
  const target = NodeBuffer?.from(buffer.buffer, buffer.byteOffset, buffer.length)
  let [at, rest] = [0, ""]
  for (const event of batch) {
    const samples = hasSamples(event) ? event.chunk.data : undefined
    const text = rest + (samples === undefined ? lineOf(event) : opening(event as Audio))
    if (target === undefined || at + 3 * text.length + (samples?.length ?? 0) + closing.length > buffer.length) {
      return encoder.encode(batch.map(lineOf).join(""))
    }
    at += target.write(text, at)
    if (samples !== undefined) at += target.write(samples, at, "latin1")
    rest = samples === undefined ? "" : closing
  }
  return buffer.subarray(0, at + (target?.write(rest, at) ?? 0))
}
