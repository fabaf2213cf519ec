import { Deferred, Effect, Exit, Stream } from "effect"
import { Converter } from "#audio/converter"
import { Chunker, Pcm, type Resampler } from "#audio/core"
import type { SessionError } from "effect-duplex/protocol"
import { heardOfHost } from "#history/heardText"
import { hostStreamId } from "#protocol/hostStreams"
import type { Heard } from "../../model/speech.ts"
import { sessionError } from "#protocol/checks"
import type { Journal } from "../journal/Journal.ts"
import type { ProviderLink } from "../link/ProviderLink.ts"
import type { AgentAudio } from "./agentAudio.ts"
import { outputFormat } from "./clips.ts"

/** Something for the host to say. */
export interface Utterance {
  readonly text?: string | undefined
  readonly once?: string | undefined
  /** It stops as soon as anyone speaks. */
  readonly isHold?: boolean | undefined
  /** Set if it may not be interrupted. */
  readonly protects?: { readonly drops: boolean } | undefined
  /** It goes ahead of all but a protected line that has begun. */
  readonly goesFirst?: boolean | undefined
}

interface Queued extends Utterance {
  readonly heard: Deferred.Deferred<Heard, SessionError>
  /** Set once it has the floor, and gives that back. */
  leave?: () => void
  stream?: Chunker
}

interface Parts {
  readonly journal: Journal["Service"]
  readonly link: ProviderLink["Service"]
  readonly audio: AgentAudio
  readonly resampler: Resampler["Service"]
  /** The session time at which the agent's speech will have been heard. */
  readonly freeAtMs: () => number
  readonly takeFloor: (line: Utterance) => () => void
}

const maxQueued = 64

/** How far ahead of the player the audio is sent. On a continuous model, players keep their queue short. */
const leadMs = { turns: 1000, continuous: 300 }

/** How long a player may take, beyond the audio's length, to report that it has played it. */
export const reportGraceMs = 5000

/** Plays the host's lines one at a time, each when the agent has finished, and tells the model of their words. */
export class HostSpeaker {
  #queue: ReadonlyArray<Queued> = []
  #refusal: SessionError | undefined
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Whether anything but a hold sound is playing or waiting. */
  isBusy(): boolean {
    return this.#queue.some((line) => line.isHold !== true)
  }

  /** Finishes when the line has been heard, or cut off. Interrupting it cuts it off. */
  speak<E>(given: Utterance, frames: Stream.Stream<Pcm.Clip, E>): Effect.Effect<Heard, E | SessionError> {
    const line: Queued = { ...given, heard: Deferred.makeUnsafe() }
    return Effect.acquireUseRelease(
      Effect.suspend(() => this.#enqueue(line)),
      () => Effect.raceFirst(Deferred.await(line.heard), Effect.scoped(this.#play(line, frames))),
      () => Effect.sync(() => this.#finish(line, "cut"))
    )
  }

  /** Cuts off the lines that give way: the hold sound alone, or all that may be interrupted. */
  cut(which: "hold" | "interruptible"): void {
    const givesWay = (line: Utterance) => (which === "hold" ? line.isHold === true : line.protects === undefined)
    for (const line of this.#queue.filter(givesWay).toReversed()) this.#finish(line, "cut")
  }

  /** The session is ending. */
  close(refusal: SessionError): void {
    this.#refusal = refusal
    for (const line of this.#queue.toReversed()) this.#finish(line, "cut")
  }

  /** Closes the line that a process was playing when it died. */
  closeAbandoned(): void {
    const { speaking } = this.#parts.journal.state.host
    if (speaking !== undefined) this.#end(speaking.streamId, "cut")
  }

  #enqueue(line: Queued): Effect.Effect<void, SessionError> {
    if (this.#refusal !== undefined) return Effect.fail(this.#refusal)
    if (this.#queue.length >= maxQueued) {
      return Effect.fail(sessionError("LimitExceeded", `${maxQueued} of the host's clips are already waiting`))
    }
    this.cut("hold")
    const ahead = this.#queue.filter((each) => line.goesFirst !== true || each.leave !== undefined)
    this.#queue = [...ahead, line, ...this.#queue.filter((each) => !ahead.includes(each))]
    return Effect.void
  }

  #play<E>(line: Queued, frames: Stream.Stream<Pcm.Clip, E>) {
    const { freeAtMs, journal, resampler, takeFloor } = this.#parts
    const { agent, floor, host } = journal.state
    return Effect.gen({ self: this }, function* () {
      yield* journal.waitUntil(() => (this.#queue[0] === line ? freeAtMs() : Infinity))
      if (line.once !== undefined && host.hasSaid(line.once)) return { heardMs: 0, whole: true }
      line.leave = takeFloor(line)
      const converter = yield* Converter.make(resampler, outputFormat.sampleRate)
      let endsAtMs = 0
      yield* Stream.runForEach(frames, (frame) => {
        const waitMs = endsAtMs - (agent.isContinuous ? leadMs.continuous : leadMs.turns) - journal.now()
        return Effect.map(waitMs > 0 ? Effect.sleep(waitMs) : Effect.void, () => {
          const pcm = converter.push(frame)
          endsAtMs = Math.max(endsAtMs, journal.now()) + Pcm.durationMs(pcm.length, outputFormat)
          if (this.#queue[0] === line) this.#send(line, pcm)
        })
      })
      const heardAtMs = () => Math.min(floor.playout.playedOutAtMs(line.stream?.streamId), endsAtMs + reportGraceMs)
      yield* journal.waitUntil(heardAtMs)
      this.#finish(line, "played")
      return yield* Deferred.await(line.heard)
    })
  }

  #send(line: Queued, pcm: Uint8Array): void {
    const { audio, journal, link } = this.#parts
    if (line.stream === undefined) {
      // A replay has the recording's streams too.
      const name = `${link.provider().capabilities.scripted === true ? "again-" : ""}${journal.stats().recorded + 1}`
      const { streamId } = (line.stream = new Chunker(hostStreamId(name, line.isHold === true), outputFormat))
      journal.record({ type: "host.speech_started", streamId, text: line.text, once: line.once })
      this.#tell(line, (text) => `The system is saying this to the caller, in your name. Do not repeat it: ${text}`)
    }
    const chunk = line.stream.push(pcm)
    if (chunk !== undefined) audio.play(chunk)
  }

  #finish(line: Queued, how: "played" | "cut"): void {
    if (!this.#queue.includes(line)) return
    this.#queue = this.#queue.filter((each) => each !== line)
    const heard = line.stream === undefined ? { heardMs: 0, whole: false } : this.#end(line.stream.streamId, how)
    if (how === "cut" && line.isHold !== true && this.#refusal === undefined) {
      const part = heardOfHost(line.text ?? "", heard.heardMs)
      this.#tell(
        line,
        () => `The system's words were cut off. The caller heard about this much: ${JSON.stringify(part)}`
      )
    }
    line.leave?.()
    Deferred.doneUnsafe(line.heard, this.#refusal === undefined ? Exit.succeed(heard) : Exit.fail(this.#refusal))
    this.#parts.journal.recheck()
  }

  #end(streamId: string, how: "played" | "cut"): Heard {
    const { audio, journal } = this.#parts
    const { playout } = journal.state.floor
    if (how === "cut") audio.cut({ streamId })

    const left = playout.unfinished(journal.now()).find((stream) => stream.streamId === streamId)
    const played = left ?? playout.get(streamId)
    const heardMs = Math.round(
      how === "played" && left === undefined ? (played?.receivedMs ?? 0) : (played?.heardMs ?? 0)
    )
    const heard = { heardMs, whole: how === "played" && left === undefined }
    journal.record({ type: "host.speech_ended", streamId, ...heard })
    return heard
  }

  #tell({ stream, text }: Queued, wording: (quoted: string) => string): void {
    if (stream === undefined || text === undefined) return
    this.#parts.link.tell(wording(JSON.stringify(text)), { correlationId: stream.streamId })
  }
}
