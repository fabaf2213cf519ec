import { Clock, Effect, Option, RcMap, type Schema, Semaphore, Stream } from "effect"
import { Harness, type SessionFilter } from "effect-duplex"
import type { Cost, Report } from "effect-duplex/history"
import { type SessionEvent, StoreError } from "effect-duplex/protocol"
import { textBytesOf } from "#common/text"
import { endOf } from "#history/callerClock"
import { type Line, linesOf } from "#replay/lines"
import { makeSurvey } from "#replay/survey"
import { conditionsOf, makeFacts, matches, withNotes } from "#history/search/facts"
import { makeWaveform } from "./waveform.ts"

/** All that the page shows of a call. `lines` go with the report's messages, one for one. */
export interface CallView {
  /** It differs whenever the rest does. */
  readonly version: string
  readonly live: boolean
  readonly hasAudio: boolean
  /** Whether an operator has paused the recording. */
  readonly isPaused: boolean
  /** Set if the log cannot be read to its end. The rest is what came before. */
  readonly damage: string | undefined
  readonly lengthMs: number
  readonly report: Report.Report
  readonly gaps: ReadonlyArray<Report.Gap>
  readonly lines: ReadonlyArray<Line>
  readonly notes: ReadonlyArray<{
    readonly name: string
    readonly value?: Schema.Json | undefined
    readonly error?: string | undefined
    /** Whether the hook is still to be run, or run again. */
    readonly isDue: boolean
  }>
  readonly peaks: ReadonlyArray<string>
}

/** The samples of a longer call are not read when it is opened: its waveform shows only where there was sound. */
const maxDrawnMs = 10 * 60_000

/** How long after the record that leads to it a log's amendment is taken to be over. */
const amendMs = 5000

const MiB = 1024 * 1024

/** What is kept of one call, and of all that nobody is reading just now. */
const maxCallBytes = 64 * MiB
const maxKeptBytes = 256 * MiB
const maxKeptCalls = 256

export const tooLarge =
  "The call is too large for the console, which shows only its start. Use duplex export or duplex report."

/** About what a view keeps of a record. Of samples that is a number for each 20 ms. */
const weightOf = (event: SessionEvent) => {
  if (!("chunk" in event)) return 128 + textBytesOf(event)
  const { chunk } = event
  return 8 + ((chunk.data ? 400 : 40) * (endOf(chunk) - chunk.startSample)) / chunk.sampleRate
}

export const noSuchCall = (sessionId: string) =>
  new StoreError({ reason: { _tag: "NotFound" }, message: `There is no call ${sessionId}. It may have been deleted.` })

const isOperatorsPause = (event: SessionEvent) =>
  (event.type === "recording.paused" || event.type === "recording.resumed") && event.name === "operator"

/** What tells a log from one that has taken its place, as after a strip. */
const markOf = (first: SessionEvent | undefined) =>
  `${first?.recordedAtMs} ${first?.type === "session.started" && first.audioRetention}`

/** Calls that are being looked at. Each is read once, and then kept up to date. */
export const makeViews = Effect.fnUntraced(function* (prices: Cost.Prices) {
  const { sessions, store } = yield* Harness

  /** The size of each call that is kept, with the one that was asked for longest ago first. */
  const kept = new Map<string, () => number>()

  const read = Effect.fnUntraced(function* (sessionId: string) {
    const survey = makeSurvey({ prices })
    const facts = makeFacts(sessionId)
    const records: Array<SessionEvent> = []
    const scope = yield* Effect.scope
    let waveform = makeWaveform()
    let last: SessionEvent | undefined
    let damage: string | undefined
    let following = false
    const readAtMs = yield* Clock.currentTimeMillis
    /** Until this time, the log may have been amended. */
    let amendedUntilMs = 0
    let hasRedacted = false
    let bytes = 0
    let isCut = false

    const each = <E>(events: Stream.Stream<SessionEvent, E>, add: (event: SessionEvent) => void) =>
      Stream.runForEachArray(events, (batch) => Effect.sync(() => batch.forEach(add)))

    const fits = (event: SessionEvent) => {
      const weight = weightOf(event)
      isCut ||= bytes + weight > maxCallBytes
      if (!isCut) bytes += weight
      return !isCut
    }

    const add = (event: SessionEvent) => {
      survey.add(event)
      waveform.add(event)
      facts.add((last = event))
      if ("chunk" in event) return
      records.push(event)
      hasRedacted ||= event.redacted === true
      const discards = event.type === "recording.paused" && event.discards === true
      const hidesCard = event.redacted === true && JSON.stringify(event).includes("[card]")
      if (discards || hidesCard || (hasRedacted && hasEnded())) {
        amendedUntilMs = Math.max(amendedUntilMs, event.recordedAtMs + amendMs)
      }
    }

    const size = () => bytes
    yield* Effect.addFinalizer(() => Effect.sync(() => kept.get(sessionId) === size && kept.delete(sessionId)))

    const sequence = () => last?.sequence ?? 0
    const hasAudio = () => records[0]?.type === "session.started" && records[0].audioRetention !== "metadata"
    const hasEnded = () => last?.type === "session.ended"

    const readOn = (pcm: boolean) =>
      each(Stream.takeWhile(store.read(sessionId, { afterSequence: sequence(), pcm }), fits), add).pipe(
        Effect.catchIf(
          ({ reason }) => reason._tag === "Damaged" && last !== undefined,
          ({ message }) => Effect.sync(() => void (damage = message))
        )
      )

    const readFirstTime = Effect.gen(function* () {
      yield* readOn(false)
      if (!hasAudio() || (last?.sessionTimeMs ?? 0) > maxDrawnMs) return
      const drawn = makeWaveform()
      yield* each(Stream.take(store.read(sessionId), sequence()), (event) => drawn.add(event))
      waveform = drawn
    })

    const refresh = Effect.gen(function* () {
      if (hasEnded() || isCut || damage !== undefined) return
      yield* last === undefined ? readFirstTime : readOn(true)
      const session = (yield* sessions).find(({ id }) => id === sessionId)
      if (session === undefined || following) return
      following = true
      // A call that has a reader writes at once. What the reader gets is not redacted, so the view is the store's.
      yield* Stream.runDrain(session.events({ afterSequence: sequence() })).pipe(
        Effect.ignore,
        Effect.ensuring(Effect.sync(() => (following = false))),
        Effect.forkIn(scope)
      )
    }).pipe(Semaphore.makeUnsafe(1).withPermits(1))

    const notes = Effect.orElseSucceed(store.notes.read(sessionId), () => [])

    return {
      refresh,
      records,
      sequence,
      hasEnded,
      isCut: () => isCut,
      size,
      isFollowing: () => following,
      isOutdated: () => readAtMs < amendedUntilMs,
      mark: () => (last === undefined ? undefined : markOf(records[0])),
      meets: (filter: SessionFilter) =>
        Effect.map(notes, (all) => matches(withNotes(facts.snapshot(damage), all), conditionsOf(filter))),

      /** Nothing if it is still the version that the page has. */
      view: Effect.fnUntraced(function* (live: boolean, withPeaks: boolean, known: string | null) {
        const all = yield* notes
        const version = [
          sequence(),
          Math.min(readAtMs, amendedUntilMs),
          live,
          hasAudio(),
          damage !== undefined || isCut,
          ...all.map((note) => note.version)
        ].join("-")
        if (version === known) return undefined
        const found = yield* survey.snapshot
        return {
          version,
          damage: isCut ? tooLarge : damage,
          live,
          hasAudio: hasAudio(),
          isPaused: records.findLast(isOperatorsPause)?.type === "recording.paused",
          lengthMs: Math.ceil(found.lengthMs),
          report: found.report,
          gaps: waveform.gaps(),
          lines: linesOf(found),
          notes: all.map(({ dueAtMs, error, name, value }) => ({ name, value, error, isDue: dueAtMs !== undefined })),
          peaks: withPeaks ? waveform.peaks(found.unheard, found.lengthMs) : []
        } satisfies CallView
      }),

      sound: (fromMs: number, toMs: number) =>
        Effect.flatMap(survey.snapshot, ({ unheard }) =>
          waveform.sound((afterSequence) => store.read(sessionId, { afterSequence }), unheard, fromMs, toMs)
        )
    }
  })

  const calls = yield* RcMap.make({ lookup: read, idleTimeToLive: "1 minute" })

  /** A call that is dropped here is released once the requests that have it are done. */
  const makeRoomFor = Effect.fnUntraced(function* (sessionId: string, size: () => number) {
    kept.delete(sessionId)
    kept.set(sessionId, size)
    let total = [...kept.values()].reduce((sum, sizeOf) => sum + sizeOf(), 0)
    for (const [oldest, sizeOf] of kept) {
      if (kept.size <= maxKeptCalls && total <= maxKeptBytes) break
      total -= sizeOf()
      kept.delete(oldest)
      yield* RcMap.invalidate(calls, oldest)
    }
  })

  /** The store is asked each time whether it still has this log. With `afresh`, all of it is read again. */
  return Effect.fnUntraced(function* (sessionId: string, afresh = false) {
    const first = yield* Stream.runHead(store.read(sessionId, { pcm: false, limit: 1 })).pipe(
      Effect.tapError(() => RcMap.invalidate(calls, sessionId)),
      Effect.catchReason("StoreError", "NotFound", () => noSuchCall(sessionId))
    )
    let call = yield* RcMap.get(calls, sessionId)
    const mark = call.mark()
    if (mark !== undefined && (mark !== markOf(Option.getOrUndefined(first)) || (afresh && !call.isFollowing()))) {
      call = yield* Effect.andThen(RcMap.invalidate(calls, sessionId), RcMap.get(calls, sessionId))
    }
    const isKept = call.mark() !== undefined
    yield* Effect.ensuring(call.refresh, makeRoomFor(sessionId, call.size))
    if (!isKept || !call.isOutdated()) return call
    call = yield* Effect.andThen(RcMap.invalidate(calls, sessionId), RcMap.get(calls, sessionId))
    return yield* Effect.as(Effect.ensuring(call.refresh, makeRoomFor(sessionId, call.size)), call)
  })
})
