/**
 * Background tasks: work that outlasts its tool call, while the conversation goes on.
 */
import { Context, Data, type Duration, Effect, Scope, Tracer } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { type HookContext, runHook } from "#common/hook"
import { Call } from "./Tool.ts"

export type { LiveTask as Live } from "./model/session.ts"

export interface Options {
  /** Replaces the session's `taskTimeout`. */
  readonly timeout?: Duration.Input | undefined
}

/** The answer of a handler whose result will come from a task. */
export class Accepted extends Data.TaggedClass("effect-duplex/Task/Accepted")<{ readonly taskId: string }> {}

/**
 * Runs an Effect, or an `async` function, as a background task. The handler must return the `Accepted` that this gives: the work starts once the
 * model has received it, and is cancelled if it never does. The model is later told the result, and asked to speak
 * about it.
 */
export const start = Effect.fnUntraced(function* <R = never>(
  given: Effect.Effect<unknown, unknown, R> | ((context: HookContext) => PromiseLike<unknown>),
  options?: Options
): Effect.fn.Return<Accepted, SessionError, Call | Exclude<R, Call | Scope.Scope>> {
  const call = yield* Call
  const work = Effect.isEffect(given) ? given : runHook<unknown>(given)
  const services = yield* Effect.context<Exclude<R, Call | Scope.Scope>>()
  // The task keeps the handler's services, but has its own call, scope and span. The cast is the one in `Tool.make`.
  const inherited = Context.omit(Call, Scope.Scope, Tracer.ParentSpan)(services) as Context.Context<R>
  return new Accepted({ taskId: yield* call["~startTask"](Effect.provideContext(work, inherited), options) })
})
