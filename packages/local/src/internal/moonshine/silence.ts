/**
 * Moonshine hears no words in speech that has a second or two of silence around it, so the silence is cut first.
 */
const windowSamples = 320
/** 200 ms stays on each side of a sound, for the quiet consonants that start and end words. */
const marginWindows = 10
/** The RMS, as a fraction of full scale, below which a window is always silence. */
const silenceLevel = 0.001

const rms = (samples: Float32Array): number =>
  Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length)

/** The level from which a window is sound: above the line's noise, yet well below the loudest speech. */
const soundLevel = (levels: ReadonlyArray<number>): number => {
  const sorted = levels.toSorted((a, b) => a - b)
  const noise = sorted[Math.floor(sorted.length / 10)] ?? 0
  const peak = sorted.at(-1) ?? 0
  return Math.max(silenceLevel, peak / 50, Math.min(noise * 2, peak / 4))
}

/** The sounds with 200 ms around each, which also shortens long pauses. It is empty if all is silence. */
export const withoutSilence = (samples: Float32Array): Float32Array => {
  const windows = Array.from({ length: Math.ceil(samples.length / windowSamples) }, (_, index) =>
    samples.subarray(index * windowSamples, (index + 1) * windowSamples)
  )
  const levels = windows.map(rms)
  const threshold = soundLevel(levels)
  const isSound = (level: number) => level >= threshold
  const first = levels.findIndex(isSound)
  if (first < 0) return new Float32Array(0)

  const kept = windows.filter((_, index) =>
    levels.slice(Math.max(0, index - marginWindows), index + marginWindows + 1).some(isSound)
  )
  // A margin that the audio lacks is filled with zeros. That also keeps a click above the model's shortest input.
  const before = Math.max(0, marginWindows - first)
  const after = Math.max(0, marginWindows - (levels.length - 1 - levels.findLastIndex(isSound)))
  const result = new Float32Array((before + kept.length + after) * windowSamples)
  kept.forEach((window, index) => result.set(window, (before + index) * windowSamples))
  return result
}
