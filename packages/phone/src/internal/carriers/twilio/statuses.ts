/**
 * How a call that Twilio is making stands. Its callbacks are quick, and may go to another node, so the API is asked too.
 */
import { Effect, Schema } from "effect"
import { poll } from "../../../CarrierKit.ts"
import type { PhoneError } from "../../../PhoneError.ts"

const Text = Schema.optional(Schema.NullOr(Schema.String))

export const Status = Schema.Struct({ sid: Schema.String, status: Schema.String, answered_by: Text, duration: Text })
export type Status = typeof Status.Type

const unanswered: Readonly<Record<string, "busy" | "no_answer" | "failed">> = {
  busy: "busy",
  "no-answer": "no_answer",
  failed: "failed",
  canceled: "failed"
}

export const isOver = (status: string): boolean => status === "completed" || Object.hasOwn(unanswered, status)

export const answererOf = (answeredBy: string | null | undefined): "human" | "machine" | undefined =>
  answeredBy ? (/^(machine|fax)/.test(answeredBy) ? "machine" : "human") : undefined

export const dialOutcomeOf = (found: Status, detectsMachine: boolean) => {
  if (found.status !== "in-progress" && found.status !== "completed") return unanswered[found.status]
  const answerer = answererOf(found.answered_by)
  if (answerer === undefined && detectsMachine && found.status === "in-progress") return undefined
  return answerer === "machine" ? "machine" : "answered"
}

/** Twilio does not say when a summary has been spoken, so whoever stays on for `summaryMs` has taken the call. */
export const transferOutcomeOf = (found: Status, talkedMs: number, summaryMs: number) => {
  if (found.status === "in-progress") return talkedMs >= summaryMs ? "answered" : undefined
  if (found.status !== "completed") return unanswered[found.status]
  return Number(found.duration ?? 0) * 1000 >= summaryMs ? "answered" : "no_answer"
}

const lookEveryMs = 100
const askEveryMs = 1000
const maxRemembered = 10_000

export const makeStatuses = () => {
  const told = new Map<string, Status>()

  /** Callbacks can come out of order. */
  const tell = (key: string, news: Status) => {
    const known = told.get(key)
    const isOlder =
      known !== undefined && (isOver(known.status) || (known.status === "in-progress" && !isOver(news.status)))
    told.set(key, { ...(isOlder ? known : news), answered_by: news.answered_by ?? known?.answered_by })
    if (told.size > maxRemembered) told.delete(told.keys().next().value ?? "")
  }

  /** Waits until `judge` can say. */
  const watch = <A>(key: string, ask: Effect.Effect<Status | undefined, PhoneError>, judge: (status: Status) => A) => {
    const refresh = Effect.map(ask, (news) => void (news && tell(key, news)))
    const look = Effect.sync(() => (told.has(key) ? judge(told.get(key) as Status) : undefined))
    return Effect.raceFirst(poll(askEveryMs, refresh), poll(lookEveryMs, look)).pipe(
      Effect.ensuring(Effect.sync(() => told.delete(key)))
    )
  }
  return { tell, watch }
}

export type Statuses = ReturnType<typeof makeStatuses>
