import { Effect, Exit, Fiber, Result, type Schema, type Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { Call } from "../../Tool.ts"
import { invalid, sessionError } from "#protocol/checks"
import { type Failure, failureOf, timedOut } from "./failures.ts"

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
export class Workers {
  readonly #fibers = new Set<Fiber.Fiber<unknown, unknown>>()

  /**
   * The outcome of `effect`, or nothing if it took longer than `timeoutMs` and then `grace`, in which case it is
   * interrupted.
   */
  attempt<A, E, R>(effect: Effect.Effect<A, E, R>, timeoutMs: number, grace = Effect.void) {
    return Effect.acquireUseRelease(
      Effect.map(Effect.forkDetach(effect), (fiber) => {
        this.#fibers.add(fiber)
        fiber.addObserver(() => this.#fibers.delete(fiber))
        return fiber
      }),
      (fiber) => Effect.raceFirst(Fiber.await(fiber), Effect.as(Effect.delay(grace, timeoutMs), undefined)),
      (fiber) => Effect.sync(() => fiber.interruptUnsafe())
    )
  }

  /** Runs a handler or a task in a scope of its own. */
  run(
    work: Effect.Effect<unknown, unknown, Call | Scope.Scope>,
    call: Call["Service"],
    timeoutMs: number,
    grace?: Effect.Effect<void>
  ): Effect.Effect<Result.Result<unknown, Failure>> {
    const scoped = work.pipe(Effect.scoped, Effect.provideService(Call, call))
    return Effect.map(this.attempt(scoped, timeoutMs, grace), (exit) => {
      if (exit === undefined) return Result.fail(timedOut(timeoutMs))
      return Exit.isSuccess(exit) ? Result.succeed(exit.value) : Result.fail(failureOf(exit.cause))
    })
  }

  /** Interrupts everything, and waits for it to stop. */
  stop(): Effect.Effect<void> {
    return Effect.suspend(() => Fiber.interruptAll([...this.#fibers]))
  }
}
