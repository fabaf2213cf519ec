import { Pcm } from "#audio/core"
import type { RecordedChunk, SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { isHoldStream, isHostStream } from "#protocol/hostStreams"
import type { Fold } from "../Fold.ts"
import type { StreamPlayout } from "../Playout.ts"
import { isAudible } from "./audible.ts"
import { lastTimeOf } from "./frames.ts"

type Chunk = Omit<RecordedChunk, "sequence" | "encoding">

interface Track {
  readonly streamId: string
  readonly sampleRate: number
  readonly source: "agent" | "host" | "hold"
  received: number
  byClock: number
  byReports: number | undefined
  /** While the player reports that it is playing: the stream's start time, as each of its latest reports implies it. */
  beganAtMs: ReadonlyArray<number>
  cutAt: number | undefined
  /** Set if the call, or its server, stopped while this played. A player that goes on may still finish it. */
  stopped: "early" | "at_its_end" | undefined
  readonly discarded: Array<{ start: number; end: number }>
}

/** Audio that the clock plays without a pause. */
interface Run {
  readonly track: Track
  readonly audible: boolean
  readonly startMs: number
  readonly startSample: number
  endMs: number
  endSample: number
}

/** How far past its last report a player is taken to have got. Any further, and it may have stopped. */
const maxUnreportedMs = 1000

/** Speech that was queued behind what the caller talked over is cut within this time of it. */
const sameBargeInMs = 250

/** How many reports are kept: enough to outlast a delay of half a second, and few enough to notice a stall soon. */
const reportsCompared = 3

/** A player's last report often misses the end of the call, so a stream with this much left was not cut off. */
const lastReportMs = 150

const maxDiscardedRanges = 256

const heardThrough = (track: Track) => Math.min(track.cutAt ?? track.byReports ?? track.byClock, track.received)

const toMs = (track: Track, samples: number) => (samples * 1000) / track.sampleRate

/** Where the player is by now. A report can be late and never early, so the one that puts it furthest is right. */
const reckon = (track: Track, nowMs: number) => {
  const reported = heardThrough(track)
  if (track.beganAtMs.length === 0) return reported
  const aheadMs = Math.min(nowMs - Math.min(...track.beganAtMs) - toMs(track, reported), maxUnreportedMs)
  return Math.min(reported + Math.max(0, Math.round((aheadMs * track.sampleRate) / 1000)), track.received)
}

const view = (track: Track, through = heardThrough(track)): StreamPlayout => {
  let heard = through
  for (const { start, end } of track.discarded) heard -= Math.max(0, Math.min(end, through) - start)
  return {
    streamId: track.streamId,
    receivedMs: toMs(track, track.received),
    heardMs: toMs(track, heard),
    heardThroughSample: through,
    interrupted: track.cutAt !== undefined || track.stopped === "early"
  }
}

/** The playout fold, with what a live session asks of it at a barge-in. */
export class Playout implements Fold<ReadonlyArray<StreamPlayout>> {
  #latest: Track | undefined
  #runs: Array<Run> = []
  #nowMs = 0
  /** When the caller's last frame came, which may be after the last record's time. */
  #inputAtMs = 0
  #speechEndedAtMs = 0
  #responding = false
  #generating = false
  /** A replay may run faster than its speech, and nobody hangs up on it. */
  #isReplay = false
  /** When a barge-in last cut a stream, and whether the latest cut belongs to the same one as the cut before. */
  #cutAtMs = -Infinity
  isSameBargeIn = false
  readonly #maxRanges: number
  readonly #tracks: Recent<string, Track>
  /** The streams that the player has not moved past, in the order that it plays them. */
  readonly #current = new Set<Track>()
  /** The streams that the vendor plays itself, in order. The first grows with the clock, until a record ends it. */
  #atVendor: ReadonlyArray<Track> = []

  /** `remember` bounds how many streams are kept, for a live session that needs only the latest. */
  constructor(remember = Infinity) {
    this.#tracks = new Recent(remember)
    this.#maxRanges = remember === Infinity ? Infinity : maxDiscardedRanges
  }

  add(event: SessionEvent): void {
    if (event.type === "audio.output") return this.addAudio(event.chunk, event.sessionTimeMs)
    if (event.type === "audio.input") this.#inputAtMs = lastTimeOf(event)
    // The process went away after what was recorded before this. Nothing tells what a vendor played from then on.
    if (event.type === "session.resumed" || (event.type === "session.ended" && event.reason === "abandoned")) {
      this.#advance(this.#inputAtMs)
      this.#stop()
    }
    this.#advance(event.sessionTimeMs)
    switch (event.type) {
      case "session.started":
        return void (this.#isReplay = event.metadata?.replayOf !== undefined)
      case "session.ended":
        return this.#isReplay ? undefined : this.#stop()
      case "playout.vendor":
        return this.#playAtVendor(event)
      case "provider.closed":
        return void (this.#atVendor = [])
      case "audio.interrupted":
        return this.#cut(event)
      case "playout.progress": {
        if (event.rewound === true) return this.#rewind(event)
        const track = this.#report(event.streamId, event.playedThroughSample)
        if (track === undefined) return
        const beganAtMs = this.#nowMs - toMs(track, heardThrough(track))
        track.beganAtMs = event.playing === true ? [...track.beganAtMs, beganAtMs].slice(-reportsCompared) : []
        return
      }
      case "playout.range":
        return event.status === "played" ? void this.#report(event.streamId, event.endSample) : this.#discard(event)
      case "response.state":
        this.#responding = event.state === "active"
        this.#generating = false
        return
      case "transcript":
        if (event.streamId === this.#latest?.streamId) this.#generating = false
    }
  }

  /** `add` for output audio, without the record around it. */
  addAudio(chunk: Chunk, atMs: number): void {
    this.#advance(atMs)
    const track = this.#find(chunk.streamId) ?? this.#open(chunk.streamId, chunk.sampleRate)
    if (track.cutAt !== undefined) return
    if (track !== this.#latest || track.byReports !== undefined || track.stopped) this.#current.add(track)
    if (track.stopped && track.byReports === undefined) {
      track.discarded.push({ start: track.byClock, end: track.received })
    }
    track.stopped = undefined
    this.#latest = track
    this.#generating = this.#responding && track.source === "agent"
    track.received = chunk.startSample + chunk.byteLength / (chunk.channels * 2)
    const audible = track.source !== "hold" && isAudible(chunk)
    const last = this.#runs.at(-1)
    const startMs = last?.endMs ?? this.#nowMs
    const endMs = startMs + Pcm.durationMs(chunk.byteLength, chunk)
    if (last?.track === track && last.audible === audible && last.endSample === chunk.startSample) {
      last.endMs = endMs
      last.endSample = track.received
    } else {
      this.#runs.push({ track, audible, startMs, endMs, startSample: chunk.startSample, endSample: track.received })
    }
  }

  snapshot(): ReadonlyArray<StreamPlayout> {
    return Array.from(this.#tracks.values(), (track) => view(track))
  }

  get(streamId: string): StreamPlayout | undefined {
    const track = this.#find(streamId)
    return track && view(track)
  }

  /** The samples of each stream that were never played: cut off, or dropped by the player. */
  unheard(): ReadonlyMap<string, ReadonlyArray<{ readonly start: number; readonly end: number }>> {
    return new Map(
      Array.from(this.#tracks.values(), (track) => {
        const rest = track.cutAt !== undefined || track.stopped ? [{ start: heardThrough(track), end: Infinity }] : []
        return [track.streamId, [...track.discarded.map((range) => ({ ...range })), ...rest]]
      })
    )
  }

  /** How many samples of a stream have come. */
  receivedOf(streamId: string): number {
    return this.#find(streamId)?.received ?? 0
  }

  isInterrupted(streamId: string): boolean {
    return this.#find(streamId)?.cutAt !== undefined
  }

  /** The streams that a barge-in at this session time would cut: those not fully heard, or not yet fully generated. */
  unfinished(atMs: number): ReadonlyArray<StreamPlayout> {
    this.#advance(atMs)
    const found = this.#atVendor.map((track) => view(track))
    let playerIsBehind = false
    for (const track of this.#current) {
      // A player that says it is still in an earlier stream has not begun this one, whatever the clock says.
      const through: number = playerIsBehind ? 0 : reckon(track, this.#nowMs)
      if (through < track.received || (this.#generating && track === this.#latest)) found.push(view(track, through))
      playerIsBehind ||= track.byReports !== undefined && through < track.received
    }
    return found
  }

  /** The session time at which all streams, or one, will be finished if no more is recorded. `Infinity` if that takes a record. */
  playedOutAtMs(streamId?: string): number {
    if (this.#atVendor.some((track) => streamId === undefined || track.streamId === streamId)) return Infinity
    let atMs = 0
    for (const track of this.#current) {
      if (streamId !== undefined && track.streamId !== streamId) continue
      if (this.#generating && track === this.#latest) return Infinity
      const leftMs = toMs(track, track.received - heardThrough(track))
      if (leftMs === 0) continue
      const byReports = leftMs > maxUnreportedMs ? Infinity : Math.min(...track.beganAtMs) + toMs(track, track.received)
      const byClock = this.#runs.findLast((run) => run.track === track)?.endMs ?? 0
      atMs = Math.max(atMs, track.byReports === undefined ? byClock : byReports)
    }
    return atMs
  }

  /** Whether, by the clock, audio that came at this session time would follow the last with no break. */
  hasQueuedAt(atMs: number): boolean {
    return (this.#runs.at(-1)?.endMs ?? -1) >= atMs
  }

  /** Whether, by the clock, speech was playing at a time, which is no earlier than the last record's. */
  isSpeaking(atMs = this.#nowMs): boolean {
    return this.#runs.find((run) => run.endMs > atMs)?.audible === true || this.#atVendor.length > 0
  }

  /** The session time at which, by the clock, the speech received so far ends. `Infinity` while the vendor plays. */
  speechEndsAtMs(): number {
    if (this.#atVendor.length > 0) return Infinity
    return this.#runs.findLast((run) => run.audible)?.endMs ?? this.#speechEndedAtMs
  }

  #find(streamId: string): Track | undefined {
    return this.#latest?.streamId === streamId ? this.#latest : this.#tracks.get(streamId)
  }

  #open(streamId: string, sampleRate: number): Track {
    for (const old of this.#current) {
      if (old !== this.#latest && (heardThrough(old) >= old.received || !this.#tracks.has(old.streamId))) {
        this.#current.delete(old)
      }
    }
    const track: Track = {
      streamId,
      sampleRate,
      source: isHoldStream(streamId) ? "hold" : isHostStream(streamId) ? "host" : "agent",
      received: 0,
      byClock: 0,
      byReports: undefined,
      beganAtMs: [],
      cutAt: undefined,
      stopped: undefined,
      discarded: []
    }
    this.#tracks.set(streamId, track)
    return track
  }

  #playAtVendor({ playing, streamId }: SessionEvent<"playout.vendor">): void {
    // The vendor's audio is never seen, so its samples are only a measure of time.
    const track = this.#find(streamId) ?? this.#open(streamId, 24_000)
    const others = this.#atVendor.filter((each) => each !== track)
    this.#atVendor = playing && track.cutAt === undefined ? [...others, track] : others
  }

  #advance(atMs: number): void {
    const nowMs = Math.max(this.#nowMs, atMs)
    const playing = this.#atVendor[0]
    if (playing !== undefined) {
      playing.received = playing.byClock += Math.round(((nowMs - this.#nowMs) * playing.sampleRate) / 1000)
      this.#speechEndedAtMs = nowMs
    }
    this.#nowMs = nowMs
    for (let run = this.#runs[0]; run !== undefined && run.startMs <= nowMs; run = this.#runs[0]) {
      if (run.audible) this.#speechEndedAtMs = Math.min(run.endMs, nowMs)
      if (run.endMs > nowMs) {
        run.track.byClock = run.startSample + Math.floor(((nowMs - run.startMs) * run.track.sampleRate) / 1000)
        return
      }
      run.track.byClock = run.endSample
      this.#runs.shift()
    }
  }

  #report(streamId: string, playedThrough: number): Track | undefined {
    const track = this.#find(streamId)
    if (track === undefined || track.cutAt !== undefined) return undefined
    track.byReports = Math.max(track.byReports ?? 0, Math.min(playedThrough, track.received))
    if (track.byReports >= track.received) track.stopped = undefined
    if (playedThrough === 0 || !this.#current.has(track)) return track
    for (const earlier of this.#current) {
      if (earlier === track) break
      // The player has moved on, so it played the rest of this one, whether or not it said so.
      earlier.byReports = earlier.received
      earlier.stopped = undefined
      this.#current.delete(earlier)
    }
    return track
  }

  /** Nothing plays on by the clock. */
  #stop(): void {
    this.#atVendor = []
    for (const { heardThroughSample, streamId } of this.unfinished(this.#nowMs)) {
      const track = this.#find(streamId)
      if (track === undefined) continue
      const isNearlyOver = toMs(track, track.received - heardThroughSample) < lastReportMs && heardThroughSample > 0
      track.stopped = !isNearlyOver || (this.#generating && track === this.#latest) ? "early" : "at_its_end"
      track.beganAtMs = []
      if (track.byReports !== undefined) track.byReports = heardThroughSample
      else {
        track.byClock = heardThroughSample
        this.#current.delete(track)
      }
    }
    this.#generating = false
    this.#runs = []
  }

  #rewind({ playedThroughSample, streamId }: SessionEvent<"playout.progress">): void {
    const track = this.#find(streamId)
    if (track === undefined || track.cutAt !== undefined) return
    track.byReports = Math.min(playedThroughSample, track.received)
    track.beganAtMs = []
    this.#current.delete(track)
    this.#current.add(track)
  }

  #discard({ streamId, startSample, endSample }: SessionEvent<"playout.range">): void {
    const discarded = this.#report(streamId, 0)?.discarded
    if (discarded === undefined) return
    // The ranges stay in order and apart: the new one takes in those that it touches.
    const from = discarded.findLastIndex(({ end }) => end < startSample) + 1
    const touched = discarded.slice(from).filter(({ start }) => start <= endSample)
    discarded.splice(from, touched.length, {
      start: Math.min(startSample, touched[0]?.start ?? Infinity),
      end: Math.max(endSample, touched.at(-1)?.end ?? 0)
    })
    const [oldest, next] = discarded
    if (discarded.length <= this.#maxRanges || oldest === undefined || next === undefined) return
    // The two oldest become one range of their joint length, so the total stays right.
    next.start -= oldest.end - oldest.start
    discarded.shift()
  }

  #cut({ streamId, heardThroughSample }: SessionEvent<"audio.interrupted">): void {
    // A stream can be cut before any of its audio came. It is empty, so its rate does not matter.
    const track = this.#find(streamId) ?? this.#open(streamId, 24_000)
    if (track.source !== "hold") {
      this.isSameBargeIn =
        this.#nowMs - this.#cutAtMs < sameBargeInMs && (heardThroughSample ?? heardThrough(track)) === 0
      this.#cutAtMs = this.#nowMs
    }
    track.cutAt ??= heardThroughSample ?? heardThrough(track)
    this.#current.delete(track)
    this.#atVendor = this.#atVendor.filter((each) => each !== track)
    let freeAtMs = this.#nowMs
    this.#runs = this.#runs
      .filter((run) => run.track !== track)
      .map((run) => {
        const early = Math.max(0, run.startMs - freeAtMs)
        freeAtMs = run.endMs - early
        return { ...run, startMs: run.startMs - early, endMs: freeAtMs }
      })
  }
}
