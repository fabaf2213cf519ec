/**
 * A call's two tracks: files beside its log, with each side's samples one stretch after another. A record's line has the
 * `offset` of its stretch, and a `checksum` of it.
 */
import { Bytes, Effect, type FileSystem, Option, Scope, Stream } from "effect"
import type { LogFormat, RecordedChunk, SessionEvent, StoreError } from "effect-duplex/protocol"
import { fromStored, splitChunk, storedLength } from "#protocol/samples"
import { checksumOf } from "../checksum.ts"
import { fileError, type Folder, isMissing, suffixes } from "./folder.ts"
import { openToRead, readAt, sizeOf } from "./reader.ts"

export const sides = ["audio.input", "audio.output"] as const

type Side = (typeof sides)[number]
type Placed = RecordedChunk & { readonly offset: number; readonly checksum: number }
type Piece = { readonly fields: object; readonly samples: Uint8Array }

/** Samples are read about this many bytes at a time. */
const readBytes = 2 * 1024 * 1024

/** One track that is being added to. Its file is made with its first samples. */
export class TrackWriter {
  #file: FileSystem.File | undefined
  /** Not known after a write that failed. */
  #size: number | undefined
  #unsynced: "samples" | "name" | undefined
  readonly #folder: Folder
  readonly #path: string
  readonly #scope: Scope.Scope

  constructor(folder: Folder, path: string, scope: Scope.Scope) {
    this.#folder = folder
    this.#path = path
    this.#scope = scope
  }

  /** Writes the samples of the chunks, and puts where they went in the fields of each. */
  add(chunks: ReadonlyArray<Piece>): Effect.Effect<void, StoreError> {
    if (chunks.length === 0) return Effect.void
    if (this.#file === undefined || this.#size === undefined) {
      return Effect.andThen(this.#open(), () => this.add(chunks))
    }
    let end = this.#size
    const pieces = chunks.map(({ fields, samples }) => {
      Object.assign(fields, { offset: end, checksum: checksumOf(samples) })
      end += samples.length
      return samples
    })
    this.#size = undefined
    this.#unsynced ??= "samples"
    return Effect.mapBoth(this.#file.writeAll(pieces.length === 1 ? (pieces[0] as Uint8Array) : Bytes.concat(pieces)), {
      onFailure: fileError("write", this.#path),
      onSuccess: () => void (this.#size = end)
    })
  }

  sync(): Effect.Effect<void, StoreError> {
    if (this.#file === undefined || this.#unsynced === undefined) return Effect.void
    return Effect.mapError(this.#file.sync, fileError("write", this.#path)).pipe(
      Effect.andThen(this.#unsynced === "name" ? this.#folder.sync : Effect.void),
      Effect.map(() => (this.#unsynced = undefined))
    )
  }

  #open(): Effect.Effect<void, StoreError> {
    return Effect.gen({ self: this }, function* () {
      const open = Scope.provide(this.#folder.fs.open(this.#path, { flag: "a", mode: 0o600 }), this.#scope)
      this.#file ??= yield* Effect.mapError(open, fileError("write", this.#path))
      this.#unsynced = "name"
      this.#size = yield* sizeOf(this.#file, this.#path)
    })
  }
}

/** The records as their lines have them, and the chunks of each side that have samples to be written first. */
export const apartFromSamples = (batch: ReadonlyArray<LogFormat.StoredEvent>) => {
  const chunks: Record<Side, Array<Piece>> = { "audio.input": [], "audio.output": [] }
  const records = batch.map((event) => {
    if (event.type !== "audio.input" && event.type !== "audio.output") return event
    const { fields, samples } = splitChunk(event.chunk)
    if (samples === undefined) return event
    chunks[event.type].push({ fields, samples })
    return { ...event, chunk: fields }
  })
  return { chunks, records }
}

export const placeOf = (event: SessionEvent) =>
  "chunk" in event && "offset" in event.chunk ? (event.chunk as Placed) : undefined

/** A record with what its track has for it: its samples, nothing if they were not read, or why they are gone. */
export const settled = (event: SessionEvent, found?: Uint8Array | RecordedChunk["lost"]): SessionEvent => {
  const placed = placeOf(event)
  if (placed === undefined) return event
  const { checksum: _, offset: __, ...chunk } = placed
  const rest = typeof found === "string" ? { lost: found } : found && { data: found }
  return { ...event, chunk: Object.assign(chunk, rest) } as SessionEvent
}

/** Runs of records that have about `readBytes` of samples. */
const runsOf = (events: ReadonlyArray<SessionEvent>) => {
  const runs: Array<Array<SessionEvent>> = []
  let room = 0
  for (const event of events) {
    if (room <= 0) room = (runs.push([]), readBytes)
    runs.at(-1)?.push(event)
    room -= placeOf(event)?.byteLength ?? 0
  }
  return runs
}

/**
 * Gives the records of the log at `logPath` their samples, or marks those that are lost. Without `pcm` a track is read
 * only if it was changed after its log, which no writer does.
 */
export const withTracks = (fs: FileSystem.FileSystem, logPath: string, pcm: boolean) => {
  const infoOf = (path: string) =>
    fs.stat(path).pipe(
      Effect.map(({ mtime, size }) => ({ size: Number(size), changedAt: Number(Option.getOrElse(mtime, () => 0)) })),
      Effect.catchIf(isMissing, () => Effect.succeed({ size: 0, changedAt: 0 })),
      Effect.mapError(fileError("read", path))
    )

  const readSide = Effect.fnUntraced(function* (events: Array<SessionEvent>, side: Side) {
    const own: Array<number> = []
    events.forEach((event, at) => event.type === side && placeOf(event) && own.push(at))
    if (own.length === 0) return
    const path = logPath.replace(/\.jsonl$/, "") + suffixes[side]
    const { changedAt, size } = yield* infoOf(path)
    const isRead = pcm || changedAt > (yield* infoOf(logPath)).changedAt
    const file = isRead && size > 0 ? yield* openToRead(fs, path) : undefined
    const last = placeOf(events[own.at(-1) ?? 0] as SessionEvent) as Placed
    const lastEnd = Number(last.offset) + storedLength(last) || 0
    let [from, bytes]: [number, Uint8Array] = [0, new Uint8Array()]
    for (const at of own) {
      const event = events[at] as SessionEvent
      const chunk = placeOf(event) as Placed
      const start = chunk.offset
      const end = chunk.offset + storedLength(chunk)
      const isThere = Number.isSafeInteger(start) && start >= 0 && end <= size
      if (isThere && file !== undefined && (start < from || end > from + bytes.length)) {
        const length = Math.max(end - start, Math.min(readBytes, lastEnd - start))
        bytes = yield* readAt(file, path, (from = start), length)
      }
      const stored = isThere && file !== undefined ? bytes.subarray(start - from, end - from) : undefined
      const isDamaged = stored !== undefined && checksumOf(stored) !== chunk.checksum
      const samples = pcm && !isDamaged && isThere ? fromStored(chunk, stored ?? bytes) : undefined
      events[at] = settled(event, !isThere ? "missing" : isDamaged ? "damaged" : samples)
    }
  }, Effect.scoped)

  return <E>(records: Stream.Stream<SessionEvent, E>): Stream.Stream<SessionEvent, E | StoreError> =>
    Stream.chunks(records).pipe(
      Stream.flatMap((events) => Stream.fromIterable(pcm ? runsOf(events) : [[...events]], { chunkSize: 1 })),
      Stream.mapEffect((run) =>
        Effect.as(
          Effect.forEach(sides, (side) => readSide(run, side)),
          run
        )
      ),
      Stream.flatMap((run) => Stream.fromArray(run))
    )
}
