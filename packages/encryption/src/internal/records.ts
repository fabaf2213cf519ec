/**
 * Records as an encrypted log has them. Each is still a valid record, so any store can keep it: the fields that can hold
 * words are empty, and `sealed` has them. Samples are encrypted in place.
 */
import { Effect, Result } from "effect"
import { LogFormat, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import type { Note } from "#history/search/model"
import { fromStored, splitChunk, storedChunk, storedLength } from "#protocol/samples"
import { hasWords, withoutWords } from "#redaction/wordless"
import type { Key } from "./cipher.ts"
import type { Unlocked } from "./header.ts"
import { storeError } from "./keys.ts"

type Stored = LogFormat.StoredEvent
type Fields = Record<string, unknown>
type AudioEvent = SessionEvent<"audio.input" | "audio.output">

/** What a chunk has while its samples are encrypted. To a store they are PCM, so that it converts nothing. */
interface ChunkSeal {
  readonly seal: string
  readonly byteLength: number
  readonly law?: AudioEvent["chunk"]["law"]
}

const placeOf = ({ sequence, type }: { readonly sequence: number; readonly type: string }) => `${sequence} ${type}`

const sealAudio = (record: Extract<Stored, { readonly chunk: unknown }>, key: Key): Stored => {
  const { fields, samples } = splitChunk(record.chunk)
  if (samples === undefined) return record
  const { byteLength, channels, law } = record.chunk
  const length = Math.ceil(samples.length / (2 * channels)) * 2 * channels
  const padded = length === samples.length ? samples : Buffer.concat([samples], length)
  const { body, seal } = key.encrypt(padded, placeOf(record))
  fields.law = undefined
  fields.byteLength = length
  fields.sealed = {
    seal: seal.toString("base64"),
    byteLength,
    law: samples.length === byteLength && law !== undefined ? undefined : law
  } satisfies ChunkSeal
  return { ...record, chunk: storedChunk(fields, body) } as Stored
}

export const sealRecord = (record: Stored, key: Key): Stored => {
  if (record.type === "audio.input" || record.type === "audio.output") return sealAudio(record, key)
  if (!hasWords(record)) return record
  const [given, outer]: [Fields, Fields] = [record, withoutWords(record)]
  const words: Fields = {}
  for (const name in given) {
    if (given[name] !== outer[name] && !(name === "metadata" && record.sequence === 1)) words[name] = given[name]
  }
  outer.sealed = key.seal(JSON.stringify(words), placeOf(record))
  return outer as Stored
}

const openAudio = (event: AudioEvent, { from, key }: Unlocked): SessionEvent => {
  const { data, sealed, ...rest } = event.chunk as AudioEvent["chunk"] & { readonly sealed?: ChunkSeal }
  if (sealed === undefined) {
    return data === undefined || event.sequence < from ? event : { ...event, chunk: { ...rest, lost: "damaged" } }
  }
  const chunk = { ...rest, byteLength: sealed.byteLength, ...(sealed.law !== undefined && { law: sealed.law }) }
  if (data === undefined) return { ...event, chunk }
  const bytes = key.decrypt(data, Buffer.from(String(sealed.seal), "base64"), placeOf(event))
  const pcm = bytes && fromStored(chunk, bytes.subarray(0, storedLength(chunk)))
  return { ...event, chunk: pcm === undefined ? { ...chunk, lost: "damaged" } : { ...chunk, data: pcm } }
}

export const altered = (what: string): StoreError =>
  storeError("Damaged", `${what} was altered: it is not what was encrypted`)

/** Altered samples cost only that audio, which is marked as `damaged`. */
export const openRecord = (event: SessionEvent, call: Unlocked): Result.Result<SessionEvent, StoreError> => {
  if (event.type === "audio.input" || event.type === "audio.output") return Result.succeed(openAudio(event, call))
  const stored = LogFormat.encode(event) as Stored & { readonly sealed?: unknown }
  if (stored.sealed === undefined && (event.sequence < call.from || !hasWords(stored))) return Result.succeed(event)
  const { sealed, ...outer } = stored
  const words = call.key.unseal(sealed, placeOf(stored))
  if (words === undefined) return Result.fail(altered(`Session ${event.sessionId}, record ${event.sequence},`))
  const whole: Fields = Object.assign(outer, JSON.parse(words.toString()))
  if (event.sequence === 1) {
    delete whole.metadata
    if (call.metadata !== undefined) whole.metadata = call.metadata
  }
  return event.type === "unknown" ? LogFormat.decode(whole) : Result.succeed(whole as SessionEvent)
}

const textPrefix = "~sealed "

export const sealText = (text: string, key: Key, place: string): string => textPrefix + key.seal(text, place)

export const isSealedText = (text: unknown): text is string => typeof text === "string" && text.startsWith(textPrefix)

/** It throws a `StoreError` if the text was altered. */
export const openText = (text: string, key: Key, place: string): string => {
  const opened = key.unseal(text.slice(textPrefix.length), place)
  if (opened === undefined) throw altered(`The ${place}`)
  return opened.toString()
}

export const sealNote = ({ error, value, ...note }: Note, key: Key): Note => ({
  ...note,
  ...(value !== undefined && { value: sealText(JSON.stringify(value), key, `note ${note.name}`) }),
  ...(error !== undefined && { error: sealText(error, key, `note ${note.name}`) })
})

export const openValue = (name: string, value: (Note["value"] & {}) | null, key: Key) =>
  isSealedText(value) ? JSON.parse(openText(value, key, `note ${name}`)) : value

export const openNote = ({ error, value, ...note }: Note, key: Key): Note => ({
  ...note,
  ...(value !== undefined && { value: openValue(note.name, value, key) }),
  ...(error !== undefined && { error: isSealedText(error) ? openText(error, key, `note ${note.name}`) : error })
})

/** For what throws a `StoreError`. */
export const attempt = <A>(open: () => A) => Effect.try({ try: open, catch: (error) => error as StoreError })
