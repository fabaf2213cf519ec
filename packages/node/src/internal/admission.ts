import { Effect, Option, Predicate, Result, type Scope } from "effect"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { type HookContext, type HookResult, runHook } from "#common/hook"
import { withPrivateSpans } from "#common/spans"
import { asText, messageOf } from "#common/text"

/**
 * Whether an answer of `authorize` admits. What a lookup gives when it finds nobody does not, and neither does a
 * failure that was returned as a value, or a check that has yet to run.
 */
export const admits = (answer: unknown): boolean => {
  if (Option.isOption(answer)) return Option.exists(answer, admits)
  if (Result.isResult(answer)) return Result.isSuccess(answer) && admits(answer.success)
  if (Array.isArray(answer)) return answer.length > 0
  const isPending = Predicate.isPromiseLike(answer) || Effect.isEffect(answer)
  return Boolean(answer) && !isPending && !(answer instanceof Error) && !HttpServerResponse.isHttpServerResponse(answer)
}

/** `authorize` with the services that are here now, so that the router need not provide them. Its failure is a `false`. */
export const withServices = <Request, R>(
  authorize: (request: Request, context: HookContext) => HookResult<unknown, R>
) =>
  Effect.map(
    Effect.context<Exclude<R, Scope.Scope>>(),
    (services) =>
      (request: Request): Effect.Effect<unknown> =>
        runHook((context) => authorize(request, context)).pipe(
          Effect.scoped,
          Effect.catchDefect((error) =>
            Effect.as(Effect.logWarning(asText(`authorize threw: ${messageOf(error)}`)), false)
          ),
          withPrivateSpans,
          Effect.provideContext(services),
          Effect.orElseSucceed(() => false)
        )
  )
