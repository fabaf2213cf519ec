/**
 * A record's samples as stores keep them: G.711 if the chunk has a `law`, and otherwise PCM.
 */
import * as Base64 from "effect/encoding/Base64"
import { decodeBase64 } from "#common/base64"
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

/** A chunk as stores take it. Its `data` reads as base64, which our own stores never ask for. */
class StoredChunk {
  readonly #samples: Uint8Array

  static readonly #data: PropertyDescriptor = {
    enumerable: true,
    configurable: true,
    get(this: StoredChunk) {
      return Base64.encode(this.#samples)
    },
    set(this: StoredChunk, value: unknown) {
      Object.defineProperty(this, "data", { value, writable: true })
    }
  }

  constructor(fields: object, samples: Uint8Array) {
    this.#samples = samples
    Object.defineProperty(Object.assign(this, fields), "data", StoredChunk.#data)
  }

  /** Nothing if it is a copy, or if a wrapper of the writer has changed its `data`. */
  static samplesOf(chunk: object): Uint8Array | undefined {
    const isIntact = #samples in chunk && Object.getOwnPropertyDescriptor(chunk, "data")?.get !== undefined
    return isIntact ? chunk.#samples : undefined
  }
}

export const storedChunk = (fields: object, samples: Uint8Array): object => new StoredChunk(fields, samples)

/** A stored chunk's samples, if it has any, and a copy of its other fields. */
export const splitChunk = (chunk: { readonly data?: string | undefined }) => {
  const fields: Record<string, unknown> = {}
  for (const key of Object.keys(chunk)) if (key !== "data") fields[key] = chunk[key as never]
  const samples = StoredChunk.samplesOf(chunk) ?? (chunk.data ? decodeBase64(chunk.data) : undefined)
  return { fields, samples }
}
