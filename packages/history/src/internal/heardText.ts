/**
 * A brisk speaking rate, which caps the estimate. A transcript runs ahead of its audio, so a plain proportion
 * overestimates when generation is cut short.
 */
const charactersPerMs = 0.02

/** An estimate of the start of `text` that was heard, when only so much of its audio was. */
export const heardText = (text: string, audio: { readonly heardMs: number; readonly receivedMs: number }): string => {
  const { heardMs, receivedMs } = audio
  const length = Math.floor(
    Math.min(receivedMs === 0 ? 0 : text.length * (heardMs / receivedMs), heardMs * charactersPerMs)
  )
  if (length >= text.length) return text
  // Whole words, also in scripts that have no spaces.
  const unfinished = new Intl.Segmenter(undefined, { granularity: "word" }).segment(text).containing(length)
  return text.slice(0, unfinished?.index).trimEnd()
}

/** A notice is read at an even pace. */
const hostMsPerCharacter = 65

/** The same for the host's words, whose whole length is not in the log once they have been cut off. */
export const heardOfHost = (text: string, heardMs: number): string =>
  heardText(text, { heardMs, receivedMs: text.length * hostMsPerCharacter })
