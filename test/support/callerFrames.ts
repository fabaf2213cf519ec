// Logs of a caller whose frames of 20 ms come unevenly, and where their sound ends up.
import { tone } from "effect-duplex/testkit"
import { chunk, ended, log, started } from "./records.ts"

const [loud, quiet] = [tone(20, { sampleRate: 8000, hertz: 400 }), new Uint8Array(320)]

/** `arrival` gives when the frame that was captured at a time came, or nothing if none was. */
export const framesOf = (lengthMs, speech, arrival = (ms) => ms) =>
  Array.from({ length: lengthMs / 20 }, (_, index) => index * 20)
    .filter((ms) => arrival(ms) !== undefined)
    .map((ms) => ({ atMs: Math.round(arrival(ms)), audible: speech.some(([from, to]) => ms >= from && ms < to) }))

/** What is captured between two times is held up, and comes at once. */
export const stall = (fromMs, toMs) => (ms) => (ms >= fromMs && ms < toMs ? toMs : ms)

/** A log of those frames and of `others`, each a time and a record. A frame is a record, or they are in stretches. */
export const callOf = (shape, frames, others = []) => {
  const steps = []
  let [open, sentMs] = [undefined, 0]
  const all = [...frames.map((frame) => [frame.atMs, frame]), ...others].sort(([a], [b]) => a - b)
  for (const [atMs, each] of all) {
    if ("type" in each) {
      if (open?.record.chunk.audible) open = undefined
      steps.push(atMs, each)
      continue
    }
    const { audible } = each
    const ms = (open?.record.chunk.byteLength ?? 0) / 16
    if (shape === "frames" || open?.record.chunk.audible !== audible || ms >= 1000 || atMs > open.atMs + ms + 100) {
      const position = { sampleRate: 8000, startSample: sentMs * 8, audible, data: new Uint8Array() }
      open = { atMs, record: { type: "audio.input", chunk: chunk("mic", 0, 0, position) } }
      steps.push(atMs, open.record)
    }
    const data = new Uint8Array(Buffer.concat([open.record.chunk.data, audible ? loud : quiet]))
    Object.assign(open.record.chunk, { data, byteLength: data.length })
    if (atMs > open.atMs) open.record.spanMs = atMs - open.atMs
    sentMs += 20
  }
  return log(started, ...steps, all.at(-1)[0] + 20, ended)
}

export const shapes = ["frames", "stretches"]

/** When each sound in one channel of a clip starts and ends, to 10 ms. */
export const soundsIn = ({ channels, data, sampleRate }, channel = 0) => {
  const samples = new Int16Array(Uint8Array.from(data).buffer)
  const step = (channels * sampleRate) / 100
  const edges = []
  for (let at = 0; at <= samples.length; at += step) {
    const part = samples.subarray(at, at + step)
    const isLoud = part.filter((sample, i) => i % channels === channel && Math.abs(sample) > 3000).length > step / 8
    if (isLoud === (edges.length % 2 === 0)) edges.push((10 * at) / step)
  }
  return edges
}
