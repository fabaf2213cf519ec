import type { LogFormat } from "effect-duplex/protocol"
import { splitChunk } from "#protocol/samples"

export type Stored = LogFormat.StoredEvent
export type AudioRecord = Extract<Stored, { readonly type: "audio.input" | "audio.output" }>
export type TextRecord = Exclude<Stored, AudioRecord>

export const isAudio = (record: Stored): record is AudioRecord =>
  record.type === "audio.input" || record.type === "audio.output"

/** An audio record without its samples, and with why. */
export const silenced = (record: AudioRecord, lost: "paused" | "redacted"): AudioRecord =>
  ({ ...record, chunk: { ...splitChunk(record.chunk).fields, lost } }) as AudioRecord
