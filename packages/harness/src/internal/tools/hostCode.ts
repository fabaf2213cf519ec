import { Cause, Data, Effect, Exit, Fiber, Result, type Schema, type Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { cutUtf8, messageOf } from "#common/text"
import { Call } from "../../Tool.ts"
import { invalid, sessionError } from "../base/errors.ts"

/** `error` is what the model is told; `detail` is for the host alone. */
export interface Failure {
  readonly code: string
  readonly error: string
  readonly detail?: string
}

/** A failure that keeps its own code in the log. */
export class CodedFailure extends Data.TaggedError("effect-duplex/CodedFailure")<{
  readonly code: string
  readonly message: string
}> {}

const maxErrorBytes = 2000

export const detailOf = (cause: Cause.Cause<unknown>): string => cutUtf8(Cause.pretty(cause), 16_384)

export const failure = (code: string, error: string): Failure => ({ code, error: cutUtf8(error, maxErrorBytes) })

export const failureOf = (cause: Cause.Cause<unknown>): Failure => {
  const error = Cause.findError(cause)
  const told = Result.isSuccess(error)
    ? failure(error.success instanceof CodedFailure ? error.success.code : "failed", messageOf(error.success))
    : failure("defect", "It failed unexpectedly. It may or may not have had its effect.")
  return { ...told, detail: detailOf(cause) }
}

/** A handler's or a task's value, as the log and the model get it. */
export const resultOf = (value: unknown, maxBytes: number): Result.Result<Schema.Json, Failure> =>
  Result.mapError(toJson(value, maxBytes), ({ kind, message }) =>
    failure(kind === "too_large" ? "result_too_large" : "invalid_result", `It ran, but its result ${message}`)
  )

export const updateOf = (update: unknown, maxBytes: number): Effect.Effect<Schema.Json, SessionError> =>
  Effect.mapError(Effect.fromResult(toJson(update, maxBytes)), ({ kind, message }) =>
    kind === "too_large"
      ? sessionError("LimitExceeded", `The update ${message} (maxToolBytes)`)
      : invalid(`The update ${message}`)
  )

/**
 * Fibers for the host's code. They are not children of the fibers that wait for them, because a parent waits for its
 * children to stop, and code that refuses to stop must hold up neither its own timeout nor the session's close.
 */
export const makeWorkers = () => {
  const fibers = new Set<Fiber.Fiber<unknown, unknown>>()

  const fork = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.map(Effect.forkDetach(effect), (fiber) => {
      fibers.add(fiber)
      fiber.addObserver(() => fibers.delete(fiber))
      return fiber
    })

  /** The outcome of `effect`, or nothing if it took longer than `timeoutMs`, in which case it is interrupted. */
  const attempt = <A, E, R>(effect: Effect.Effect<A, E, R>, timeoutMs: number) =>
    Effect.acquireUseRelease(
      fork(effect),
      (fiber) =>
        Effect.timeoutOrElse(Fiber.await(fiber), { duration: timeoutMs, orElse: () => Effect.succeed(undefined) }),
      (fiber) => Effect.sync(() => fiber.interruptUnsafe())
    )

  return {
    fork,
    attempt,
    /** Runs a handler or a task in a scope of its own. */
    run: (work: Effect.Effect<unknown, unknown, Call | Scope.Scope>, call: Call["Service"], timeoutMs: number) =>
      Effect.map(
        attempt(work.pipe(Effect.scoped, Effect.provideService(Call, call)), timeoutMs),
        (exit): Result.Result<unknown, Failure> => {
          if (exit === undefined) {
            return Result.fail(
              failure("timeout", `It was stopped after ${timeoutMs} ms. It may or may not have had its effect.`)
            )
          }
          return Exit.isSuccess(exit) ? Result.succeed(exit.value) : Result.fail(failureOf(exit.cause))
        }
      ),
    /** Interrupts everything, and waits for it to stop. */
    stop: Effect.suspend(() => Fiber.interruptAll([...fibers]))
  }
}
