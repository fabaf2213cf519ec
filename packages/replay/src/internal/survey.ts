import { Effect, Stream } from "effect"
import { type Cost, Report } from "effect-duplex/history"
import { RecordingError, type SessionEvent } from "effect-duplex/protocol"
import { endOf } from "#history/callerClock"
import { Playout } from "#history/playout"
import { makeCallerPlaces } from "./callerPlaces.ts"
import { makeHeldText } from "./heldText.ts"
import { makeAgentClock, type Unheard } from "./timeline.ts"

/** A log's records. A stream, such as `store.read(id)`, is read several times, and never held in memory. */
export type Recording<E = never, R = never> = ReadonlyArray<SessionEvent> | Stream.Stream<SessionEvent, E, R>

export const eventsOf = <E, R>(recording: Recording<E, R>): Stream.Stream<SessionEvent, E, R> =>
  Stream.isStream(recording)
    ? (recording as Stream.Stream<SessionEvent, E, R>)
    : Stream.fromArray(recording as ReadonlyArray<SessionEvent>)

export const recordingError = (_tag: RecordingError["reason"]["_tag"], message: string) =>
  new RecordingError({ reason: { _tag }, message })

/** Output of one stream that came fast enough to play without a pause. */
interface Run {
  readonly streamId: string
  readonly sampleRate: number
  readonly arrivedAtMs: number
  readonly start: number
  end: number
}

/** When something was spoken. */
export interface Span {
  atMs: number
  endMs: number
}

const spansOf = (runs: ReadonlyArray<Run>, unheard: Unheard) => {
  const place = makeAgentClock(unheard)
  const spans = new Map<string, Span>()
  for (const run of runs) {
    const parts = place(run, run.arrivedAtMs)
    const atMs = parts[0]?.atMs ?? run.arrivedAtMs
    const span = spans.get(run.streamId) ?? { atMs, endMs: atMs }
    span.endMs = parts.at(-1)?.endMs ?? span.endMs
    spans.set(run.streamId, span)
  }
  return spans
}

const allLost = "it is lost. A log that is copied needs its .audio files, unless `duplex export --jsonl` wrote it"

interface Options {
  /** The audio whose PCM must have been read. What is lost is played as silence. */
  readonly needs?: ReadonlyArray<"audio.input" | "audio.output">
  readonly prices?: Cost.Prices | undefined
}

/** A fold of all that has to be known of a recording before any of it is used. */
export const makeSurvey = (options: Options) => {
  const playout = new Playout()
  const report = Report.make({ prices: options.prices, "~playout": playout })
  const callerPlaces = makeCallerPlaces()
  const heldText = makeHeldText()
  const runs: Array<Run> = []
  /** By the call that made each. */
  const handoffs = new Map<string | undefined, SessionEvent<"agent.changed">>()
  /** The calls whose results asked for no reply. */
  const quietCalls = new Set<string>()
  /** The calls whose arguments were not stored as the model gave them. */
  const redactedCalls = new Set<string>()
  const callerSpans = new Map<string, Span>()
  const found: {
    started?: SessionEvent<"session.started">
    lastClose?: SessionEvent<"provider.closed">
    readyAtMs?: number
    inputRate?: number
    highestRate: number
    records: number
  } = { highestRate: 0, records: 0 }
  /** What there is of the audio that is needed. */
  const pcm = { kept: false, lost: false, leftOut: false }

  const output = ({ chunk, sessionTimeMs }: SessionEvent<"audio.output">) => {
    const { sampleRate, startSample: start, streamId } = chunk
    const last = runs.at(-1)
    const follows = last?.streamId === streamId && last.end === start
    if (follows && sessionTimeMs <= last.arrivedAtMs + ((start - last.start) * 1000) / sampleRate) {
      last.end = endOf(chunk)
    } else runs.push({ streamId, sampleRate, arrivedAtMs: sessionTimeMs, start, end: endOf(chunk) })
  }

  const addAudio = (event: SessionEvent<"audio.input" | "audio.output">) => {
    const { data, lost, sampleRate } = event.chunk
    const isNeeded = options.needs?.includes(event.type) === true
    if (isNeeded && data === undefined && lost === undefined) pcm.leftOut = true
    if (event.type === "audio.input" && event.syntheticSilence === true) return
    found.highestRate = Math.max(found.highestRate, sampleRate)
    if (isNeeded) pcm[lost === undefined ? "kept" : "lost"] = true
  }

  const add = (event: SessionEvent) => {
    found.records++
    report.add(event)
    heldText.add(event)
    if (event.type === "audio.input" || event.type === "audio.output") {
      addAudio(event)
    }
    switch (event.type) {
      case "session.started":
        return (found.started ??= event)
      case "provider.ready":
        return (found.readyAtMs ??= event.sessionTimeMs)
      case "agent.changed":
        return handoffs.set(event.correlationId, event)
      case "tool.requested":
        return event.redacted === true && redactedCalls.add(event.call.callId)
      case "tool.completed":
        return event.noReply === true && quietCalls.add(event.callId)
      case "provider.closed":
        return (found.lastClose = event)
      case "audio.output":
        return output(event)
      case "audio.input":
        if (event.syntheticSilence === true) return
        found.inputRate ??= event.chunk.sampleRate
        return callerPlaces.add(event)
      case "speech.started":
      case "speech.stopped": {
        const atMs = callerSpans.get(event.streamId ?? "")?.atMs ?? event.sessionTimeMs
        return callerSpans.set(event.streamId ?? "", { atMs, endMs: event.sessionTimeMs })
      }
      default:
        return undefined
    }
  }

  const snapshot = () => {
    const { started, ...facts } = found
    if (started === undefined) return Effect.fail(recordingError("Empty", "The recording holds no session"))
    // The model's half alone is played for its tool calls, which are worth having in silence too.
    const isAllLost = pcm.lost && !pcm.kept && options.needs?.includes("audio.input") === true
    if (pcm.leftOut || isAllLost) {
      const leftOut =
        started.audioRetention === "metadata" ? "it keeps only metadata" : "it was read without `pcm: true`"
      const why = pcm.leftOut ? leftOut : allLost
      return Effect.fail(recordingError("NoAudio", `The recording ${started.sessionId} has no audio: ${why}`))
    }
    const summary = report.snapshot()
    const unheard = playout.unheard()
    const agentSpans = spansOf(runs, unheard)
    const lengthMs = [...agentSpans.values()].reduce(
      (end, span) => Math.max(end, span.endMs),
      Math.max(summary.durationMs, callerPlaces.endMs())
    )
    return Effect.succeed({
      ...facts,
      started,
      report: summary,
      unheard,
      agentSpans,
      callerSpans,
      callerLagMs: callerPlaces.lagMs(),
      callerStarts: callerPlaces.starts(),
      handoffs,
      quietCalls,
      redactedCalls,
      heldText,
      lengthMs
    })
  }
  return { add, snapshot: Effect.suspend(snapshot) }
}

export const survey = Effect.fnUntraced(function* <E, R>(recording: Recording<E, R>, options: Options = {}) {
  const { add, snapshot } = makeSurvey(options)
  yield* Stream.runForEachArray(eventsOf(recording), (events) => Effect.sync(() => events.forEach(add)))
  return yield* snapshot
})

export type Survey = Effect.Success<ReturnType<typeof survey>>
