/**
 * A guardrail sees the caller's or the agent's words as they come, and can steer the agent or end the call.
 */
import { Cause, type Duration, Effect, Latch, type Scope, Stream } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { makePassages } from "#history/fragments"
import { Recent } from "#common/recent"
import { excerpt, messageOf } from "#common/text"
import type { Session } from "./Session.ts"

/** One utterance, as far as it has got. */
export interface Words {
  readonly role: "user" | "assistant"
  readonly text: string
}

export type Verdict =
  | { readonly type: "pass" }
  | { readonly type: "steer"; readonly guidance: string }
  | { readonly type: "end"; readonly reason: string }

export const pass: Verdict = { type: "pass" }

/** Stops the agent's speech, and has it speak again with this guidance. */
export const steer = (guidance: string): Verdict => ({ type: "steer", guidance })

/** Stops the agent's speech, and ends the session as `guardrail_tripped`. */
export const end = (reason: string): Verdict => ({ type: "end", reason })

export interface Options<R> {
  readonly name: string
  /** Whose words it sees. Default: both sides'. */
  readonly role?: Words["role"] | undefined
  /** One that fails, or passes its timeout, ends the call. */
  readonly check: (words: Words) => Effect.Effect<Verdict, unknown, R>
  /** Default 10 seconds. */
  readonly timeout?: Duration.Input | undefined
}

/** Utterances that wait in memory for a slow check. The rest wait in the log. */
const maxUnchecked = 16

/** Gives the utterance that a record adds to. The same object stands for it each time. */
const makeUtterances = () => {
  const passages = makePassages()
  const items = new Recent<string, Words & { text: string }>(64)
  return (event: SessionEvent): Words | undefined => {
    if (event.type === "message.input") return { role: "user", text: event.text }
    if (event.type === "transcript.fragment") return passages.add(event, event.sessionTimeMs)
    if (event.type === "provider.ready") passages.close()
    if (event.type !== "transcript" && event.type !== "transcript.delta") return undefined
    const key = `${event.role} ${event.streamId}`
    const item = items.get(key) ?? { role: event.role, text: "" }
    item.text = event.type === "transcript" ? event.text : item.text + event.delta
    if (event.type === "transcript") items.delete(key)
    else items.set(key, item)
    return item
  }
}

/**
 * Watches a session from now on, for the scope. Checks run one at a time, each on all that has come by then, and an
 * utterance trips a guardrail at most once.
 */
export const attach = Effect.fnUntraced(function* <R = never>(
  session: Session,
  options: Options<R>
): Effect.fn.Return<void, never, R | Scope.Scope> {
  const { check, name, role, timeout = "10 seconds" } = options
  const utteranceOf = makeUtterances()
  const unchecked = new Set<Words>()
  const checked = new WeakMap<Words, string | false>()
  const more = Latch.makeUnsafe()
  const caughtUp = Latch.makeUnsafe(true)

  const act = Effect.fnUntraced(function* (words: Words, verdict: Exclude<Verdict, { type: "pass" }>) {
    const reason = excerpt(verdict.type === "end" ? verdict.reason : verdict.guidance, 4000)
    yield* Effect.ignore(session.interrupt)
    yield* session.record({ type: "guardrail.tripped", name, role: words.role, action: verdict.type, reason })
    yield* verdict.type === "end" ? session.close("guardrail_tripped") : session.requestTurn({ guidance: reason })
  })

  const judge = Effect.fnUntraced(function* (words: Words) {
    const { text } = words
    if (checked.get(words) === false || checked.get(words) === text) return
    const verdict = yield* Effect.suspend(() => check({ role: words.role, text })).pipe(
      Effect.timeout(timeout),
      Effect.catchCause((cause) => Effect.succeed(end(`The check failed: ${messageOf(Cause.squash(cause))}`)))
    )
    checked.set(words, verdict.type === "pass" && text)
    if (verdict.type !== "pass") yield* act(words, verdict)
  })

  const checking = Effect.gen(function* () {
    for (;;) {
      yield* more.await
      for (const words of unchecked) yield* Effect.suspend(() => (unchecked.delete(words), judge(words)))
      more.closeUnsafe()
      caughtUp.openUnsafe()
    }
  })

  const { recorded: afterSequence } = yield* session.stats
  const watching = Stream.runForEach(session.events({ afterSequence, audio: false }), (event) => {
    const words = utteranceOf(event)
    if (words === undefined || (role ?? words.role) !== words.role) return Effect.void
    unchecked.add(words)
    if (unchecked.size > maxUnchecked) caughtUp.closeUnsafe()
    return Effect.andThen(more.open, caughtUp.await)
  })
  // A call must not go on unguarded. Closing one that has ended does nothing.
  yield* Effect.raceFirst(watching, checking).pipe(
    Effect.catchCauseIf(
      (cause) => !Cause.hasInterruptsOnly(cause),
      () => Effect.ignore(session.close("guardrail_failed"))
    ),
    Effect.ignore,
    Effect.forkScoped({ startImmediately: true })
  )
})
