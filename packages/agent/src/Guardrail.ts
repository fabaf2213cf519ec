/**
 * A guardrail sees the caller's or the agent's words as they come, and can steer the agent or end the call.
 */
import { Cause, type Duration, Effect, Latch, Schema, type Scope, Stream } from "effect"
import type { ProviderError, SessionError, SessionEvent } from "effect-duplex/protocol"
import { makePassages } from "#history/fragments"
import { Recent } from "#common/recent"
import { asText, excerpt, messageOf } from "#common/text"
import { type HookContext, type HookResult, problemInHook, runHook } from "#common/hook"
import type { Session } from "#harness"
import { checkDuration, checkKeys, invalid, providerError, sessionError } from "#protocol/checks"
import { attacher } from "./internal/attacher.ts"
import * as Plugin from "./Plugin.ts"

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
  readonly check: (words: Words, context: HookContext) => HookResult<Verdict, R>
  /**
   * Holds each of the agent's utterances back until its whole text has passed, so that one which fails is never heard. It
   * is `Unsupported` if the provider or a fallback has no turns, or if the vendor has the call's audio.
   */
  readonly hold?: boolean | undefined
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

const { Literal, String, Struct } = Schema

const isVerdict = Schema.is(
  Schema.Union([
    Struct({ type: Literal("pass") }),
    Struct({ type: Literal("steer"), guidance: Schema.NonEmptyString }),
    Struct({ type: Literal("end"), reason: String })
  ])
)

const verdictOn = <R>(session: Session.Session, words: Words, { check, name, timeout = "10 seconds" }: Options<R>) =>
  runHook((context) => check(words, context)).pipe(
    Effect.filterOrFail(isVerdict, () => "it must give Guardrail.pass, Guardrail.steer or Guardrail.end"),
    Effect.timeout(timeout),
    Effect.catchCause((cause) => {
      const why = messageOf(Cause.squash(cause))
      const line = asText(`In the call ${session.id}: the check of the guardrail ${name} failed: ${excerpt(why, 2000)}`)
      return Effect.as(Effect.logWarning(line), end(`The check failed: ${why}`))
    })
  )

const act = Effect.fnUntraced(function* (
  session: Session.Session,
  about: Pick<SessionEvent<"guardrail.tripped">, "name" | "role" | "withheld">,
  verdict: Exclude<Verdict, { type: "pass" }>
) {
  const reason = excerpt(verdict.type === "end" ? verdict.reason : verdict.guidance, 4000)
  yield* session.control.stopAgent
  yield* session.record({ type: "guardrail.tripped", ...about, action: verdict.type, reason })
  yield* verdict.type === "end" ? session.close("guardrail_tripped") : session.requestTurn({ guidance: reason })
})

/** Checks run one at a time, each on the utterance's text so far, and an utterance trips a guardrail at most once. */
const watch = Effect.fnUntraced(function* (
  options: Options<unknown>,
  session: Session.Session,
  { fork }: Plugin.Context
) {
  const { name, role } = options
  const utteranceOf = makeUtterances()
  const unchecked = new Set<Words>()
  const checked = new WeakMap<Words, string | false>()
  const more = Latch.makeUnsafe()
  const caughtUp = Latch.makeUnsafe(true)

  const judge = Effect.fnUntraced(function* (words: Words) {
    const { text } = words
    if (checked.get(words) === false || checked.get(words) === text) return
    const verdict = yield* verdictOn(session, { role: words.role, text }, options)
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
  const watching = Stream.runForEach(session.events({ afterSequence, unstored: true }), (event) => {
    const words = utteranceOf(event)
    if (words === undefined || (role ?? words.role) !== words.role) return Effect.void
    unchecked.add(words)
    if (unchecked.size > maxUnchecked) caughtUp.closeUnsafe()
    return Effect.andThen(more.open, caughtUp.await)
  })
  // A call must not go on unguarded. Closing one that has ended does nothing.
  const stop = (cause: Cause.Cause<unknown>) =>
    session.close("guardrail_failed", {
      error: sessionError("PluginFailed", `The guardrail ${name} failed: ${messageOf(Cause.squash(cause))}`)
    })
  fork(Effect.catchCause(Effect.raceFirst(watching, checking), stop))
})

/** A model that is steered this often in a row is not going to give an answer that may be heard. */
const maxSteers = 3

const unreadable = steer("Your last reply came with no transcript, so it could not be played. Say it again.")

const screen = Effect.fnUntraced(function* (
  options: Options<unknown>,
  session: Session.Session,
  context: Plugin.Context
) {
  const passed = new Recent<string, true>(16)
  let steers = 0
  const judge = Effect.fnUntraced(function* (text: string, drop: () => void) {
    const verdict = text.trim() === "" ? unreadable : yield* verdictOn(session, { role: "assistant", text }, options)
    steers = verdict.type === "pass" ? 0 : steers + 1
    if (verdict.type === "pass") return (passed.set(text.trim(), true), true)
    drop()
    if (steers > maxSteers) {
      const error = providerError(
        "Refused",
        `${steers} answers in a row failed the guardrail ${options.name}`,
        "guardrail"
      )
      session.control.fail("answer_failed", error)
    } else yield* Effect.ignore(act(session, { name: options.name, role: "assistant", withheld: text }, verdict))
    return false
  })
  yield* session.control.screenSpeech(judge)
  // Words that a vendor sends after their sound has been let through are checked as they come, and so are the caller's.
  const isKnown = ({ role, text }: Words) =>
    role === "assistant" && [...passed.keys()].some((whole) => whole.startsWith(text.trim()))
  yield* watch(
    { ...options, check: (words, hook) => (isKnown(words) ? pass : options.check(words, hook)) },
    session,
    context
  )
})

const checked = Effect.fnUntraced(function* (options: Options<unknown>) {
  const { check, hold, name, role, timeout = "10 seconds" } = options
  yield* Effect.andThen(
    checkKeys(options, ["name", "role", "check", "hold", "timeout"]),
    checkDuration("timeout", timeout)
  )
  if (typeof name !== "string" || name === "") yield* invalid("it needs a name")
  if (problemInHook(check) !== undefined) yield* invalid(`its check ${problemInHook(check)}`)
  if (![undefined, "user", "assistant"].includes(role)) yield* invalid("role must be user or assistant")
  if (hold === true && role === "user") yield* invalid("only the agent's speech can be held back")
})

/** Checks what is said in each call. */
export const make = <R = never>(options: Options<R>): Plugin.Plugin<NoInfer<R>> =>
  Plugin.make(`guardrail ${options.name}`, {
    sideEffects: false,
    check: checked(options),
    // The plugin's type declares what the check needs.
    attach: (...given) => (options.hold === true ? screen : watch)(options, ...given) as Effect.Effect<void, unknown>
  })

/** Attaches it to one session, for the scope. */
export const attach = attacher(make)

/** `attach`, for the agent's speech alone and with `hold`. */
export const hold = <R = never>(
  session: Session.Session,
  options: Omit<Options<R>, "role" | "hold">
): Effect.Effect<void, SessionError | ProviderError, R | Scope.Scope> =>
  attach(session, { ...options, role: "assistant", hold: true })
