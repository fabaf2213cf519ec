import { Effect } from "effect"
import { providerError } from "#protocol/checks"
import type { Bounds } from "../base/limits.ts"
import type { Journal } from "../journal/Journal.ts"
import type { ProviderLink } from "../link/ProviderLink.ts"
import type { Cause, Problem } from "../state/turns.ts"
import type { Ending } from "./ending.ts"

interface Parts {
  readonly journal: Journal["Service"]
  readonly link: ProviderLink["Service"]
  readonly bounds: Bounds
  readonly ending: Ending
  readonly onGiveUp: () => void
}

type Step = "ask" | "reconnect" | "fallback"

const goOn =
  "There was a short technical break. Go on with the answer that you owe the caller, and do not greet them again."

const stopCalling = "Call no tool now. Tell the caller what you have found so far, or that you could not find it."

const descriptions: Readonly<Record<Problem, string>> = {
  not_started: "never started",
  stalled: "stalled",
  failed: "failed",
  no_sound: "had no sound",
  tool_loop: "was only ever tool calls"
}

/** A deadline missed by this much means that the process was paused, so the vendor's events get time to be read. */
const lateMs = 1000

/** A vendor that kept the call may be answering already, which shows this soon after attaching again. */
const answerShowsMs = 1000

/** Makes sure that the caller hears each owed answer in time, by retrying, or else ends the call as `answer_failed`. */
export class OwedAnswers {
  #requested: string | undefined
  readonly #mayReconnect: boolean
  readonly #maxAttempts: number
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
    this.#requested = parts.journal.state.loggedGuidance()
    this.#mayReconnect = parts.bounds.maxReconnectAttempts > 0
    this.#maxAttempts = 2 + Math.max(1, this.#mayReconnect ? (parts.link.provider().fallbacks?.length ?? 0) : 0)
  }

  /** Logs the host's request for a turn, and keeps its guidance for as long as that turn is owed. */
  request(guidance: string | undefined): void {
    this.#requested = guidance ?? this.#owedGuidance()
    this.#parts.journal.record({ type: "assistant.turn.requested" })
  }

  /** Asks for the requested turn again, after the vendor has cancelled it. */
  repeatRequest(): void {
    this.#parts.journal.record({ type: "assistant.turn.requested" })
    this.#parts.link.post({ type: "turn", guidance: this.#requested })
  }

  /** Asks a new connection for what is owed. With `hearsAgain`, it has been sent the caller's last words as audio. */
  onConnected(hearsAgain: boolean): void {
    const { journal, link } = this.#parts
    const { agent, floor, turns, work } = journal.state
    journal.recheck()
    const causes = turns.causes()
    const isOnly = (cause: Cause) => causes.every((each) => each === cause)
    // An outcome that is on its way asks for an answer by itself, and so does speech that the model hears again.
    const asksByItself = work.hasNews() || (hearsAgain && floor.caller.awaitsWords && isOnly("speech"))
    if (causes.length === 0 || (asksByItself && this.#owedGuidance() === undefined)) return
    const ask = () => link.post({ type: "turn", guidance: this.#guidanceFor(true) })
    if (!agent.isAttached) return ask()
    link.fork(Effect.map(Effect.sleep(answerShowsMs), () => void (turns.isOwed() && !turns.isAnswering() && ask())))
  }

  /** Seeks each answer that is overdue, step by step, until a session time. It ends the session when no step is left. */
  enforceUntil(endMs: number): Effect.Effect<void> {
    const { ending, journal, link } = this.#parts
    // Without a connection there is nobody to ask. `onConnected` has this looked at again.
    const dueAtMs = () => Math.min(endMs, link.isLive() ? this.#dueAtMs() : Infinity)
    return Effect.gen({ self: this }, function* () {
      while (ending.refusal === undefined && journal.now() < endMs) {
        yield* journal.waitUntil(dueAtMs)
        if (journal.now() - this.#dueAtMs() > lateMs) yield* Effect.sleep(lateMs)
        if (link.isLive() && this.#dueAtMs() <= journal.now()) this.#tryAgain()
      }
    })
  }

  /** Logs what a resume could not know otherwise. */
  suspend(): void {
    const guidance = this.#owedGuidance()
    if (guidance !== undefined) this.#parts.journal.record({ type: "turn.deferred", guidance })
  }

  #dueAtMs(): number {
    const { ending, journal, link } = this.#parts
    const isExempt = link.provider().capabilities.scripted === true || ending.failing !== undefined
    return isExempt ? Infinity : journal.state.turns.dueAtMs()
  }

  #owedGuidance(): string | undefined {
    return this.#parts.journal.state.turns.causes().includes("request") ? this.#requested : undefined
  }

  #guidanceFor(isNewConnection: boolean): string | undefined {
    const { floor, turns } = this.#parts.journal.state
    const given = this.#owedGuidance()
    const goesOn = turns.tally.isPartlyHeard || (isNewConnection && floor.hasSpoken && given === undefined)
    const isLooping = turns.tally.toolRounds > this.#parts.bounds.maxToolRounds
    const parts = [given, goesOn && goOn, isLooping && stopCalling].filter(Boolean)
    return parts.length === 0 ? undefined : parts.join("\n")
  }

  #stepAt(attempt: number): Step {
    if (attempt === 1 || !this.#mayReconnect) return "ask"
    if (attempt === 2) return "reconnect"
    return this.#parts.link.hasFallback() ? "fallback" : "ask"
  }

  #tryAgain(): void {
    const { ending, journal, link, onGiveUp } = this.#parts
    const { turns } = journal.state
    const [problem, attempt] = [turns.problem(), turns.tally.attempts + 1]
    const what = `The answer that the caller was owed ${descriptions[problem]}`
    if (attempt > this.#maxAttempts) {
      const message = `${what}, and ${this.#maxAttempts} new tries brought none`
      const reason = problem === "not_started" || problem === "stalled" ? "Timeout" : "Refused"
      return ending.request(
        { reason: "answer_failed", by: "harness", error: providerError(reason, message, problem) },
        true
      )
    }
    const step = this.#stepAt(attempt)
    onGiveUp()
    journal.record({ type: "turn.retried", cause: turns.causes()[0] ?? "response", problem, attempt, step })
    if (step === "ask") link.post({ type: "turn", guidance: this.#guidanceFor(false), again: true })
    else link.move({ reason: what, to: step === "fallback" ? "fallback" : "fresh" })
  }
}
