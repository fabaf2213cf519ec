import { isAudible } from "#history/audible"
import type { RecordedChunk, SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import { Agent } from "./agent.ts"
import type { InputPiece } from "./caller.ts"
import { Conversation } from "./conversation.ts"
import { Floor } from "./floor.ts"
import { Host } from "./host.ts"
import { Phone } from "./phone.ts"
import { TurnReader } from "./turnReader.ts"
import { Turns } from "./turns.ts"
import { Work } from "./work.ts"

/** The longest that a silent caller still counts as speaking, when the provider never reports the end of speech. */
const maxMutedMs = 10_000

/**
 * All that is known about a call, folded from its log. A live session, a new connection, a resume and the sweeper get
 * their answers here, so they cannot disagree. It has no clock: what depends on time is given as a session time.
 */
export class SessionState {
  /** That of the latest record that may have moved a deadline, audio aside. */
  lastSequence = 0
  readonly agent = new Agent()
  readonly work = new Work()
  readonly host = new Host()
  readonly phone = new Phone()
  readonly floor: Floor
  readonly turns: Turns
  readonly conversation: Conversation
  readonly #reader: TurnReader
  // Audio reaches its few parts directly: with many calls, each step through the others is a miss of the CPU's cache.
  readonly #caller: Floor["caller"]
  readonly #playout: Floor["playout"]
  #outputStream: string | undefined
  /** Whether the next audible chunk must reach `TurnReader`. False until another record or a new stream comes. */
  #isSoundNews = true

  constructor(answerTimeoutMs = Infinity) {
    this.floor = new Floor(Math.min(answerTimeoutMs, maxMutedMs))
    this.turns = new Turns(answerTimeoutMs, this.agent, this.work, this.floor)
    this.#caller = this.floor.caller
    this.#playout = this.floor.playout
    this.conversation = new Conversation(this.floor.playout)
    this.#reader = new TurnReader(this.turns, this.agent, this.work, this.floor)
  }

  /** The result says whether a deadline may have come forward. */
  add(event: SessionEvent): boolean {
    if (event.type === "transcript.delta" && this.#isCaption(event)) {
      this.conversation.add(event)
      return false
    }
    if (event.type === "audio.output") return this.addOutput(event.chunk, event.sessionTimeMs)
    if (event.type === "audio.input") {
      const { chunk, sequence, sessionTimeMs, spanMs = 0, syntheticSilence = false } = event
      const { byteLength, channels, sampleRate, sequence: chunkSequence, startSample, streamId } = chunk
      return this.addInput({
        sequence,
        sessionTimeMs,
        spanMs,
        streamId,
        chunkSequence,
        sampleRate,
        channels,
        startSample,
        byteLength,
        audible: isAudible(chunk),
        syntheticSilence
      })
    }
    this.lastSequence = event.sequence
    this.#isSoundNews = true
    this.#reader.add(event)
    this.agent.add(event)
    this.work.add(event, this.agent.connection)
    this.host.add(event)
    this.phone.add(event)
    this.floor.add(event, this.agent.isContinuous)
    this.conversation.add(event)
    return true
  }

  /** Whether a delta only transcribes speech that is still playing. Most records do, and they move no deadline. */
  #isCaption({ role, sessionTimeMs, streamId }: SessionEvent<"transcript.delta">): boolean {
    const isOfSound = role === "assistant" && streamId === this.#outputStream && !this.#isSoundNews
    return isOfSound && this.#playout.speechEndsAtMs() >= sessionTimeMs
  }

  /** `add` for the caller's audio, without the record around it. */
  addInput(piece: InputPiece): boolean {
    return this.#caller.addAudio(piece)
  }

  /** The same for the agent's. */
  addOutput(chunk: Omit<RecordedChunk, "sequence" | "encoding">, atMs: number): boolean {
    const { streamId } = chunk
    this.#playout.addAudio(chunk, atMs)
    if (streamId !== this.#outputStream) {
      if (isHostStream(streamId)) return false
      this.conversation.addStream((this.#outputStream = streamId), atMs)
      this.#isSoundNews = true
    }
    if (!this.#isSoundNews || !isAudible(chunk)) return false
    this.#isSoundNews = false
    this.floor.hasSpoken = true
    return this.#reader.addSound(streamId, atMs)
  }

  /** The guidance of a turn that is owed, if the log has it. */
  loggedGuidance(): string | undefined {
    return this.turns.causes().includes("request") ? this.#reader.guidance : undefined
  }

  /** Since when nothing has been said, pressed, played or worked on. It is `Infinity` while work goes on. */
  idleSinceMs(): number {
    const { backend, calls, tasks } = this.work
    const isWorking = calls.size + tasks.size + backend.size > 0 || this.phone.occupiedBy() !== undefined
    return isWorking || this.turns.isAnswering() ? Infinity : this.floor.quietSinceMs()
  }

  /** Since when there has been a pause in the talk: quiet, with nothing owed. Background tasks may go on. */
  pausedSinceMs(): number {
    const { backend, calls } = this.work
    const isDue = !this.agent.isConnected || this.turns.isOwed() || calls.size + backend.size > 0
    return isDue ? Infinity : this.floor.quietSinceMs()
  }
}
