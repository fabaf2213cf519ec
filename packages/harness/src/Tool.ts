/**
 * Tools: what a model can ask the host to do.
 */
import { Context, Data, type Duration, Effect, Predicate, Schema, type Scope } from "effect"
import type { JournalError, ProviderError, SessionError, ToolSpec } from "effect-duplex/protocol"
import type { StandardSchemaV1 } from "effect/StandardSchema"
import { type HookContext, problemInHook, type ResultServices, runHook } from "#common/hook"
import { messageOf, oneLine } from "#common/text"
import { checkDuration, invalid } from "#protocol/checks"
import * as Parameters from "./internal/tools/parameters.ts"
import type { Handoff, Session } from "./model/session.ts"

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
      options?: { readonly timeout?: Duration.Input | undefined }
    ) => Effect.Effect<string, SessionError>
  }
>()("effect-duplex/Tool/Call") {}

/** Something that a model can call. `R` is what its handler needs. */
export interface Tool<out R = never, out Name extends string = string> {
  readonly name: Name
  readonly description: string
  readonly timeout: Duration.Input | undefined
  readonly repeatable: boolean
  readonly onRepeat: Settings["onRepeat"]
  /** Set if it is offered whatever `activeTools` and a handoff say, as a plugin's tools are. */
  readonly isAlwaysActive?: boolean | undefined
  /** The JSON Schema of its parameters. It throws if the tool cannot be used, and says why. */
  readonly jsonSchema: () => Schema.JsonObject
  /** Checks a call's arguments, and gives the work that answers it. Replace it to wrap a tool. */
  readonly prepare: (args: Schema.Json) => Effect.Effect<Prepared<R>, unknown, R | Call | Scope.Scope>
}

export interface Prepared<R> {
  readonly work: Effect.Effect<unknown, unknown, R | Call | Scope.Scope>
  readonly needsApproval: boolean
}

/** A handler's second argument. */
export interface HandlerContext extends HookContext, Pick<Call["Service"], "callId" | "session"> {}

export interface Settings<Args = never> {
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
  readonly needsApproval?: boolean | ((args: Args, context: HookContext) => boolean | PromiseLike<boolean>) | undefined
}

/** The services that some tools need between them. */
export type Services<T> = T extends Tool<infer R> ? R : never

/** Fail with this, or throw it, to tell the model why a call failed. `code` is for the log, and is `failed` by default. */
export class Failure extends Data.TaggedError("effect-duplex/Tool/Failure")<{
  readonly message: string
  readonly code?: string | undefined
}> {
  constructor(given: string | { readonly message: string; readonly code?: string | undefined }) {
    super(Predicate.isString(given) ? { message: given } : given)
  }
}

/** The failure for a `prepare` whose arguments are wrong. */
export const invalidArguments = (why: string): Failure =>
  new Failure({ code: "invalid_arguments", message: `The arguments do not fit the tool: ${oneLine(why)}` })

export const isTool = (value: unknown): value is Tool<unknown> =>
  Predicate.hasProperty(value, "prepare") && Predicate.hasProperty(value, "jsonSchema")

/** An Effect schema, or a Standard Schema that gives JSON Schema too, as those of zod 4 and ArkType do. */
export type AnySchema = Schema.Top | StandardSchemaV1

/** The arguments that a schema gives its handler. */
export type Arguments<S> = S extends Schema.Top
  ? S["Type"]
  : S extends StandardSchemaV1
    ? StandardSchemaV1.InferOutput<S>
    : never

type Handler<Args, Result> = (args: Args, context: HandlerContext) => Result

const keys = ["description", "parameters", "handler", "timeout", "repeatable", "onRepeat", "needsApproval"]

/** A schema is read at its first use, since it may refer to one that is defined later. */
const build = (
  name: string,
  definition: Settings<unknown> & { readonly description: string; readonly handler: Handler<unknown, unknown> },
  read: () => Parameters.Parameters
): Tool<unknown> => {
  if (definition === undefined) throw invalid("Tool.make takes a name, and then { description, parameters, handler }")
  const { description, handler, needsApproval = false, onRepeat, repeatable = false, timeout } = definition
  let made: (Parameters.Parameters & { readonly jsonSchema: Schema.JsonObject }) | undefined
  const parameters = () => {
    if (made !== undefined) return made
    const [unknown, problem] = [Object.keys(definition).find((key) => !keys.includes(key)), problemInHook(handler)]
    if (unknown !== undefined) throw new Error(`it has no setting called ${unknown}`)
    if (problem !== undefined) throw new Error(`its handler ${problem}`)
    if (![undefined, "join", "refuse", "allow"].includes(onRepeat)) {
      throw new Error("onRepeat must be join, refuse or allow")
    }
    try {
      const { decode, jsonSchema } = read()
      return (made = { decode, jsonSchema: Schema.decodeUnknownSync(Schema.JsonObject)(jsonSchema) })
    } catch (cause) {
      throw new Error(`its parameters cannot become JSON Schema: ${messageOf(cause)}`, { cause })
    }
  }
  const prepare = Effect.fnUntraced(function* (given: Schema.Json) {
    const args = yield* Effect.mapError(parameters().decode(given), invalidArguments)
    const asks = Predicate.isFunction(needsApproval)
      ? yield* runHook((hook) => needsApproval(args, hook))
      : needsApproval
    const work = Call.use(({ callId, session }) =>
      runHook((hook) => handler(args, Object.assign(hook, { callId, session })))
    )
    return { work, needsApproval: Boolean(asks) }
  })
  return { name, description, timeout, repeatable, onRepeat, prepare, jsonSchema: () => parameters().jsonSchema }
}

/**
 * Defines a tool. The handler may be `async`, or give an Effect, and its result must be JSON. If it fails with a
 * `Failure` or another tagged error, the model is told why; of any other exception, only that it failed.
 */
export const make = <S extends AnySchema = Schema.Struct<{}>, Result = unknown, Name extends string = string>(
  name: Name,
  definition: {
    readonly description: string
    /** A schema of an object. */
    readonly parameters?: S
    readonly handler: Handler<Arguments<S>, Result>
  } & Settings<Arguments<S>>
): Tool<
  Exclude<ResultServices<Result> | (S extends Schema.Top ? S["DecodingServices"] : never), Call | Scope.Scope>,
  Name
> =>
  // The schema sees to it that the handler gets the arguments that it declares.
  build(name, definition as never, () => Parameters.fromSchema(definition.parameters)) as never

/** A tool whose parameters are a JSON Schema. The handler gets only arguments that fit it. */
export const fromSpec = <Result = unknown>(
  { description, name, parameters }: ToolSpec,
  handler: Handler<Schema.JsonObject, Result>,
  {
    checkArguments = true,
    ...settings
  }: Settings<Schema.JsonObject> & {
    /** With `false`, the handler gets any JSON object, and checks it itself. */
    readonly checkArguments?: boolean | undefined
  } = {}
): Tool<Exclude<ResultServices<Result>, Call | Scope.Scope>> =>
  build(name, { ...settings, description, handler } as never, () =>
    Parameters.fromJsonSchema(parameters, checkArguments)
  ) as never

const maxTools = 512

/** Checks a list of tools, and describes them as a model is told of them. */
export const describe = Effect.fnUntraced(function* (
  tools: ReadonlyArray<Tool<unknown>>
): Effect.fn.Return<ReadonlyArray<ToolSpec>, SessionError> {
  if (tools.length > maxTools) {
    return yield* invalid(`A session takes up to ${maxTools} tools, and was given ${tools.length}`)
  }
  const specs = new Map<string, ToolSpec>()
  for (const { description, jsonSchema, name, timeout } of tools) {
    if (!Predicate.isString(name) || !/^[A-Za-z0-9_-]{1,64}$/.test(name) || !Predicate.isString(description)) {
      return yield* invalid(
        `A tool needs a description, and a name of 1 to 64 letters, digits, hyphens or underscores: ${name}`
      )
    }
    if (specs.has(name)) return yield* invalid(`Two tools are called ${name}`)
    if (timeout !== undefined) yield* checkDuration(`The timeout of the tool ${name}`, timeout)
    const parameters = yield* Effect.try({
      try: jsonSchema,
      catch: (error) => invalid(`The tool ${name} cannot be used: ${messageOf(error)}`)
    })
    specs.set(name, { name, description, parameters })
  }
  return [...specs.values()]
})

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
