/**
 * What a session needs of this package. Its index would also load the library for WAV.
 */
export { Chunker } from "../Chunker.ts"
export * as Pcm from "../Pcm.ts"
export type { Resampler } from "../Resampler.ts"
