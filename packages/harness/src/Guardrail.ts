/**
 * A guardrail sees the caller's or the agent's words as they come, and can steer the agent or end the call.
 */
import { Cause, type Duration, Effect, Latch, type Scope, Stream } from "effect"
import type { ProviderError, SessionEvent } from "effect-duplex/protocol"
import { makePassages } from "#history/fragments"
import { Recent } from "#common/recent"
import { excerpt, messageOf } from "#common/text"
import { providerError } from "./internal/base/errors.ts"
import { screenSpeech } from "./internal/media/speechScreen.ts"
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
  /** Judges an utterance. A check that fails or times out ends the call. */
  readonly check: (words: Words) => Effect.Effect<Verdict, unknown, R>
  /** Default 10 seconds. */
  readonly timeout?: Duration.Input | undefined
}

/** Utterances that wait in memory for a slow check. The rest wait in the log. */
const maxUnchecked = 16

/** Maps each record to the utterance that it extends. Records of one utterance get the same object. */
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

const verdictOn = <R>(words: Words, { check, timeout = "10 seconds" }: Options<R>) =>
  Effect.suspend(() => check(words)).pipe(
    Effect.timeout(timeout),
    Effect.catchCause((cause) => Effect.succeed(end(`The check failed: ${messageOf(Cause.squash(cause))}`)))
  )

const act = Effect.fnUntraced(function* (
  session: Session,
  about: Pick<SessionEvent<"guardrail.tripped">, "name" | "role" | "withheld">,
  verdict: Exclude<Verdict, { type: "pass" }>
) {
  const reason = excerpt(verdict.type === "end" ? verdict.reason : verdict.guidance, 4000)
  const { ending, floor } = session["~parts"]
  yield* Effect.ignore(Effect.andThen(ending.whileOpen, floor.interrupt(true)))
  yield* session.record({ type: "guardrail.tripped", ...about, action: verdict.type, reason })
  yield* verdict.type === "end" ? session.close("guardrail_tripped") : session.requestTurn({ guidance: reason })
})

/**
 * Checks what is said from now until the scope closes. Checks run one at a time, each on the utterance's text so far,
 * and an utterance trips a guardrail at most once.
 */
export const attach = Effect.fnUntraced(function* <R = never>(
  session: Session,
  options: Options<R>
): Effect.fn.Return<void, never, R | Scope.Scope> {
  const { name, role } = options
  const utteranceOf = makeUtterances()
  const unchecked = new Set<Words>()
  const checked = new WeakMap<Words, string | false>()
  const more = Latch.makeUnsafe()
  const caughtUp = Latch.makeUnsafe(true)

  const judge = Effect.fnUntraced(function* (words: Words) {
    const { text } = words
    if (checked.get(words) === false || checked.get(words) === text) return
    const verdict = yield* verdictOn({ role: words.role, text }, options)
    checked.set(words, verdict.type === "pass" && text)
    if (verdict.type !== "pass") yield* act(session, { name, role: words.role }, verdict)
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

/** A model that is steered this often in a row is not going to give an answer that may be heard. */
const maxSteers = 3

const unreadable = steer("Your last reply came with no transcript, so it could not be played. Say it again.")

/**
 * Until the scope closes, holds each of the agent's utterances back until its whole text passes the check. One that
 * fails is neither heard nor in the transcript. `hold` fails as `Unsupported` if the provider or a fallback has no
 * turns, or if the vendor has the call's audio.
 */
export const hold = Effect.fnUntraced(function* <R = never>(
  session: Session,
  options: Omit<Options<R>, "role">
): Effect.fn.Return<void, ProviderError, R | Scope.Scope> {
  const { ending, floor, journal, provider } = session["~parts"]
  const endless = [provider, ...(provider.fallbacks ?? [])].find(
    (each) => each.capabilities.outputLifecycle === "continuous"
  )
  if (endless !== undefined) {
    return yield* providerError(
      "Unsupported",
      `The provider ${endless.id} has no turns, so its speech cannot be held back`
    )
  }
  if (journal.state.agent.isAttached) {
    return yield* providerError("Unsupported", "The vendor has this call's audio, so its speech cannot be held back")
  }
  const passed = new Recent<string, true>(16)
  let steers = 0
  const judge = Effect.fnUntraced(function* (text: string, drop: () => void) {
    const verdict = text.trim() === "" ? unreadable : yield* verdictOn({ role: "assistant", text }, options)
    steers = verdict.type === "pass" ? 0 : steers + 1
    if (verdict.type === "pass") return (passed.set(text.trim(), true), true)
    drop()
    if (steers > maxSteers) {
      const error = providerError(
        "Refused",
        `${steers} answers in a row failed the guardrail ${options.name}`,
        "guardrail"
      )
      ending.fail({ reason: "answer_failed", by: "harness", error })
    } else yield* Effect.ignore(act(session, { name: options.name, role: "assistant", withheld: text }, verdict))
    return false
  })
  floor.listenToCaller()
  yield* screenSpeech(journal, floor.gate, judge)
  // Words that a vendor sends after their sound has been let through are checked as they come.
  const isKnown = ({ text }: Words) => [...passed.keys()].some((whole) => whole.startsWith(text.trim()))
  yield* attach(session, {
    ...options,
    role: "assistant",
    check: (words) => (isKnown(words) ? Effect.succeed(pass) : options.check(words))
  })
})
