import { Cause, Context, Effect, Layer, Option, Predicate, Schema, type Scope } from "effect"
import { type Limits, type Policy, type Session, TextToSpeech, type Tool } from "effect-duplex"
import type { AgentFile } from "effect-duplex/node"
import { Line, type PhoneLimits } from "effect-duplex/phone"
import { AfterCall, type Redaction } from "effect-duplex/stores"
import type { LanguageModel } from "effect/ai"
import { messageOf, oneLine } from "#common/text"
import { AnyTool, chooseFor, type ForCall, type Incoming } from "#harness/session/forCall"
import { demoAgent } from "./demo.ts"
import { cannot } from "./files.ts"
import { loadModule } from "./modules.ts"

const { declare, optional } = Schema

type Hook = (session: Session.Session) => Effect.Effect<unknown, unknown, Scope.Scope>

const isPolicy = (value: unknown): value is Policy.Policy => Predicate.isFunction(value)
const isForCall = (value: unknown): value is ForCall => Predicate.isFunction(value)
const isHook = (value: unknown): value is Hook => Predicate.isFunction(value)
const isAfterCall = (value: unknown): value is AfterCall.Options<never> =>
  Predicate.hasProperty(value, "run") && Predicate.isFunction(value.run)
const isRedact = (value: unknown): value is Redaction.Redact => Predicate.isFunction(value)
// The session checks each limit.
const isLimits = (value: unknown): value is Partial<Limits & PhoneLimits> => Predicate.isObject(value)
const isLayer = <Service = never>(value: unknown): value is Layer.Layer<Service, unknown> => Layer.isLayer(value)

const decodeAgent = Schema.decodeUnknownEffect(
  Schema.Struct({
    instructions: optional(Schema.String),
    tools: optional(Schema.Array(AnyTool)),
    activeTools: optional(Schema.Array(Schema.String)),
    limits: optional(declare(isLimits, { expected: "an object" })),
    forCall: optional(declare(isForCall, { expected: "a function" })),
    onSession: optional(declare(isHook, { expected: "a function" })),
    phone: optional(
      Schema.Struct({
        allow: optional(Schema.Array(Schema.String)),
        tellKeys: optional(Schema.Boolean),
        onStarted: optional(declare(isHook, { expected: "a function" })),
        limits: optional(declare(isLimits, { expected: "an object" }))
      })
    ),
    afterCall: optional(declare(isAfterCall, { expected: "{ name, run }" })),
    redact: optional(declare(isRedact, { expected: "a function" })),
    policy: optional(declare(isPolicy, { expected: "a function" })),
    cascadeModel: optional(declare(isLayer<LanguageModel.LanguageModel>, { expected: "a Layer" })),
    layer: optional(declare(isLayer<never>, { expected: "a Layer" }))
  } satisfies Record<keyof AgentFile, unknown>),
  { onExcessProperty: "error" }
)

/** An agent's durable tasks use the fleet's engine or, with no fleet, one in memory. */
const withEngine = Effect.fnUntraced(function* (layer: Layer.Layer<never, unknown>) {
  const { WorkflowEngine } = yield* Effect.promise(() => import("effect/workflow"))
  const engine = Context.getOption(yield* Effect.context(), WorkflowEngine.WorkflowEngine)
  return yield* Layer.build(
    Layer.provideMerge(
      layer,
      Option.isSome(engine) ? Layer.succeed(WorkflowEngine.WorkflowEngine, engine.value) : WorkflowEngine.layerMemory
    )
  )
})

/** Loads an agent's module. Running `services` builds its layer, for the scope. */
export const loadAgent = Effect.fnUntraced(function* (path: string, version?: number) {
  const module = yield* loadModule(path, version)
  const { afterCall, cascadeModel, forCall, layer, onSession, phone, redact, ...agent } = yield* Effect.mapError(
    decodeAgent(module.default),
    (error) => cannot("use", path, `its default export must be { instructions, tools }: ${oneLine(error.message)}`)
  )
  const own =
    layer === undefined
      ? Effect.succeed(Context.empty())
      : Effect.catchCause(withEngine(layer), (cause) =>
          cannot("build the layer of", path, messageOf(Cause.squash(cause)))
        )
  // A phone call brings a line of its own.
  const services = Effect.zipWith(Layer.build(Line.layerNone), own, (line, built) => Context.merge(line, built))
  return { afterCall, agent, cascadeModel, forCall, services, ownServices: own, onSession, phone, redact }
})

type Settings = Pick<
  Session.Options<ReadonlyArray<Tool.Tool>, never>,
  "instructions" | "tools" | "activeTools" | "policy" | "limits"
>

/** Gives the settings for one caller's session, and what must follow its start or its resume. */
export const answering =
  (agent: Settings, forCall: ForCall | undefined, onSession: Hook | undefined) => (caller: Incoming) =>
    Effect.map(chooseFor(agent, forCall, caller), (options) => ({
      options,
      attach: (session: Session.Session): ReturnType<Hook> => onSession?.(session) ?? Effect.void
    }))

export type Loaded = Effect.Success<ReturnType<typeof loadAgent>>

export const agentOf = (loaded: Loaded | undefined) => {
  return {
    agent: loaded?.agent ?? demoAgent,
    /** Builds its layer, for the scope. */
    services: loaded?.services ?? Effect.succeed(Context.empty()),
    cascadeModel: loaded?.cascadeModel,
    redact: loaded?.redact,
    phone: loaded?.phone,
    /** Runs its after-call hook, for the scope. */
    afterCall: (settings: Partial<AfterCall.Options<never>>) =>
      Layer.build(
        loaded?.afterCall === undefined ? Layer.empty : AfterCall.layer({ ...loaded.afterCall, ...settings })
      ),
    answer: answering(loaded?.agent ?? demoAgent, loaded?.forCall, loaded?.onSession)
  }
}

export type Agent = ReturnType<typeof agentOf>

/** The agent at `path`, or else the demo's. */
export const agentOrDemo = (path: string | undefined) =>
  Effect.map(path === undefined ? Effect.undefined : loadAgent(path), agentOf)

/** An agent's services with the command's. A voice of the agent's own comes before a cascade's. */
export const withProvider = <A, B>(agents: Context.Context<A>, commands: Context.Context<B>) => {
  const voice = Context.getOrUndefined(agents, TextToSpeech)
  const all = Context.merge(agents, commands)
  return voice === undefined ? all : (Context.add(all, TextToSpeech, voice) as typeof all)
}
