import { Result } from "effect"
import * as Base64 from "effect/encoding/Base64"
import { NodeBuffer } from "./bytes.ts"

/** A `Buffer` takes the URL alphabet too, and of any other character looks at the low byte alone. */
const isPlain = (text: string) =>
  NodeBuffer?.byteLength(text) === text.length && !text.includes("-") && !text.includes("_")

/**
 * The bytes of strict base64, or nothing. For a small frame, most of the cost of Effect's decoder is the memory that it
 * allocates each time, which a `Buffer` takes from a pool.
 */
export const decodeBase64 = (text: string): Uint8Array | undefined => {
  const pooled = NodeBuffer?.from(text, "base64")
  // A Buffer skips what is not base64, which leaves it short.
  const length = (text.length / 4) * 3 - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0)
  if (pooled?.length === length && isPlain(text)) return new Uint8Array(pooled.buffer, pooled.byteOffset, length)
  return Result.getOrUndefined(Base64.decode(text))
}
