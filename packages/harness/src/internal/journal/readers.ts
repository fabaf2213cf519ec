import { Array as Arr, Cause, Deferred, Effect, Exit, Schedule, Stream } from "effect"
import { EventReplayUnavailable, type JournalError, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import type { EventsOptions } from "../../model/session.ts"
import type { PrivateWriter } from "../privacy/privateWriter.ts"
import { type Entry, Stretch } from "./stretch.ts"
import { maxOriginalBytes, Originals } from "./originals.ts"
import { Window } from "./recentRecords.ts"
import type { JournalOptions } from "./Journal.ts"
import type { Pending } from "./pending.ts"

export type ReadError = JournalError | StoreError | EventReplayUnavailable

/** How much of the audio a reader wants. */
type Detail = "none" | "metadata" | "pcm"

/**
 * While nobody is reading, only a log's first records are kept, for the readers that come as a call starts. Later ones would
 * live just long enough to burden the garbage collector.
 */
const firstRecords = 32
const aheadWindow = 128

/** Retries a read for about six seconds while the store is unavailable. */
const whileUnavailable = Schedule.exponential(100).pipe(
  Schedule.setInputType<StoreError>(),
  Schedule.while(({ attempt, input }) => attempt <= 6 && input.reason._tag === "Unavailable")
)

const isAudio = (event: SessionEvent) => event.type === "audio.input" || event.type === "audio.output"

const withoutPcm = (event: SessionEvent): SessionEvent => {
  if (!isAudio(event)) return event
  const { data: _, ...chunk } = event.chunk
  return { ...event, chunk }
}

/**
 * The read side of the journal. A reader is only a cursor: it is served from a window of recent records, or from the
 * store once it falls behind that, so nothing is ever buffered for it. Either way it gets a record as the session made
 * it, even if the store has it redacted.
 */
export const makeReaders = (
  { audioRetention, bounds, sessionId, store }: JournalOptions,
  writer: PrivateWriter,
  pending: Pending,
  onReader: () => void
) => {
  const { lastSequence, rewrites } = writer
  const originals = new Originals(rewrites.changed)
  writer.onAmended((original) => originals.keep(original as SessionEvent))
  const window = new Window()
  /** Readers that have caught up wait here. A batch of only audio does not wake those that want no audio. */
  const next = new Map<Detail, Deferred.Deferred<ReadonlyArray<SessionEvent>>>()
  /** Readers that are ahead of the store wait here. */
  let nextMade: Deferred.Deferred<void> | undefined
  /** How many are reading what is stored, and how many ahead of that. */
  const followers = { all: 0, ofAudio: 0, ofPcm: 0, ahead: 0 }
  let stored = lastSequence
  let end: Exit.Exit<void, JournalError> | undefined

  const eventsOf = (entries: ReadonlyArray<Entry>, detail: Detail): ReadonlyArray<SessionEvent> => {
    const events: Array<SessionEvent> = []
    for (const entry of entries) {
      if (!(entry instanceof Stretch)) events.push(entry)
      else if (detail !== "none") events.push(entry.toEvent(sessionId, detail === "pcm"))
    }
    return events
  }

  /** Passes a batch straight to waiting readers, so they need no window. Call the returned function to wake them. */
  const handOver = (batch: ReadonlyArray<Entry>) => {
    if (next.size === 0) return undefined
    const waiting = [...next].flatMap(([detail, deferred]) => {
      const events = eventsOf(batch, detail)
      if (events.length === 0 && end === undefined) return []
      next.delete(detail)
      return [[deferred, events] as const]
    })
    return () => waiting.forEach(([deferred, events]) => Deferred.doneUnsafe(deferred, Exit.succeed(events)))
  }

  const unavailable = (sequence: number, why: string) =>
    new EventReplayUnavailable({ sequence, message: `Record ${sequence} of session ${sessionId} ${why}` })

  /** The store may be ahead of what it has confirmed, so this stops at `through`. */
  const fromStore = (after: number, through: number, pcm: boolean): Stream.Stream<SessionEvent, ReadError> => {
    let last = after
    const check = (event: SessionEvent) => {
      last = event.sequence
      if (event.redacted === true && event.sequence > lastSequence) {
        const original = originals.get(event.sequence)
        if (original !== undefined) return Effect.succeed(original)
        const why = `is left only in the store, redacted: a session keeps ${maxOriginalBytes} bytes of such records`
        if (originals.mayHaveDropped(event.sequence)) return Effect.fail(unavailable(event.sequence, why))
      }
      if (!pcm) return Effect.succeed(withoutPcm(event))
      return isAudio(event) && event.chunk.data === undefined && event.chunk.lost === undefined
        ? Effect.fail(unavailable(event.sequence, "was stored without its audio"))
        : Effect.succeed(event)
    }
    return Stream.suspend(() => store.read(sessionId, { afterSequence: last, pcm })).pipe(
      Stream.retry(whileUnavailable),
      Stream.takeUntil((event) => event.sequence >= through),
      Stream.mapEffect(check),
      Stream.onEnd(Effect.suspend(() => (last < through ? unavailable(last + 1, "is not in the store") : Effect.void)))
    )
  }

  const onMade = () => {
    const waiting = nextMade
    nextMade = undefined
    if (waiting !== undefined) Deferred.doneUnsafe(waiting, Exit.void)
  }

  const read = (afterSequence: number, detail: Detail, isAhead: boolean): Stream.Stream<SessionEvent, ReadError> => {
    const pcm = detail === "pcm"
    let cursor = afterSequence

    const serve = (events: ReadonlyArray<SessionEvent>) => {
      const unread = events.filter((event) => event.sequence > cursor)
      cursor = unread.at(-1)?.sequence ?? cursor
      return Stream.fromArray(unread)
    }

    const nextPart = Effect.suspend(
      (): Effect.Effect<Stream.Stream<SessionEvent, ReadError>, JournalError | Cause.Done> => {
        const behind = stored - cursor
        if (behind <= 0) {
          const unstored = isAhead ? eventsOf(pending.after(cursor), detail) : []
          if (unstored.length > 0) return Effect.succeed(serve(unstored))
          if (end !== undefined) return Effect.andThen(end, Cause.done())
          // A record is made inside a provider's callback, which has to return first.
          if (isAhead) {
            const made = Deferred.await((nextMade ??= Deferred.makeUnsafe()))
            return Effect.as(Effect.andThen(made, Effect.yieldNow), Stream.empty)
          }
          const batch = next.get(detail) ?? Deferred.makeUnsafe()
          next.set(detail, batch)
          return Effect.map(Deferred.await(batch), serve)
        }
        const inMemory = window.size(pcm)
        if (behind <= inMemory) {
          const recent = serve(eventsOf(window.last(behind), detail))
          cursor = stored
          return Effect.succeed(recent)
        }
        const older = fromStore(cursor, stored - inMemory, pcm)
        cursor = stored - inMemory
        return Effect.succeed(detail === "none" ? Stream.filter(older, (event) => !isAudio(event)) : older)
      }
    )
    return Stream.flatten(Stream.fromPull(Effect.succeed(Effect.map(nextPart, Arr.of))))
  }

  const count = (detail: Detail, isAhead: boolean, change: number) =>
    Effect.sync(() => {
      followers[isAhead ? "ahead" : "all"] += change
      if (detail !== "none") followers.ofAudio += change
      if (detail === "pcm") followers.ofPcm += change
    })

  return {
    followers,
    onMade,
    events(this: void, { afterSequence = 0, audio = true, pcm = false, unstored = false }: EventsOptions = {}) {
      const detail = !audio || unstored ? "none" : pcm ? "pcm" : "metadata"
      const counted = Effect.acquireRelease(count(detail, unstored, 1), () => count(detail, unstored, -1))
      return Stream.unwrap(Effect.map(counted, () => (onReader(), read(afterSequence, detail, unstored))))
    },
    stored: () => stored,
    publish(this: void, batch: ReadonlyArray<Entry>) {
      stored += batch.length
      originals.add(batch)
      const wake = handOver(batch)
      // Samples are costly to keep, so that is left to the store unless someone is reading them.
      const keepsSamples = followers.ofPcm > 0 || audioRetention === "metadata"
      const unread = stored - lastSequence <= firstRecords ? firstRecords : 0
      const size = keepsSamples || followers.all > 0 ? Infinity : followers.ahead > 0 ? aheadWindow : unread
      window.add(batch, Math.min(size, bounds.maxReplayEvents), keepsSamples ? bounds.maxReplayAudioBytes : 0)
      wake?.()
      onMade()
    },
    /** Readers get what was stored, and then this. */
    finish(exit: Exit.Exit<void, JournalError>) {
      end ??= exit
      handOver([])?.()
      onMade()
    }
  }
}

export type Readers = ReturnType<typeof makeReaders>
