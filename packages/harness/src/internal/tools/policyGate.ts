import { Cause, Deferred, Effect, Exit, Option, Predicate } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import { runHook } from "#common/hook"
import { excerpt } from "#common/text"
import type { Verdict } from "../../Policy.ts"
import { checkDuration, sessionError } from "#protocol/checks"
import { detailOf } from "./failures.ts"
import type { Workers } from "./hostCode.ts"
import type { Toolbox } from "./toolbox.ts"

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

/** What a call that may need a person's verdict comes with. */
interface Asking {
  readonly call: ToolCall
  readonly needsApproval: boolean
  readonly onAsk: Effect.Effect<void>
}

/** By call id, the verdicts that a person has yet to give. */
export type Awaited = Map<string, Deferred.Deferred<Verdict>>

const askPerson = Effect.fnUntraced(function* (awaited: Awaited, { call, onAsk }: Asking, timeoutMs: number) {
  const verdict = Deferred.makeUnsafe<Verdict>()
  awaited.set(call.callId, verdict)
  const given = yield* Effect.andThen(onAsk, Deferred.await(verdict)).pipe(
    Effect.timeoutOption(timeoutMs),
    Effect.ensuring(Effect.sync(() => awaited.delete(call.callId)))
  )
  return Option.isSome(given) ? denialOf(given.value) : { reason: "No one approved the call in time" }
})

/** Puts a call to the policy, and to a person if the policy asks for one. It gives why the call may not run, if it may not. */
export const checkPolicy = Effect.fnUntraced(
  function* (
    parts: { readonly toolbox: Toolbox; readonly workers: Workers; readonly awaited: Awaited },
    asking: Asking
  ) {
    const { awaited, toolbox, workers } = parts
    const { bounds, policy } = toolbox
    const askIfNeeded = asking.needsApproval ? askPerson(awaited, asking, bounds.approvalTimeout) : Effect.undefined
    if (policy === undefined) return yield* askIfNeeded
    const exit = yield* workers.attempt(
      runHook((context) => policy(structuredClone(asking.call), context)),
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
    return yield* askPerson(awaited, asking, timeoutMs)
  },
  Effect.catch((error) => Effect.succeed(unchecked(Cause.fail(error))))
)

export const decide = (awaited: Awaited, callId: string, verdict: Verdict) =>
  Effect.suspend(() => {
    const waiting = awaited.get(callId)
    return waiting !== undefined && Deferred.doneUnsafe(waiting, Exit.succeed(verdict))
      ? Effect.void
      : Effect.fail(sessionError("NotFound", `No call ${callId} is waiting for a decision`))
  })
