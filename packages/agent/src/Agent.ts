/**
 * An agent is all that you say about how calls are held. Phones, browsers, commands, evals and shadow runs all use `answer`.
 */
import { Clock, Effect, identity, Result, type Scope } from "effect"
import type { G711 } from "effect-duplex/audio"
import type { SessionError } from "effect-duplex/protocol"
import { Redaction } from "effect-duplex/stores"
import { withPrivateSpans } from "#common/spans"
import type { Only } from "#common/types"
import { type Harness, Session, type VoiceProvider } from "#harness"
import { type Agent, type Caller, check, type Services, sessionOptionsOf } from "./internal/definition.ts"
import { choose } from "./internal/forCall.ts"
import { adjusted, open as openFor, type Opened } from "./internal/services.ts"
import { setUp } from "./internal/setUp.ts"

export type { Agent, Caller, CallSettings, PhoneSettings, Services, SessionHook } from "./internal/definition.ts"
export { check }

/** Any agent. A function that takes one as `A` needs `Services<A>`. */
export type Any = Agent<unknown>

/** Defines an agent. It throws a `SessionError` that names what is wrong, so a mistake shows as the file is loaded. */
export const make = <const A extends Any>(agent: A & Only<A, Any>): Agent<Services<A>> =>
  // `Services` has worked out what the agent's layer leaves to be provided.
  Result.getOrThrow(Effect.runSync(Effect.result(Effect.as(check(agent), agent)))) as never

/**
 * Gives the agent with its layer built and its after-call hook running, for the scope. A server does this once, and
 * answers every call with the result.
 */
export const open = <A extends Any>(
  agent: A
): Effect.Effect<Agent, SessionError, Harness | Scope.Scope | Services<A>> =>
  // The signature demands the agent's services, so they are in context, and are kept for its calls.
  openFor(agent as never)

export interface AnswerOptions {
  /** The session's id. A resume needs it. */
  readonly id?: string | undefined
  readonly resume?: boolean | undefined
  /** A call at the vendor, to attach to. */
  readonly vendorCallId?: string | undefined
  /** Set by a channel whose line carries G.711. */
  readonly g711?: G711.Law | undefined
  /** Ends the wait for the plugins, if one of them cannot go on until the caller is put on. */
  readonly needsCaller?: Effect.Effect<unknown> | undefined
}

/** A plugin's tool replaces any other of its name, such as a shadow run's stand-in for it. */
const toolsOf = ({ plugins = [], tools }: Agent) => {
  const added = plugins.flatMap((plugin) => plugin.tools ?? []).map((tool) => ({ ...tool, isAlwaysActive: true }))
  return added.length === 0
    ? tools
    : [...(tools ?? []).filter(({ name }) => !added.some((tool) => tool.name === name)), ...added]
}

const answerWith = Effect.fnUntraced(function* (given: Agent, caller: Caller, options: AnswerOptions) {
  const { g711, id, resume, vendorCallId } = options
  const { agent, services } = yield* withPrivateSpans(
    choose(yield* openFor(given, resume ? undefined : yield* Clock.currentTimeMillis), caller)
  )
  const settings = {
    ...sessionOptionsOf(agent),
    tools: toolsOf(agent),
    g711,
    vendorCallId,
    wrapWriter: agent.redact && Redaction.writer(agent.redact)
  }
  // A call goes on in the voice that it began with.
  const begin = resume
    ? Session.resume(id ?? "", { ...settings, voice: undefined, outputModalities: undefined })
    : Session.start({ ...settings, id })
  return yield* Effect.provideContext(
    Effect.tap(begin, (session) => withPrivateSpans(setUp(agent, session, options))),
    services
  )
})

/**
 * Holds one call, for the scope: it asks `forCall`, starts or resumes the session, attaches the plugins and greets. An
 * agent that has not been opened is opened for this call alone.
 */
export const answer = <A extends Any>(
  agent: A,
  caller: Caller = { via: "command", parameters: {} },
  options: AnswerOptions = {}
): Effect.Effect<Session.Session, Session.StartError, Harness | VoiceProvider | Scope.Scope | Services<A>> =>
  answerWith(agent as never, caller, options)

/** Gives `change` the last word on each call's settings, after `forCall`. A channel adds its metadata this way. */
export const adjust = <A extends Any>(agent: A, change: (chosen: Agent) => Agent): A => {
  const { buildsLayers = true, change: earlier = identity } = (agent as Pick<Opened, typeof adjusted>)[adjusted] ?? {}
  return { ...agent, [adjusted]: { buildsLayers, change: (chosen: Agent) => change(earlier(chosen)) } }
}

/**
 * The agent for a call that is not real. It keeps its settings, its `forCall` and the plugins that have no side effects,
 * and loses its layer, its policy and its other hooks. Its tools stay, for `adjust` to replace.
 */
export const withoutHooks = (agent: Any): Agent => {
  const stripped = adjust({ ...agent, layer: undefined, afterCall: undefined } as Agent, (chosen) => ({
    ...chosen,
    policy: undefined,
    onSession: undefined,
    onStarted: undefined,
    plugins: chosen.plugins?.filter(({ sideEffects }) => sideEffects === false),
    phone: { ...chosen.phone, onStarted: undefined }
  })) as Opened
  return { ...stripped, [adjusted]: { ...stripped[adjusted], buildsLayers: false } } as Opened
}
