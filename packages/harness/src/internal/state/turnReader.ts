import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { isHostStream } from "#protocol/hostStreams"
import type { Agent } from "./agent.ts"
import type { Floor } from "./floor.ts"
import type { Turns } from "./turns.ts"
import type { Work } from "./work.ts"

type Words = SessionEvent<"transcript" | "transcript.delta" | "transcript.fragment">

/** A caller's transcript that arrives this soon after an unprompted response began counts as answered by it. */
const trailingWordsMs = 3000

/** A delivery is logged once the provider has taken it, and by then a provider in this process may be answering. */
const sendMs = 100

const keyOf = (streamId: string | undefined) => `speech ${streamId ?? ""}`

/** Tells `Turns` what each record means for it. It sees a record before the rest of the state does. */
export class TurnReader {
  /** That of the turn that was last asked for, if the log has it. */
  guidance: string | undefined
  #steer: string | undefined
  /** The utterances, of either side, that have been taken into account. */
  readonly #known = new Recent<string, true>(128)
  #soundingStream: string | undefined
  /** Once a provider has shown that it speaks in responses, words outside one have lost their sound. */
  #soundsInResponses = false
  #sequence = 0
  #latestAnswer = { afterSequence: 0, atMs: 0 }
  #backendCalled = false
  #unaskedAtMs = -Infinity
  /**
   * A caller's utterance that was counted as already answered. If it goes on after that answer is cut, it is owed one.
   */
  #trailing: { readonly key: string; isCut: boolean } | undefined
  /** How far the agent's words have got, on the clock of a provider that times its fragments. */
  #saidThroughMs = -Infinity
  readonly #turns: Turns
  readonly #agent: Agent
  readonly #work: Work
  readonly #floor: Floor

  constructor(turns: Turns, agent: Agent, work: Work, floor: Floor) {
    this.#turns = turns
    this.#agent = agent
    this.#work = work
    this.#floor = floor
  }

  /** Takes audible output, and says whether that settled a turn. */
  addSound(streamId: string, atMs: number): boolean {
    const isNew = streamId !== this.#soundingStream
    if (isNew) this.#known.set((this.#soundingStream = streamId), true)
    if (isNew && !this.#floor.isResponding) this.#answerBegins(atMs)
    this.#soundsInResponses ||= this.#floor.isResponding
    const settled = this.#turns.heard(atMs, isNew)
    if (isNew || settled) this.#floor.caller.answered()
    return settled
  }

  add(event: SessionEvent): void {
    const turns = this.#turns
    const atMs = event.sessionTimeMs
    this.#sequence = event.sequence
    switch (event.type) {
      case "message.input":
        return turns.owe("message", atMs)
      case "assistant.turn.requested":
        this.guidance = this.#steer ?? (turns.causes().includes("request") ? this.guidance : undefined)
        this.#steer = undefined
        return turns.owe("request", atMs)
      case "guardrail.tripped":
        if (event.withheld !== undefined) turns.withheld(atMs)
        return void (this.#steer = event.action === "steer" ? event.reason : undefined)
      case "turn.deferred":
        return void (this.guidance = event.guidance)
      case "context.appended":
        return event.kind === "say" ? turns.owe("say", atMs) : undefined
      case "key.pressed":
        return turns.callerWait.hold(atMs, !this.#floor.caller.isSpeaking)
      case "speech.started":
      case "speech.stopped":
        return this.#onSpeech(event)
      case "speech.ignored":
        return turns.excuse(keyOf(event.streamId))
      case "transcript":
      case "transcript.delta":
      case "transcript.fragment":
        return event.role === "user" ? this.#onCallerWords(event) : this.#onAgentWords(event)

      case "response.state":
        if (event.state === "idle") return turns.ended(atMs, event.queued === true)
        if (!turns.isOwed()) this.#unaskedAtMs = atMs
        this.#answerBegins(atMs)
        return turns.began(atMs, event.queued === true)
      case "response.working":
        return turns.working(atMs)
      case "playout.vendor":
        return void (event.playing && this.addSound(event.streamId, atMs))
      case "audio.interrupted":
        if (this.#trailing !== undefined && !isHostStream(event.streamId)) this.#trailing.isCut = true
        return this.#cutsTheAnswer(event.streamId) ? turns.cut() : undefined
      case "tool.requested":
        this.#backendCalled = true
        return turns.called(atMs)
      case "tool.failed":
        return event.code === "tool_loop" ? turns.refusedAsLoop(atMs) : undefined
      case "tool.delivered":
        return this.#onDelivered(event)
      case "tool.cancelled":
      case "tool.delivery_failed":
        return turns.gotResult(atMs, false)
      case "backend.response":
        if (event.phase === "completed") return this.#onBackendEnd(event)
        return void (this.#backendCalled = false)

      case "provider.error":
        return turns.erred(event.failedAnswer === true, atMs)
      case "turn.retried":
        turns.tally.attempts = event.attempt
        return turns.abandon(atMs)
      case "provider.closed":
      case "session.resumed":
        if (this.#work.backend.size > 0) turns.owe("response", atMs)
        // The vendor plays the rest of it without us.
        if (this.#agent.isAttached && turns.hasBeenHeard()) turns.ended(atMs, false)
        this.#saidThroughMs = -Infinity
        return turns.abandon(atMs)
      case "provider.ready":
        return turns.callerWait.restart(atMs)
    }
  }

  #onDelivered({ callId, sessionTimeMs: atMs }: SessionEvent<"tool.delivered">): void {
    const outcome = this.#work.calls.get(callId)?.outcome
    if (outcome?.type === "tool.completed" && outcome.noReply === true) return this.#turns.gotQuietResult(atMs)
    const isAcceptance = outcome?.type === "tool.completed" && outcome.outcome.type === "accepted_task"
    // A model that keeps the floor by itself is only told that the work has begun, unless it has yet to say anything.
    const { owedAtMs, toolRounds } = this.#turns.tally
    if (isAcceptance && this.#agent.isContinuous && (owedAtMs === Infinity || toolRounds === 0)) return
    const { afterSequence, atMs: beganAtMs } = this.#latestAnswer
    const isAnswered = outcome !== undefined && afterSequence >= outcome.sequence && atMs - beganAtMs <= sendMs
    this.#turns.gotResult(atMs, isAnswered)
  }

  #answerBegins(atMs: number): void {
    this.#latestAnswer = { afterSequence: this.#sequence, atMs }
  }

  #oweSpeech(key: string, atMs: number): void {
    if (this.#agent.ready?.answersSpeech !== false) this.#turns.owe("speech", atMs, key)
  }

  #onSpeech({ sessionTimeMs: atMs, streamId, type }: SessionEvent<"speech.started" | "speech.stopped">): void {
    const key = keyOf(streamId)
    this.#known.set(key, true)
    this.#turns.callerWait.hold(atMs, !this.#floor.caller.isSpeaking)
    if (type === "speech.started") this.#turns.speechBegan(atMs)
    if (type === "speech.started") return this.#oweSpeech(key, atMs)
    if (this.#turns.isAnswering()) this.#turns.spokeOver(key)
    else if (!this.#floor.caller.isSpeaking || this.#floor.playout.speechEndsAtMs() <= atMs) this.#oweSpeech(key, atMs)
  }

  /**
   * A transcript makes an answer owed only if no speech event announced it, since transcripts often follow the answer.
   */
  #onCallerWords(event: Words): void {
    const atMs = event.sessionTimeMs
    const isFragment = event.type === "transcript.fragment"
    const key = keyOf(isFragment ? undefined : event.streamId)
    const goesOn = event.type === "transcript.delta" && this.#trailing?.key === key && this.#trailing.isCut
    const isNew = isFragment ? (event.endMs ?? Infinity) > this.#saidThroughMs : goesOn || !this.#known.has(key)
    if (event.type === "transcript" && event.streamId === undefined) this.#known.delete(key)
    else if (!isFragment) this.#known.set(key, true)
    if (event.type !== "transcript") this.#turns.callerWait.hold(atMs, !this.#floor.caller.isSpeaking)
    const isAnswered = isFragment
      ? this.#floor.playout.speechEndsAtMs() > atMs
      : this.#turns.isAnswering() || atMs - this.#unaskedAtMs < trailingWordsMs
    if (isNew && !isFragment) this.#trailing = isAnswered ? { key, isCut: false } : undefined
    if (isNew && !isAnswered && ("delta" in event ? event.delta : event.text).trim() !== "") this.#oweSpeech(key, atMs)
  }

  #onAgentWords(event: Words): void {
    const atMs = event.sessionTimeMs
    const isFragment = event.type === "transcript.fragment"
    const streamId = isFragment ? undefined : event.streamId
    const isNew = streamId === undefined || !this.#known.has(streamId)
    if (streamId !== undefined) this.#known.set(streamId, true)
    if (isFragment) this.#saidThroughMs = event.endMs ?? this.#saidThroughMs
    // The words of an earlier answer may trail it.
    if (!isNew && streamId !== this.#turns.unheardStream() && !this.#agent.isTextOnly) return this.#turns.working(atMs)
    // Without a response around them, nothing would tell that their sound is missing.
    const inResponse = this.#floor.isResponding && this.#agent.isConnected
    if (!this.#agent.isTextOnly && (isFragment || inResponse)) this.#turns.worded(streamId, atMs)
    else if (isNew && !inResponse && this.#soundsInResponses) return
    else if (isNew || inResponse) this.#turns.heard(atMs, isNew)
    if (isNew && !inResponse && !isFragment) this.#answerBegins(atMs)
  }

  /** An earlier answer may still be playing, and be cut, while the next is being made. */
  #cutsTheAnswer(streamId: string): boolean {
    if (isHostStream(streamId)) return false
    return this.#turns.hasBeenHeard() || this.#floor.playout.get(streamId) === undefined
  }

  #onBackendEnd({ error, sessionTimeMs: atMs, wordless }: SessionEvent<"backend.response">): void {
    // The results will be owed an answer in their turn.
    if (this.#backendCalled) return
    if (error !== undefined) this.#turns.erred(true, atMs)
    else if (wordless !== true) this.#turns.gotResult(atMs, false)
    else for (const cause of ["message", "tool_result"]) this.#turns.excuse(cause)
  }
}
