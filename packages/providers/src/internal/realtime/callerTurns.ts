import type { Outbox } from "../wire.ts"
import type { Commands } from "./commands.ts"
import type { Dialect } from "./dialect.ts"
import type { Floor } from "./floor.ts"
import type { Responses } from "./responses.ts"

/** The vendor refuses to commit less than 100 ms. */
const minCommitMs = 100

/** Where the caller's turns begin and end, and what that does to the agent's. */
export class CallerTurns {
  #uncommittedMs = 0
  #speaking = false
  #lastStopped: string | undefined
  /** Whether the vendor has told of speech since its last response began. */
  #announced = false
  /**
   * Whether the latest response began unrequested and before any speech event, so that it answers speech not yet
   * reported.
   */
  #answersUntold = false
  /** Once it has answered a commit, the vendor drops a request without a word, until there is other input. */
  #commitIsLatest = false
  readonly #dialect: Dialect
  readonly #out: Outbox
  readonly #commands: Commands
  readonly #floor: Floor
  readonly #responses: Responses

  constructor(dialect: Dialect, out: Outbox, commands: Commands, floor: Floor, responses: Responses) {
    this.#dialect = dialect
    this.#out = out
    this.#commands = commands
    this.#floor = floor
    this.#responses = responses
  }

  audioSent(ms: number, now: number) {
    this.#floor.audioSent(now)
    this.#uncommittedMs += ms
  }

  itemSent() {
    this.#commitIsLatest = false
  }

  /** The host wants the agent to speak. With manual turns, that ends the caller's. */
  handOver(guidance: string | undefined, now: number) {
    this.#floor.want(guidance)
    if (!this.#dialect.manualTurns || this.#uncommittedMs < minCommitMs) return
    this.#commands.commit()
    this.#uncommittedMs = 0
    this.#commitIsLatest = this.#dialect.answersSpeech
    if (this.#dialect.answersSpeech) this.#floor.committed(now)
  }

  /**
   * Clears the audio buffer, which counts as input, so that the next request is not dropped. Not while it holds speech.
   */
  beforeRequest() {
    if (this.#commitIsLatest && !this.#speaking) {
      this.#commands.clear()
      this.#uncommittedMs = 0
    }
    this.#commitIsLatest = false
  }

  responseStarted() {
    this.#answersUntold = !this.#announced && !this.#floor.isAsking()
    this.#announced = false
  }

  speechStarted(streamId: string | undefined, now: number) {
    const late = this.#answersUntold && this.#responses.isActive()
    this.#answersUntold = false
    this.#announced = !late
    this.#speaking = true
    // Speech that resumes before its commit keeps its item.
    this.#lastStopped = undefined
    // With manual turns, the end of the speech is not told until the commit, which may never come.
    if (!this.#dialect.manualTurns) this.#floor.speechStarted(now)
    this.#out.emit({ type: "speech.started", streamId })
    if (!this.#dialect.speechInterrupts) return
    // The vendor cancels the response by itself. If it tells of speech late, the active one may be the answer.
    if (!this.#dialect.announcesSpeechLate) this.#responses.cancel()
    else if (late && this.#responses.hasSpoken()) return
    this.#out.emit({ type: "barge_in" })
  }

  /** A commit with no speech events before it, as in manual turns, is what gives that item its place. */
  speechStopped(streamId: string | undefined, now: number) {
    this.#speaking = false
    this.#answersUntold = false
    this.#floor.speechStopped(now, this.#dialect.answersSpeech)
    if (streamId !== undefined && streamId === this.#lastStopped) return
    this.#lastStopped = streamId
    this.#out.emit({ type: "speech.stopped", streamId })
  }
}
