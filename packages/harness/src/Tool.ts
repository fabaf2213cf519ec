/**
 * Tools: what a model can ask the host to do.
 */
import { Validator } from "@cfworker/json-schema"
import { Context, Data, type Duration, Effect, Schema, type Scope } from "effect"
import type { JournalError, ProviderError, SessionError, ToolSpec } from "effect-duplex/protocol"
import type { Handoff, Session } from "./Session.ts"
import type * as Task from "./Task.ts"

/** The call that a handler, or a task that it started, is working for. */
export class Call extends Context.Service<
  Call,
  {
    readonly session: Session
    /** A handler runs at most once for an id, which makes it a good idempotency key. */
    readonly callId: string
    readonly progress: (update: unknown) => Effect.Effect<void, SessionError | JournalError>
    /** Not public: use `Task.start`. */
    readonly "~startTask": (
      work: Effect.Effect<unknown, unknown, Call | Scope.Scope>,
      options?: Task.Options
    ) => Effect.Effect<string, SessionError>
  }
>()("effect-duplex/Tool/Call") {}

/** A tool whose handler needs the services `R`. */
export interface Tool<out R = never> {
  readonly name: string
  readonly description: string
  /** A schema, or a JSON Schema that is sent as it is. */
  readonly parameters: Schema.Top | Schema.JsonObject | undefined
  readonly timeout: Duration.Input | undefined
  readonly repeatable: boolean
  readonly onRepeat: Settings["onRepeat"]
  /** Not public. It checks a call's arguments, and gives the work that answers it. */
  readonly "~prepare": (args: Schema.Json) => Effect.Effect<Prepared<R>, Schema.SchemaError, R | Call | Scope.Scope>
}

interface Prepared<R> {
  readonly work: Effect.Effect<unknown, unknown, R | Call | Scope.Scope>
  readonly needsApproval: boolean
}

export interface Settings<Parameters = never> {
  /** Replaces the session's `toolTimeout`. */
  readonly timeout?: Duration.Input | undefined
  /**
   * Whether it is safe to run again, with its task, when a session is resumed and the log does not say how it ended.
   * Otherwise the model is told that the outcome is unknown. Default false.
   */
  readonly repeatable?: boolean | undefined
  /**
   * What to do when a call repeats the arguments of one that is still running, or whose task is: share the first
   * call's outcome (`join`, the default), deny it (`refuse`), or run it too (`allow`).
   */
  readonly onRepeat?: "allow" | "join" | "refuse" | undefined
  /** Whether a call that the policy allows must still wait for a person's `session.decide`. */
  readonly needsApproval?: boolean | ((parameters: Parameters) => boolean) | undefined
}

/** The services that some tools need between them. */
export type Services<T> = T extends Tool<infer R> ? R : never

/** Keeps a tool's name in its type. The mark is optional, so that any tool can still stand for any other. */
export type Named<Name extends string> = string extends Name ? unknown : { readonly [Key in `~named ${Name}`]?: never }

type MarkedName<Key> = Key extends `~named ${infer Name}` ? Name : never

/** The names of some tools, or `string` if the type of one does not tell. */
export type Names<T> = T extends unknown
  ? [MarkedName<keyof T>] extends [never]
    ? string
    : MarkedName<keyof T>
  : never

const NoParameters = Schema.Struct({})

/**
 * Defines a tool. What the handler succeeds with is its result, and must be JSON. If it fails, the model is told the
 * error's message, and a tagged error's fields; if it dies or throws, only that it failed.
 */
export const make = <Parameters extends Schema.Top = typeof NoParameters, R = never, Name extends string = string>(
  name: Name,
  definition: {
    readonly description: string
    /** A struct, or another schema of an object. */
    readonly parameters?: Parameters
    readonly handler: (parameters: Parameters["Type"]) => Effect.Effect<unknown, unknown, R>
  } & Settings<Parameters["Type"]>
): Tool<Exclude<R | Parameters["DecodingServices"], Call | Scope.Scope>> & Named<Name> => {
  const { description, handler, needsApproval = false, onRepeat, parameters, repeatable = false, timeout } = definition
  // The JSON codec accepts all that the JSON Schema advertises, such as null for an optional field.
  const decode = Schema.decodeUnknownEffect(Schema.toCodecJson(parameters ?? NoParameters), { errors: "all" })
  const prepare = (args: Schema.Json) =>
    Effect.map(decode(args), (decoded) => ({
      work: Effect.suspend(() => handler(decoded)),
      needsApproval: typeof needsApproval === "function" ? needsApproval(decoded) : needsApproval
    }))
  // `Exclude<R, X> | X` covers `R`, which the compiler cannot work out for an `R` that it does not know.
  const tool: Tool = {
    name,
    description,
    parameters,
    timeout,
    repeatable,
    onRepeat,
    "~prepare": prepare as Tool["~prepare"]
  }
  return tool as Tool & Named<Name>
}

/** Accepts the objects that a JSON Schema does. The validator is made at the first call, and writes to its schema. */
const fitting = (schema: Schema.JsonObject) => {
  let validator: Validator | undefined
  return Schema.JsonObject.check(
    Schema.makeFilter((args) => {
      const { errors, valid } = (validator ??= new Validator(structuredClone(schema))).validate(args)
      return valid || errors.map(({ error }) => error).join(" ")
    })
  )
}

/** A tool whose parameters are a JSON Schema. The handler gets only arguments that fit it. */
export const fromSpec = <R = never>(
  spec: ToolSpec,
  handler: (parameters: Schema.JsonObject) => Effect.Effect<unknown, unknown, R>,
  settings?: Settings<Schema.JsonObject> & {
    /** With `false`, the handler gets any JSON object, and checks it itself. */
    readonly checkArguments?: boolean | undefined
  }
): Tool<Exclude<R, Call | Scope.Scope>> => {
  const parameters = settings?.checkArguments === false ? Schema.JsonObject : fitting(spec.parameters)
  return {
    ...make(spec.name, { ...settings, description: spec.description, parameters, handler }),
    parameters: spec.parameters
  }
}

/**
 * Logs how the work is going. From a task, the model is told too, silently. It returns once the update is durable, and
 * does nothing after the work has settled.
 */
export const progress = (update: unknown): Effect.Effect<void, SessionError | JournalError, Call> =>
  Call.use((call) => call.progress(update))

/** The answer of a handler whose result the model is to know, and not to speak about. */
export class NoReply extends Data.TaggedClass("effect-duplex/Tool/NoReply")<{ readonly result: unknown }> {}

/** For a handler to answer with: the model gets the result, and is not asked to reply. */
export const noReply = (result: unknown = null): NoReply => new NoReply({ result })

/** From a handler: ends the call gracefully, as `session.hangUp` does, once the model has spoken about this result. */
export const hangUp = (options?: Parameters<Session["hangUp"]>[0]): Effect.Effect<void, never, Call> =>
  Call.use(({ session }) =>
    Effect.asVoid(
      Effect.forkDetach(Effect.ignore(session.hangUp(options), { log: "Warn" }), { startImmediately: true })
    )
  )

/** From a handler: changes the instructions and the tools, as `session.handOff` does. The new agent gets the result. */
export const handOff = (change: Handoff): Effect.Effect<void, SessionError | ProviderError, Call> =>
  Call.use(({ session }) => session.handOff(change))
