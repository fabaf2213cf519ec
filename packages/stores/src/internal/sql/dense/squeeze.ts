/**
 * Lossless compression of 16-bit samples. Each is replaced by its difference from the one before, which is small in
 * speech, and the high bytes are put apart from the low ones. That goes through zlib's deflate, which adds a checksum.
 */
import { Effect } from "effect"

const through = (bytes: Uint8Array<ArrayBuffer>, codec: CompressionStream | DecompressionStream) =>
  new Response(new Blob([bytes]).stream().pipeThrough(codec)).arrayBuffer().then((whole) => new Uint8Array(whole))

export const squeeze = (pcm: Uint8Array) =>
  Effect.promise(() => {
    const view = new DataView(pcm.buffer, pcm.byteOffset, pcm.length)
    const [count, planes] = [pcm.length >> 1, new Uint8Array(pcm.length)]
    for (let at = 0, last = 0; at < count; at++) {
      const sample = view.getInt16(2 * at, true)
      const difference = ((sample - last) << 16) >> 16
      // 0, -1, 1, -2… become 0, 1, 2, 3…, so that a small difference has a high byte of zero.
      const folded = (difference << 1) ^ (difference >> 15)
      planes[at] = folded
      planes[count + at] = folded >> 8
      last = sample
    }
    return through(planes, new CompressionStream("deflate"))
  })

/** It fails if the bytes have changed. */
export const unsqueeze = (bytes: Uint8Array<ArrayBuffer>) =>
  Effect.tryPromise(async () => {
    const planes = await through(bytes, new DecompressionStream("deflate"))
    const [count, pcm] = [planes.length >> 1, new Uint8Array(planes.length)]
    const view = new DataView(pcm.buffer)
    for (let at = 0, sample = 0; at < count; at++) {
      const folded = (planes[at] as number) | ((planes[count + at] as number) << 8)
      sample = (sample + ((folded >> 1) ^ -(folded & 1))) & 0xffff
      view.setUint16(2 * at, sample, true)
    }
    return pcm
  })
