import { Schema } from "effect"
import { Count } from "./internal/numbers.ts"

/** The sample rates and channel counts that a session accepts. Samples are always 16-bit little-endian. */
export const AudioFormat = Schema.Struct({
  sampleRate: Schema.Int.check(Schema.isBetween({ minimum: 8000, maximum: 96_000 })),
  channels: Schema.Literals([1, 2])
})
export type AudioFormat = typeof AudioFormat.Type

const position = {
  streamId: Schema.String,
  /** Counts chunks from 0 within the stream. */
  sequence: Count,
  encoding: Schema.Literal("pcm_s16le"),
  ...AudioFormat.fields,
  /** Counts samples per channel from 0 within the stream. */
  startSample: Count,
  /** Set if the samples were decoded from G.711. A store then keeps them so, in half the room. */
  law: Schema.optional(Schema.Literals(["mulaw", "alaw"]))
}

/** A piece of one audio stream. `data` holds whole samples, with the channels interleaved. */
export const AudioChunk = Schema.Struct({ ...position, data: Schema.Uint8Array }).check(
  Schema.makeFilter((chunk) => chunk.data.length % (chunk.channels * 2) === 0 || "data must hold whole samples")
)
export type AudioChunk = typeof AudioChunk.Type

/** Up to a second of one stream, as the log has it. `data` is there only if it was kept and the reader asked for it. */
export const RecordedChunk = Schema.Struct({
  ...position,
  byteLength: Count,
  /** Kept beside the samples so that a report needs none of them. */
  audible: Schema.optional(Schema.Boolean),
  /** Why a recorded call lacks these samples: the store could not take them or has lost them, or they were left out on purpose. */
  lost: Schema.optional(Schema.Literals(["not_stored", "missing", "damaged", "paused", "redacted"])),
  data: Schema.optional(Schema.Uint8ArrayFromBase64)
}).check(
  Schema.makeFilter((chunk) => chunk.byteLength % (chunk.channels * 2) === 0 || "byteLength must be whole samples"),
  Schema.makeFilter(
    (chunk) =>
      chunk.data === undefined || chunk.data.length === chunk.byteLength || "data must be byteLength bytes long"
  )
)
export type RecordedChunk = typeof RecordedChunk.Type
