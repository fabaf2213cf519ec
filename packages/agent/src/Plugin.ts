/**
 * A plugin is attached to each call of an agent, and again after a resume. Guardrails, budgets and hold sound are plugins.
 */
import { Cause, Context as Contexts, Effect, Exit, Fiber, Predicate, Scope, Stream } from "effect"
import type { SessionError, SessionEvent } from "effect-duplex/protocol"
import { type HookContext, type HookResult, type HookServices, problemInHook, runHook } from "#common/hook"
import type { Only } from "#common/types"
import type { Session, Tool } from "#harness"
import { invalid, sessionError } from "#protocol/checks"
import { failPlugin } from "./internal/pluginFailure.ts"

/** The second argument of `attach`. Its `signal` aborts when the call ends. */
export interface Context extends HookContext {
  /** Runs work beside the call, until that ends. If the work fails, the plugin has failed. */
  readonly fork: (
    work:
      | Effect.Effect<unknown, unknown, unknown>
      | PromiseLike<unknown>
      | ((context: HookContext) => PromiseLike<unknown>)
  ) => void
}

export interface Definition<R = never> {
  /** Sets the plugin up for one call, before the caller is put on. It has a `Scope` that lasts as long as the call. */
  readonly attach?: ((session: Session.Session, context: Context) => HookResult<unknown, R>) | undefined
  /** Sees each new record of the call but its audio, in order, once that is stored. */
  readonly onEvent?:
    | ((event: SessionEvent, context: HookContext & { readonly session: Session.Session }) => HookResult<unknown, R>)
    | undefined
  /** An agent offers these to its model beside its own, also after a handoff. */
  readonly tools?: ReadonlyArray<Tool.Tool> | undefined
  /** If it fails, its call ends as `plugin_failed` (`end`, the default), or goes on without it (`skip`). */
  readonly onFailure?: "end" | "skip" | undefined
  /** With `false`, it acts on nothing but its call, so evals and shadow runs have it even without live tools. */
  readonly sideEffects?: boolean | undefined
  /** Refuses bad options, before any call. */
  readonly check?: Effect.Effect<unknown, SessionError> | undefined
}

export interface Plugin<out R = never> extends Definition<R> {
  readonly name: string
  /** Only for the compiler. */
  readonly services?: () => R
}

/** The services that some plugins need between them. */
export type Services<P> = P extends Plugin<infer R> ? R : never

export const make = <const Given extends Definition<unknown>>(
  name: string,
  definition: Given & Only<Given, Definition>
): Plugin<Exclude<HookServices<Given["attach"] | Given["onEvent"]>, Scope.Scope>> =>
  // The hooks' own types say what they need.
  ({ ...definition, name }) as never

/** How long `onEvent` may go on with the last records of a call that has ended. */
const lastRecordsTimeout = "5 seconds"

const keys = ["name", "attach", "onEvent", "tools", "onFailure", "sideEffects", "check"]

const problemIn = (plugin: Plugin<unknown>) => {
  const { attach, onEvent, onFailure = "end" } = plugin
  const unknown = Object.keys(plugin).find((key) => !keys.includes(key))
  if (unknown !== undefined) return `it has no setting called ${unknown}`
  if (onFailure !== "end" && onFailure !== "skip") return "onFailure must be end or skip"
  if (!Predicate.isBoolean(plugin.sideEffects ?? true)) return "sideEffects must be true or false"
  if (!Array.isArray(plugin.tools ?? [])) return "tools must be a list"
  if (!Effect.isEffect(plugin.check ?? Effect.void)) return "check must be an Effect"
  if ((attach ?? onEvent) === undefined) return "it needs attach or onEvent"
  return Object.entries({ attach, onEvent })
    .map(([name, hook]) => hook !== undefined && problemInHook(hook) && `its ${name} ${problemInHook(hook)}`)
    .find(Predicate.isString)
}

/** Fails, with the plugin's name, if it or its options are not valid. */
export const check = (plugin: Plugin<unknown>): Effect.Effect<void, SessionError> => {
  if (!Predicate.isObject(plugin) || !Predicate.isString(plugin.name) || !/^.{1,256}$/.test(plugin.name)) {
    return invalid("A plugin must come from Plugin.make or a function such as Guardrail.make, and have a name")
  }
  const refuse = (why: string) => invalid(`The plugin ${plugin.name} cannot be used: ${why}`)
  const problem = problemIn(plugin)
  if (problem !== undefined) return refuse(problem)
  return Effect.mapBoth(plugin.check ?? Effect.void, {
    onSuccess: () => undefined,
    onFailure: ({ message, reason }) => sessionError(reason._tag, refuse(message).message)
  })
}

/**
 * Attaches a plugin to one session, for the scope. An agent does this for its own. A failure of the set-up is this
 * effect's, and a later one is handled as the plugin declares.
 */
export const attach = Effect.fnUntraced(function* <R>(
  plugin: Plugin<R>,
  session: Session.Session
): Effect.fn.Return<void, unknown, R | Scope.Scope> {
  const { name, onEvent, onFailure = "end" } = plugin
  yield* check(plugin)
  const scope = yield* Scope.fork(yield* Effect.scope)
  const stop = Scope.close(scope, Exit.void)
  const services = Contexts.add(yield* Effect.context<R>(), Scope.Scope, scope)
  const leaveOut = onFailure === "skip" ? Effect.forkDetach(stop) : Effect.void
  const failed = (cause: Cause.Cause<unknown>) => Effect.andThen(failPlugin(name, session, cause, onFailure), leaveOut)
  const supervise = (work: Effect.Effect<unknown, unknown, R | Scope.Scope>) => {
    const watched = Effect.catchCauseIf(work, (cause) => !Cause.hasInterruptsOnly(cause), failed)
    return Fiber.runIn(Effect.runForkWith(services)(watched), scope)
  }
  const fork: Context["fork"] = (work) =>
    // Whoever forks an Effect has declared its services in the plugin's type.
    void supervise(
      Effect.raceFirst(
        runHook<unknown>((context) => (Predicate.isFunction(work) ? work(context) : work)),
        session.awaitEnd
      )
    )

  const setUp = Effect.gen(function* () {
    const { recorded: afterSequence } = yield* session.stats
    yield* runHook<unknown, R>((context) => plugin.attach?.(session, Object.assign(context, { fork })), scope)
    if (onEvent === undefined) return
    const reading = supervise(
      Stream.runForEach(session.events({ afterSequence, audio: false }), (event) =>
        runHook<unknown, R>((context) => onEvent(event, Object.assign(context, { session })))
      )
    )
    const lastRecords = Effect.timeoutOption(Effect.interruptible(Fiber.await(reading)), lastRecordsTimeout)
    yield* Effect.addFinalizer(() => (session.control.state.isOpen ? Effect.void : lastRecords))
  })
  yield* Effect.onError(Scope.provide(setUp, scope), () => stop)
})
