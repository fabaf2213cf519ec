import { Result } from "effect"
import * as Base64 from "effect/encoding/Base64"
import { NodeBuffer } from "./bytes.ts"

/** A `Buffer` takes the URL alphabet too, and of any other character looks at the low byte alone. */
const isPlain = (text: string) =>
  NodeBuffer?.byteLength(text) === text.length && !text.includes("-") && !text.includes("_")

/** A `Buffer` skips what is not base64, which leaves it short of this. */
const byteLengthOf = (text: string) => (text.length / 4) * 3 - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0)

/**
 * The bytes of strict base64, or nothing. For a small frame, most of the cost of Effect's decoder is the memory that it
 * allocates each time, which a `Buffer` takes from a pool.
 */
export const decodeBase64 = (text: string): Uint8Array | undefined => {
  const pooled = NodeBuffer?.from(text, "base64")
  const length = byteLengthOf(text)
  if (pooled?.length === length && isPlain(text)) return new Uint8Array(pooled.buffer, pooled.byteOffset, length)
  return Result.getOrUndefined(Base64.decode(text))
}

/** The latest frame that was decoded. Most are sent on as they came, before the next is. */
const latest: { bytes: Uint8Array; text: string } = { bytes: new Uint8Array(), text: "" }

export const encodeBase64 = (bytes: Uint8Array): string => (bytes === latest.bytes ? latest.text : Base64.encode(bytes))

/** Gives `decodeBase64` for a stream of frames that mostly have `frameBytes`. A result must not be changed or kept. */
export const makeFrameDecoder = (frameBytes: number) => {
  if (NodeBuffer === undefined) return decodeBase64
  const bytes = new Uint8Array(frameBytes)
  const room = NodeBuffer.from(bytes.buffer)
  return (text: string): Uint8Array | undefined => {
    if (byteLengthOf(text) !== frameBytes || !isPlain(text) || room.write(text, "base64") !== frameBytes) {
      return decodeBase64(text)
    }
    latest.text = text
    return (latest.bytes = bytes)
  }
}
