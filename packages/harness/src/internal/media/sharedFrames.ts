import { Effect } from "effect"
import { Converter } from "#audio/converter"
import type { Pcm, Resampler } from "#audio/core"
import { framesOf, outputFormat } from "./clips.ts"

const made = new WeakMap<Uint8Array, { readonly clip: Pcm.Clip; readonly frames: ReadonlyArray<Pcm.Clip> }>()

/** A clip as frames that are ready for the output. All calls that play the same data share them. */
export const sharedFrames = Effect.fnUntraced(function* (clip: Pcm.Clip, resampler: Resampler["Service"]) {
  const known = made.get(clip.data)
  if (known?.clip.sampleRate === clip.sampleRate && known.clip.channels === clip.channels) return known.frames
  const converter = yield* Converter.make(resampler, outputFormat.sampleRate)
  const frames: Array<Pcm.Clip> = []
  for (const frame of framesOf(clip)) {
    const converted = converter.push(frame)
    const data = converted === frame.data ? converted : new Uint8Array(converted)
    frames.push({ ...outputFormat, data })
    // A long clip must not hold up the other calls.
    if (frames.length % 20 === 0) yield* Effect.yieldNow
  }
  const first = made.get(clip.data)
  if (first !== undefined && first !== known) return first.frames
  made.set(clip.data, { clip, frames })
  return frames
}, Effect.scoped)
