import { Effect, Option, Predicate, Result } from "effect"
import * as HttpServerResponse from "effect/http/HttpServerResponse"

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
