/**
 * The types of an agent, and the check of one that may not have been compiled.
 */
import { Effect, Layer, Predicate, Schema, type Scope, Struct } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import type { AfterCall, Redaction } from "effect-duplex/stores"
import type { LanguageModel } from "effect/ai"
import { type HookContext, type AnyResult, type HookResult, type HookServices, problemInHook } from "#common/hook"
import { oneLine } from "#common/text"
import type { At, In, Item, Out } from "#common/types"
import { Session, type Tool } from "#harness"
import { invalid } from "#protocol/checks"
import * as Plugin from "../Plugin.ts"

/** Who is calling. None of it is proof: a number can be faked, and a browser can send any parameter. */
export interface Caller {
  /** `phone`, `browser`, `command`, or the name of a channel of your own. */
  readonly via: "phone" | "browser" | "command" | (string & {})
  /** Phone numbers. */
  readonly from?: string | undefined
  readonly to?: string | undefined
  /** A carrier's custom parameters, or the query of a browser's URL. */
  readonly parameters: Readonly<Record<string, string>>
  /** Of a browser's request. */
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** What the channel's `authorize` gave, which alone is proof. */
  readonly user?: unknown
}

export type SessionHook<R> = (session: Session.Session, context: HookContext) => AnyResult<R | Scope.Scope>

/** How an agent uses a phone line. */
export interface PhoneSettings<R> {
  /** What may be dialled or transferred to, such as `+15550100`, `+1555*` or `sip:*@example.com`. Default none. */
  readonly allow?: ReadonlyArray<string> | undefined
  /** Whether the model is told of keys that are not being collected. Default true. */
  readonly tellKeys?: boolean | undefined
  /** Replaces the agent's `onStarted` on the phone. With neither, the model is asked to speak first. */
  readonly onStarted?: SessionHook<R> | undefined
  /** Those of `PhoneLimits`. */
  readonly limits?: object | undefined
}

/** What may differ from one call to the next. */
export interface CallSettings<R> extends Omit<
  Session.Options<ReadonlyArray<Tool.Tool<R>>, R>,
  "id" | "g711" | "vendorCallId" | "wrapWriter"
> {
  /** Chooses settings for one call, and again at a resume. Each key that it gives replaces the agent's. */
  readonly forCall?:
    | ((caller: Caller, context: HookContext) => HookResult<CallSettings<R> | undefined | void, R | Scope.Scope>)
    | undefined
  readonly plugins?: ReadonlyArray<Plugin.Plugin<R>> | undefined
  /** Runs after each start or resume, as one more plugin's `attach`. */
  readonly onSession?: SessionHook<R> | undefined
  /** Runs once, beside a new call, for instance to greet the caller. */
  readonly onStarted?: SessionHook<R> | undefined
  /** What to keep out of the log. */
  readonly redact?: Redaction.Redact | undefined
  /** Provides the services that the tools and hooks need. */
  readonly layer?: Layer.Layer<never, unknown, R> | undefined
}

/** All that there is to say about an agent. `R` is what it needs that its own `layer` does not give. */
export interface Agent<R = never> extends CallSettings<R> {
  readonly phone?: PhoneSettings<R> | undefined
  /** Runs for each call that has ended. */
  readonly afterCall?: AfterCall.Options<R> | undefined
  /** The text model of `--provider cascade`. */
  readonly cascadeModel?: Layer.Layer<LanguageModel.LanguageModel, unknown> | undefined
}

type Success<T> = T extends Effect.Effect<infer A, unknown, unknown> ? A : T
type Chosen<Hook> = Hook extends (...args: never) => infer Result ? Success<Awaited<Result>> : never

type Needs<A> =
  | Tool.Services<Item<At<A, "tools">>>
  | Plugin.Services<Item<At<A, "plugins">>>
  | HookServices<
      | At<A, "policy" | "forCall" | "onSession" | "onStarted">
      | At<At<A, "phone">, "onStarted">
      | At<At<A, "afterCall">, "run">
    >

/** What an agent's tools and hooks need and its `layer` does not give, and what that layer needs. */
export type Services<A> = Exclude<
  Exclude<Needs<A> | Needs<Chosen<At<A, "forCall">>>, Out<At<A, "layer">>> | In<At<A, "layer">>,
  Scope.Scope
>

const { Array: List, Boolean, String, declare, optional } = Schema

const Hook = optional(
  Schema.Unknown.check(
    Schema.makeFilter((hook) => hook === undefined || problemInHook(hook) === undefined || `it ${problemInHook(hook)}`)
  )
)
const ALayer = optional(declare(Layer.isLayer, { expected: "a Layer" }))

/** The keys that are not a session's. */
const own = {
  forCall: Hook,
  plugins: optional(List(Schema.Unknown)),
  onSession: Hook,
  onStarted: Hook,
  redact: Hook,
  layer: ALayer,
  phone: optional(
    Schema.Struct({
      allow: optional(List(String)),
      tellKeys: optional(Boolean),
      onStarted: Hook,
      limits: optional(Schema.ObjectKeyword)
    })
  ),
  afterCall: optional(
    declare((hook): hook is object => Predicate.hasProperty(hook, "run"), { expected: "{ name, run }" })
  ),
  cascadeModel: ALayer
}

const ownKeys = Struct.keys(own)

/** Those that a server reads as it starts, so that `forCall` cannot choose them. */
export const sharedKeys = ["phone", "afterCall", "cascadeModel"] as const

const decodeOwn = Schema.decodeUnknownEffect(Schema.Struct(own), { onExcessProperty: "error" })

export const sessionOptionsOf = <R>(agent: Agent<R>) => Struct.omit(agent, ownKeys)

/** Not an array, an error, a response or the like, which would pass for settings that change nothing. */
export const isSettings = (value: unknown): boolean =>
  /Object\]|Module\]/.test(Object.prototype.toString.call(value)) && !Effect.isEffect(value)

const checked = new WeakSet<object>()

/** Fails, and names what is wrong, for an unknown key, a value of the wrong kind, or a tool or a plugin that cannot be used. */
export const check = Effect.fnUntraced(
  function* (agent: Agent<unknown>): Effect.fn.Return<void, { readonly message: string }> {
    if (checked.has(agent)) return
    if (Predicate.isPromiseLike(agent)) return yield* invalid("it is a promise, so await it first")
    if (!isSettings(agent)) return yield* invalid("it must be an object, such as { instructions, tools }")
    if (agent.redact?.constructor.name === "AsyncFunction") return yield* invalid("redact cannot be async")
    const ofOneCall = ["id", "g711", "vendorCallId", "wrapWriter"].find((key) => key in agent)
    if (ofOneCall !== undefined) return yield* invalid(`There is no option called ${ofOneCall}`)
    yield* decodeOwn(Struct.pick(agent, ownKeys))
    yield* Session.check(sessionOptionsOf(agent))
    yield* Effect.forEach(agent.plugins ?? [], Plugin.check)
    checked.add(agent)
  },
  Effect.mapError(({ message }): SessionError => invalid(`The agent is not valid: ${oneLine(message)}`))
)
