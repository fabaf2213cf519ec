/**
 * A record's samples as stores keep them: G.711 if the chunk has a `law`, and otherwise PCM.
 */
import { decodeG711, encodeG711 } from "#common/g711"
import type { RecordedChunk } from "../AudioChunk.ts"

type Chunk = Pick<RecordedChunk, "law" | "byteLength">

/** How many bytes are kept of a chunk. */
export const storedLength = ({ byteLength, law }: Chunk): number => (law === undefined ? byteLength : byteLength / 2)

export const toStored = ({ law }: Chunk, pcm: Uint8Array): Uint8Array =>
  law === undefined ? pcm : encodeG711(law, pcm)

/** The PCM of what a store has kept, or nothing if that has the wrong length. It may share memory with `bytes`. */
export const fromStored = (chunk: Chunk, bytes: Uint8Array): Uint8Array | undefined => {
  const isPcm = bytes.length === chunk.byteLength
  if (!isPcm && bytes.length !== storedLength(chunk)) return undefined
  const pcm = isPcm || chunk.law === undefined ? bytes : decodeG711(chunk.law, bytes)
  return new Uint8Array(pcm.buffer, pcm.byteOffset, pcm.length)
}
