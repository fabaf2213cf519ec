import { Cause, Deferred, Effect, Exit, Option, Predicate } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import { runHook } from "#common/hook"
import { excerpt } from "#common/text"
import type { Policy, Verdict } from "../../Policy.ts"
import { checkDuration, sessionError } from "#protocol/checks"
import { type Bounds } from "../base/limits.ts"
import { detailOf } from "./failures.ts"
import type { makeWorkers } from "./hostCode.ts"

export interface Denial {
  readonly reason: string
  readonly detail?: string
}

/** Anything but a plain yes is a no. */
const denialOf = (verdict: Verdict | undefined): Denial | undefined => {
  if (verdict?.type === "allow") return undefined
  return { reason: Predicate.isString(verdict?.reason) ? excerpt(verdict.reason, 2000) : "The call was not allowed" }
}

const unchecked = (cause: Cause.Cause<unknown>): Denial => ({
  reason: "The call was not run, because it could not be checked",
  detail: detailOf(cause)
})

/** Puts calls to the policy, and to a person if the policy asks for one. */
export const makeGate = (policy: Policy | undefined, bounds: Bounds, workers: ReturnType<typeof makeWorkers>) => {
  const awaiting = new Map<string, Deferred.Deferred<Verdict>>()

  const askPerson = Effect.fnUntraced(function* (callId: string, timeoutMs: number, onAsk: Effect.Effect<void>) {
    const verdict = Deferred.makeUnsafe<Verdict>()
    awaiting.set(callId, verdict)
    const given = yield* Effect.andThen(onAsk, Deferred.await(verdict)).pipe(
      Effect.timeoutOption(timeoutMs),
      Effect.ensuring(Effect.sync(() => awaiting.delete(callId)))
    )
    return Option.isSome(given) ? denialOf(given.value) : { reason: "No one approved the call in time" }
  })

  return {
    /** Why the call may not run, if it may not. */
    check: Effect.fnUntraced(
      function* (call: ToolCall, needsApproval: boolean, onAsk: Effect.Effect<void>) {
        const askIfNeeded = needsApproval ? askPerson(call.callId, bounds.approvalTimeout, onAsk) : Effect.undefined
        if (policy === undefined) return yield* askIfNeeded
        const exit = yield* workers.attempt(
          runHook((context) => policy(structuredClone(call), context)),
          bounds.toolTimeout
        )
        if (exit === undefined) return unchecked(Cause.fail(`The policy took over ${bounds.toolTimeout} ms`))
        if (Exit.isFailure(exit)) return unchecked(exit.cause)
        const decision = exit.value
        if (!["allow", "deny", "ask"].includes(decision?.type)) {
          return unchecked(Cause.fail("The policy must give Policy.allow, Policy.deny or Policy.ask"))
        }
        if (decision.type !== "ask") return denialOf(decision) ?? (yield* askIfNeeded)
        const timeoutMs = yield* checkDuration("The approval's timeout", decision.timeout ?? bounds.approvalTimeout)
        return yield* askPerson(call.callId, timeoutMs, onAsk)
      },
      Effect.catch((error) => Effect.succeed(unchecked(Cause.fail(error))))
    ),
    decide: (callId: string, verdict: Verdict) =>
      Effect.suspend(() => {
        const waiting = awaiting.get(callId)
        return waiting !== undefined && Deferred.doneUnsafe(waiting, Exit.succeed(verdict))
          ? Effect.void
          : Effect.fail(sessionError("NotFound", `No call ${callId} is waiting for a decision`))
      })
  }
}
