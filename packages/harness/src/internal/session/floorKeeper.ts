import { Effect, Fiber } from "effect"
import { Pcm, type Resampler } from "#audio/core"
import type { ProviderError, SessionError } from "effect-duplex/protocol"
import type { Journal } from "../journal/Journal.ts"
import type { ConversationEvent } from "../link/connection.ts"
import type { ProviderLink } from "../link/ProviderLink.ts"
import type { AgentAudio } from "../media/agentAudio.ts"
import { HostSpeaker, type Utterance, reportGraceMs } from "../media/hostSpeaker.ts"
import type { ProviderFeed } from "../media/providerFeed.ts"
import { SpeechGate } from "../media/speechGate.ts"

interface Parts {
  readonly journal: Journal["Service"]
  readonly link: ProviderLink["Service"]
  readonly feed: ProviderFeed
  readonly audio: AgentAudio
  readonly resampler: Resampler["Service"]
  readonly maxHeldBytes: number
  readonly route: (event: ConversationEvent) => void
}

/** A continuous model has finished when it has been quiet for this long. */
const continuousPauseMs = 800

/** Sound at this level, for this long, is taken for speech. */
const speechLevel = 0.02
const speechMs = 240

/** The longest that the caller goes unheard for one turn of the model's. */
const maxProtectedTurnMs = 300_000

/**
 * Decides who has the floor. The host's lines wait for the agent, the agent's speech waits for the host, and the caller
 * cuts both off, unless the floor is protected: then the model does not hear the caller, so it cannot yield to them.
 */
export class FloorKeeper {
  readonly gate: SpeechGate
  readonly speaker: HostSpeaker
  /** When the caller last pressed a key, or seemed to speak on a provider that does not say. */
  callerLoudAtMs = 0
  /** When the caller last pressed a key. The log has it only later, and never if it is secret. */
  keyedAtMs = 0
  #protectors = 0
  /** The turn of the model's that is protected. */
  #turn: { readonly askAgain: () => void; readonly end: () => void } | undefined
  #hostLeftAtMs = 0
  #hostHasFloor = false
  #loudMs = 0
  #isClosed = false
  readonly #parts: Parts

  constructor(parts: Parts) {
    const { audio, journal, maxHeldBytes: maxBytes, route } = parts
    this.#parts = parts
    this.gate = new SpeechGate(journal, audio, { route, maxBytes, stopHold: () => this.speaker.cut("hold") })
    this.speaker = new HostSpeaker({
      ...parts,
      freeAtMs: () => this.agentDoneAtMs(),
      takeFloor: (line) => this.#takeFloor(line)
    })
  }

  /** Whether the caller has still to hear something that the log does not show yet. */
  hasSpeechWaiting(): boolean {
    return this.speaker.isBusy() || this.gate.isHolding()
  }

  /** From now on, judges by loudness whether the caller speaks, where the provider does not say. */
  listenToCaller(): void {
    this.#parts.feed.onAudio ??= (clip) => this.#onCallerAudio(clip)
  }

  onKey(): void {
    this.callerLoudAtMs = this.keyedAtMs = this.#parts.journal.now()
  }

  onEvent(event: ConversationEvent): void {
    if (event.type === "barge_in") return this.#onBargeIn()
    if (event.type === "speech.started" && this.gate.isOverrunning()) this.#onBargeIn()
    // A vendor reports a barge-in only on speech of its own.
    else if (event.type === "speech.started") this.speaker.cut("interruptible")
    this.gate.onEvent(event)
  }

  /** Stops the agent's speech and, unless it is `agentOnly`, what of the host's is not protected. */
  interrupt(agentOnly = false): Effect.Effect<void, ProviderError> {
    const { audio, journal, link } = this.#parts
    return Effect.gen({ self: this }, function* () {
      this.#turn?.end()
      // Generation stops first: a vendor may refuse to truncate what it is still adding to.
      const stopping = yield* Effect.forkChild(link.send({ type: "interrupt" }), { startImmediately: true })
      const streamId = journal.state.turns.unheardStream()
      this.cutAgent()
      if (!agentOnly) this.speaker.cut("interruptible")
      if (streamId !== undefined) audio.cut({ streamId })
      yield* Fiber.join(stopping)
    })
  }

  /** Protects the floor from before `ask`, which may wait for the provider, until the turn has been heard. */
  protectTurn<E>(drops: boolean, ask: Effect.Effect<void, E>, askAgain: () => void): Effect.Effect<void, E> {
    return Effect.acquireUseRelease(
      Effect.sync(() => this.#protect(drops, true)),
      () => ask,
      (release, exit) => Effect.sync(() => (exit._tag === "Success" ? this.#watchTurn(release, askAgain) : release()))
    )
  }

  #watchTurn(release: () => void, askAgain: () => void): void {
    const { journal, link } = this.#parts
    const { floor, turns, work } = journal.state
    const [sinceMs, before] = [journal.now(), this.#turn]
    const isPending = () =>
      turns.causes().includes("request") ||
      this.gate.isHolding() ||
      (floor.playout.speechEndsAtMs() <= sinceMs && (turns.isOwed() || work.calls.size > 0))
    const heard = journal.waitUntil(() =>
      this.#turn !== turn ? 0 : Math.min(isPending() ? Infinity : this.agentDoneAtMs(), sinceMs + maxProtectedTurnMs)
    )
    const end = () => {
      if (this.#turn === turn) this.#turn = undefined
      release()
    }
    const turn = { askAgain, end }
    this.#turn = turn
    before?.end()
    link.fork(Effect.map(heard, end))
  }

  /**
   * After a resume, closes the host's unfinished line, and lifts the floor's protection unless its turn is still owed.
   */
  resume(askAgain: () => void): void {
    const { journal } = this.#parts
    const { host, turns } = journal.state
    this.speaker.closeAbandoned()
    this.#hostLeftAtMs = journal.now()
    if (host.protection === undefined) return
    const { drops, forTurn } = host.protection
    if (forTurn && turns.causes().includes("request")) this.#watchTurn(this.#protect(drops, true), askAgain)
    else journal.record({ type: "floor.opened" })
  }

  /** The session is ending. What is protected stays so in the log, for a resume. */
  close(refusal: SessionError): void {
    this.#isClosed = true
    this.gate.discard()
    this.speaker.close(refusal)
  }

  /** The session time at which the agent's speech will have been heard. */
  agentDoneAtMs(): number {
    const { agent, floor } = this.#parts.journal.state
    const endsAtMs = floor.playout.speechEndsAtMs()
    if (agent.isContinuous) return endsAtMs <= this.#hostLeftAtMs ? 0 : endsAtMs + continuousPauseMs
    return Math.min(floor.playout.playedOutAtMs(), endsAtMs + reportGraceMs)
  }

  #takeFloor({ isHold, protects }: Utterance): () => void {
    const { journal } = this.#parts
    const release = protects && this.#protect(protects.drops, false)
    this.#hostHasFloor = true
    this.listenToCaller()
    this.gate.take(isHold === true ? "hold" : "speech")
    return () => {
      this.#hostHasFloor = false
      this.#hostLeftAtMs = Math.max(journal.now(), journal.state.floor.playout.speechEndsAtMs())
      this.gate.take(undefined)
      release?.()
    }
  }

  #protect(drops: boolean, forTurn: boolean): () => void {
    const { feed, journal } = this.#parts
    journal.record({ type: "floor.protected", drops, forTurn })
    if (this.#protectors++ === 0) feed.withhold()
    let isReleased = false
    return () => {
      if (isReleased || this.#isClosed) return
      isReleased = true
      if (--this.#protectors > 0) return
      journal.record({ type: "floor.opened" })
      feed.letThrough()
    }
  }

  #onCallerAudio(clip: Pcm.Clip): void {
    const { journal, link } = this.#parts
    if (link.provider().capabilities.reportsSpeechLate !== true) return
    const ms = Pcm.durationMs(clip.data.length, clip)
    this.#loudMs = Math.max(0, Math.min(this.#loudMs + (Pcm.rms(clip.data) >= speechLevel ? ms : -ms), speechMs))
    if (this.#loudMs < speechMs) return
    this.callerLoudAtMs = journal.now()
    if (this.gate.isOverrunning()) this.#onBargeIn()
    if (!this.#hostHasFloor) return
    this.gate.dropSpeech()
    this.speaker.cut("interruptible")
  }

  /** The vendor may still act on speech that it had before the floor was protected. */
  #onBargeIn(): void {
    const turn = this.#turn
    if (turn !== undefined && !this.gate.isGenerating) return
    this.cutAgent()
    this.speaker.cut("interruptible")
    turn?.askAgain()
  }

  /** Cuts off what has not been heard of the agent's speech, and leaves the model to go on. */
  cutAgent(): void {
    this.#parts.audio.bargeIn()
    this.gate.dropSpeech()
  }
}
