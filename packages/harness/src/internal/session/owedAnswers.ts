import { Effect } from "effect"
import { providerError } from "#protocol/checks"
import type { Bounds } from "../base/limits.ts"
import { Journal } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import type { Cause, Problem } from "../state/turns.ts"
import type { Ending } from "./ending.ts"

export interface OwedAnswers {
  /** Logs the host's request for a turn, and keeps its guidance for as long as that turn is owed. */
  readonly request: (guidance: string | undefined) => void
  /** Asks for the requested turn again, after the vendor has cancelled it. */
  readonly repeatRequest: () => void
  /** Asks a new connection for what is owed. With `hearsAgain`, it has been sent the caller's last words as audio. */
  readonly onConnected: (hearsAgain: boolean) => void
  /** Seeks each answer that is overdue, step by step, until a session time. It ends the session when no step is left. */
  readonly enforceUntil: (endMs: number) => Effect.Effect<void>
  /** Logs what a resume could not know otherwise. */
  readonly suspend: () => void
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
export const makeOwedAnswers = Effect.fnUntraced(function* (
  bounds: Bounds,
  ending: Ending,
  onGiveUp: () => void
): Effect.fn.Return<OwedAnswers, never, Journal | ProviderLink> {
  const journal = yield* Journal
  const link = yield* ProviderLink
  const { state } = journal
  const { floor, turns, work } = state
  const mayReconnect = bounds.maxReconnectAttempts > 0
  const maxAttempts = 2 + Math.max(1, mayReconnect ? (link.provider().fallbacks?.length ?? 0) : 0)
  let requested = state.loggedGuidance()

  const owedGuidance = () => (turns.causes().includes("request") ? requested : undefined)

  const guidanceFor = (isNewConnection: boolean) => {
    const given = owedGuidance()
    const goesOn = turns.tally.isPartlyHeard || (isNewConnection && floor.hasSpoken && given === undefined)
    const parts = [given, goesOn && goOn, turns.tally.toolRounds > bounds.maxToolRounds && stopCalling].filter(Boolean)
    return parts.length === 0 ? undefined : parts.join("\n")
  }

  const stepAt = (attempt: number): Step => {
    if (attempt === 1 || !mayReconnect) return "ask"
    if (attempt === 2) return "reconnect"
    return link.hasFallback() ? "fallback" : "ask"
  }

  const tryAgain = () => {
    const [problem, attempt] = [turns.problem(), turns.tally.attempts + 1]
    const what = `The answer that the caller was owed ${descriptions[problem]}`
    if (attempt > maxAttempts) {
      const message = `${what}, and ${maxAttempts} new tries brought none`
      const reason = problem === "not_started" || problem === "stalled" ? "Timeout" : "Refused"
      return ending.request(
        { reason: "answer_failed", by: "harness", error: providerError(reason, message, problem) },
        true
      )
    }
    const step = stepAt(attempt)
    onGiveUp()
    journal.record({ type: "turn.retried", cause: turns.causes()[0] ?? "response", problem, attempt, step })
    if (step === "ask") link.post({ type: "turn", guidance: guidanceFor(false), again: true })
    else link.move({ reason: what, to: step === "fallback" ? "fallback" : "fresh" })
  }

  const dueAtMs = () =>
    link.provider().capabilities.scripted === true || ending.failing !== undefined ? Infinity : turns.dueAtMs()

  const askUnlessAnswering = Effect.sync(() => {
    if (turns.isOwed() && !turns.isAnswering()) link.post({ type: "turn", guidance: guidanceFor(true) })
  })

  return {
    request(guidance) {
      requested = guidance ?? owedGuidance()
      journal.record({ type: "assistant.turn.requested" })
    },
    repeatRequest() {
      journal.record({ type: "assistant.turn.requested" })
      link.post({ type: "turn", guidance: requested })
    },
    onConnected(hearsAgain) {
      journal.recheck()
      const causes = turns.causes()
      const isOnly = (cause: Cause) => causes.every((each) => each === cause)
      // An outcome that is on its way asks for an answer by itself, and so does speech that the model hears again.
      const asksByItself = work.hasNews() || (hearsAgain && floor.caller.awaitsWords && isOnly("speech"))
      if (causes.length === 0 || (asksByItself && owedGuidance() === undefined)) return
      if (state.agent.isAttached) link.fork(Effect.delay(askUnlessAnswering, answerShowsMs))
      else link.post({ type: "turn", guidance: guidanceFor(true) })
    },
    enforceUntil: (endMs) =>
      Effect.gen(function* () {
        while (ending.refusal === undefined && journal.now() < endMs) {
          // Without a connection there is nobody to ask. `onConnected` has this looked at again.
          yield* journal.waitUntil(() => Math.min(endMs, link.isLive() ? dueAtMs() : Infinity))
          if (journal.now() - dueAtMs() > lateMs) yield* Effect.sleep(lateMs)
          if (link.isLive() && dueAtMs() <= journal.now()) tryAgain()
        }
      }),
    suspend() {
      const guidance = owedGuidance()
      if (guidance !== undefined) journal.record({ type: "turn.deferred", guidance })
    }
  }
})
