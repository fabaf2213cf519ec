import type { Agent } from "./agent.ts"
import type { Floor } from "./floor.ts"
import { CallerWait } from "./callerWait.ts"
import type { Work } from "./work.ts"

/** Why an answer is owed. `response` is one that the model began by itself and did not finish. */
export type Cause = "speech" | "message" | "request" | "say" | "tool_result" | "response"

export type Problem = "not_started" | "stalled" | "failed" | "no_sound" | "tool_loop"

/** Each of the caller's utterances has a key of its own. Other causes are their own key. */
type Owed = Map<string, Cause>

/** A response, and the turns that it has taken up. */
interface Answer {
  readonly owed: Owed
  readonly beganAtMs: number
  progressAtMs: number
  /** The stream of its latest words. */
  streamId?: string | undefined
  hasWords?: boolean
  isHeard?: boolean
  hasCalled?: boolean
  isCut?: boolean
  /** Whether the caller spoke during it, which may be why it ends with nothing. */
  isOverlapped?: boolean
  /** An error that may be about something else, or one that is known to be about this answer. */
  error?: "maybe" | "own"
}

/** What has happened since the last good answer. */
const noTally = () => ({
  owedAtMs: Infinity,
  /** New tries. */
  attempts: 0,
  toolRounds: 0,
  /** Calls that were refused as a loop. */
  loopRefusals: 0,
  /** Whether some of what is owed was heard before it broke off. */
  isPartlyHeard: false
})
type Tally = ReturnType<typeof noTally>

/** Providers tell of a response's failure, or of its calls, just before its end or just after. */
const lateMs = 250

/** A response may work in silence for this many timeouts. */
const workingTimeouts = 6

/** The wait after a failure, which doubles with each try. */
const firstBackoffMs = 1000
const maxBackoffMs = 4000

/** Calls that are refused as a loop before the model is taken to be stuck in it. */
const maxLoopRefusals = 3

const maxUtterances = 64

/** What the model owes the caller: for which cause, by when, and how often it has been asked again. */
export class Turns {
  tally = noTally()
  #waiting: Owed = new Map()
  #answer: Answer | undefined
  /** The last answer, with the counts from before its end, in case what follows shows that it settled nothing. */
  #ended: { readonly answer: Answer; readonly atMs: number; readonly tally: Tally } | undefined
  #failure: { problem: Problem; atMs: number } | undefined
  #hasNewResult = true
  /** Whether the last thing to happen was a result that wanted no reply, which is as good as an answer. */
  #endedQuietly = false
  readonly callerWait: CallerWait
  readonly #timeoutMs: number
  readonly #agent: Agent
  readonly #work: Work
  readonly #floor: Floor

  constructor(timeoutMs: number, agent: Agent, work: Work, floor: Floor) {
    this.callerWait = new CallerWait(timeoutMs)
    this.#timeoutMs = timeoutMs
    this.#agent = agent
    this.#work = work
    this.#floor = floor
  }

  /** The causes of all that is owed or being answered, the oldest first. */
  causes(): ReadonlyArray<Cause> {
    return [...(this.#answer?.owed.values() ?? []), ...this.#waiting.values()]
  }

  isOwed(): boolean {
    return this.#waiting.size > 0 || this.isAnswering()
  }

  /** Whether something has been owed, with no good answer, since that session time or before. */
  isOwedSince(atMs: number): boolean {
    return this.isOwed() && this.tally.owedAtMs <= atMs
  }

  isAnswering(): boolean {
    return this.#answer !== undefined && this.#answer.isCut !== true
  }

  /** Whether the caller has had any of the answer that is under way. */
  hasBeenHeard(): boolean {
    return this.#answer?.isHeard === true
  }

  /** The stream of an answer that has only words so far. */
  unheardStream(): string | undefined {
    return this.hasBeenHeard() ? undefined : this.#answer?.streamId
  }

  /** What is wrong, once `dueAtMs` has come. */
  problem(): Problem {
    return this.#failure?.problem ?? (this.isAnswering() ? "stalled" : "not_started")
  }

  /** The session time at which to try again, if no more is recorded. */
  dueAtMs(): number {
    if (!this.#agent.isConnected || !this.isOwed() || this.#timeoutMs === Infinity) return Infinity
    if (this.#failure?.problem === "tool_loop") return this.#failure.atMs
    if (this.#waitsForCalls() || this.#waitsForBackend() || (this.tally.attempts > 0 && !this.#floor.isAttended())) {
      return Infinity
    }
    const { caller, playout } = this.#floor
    const timedOutAtMs = Math.max(
      this.#answer === undefined ? this.callerWait.endsAtMs() : this.#answer.progressAtMs + this.#timeoutMs,
      playout.speechEndsAtMs() + this.#timeoutMs
    )
    const backoffMs = Math.min(firstBackoffMs * 2 ** this.tally.attempts, maxBackoffMs, this.#timeoutMs)
    // A failure that comes late does not keep the caller waiting past the timeout.
    const failedAtMs = this.#failure?.atMs
    const atMs =
      failedAtMs === undefined ? timedOutAtMs : Math.min(failedAtMs + backoffMs, Math.max(failedAtMs, timedOutAtMs))
    return Math.max(atMs, this.callerWait.heldUntilMs(), caller.speaksUntilMs())
  }

  // What makes a turn owed.

  owe(cause: Cause, atMs: number, key: string = cause): void {
    if (this.#endedQuietly && cause !== "tool_result" && !this.isOwed()) this.#settle()
    this.#endedQuietly = false
    this.tally.owedAtMs = Math.min(this.tally.owedAtMs, atMs)
    if (this.#waiting.size === 0) this.callerWait.restart(atMs)
    if (this.#waiting.size < maxUtterances || cause !== "speech") this.#waiting.set(key, cause)
    // The model will try by itself to answer this.
    if (this.#failure?.problem !== "tool_loop") this.#failure = undefined
  }

  /** The model has an outcome. With `isAnswered`, its latest answer is already about that. */
  gotResult(atMs: number, isAnswered: boolean): void {
    this.#hasNewResult = true
    if (this.#answer !== undefined) this.#answer.progressAtMs = atMs
    if (isAnswered) return void this.#answer?.owed.set("tool_result", "tool_result")
    this.owe("tool_result", atMs)
    this.callerWait.restart(atMs)
  }

  /**
   * Takes a `noReply` result. The tally is reset only at the next turn, so that a loop of such calls is still bounded.
   */
  gotQuietResult(atMs: number): void {
    this.#hasNewResult = this.#endedQuietly = true
    if (this.#answer !== undefined) this.#answer.progressAtMs = atMs
  }

  /** A turn that turns out to need no answer of its own. */
  excuse(key: string): void {
    this.#answer?.owed.delete(key)
    if (this.#waiting.delete(key) && !this.isOwed()) this.#settle()
  }

  /** Some vendors end the response that speech cuts off before they tell of that speech. */
  speechBegan(atMs: number): void {
    const answer = this.#unsettle(atMs, ({ hasCalled, isHeard }) => isHeard !== true && hasCalled !== true)
    if (answer !== undefined && answer.owed.size > 0) this.#handBack(answer)
  }

  /** The caller's speech ended during a response. That response counts as the answer to it. */
  spokeOver(key: string): void {
    if (this.#answer === undefined) return
    this.#answer.isOverlapped = true
    if (this.#waiting.delete(key)) this.#answer.owed.set(key, "speech")
  }

  // What the model does about it.

  /** If the host's requests are `queued` behind it, a response takes up only what the model owed by itself. */
  began(atMs: number, queued: boolean): void {
    if (this.#answer !== undefined) return
    const owed = this.#takeUp()
    for (const [key, cause] of queued ? owed : []) {
      if (cause !== "speech" && cause !== "response" && owed.delete(key)) this.#waiting.set(key, cause)
    }
    this.#answer = { owed, beganAtMs: atMs, progressAtMs: atMs }
  }

  working(atMs: number): void {
    const answer = this.#answer
    if (answer === undefined) return
    const latestMs = Math.max(answer.beganAtMs, this.#floor.playout.speechEndsAtMs())
    answer.progressAtMs = Math.min(atMs, latestMs + (workingTimeouts - 1) * this.#timeoutMs)
  }

  worded(streamId: string | undefined, atMs: number): void {
    if (this.#answer === undefined) return
    Object.assign(this.#answer, { streamId, hasWords: true })
    this.working(atMs)
  }

  /** The caller got some of an answer. The result says whether that settled a turn. */
  heard(atMs: number, isNewStream: boolean): boolean {
    const answer = this.#answer
    this.tally.toolRounds = this.tally.loopRefusals = 0
    if (answer === undefined) {
      if (this.#waiting.size === 0) return false
      this.#takeUp()
      this.#settle()
      return true
    }
    answer.isHeard = true
    answer.progressAtMs = atMs
    // Some models go on after a result without starting another response.
    if (isNewStream && answer.hasCalled === true) this.#waiting.delete("tool_result")
    return false
  }

  called(atMs: number): void {
    if (this.#answer === undefined) this.#unsettle(atMs, ({ isHeard }) => isHeard !== true)
    if (this.#hasNewResult && this.#answer?.hasCalled !== true) this.tally.toolRounds++
    this.#hasNewResult = false
    if (this.#answer === undefined) this.#takeUp()
    else this.#answer.hasCalled = true
  }

  refusedAsLoop(atMs: number): void {
    if (++this.tally.loopRefusals >= maxLoopRefusals) this.#failure = { problem: "tool_loop", atMs }
  }

  cut(): void {
    if (this.#answer !== undefined) this.#answer.isCut = true
  }

  ended(atMs: number, gaveWay: boolean): void {
    const answer = this.#answer
    if (answer === undefined) return
    answer.isOverlapped ||= gaveWay
    this.#answer = undefined
    this.#ended = { answer, atMs, tally: this.tally }
    this.callerWait.restart(atMs)
    this.#judge(answer, atMs)
  }

  // What goes wrong.

  erred(isOwn: boolean, atMs: number): void {
    const answer = this.#answer ?? this.#justEnded(atMs)?.answer
    if (answer === undefined) return isOwn ? this.#fail("failed", atMs) : undefined
    answer.error = isOwn ? "own" : (answer.error ?? "maybe")
    if (answer === this.#answer) return
    if (this.#unsettle(atMs, (ended) => this.#problemWith(ended) !== undefined)) this.#judge(answer, atMs)
  }

  /** A guardrail kept an answer from being heard, so the tries at it still count. */
  withheld(atMs: number): void {
    this.#unsettle(atMs, ({ isHeard }) => isHeard !== true)
  }

  /** The connection is gone, or the answer was given up. What it had taken up is owed again. */
  abandon(atMs: number): void {
    const answer = this.#answer
    this.#answer = this.#ended = this.#failure = undefined
    this.tally.loopRefusals = 0
    if (answer !== undefined && answer.isCut !== true && answer.hasCalled !== true) this.#handBack(answer)
    this.callerWait.restart(atMs)
  }

  #justEnded(atMs: number) {
    return this.#ended !== undefined && atMs - this.#ended.atMs <= lateMs ? this.#ended : undefined
  }

  /** If late news shows that the answer which has just ended settled nothing, restores the counts and gives it back. */
  #unsettle(atMs: number, settledNothing: (answer: Answer) => boolean): Answer | undefined {
    const ended = this.#justEnded(atMs)
    if (ended === undefined || !settledNothing(ended.answer)) return undefined
    this.tally = ended.tally
    return ended.answer
  }

  #problemWith(answer: Answer): Problem | undefined {
    if (answer.isCut === true || answer.hasCalled === true) return undefined
    if (answer.error === "own") return "failed"
    if (answer.isHeard === true) return undefined
    if (answer.error === "maybe") return "failed"
    return answer.hasWords === true ? "no_sound" : undefined
  }

  #judge(answer: Answer, atMs: number): void {
    // The results will be owed an answer in their turn.
    if (answer.hasCalled === true && answer.isHeard !== true) return
    const problem = this.#problemWith(answer)
    // Something newer came first, and the next response is to answer both.
    const isOvertaken = problem === undefined && (this.#waiting.size > 0 || answer.isOverlapped === true)
    const gaveWay = answer.isHeard !== true && (this.#floor.caller.isSpeaking || isOvertaken)
    if (problem === undefined && !gaveWay) return this.#settle()
    if (problem !== undefined || answer.owed.size > 0) this.#handBack(answer)
    if (problem !== undefined && !gaveWay) this.#fail(problem, atMs)
  }

  #handBack({ isHeard = false, owed }: Answer): void {
    this.#waiting = new Map([...(owed.size > 0 ? owed : [["response", "response"] as const]), ...this.#waiting])
    this.tally.isPartlyHeard ||= isHeard
  }

  #fail(problem: Problem, atMs: number): void {
    if (this.#waiting.size === 0) this.owe("response", atMs)
    this.#failure = { problem, atMs }
  }

  #takeUp(): Owed {
    const owed = this.#waiting
    this.#waiting = new Map()
    this.#failure = undefined
    return owed
  }

  #settle(): void {
    this.tally = noTally()
    this.#failure = undefined
  }

  /** The vendor's own work has a deadline in its adapter. Asking once does it no harm, unless it is inside a response. */
  #waitsForBackend(): boolean {
    return this.#work.backend.size > 0 && (this.#answer !== undefined || this.tally.attempts > 0)
  }

  /** Whether the model rightly says nothing until an open call has its result. */
  #waitsForCalls(): boolean {
    const { calls } = this.#work
    if (calls.size === 0) return false
    const { connection, ready } = this.#agent
    const isSilenced = ready?.silentDuringCalls === true || this.#answer?.hasCalled === true
    if (isSilenced && [...calls.values()].some((open) => open.connection === connection)) return true
    return (
      this.#answer === undefined &&
      this.#failure === undefined &&
      this.causes().every((cause) => cause === "tool_result")
    )
  }
}
