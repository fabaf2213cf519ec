// Both sides' audio. It is real speech, since what a server does with audio can depend on whether it has sound.
import { existsSync, readFileSync } from "node:fs"
import { resolve } from "node:path"
import g711 from "alawmulaw"
import wavefile from "wavefile"
import { answer, frameMs, question, turnMs } from "./script.mjs"

const folder = process.env.SPEECH ?? resolve(import.meta.dirname, "../../../shared/audio/speech")

export const formats = {
  mulaw: { name: "G.711", rate: 8000, bytesPerMs: 8, encode: (samples) => g711.mulaw.encode(samples) },
  pcm16: { name: "PCM, 16 kHz", rate: 16_000, bytesPerMs: 32 },
  pcm24: { name: "PCM, 24 kHz", rate: 24_000, bytesPerMs: 48, encode: (samples) => samples }
}

/** A recording, cut or repeated to that length. */
function recording(name, rate, lengthMs) {
  const path = resolve(folder, name)
  if (!existsSync(path)) {
    throw new Error(`There is no ${path}. Set SPEECH to a folder with the recordings that docs/performance.md names`)
  }
  const wav = new wavefile.WaveFile(readFileSync(path))
  wav.toSampleRate(rate, { method: "linear", LPF: false })
  const samples = wav.getSamples(false, Int16Array)
  return Int16Array.from({ length: (rate * lengthMs) / 1000 }, (_, index) => samples[index % samples.length])
}

/** An open line is never quite silent. This is about 60 dB below full scale, and the same in each run. */
function hiss(length) {
  let state = 1
  return Int16Array.from({ length }, () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) | 0) >> 26)
}

function split(samples, format, pieceMs) {
  const bytes = Buffer.from(format.encode(samples).buffer)
  const size = pieceMs * format.bytesPerMs
  return Array.from({ length: bytes.length / size }, (_, index) => {
    const piece = bytes.subarray(index * size, (index + 1) * size)
    return { bytes: piece, base64: piece.toString("base64") }
  })
}

/** The frames of a caller's turn in `callerFormat`, and the pieces of the answer in each format that a vendor gives. */
export function loadSpeech(callerFormat) {
  const turn = hiss((callerFormat.rate * turnMs) / 1000)
  turn.set(recording("jfk-16k-s16.wav", callerFormat.rate, question.endsMs))
  const piecesIn = (format) =>
    split(recording("librivox-austen-16k-s16.wav", format.rate, answer.lengthMs), format, answer.pieceMs)
  return {
    frames: split(turn, callerFormat, frameMs),
    answers: new Map([formats.mulaw, formats.pcm24].map((format) => [format, piecesIn(format)]))
  }
}
