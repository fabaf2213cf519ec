import { type Context, Effect, Predicate, Scope } from "effect"

/** What a hook may give: a value, a promise of one, or an Effect. */
export type HookResult<A, R = never> = A | Effect.Effect<A, unknown, R> | PromiseLike<A | Effect.Effect<A, unknown, R>>

/** The result of a hook that may give anything. With `unknown`, the compiler could not infer its services. */
export type AnyResult<R = never> = HookResult<{} | null | undefined | void, R>

/** The last argument of every hook, for one that is written with `async`. */
export interface HookContext {
  /** Aborts when the hook times out, or its result is no longer wanted. */
  readonly signal: AbortSignal
  /** Runs an Effect with the hook's services, such as `await run(session.say("One moment."))`. */
  readonly run: <A>(effect: Effect.Effect<A, unknown, unknown>) => Promise<A>
}

type Needs<T> = 0 extends 1 & T ? never : T extends Effect.Effect<unknown, unknown, infer R> ? R : never

/** The services that a hook with this result needs. */
export type ResultServices<Result> = Needs<Awaited<Result>>

/** The same for the hook itself. */
export type HookServices<Hook> = Hook extends (...args: never) => infer Result ? ResultServices<Result> : never

/** A tagged error is an Effect that fails with itself. Anything else that is thrown was not expected. */
const thrown = (error: unknown): Effect.Effect<never, unknown> =>
  Effect.isEffect(error) && error instanceof Error ? Effect.fail(error) : Effect.die(error)

const settle = <A, R>(result: HookResult<A, R>): Effect.Effect<A, unknown, R> => {
  if (Effect.isEffect(result)) return result as Effect.Effect<A, unknown, R>
  if (!Predicate.isPromiseLike(result)) return Effect.succeed(result as A)
  return Effect.callback<A, unknown, R>((resume) => {
    result.then(
      (value) => resume(settle(value as HookResult<A, R>)),
      (error) => resume(thrown(error))
    )
  })
}

/** Calls the host's code, in whichever style it is written. Its signal aborts if this is interrupted, or `scope` closes. */
export const runHook = <A, R = never>(
  hook: (context: HookContext) => HookResult<A, R>,
  scope?: Scope.Scope
): Effect.Effect<A, unknown, R> =>
  Effect.contextWith((services: Context.Context<R>) => {
    // A signal is made only if it is read.
    const controller = new AbortController()
    const abort = Effect.sync(() => controller.abort())
    const context: HookContext = {
      get signal() {
        return controller.signal
      },
      run: <B>(effect: Effect.Effect<B, unknown, unknown>) =>
        Effect.runPromiseWith(services)(effect as Effect.Effect<B, unknown, R>, { signal: controller.signal })
    }
    const call = () => {
      try {
        return Effect.onInterrupt(settle(hook(context)), () => abort)
      } catch (error) {
        return thrown(error)
      }
    }
    return scope === undefined ? call() : Effect.flatMap(Scope.addFinalizer(scope, abort), call)
  })

/** Why a value cannot be a hook, if it cannot. */
export const problemInHook = (hook: unknown): string | undefined => {
  if (!Predicate.isFunction(hook)) return "must be a function"
  return hook.constructor.name.includes("Generator")
    ? "is a generator: wrap it in Effect.fn, or make it an async function"
    : undefined
}
