/**
 * When the agent's audio sounded. A record's time says when its audio arrived, which is earlier.
 */
export interface Samples {
  readonly start: number
  readonly end: number
}

/** The samples of each stream that were never played, because they were cut off or the player dropped them. */
export type Unheard = ReadonlyMap<string, ReadonlyArray<Samples>>

/** Plays the agent's audio in order, never before it arrived. It gives the parts that were heard, with their times. */
export const makeAgentClock = (unheard: Unheard) => {
  let endMs = 0
  return (
    audio: Samples & { readonly streamId: string; readonly sampleRate: number },
    arrivedAtMs: number
  ): ReadonlyArray<Samples & { readonly atMs: number; readonly endMs: number }> => {
    let parts: ReadonlyArray<Samples> = [audio]
    for (const hole of unheard.get(audio.streamId) ?? []) {
      parts = parts
        .flatMap(({ end, start }) => [
          { start, end: Math.min(end, hole.start) },
          { start: Math.max(start, hole.end), end }
        ])
        .filter(({ end, start }) => end > start)
    }
    return parts.map(({ end, start }) => {
      const atMs = Math.max(endMs, arrivedAtMs)
      endMs = atMs + ((end - start) * 1000) / audio.sampleRate
      return { start, end, atMs, endMs }
    })
  }
}
