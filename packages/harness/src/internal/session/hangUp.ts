import { Effect, Option } from "effect"
import { until } from "#audio/time"
import type { Session } from "../../Session.ts"
import type { Ending } from "./ending.ts"
import { Journal } from "../journal/Journal.ts"
import { checkDuration } from "../base/limits.ts"
import { isQuiet } from "../pauses.ts"
import { ProviderLink } from "../link/ProviderLink.ts"

/** A continuous model's last word is known only by the silence after it. */
const trailingSilenceMs = 800

export const makeHangUp = Effect.fnUntraced(function* (ending: Ending) {
  const journal = yield* Journal
  const link = yield* ProviderLink

  const hasBeenHeard = () =>
    link.provider().capabilities.outputLifecycle === "continuous"
      ? isQuiet(journal, trailingSilenceMs)
      : isQuiet(journal, 0) && journal.playout.unfinished(journal.now()).length === 0

  const hangUp: Session["hangUp"] = Effect.fnUntraced(function* (options) {
    const timeoutMs = yield* checkDuration("timeout", options?.timeout ?? "15 seconds")
    const cutsBefore = journal.memory.interruptions()
    const isCalledOff = () => options?.unlessInterrupted === true && journal.memory.interruptions() > cutsBefore
    yield* Effect.timeoutOption(
      until(Effect.sync(() => isCalledOff() || ending.refusal !== undefined || hasBeenHeard())),
      timeoutMs
    )
    return isCalledOff() ? Option.none() : Option.some(yield* ending.close(options?.reason ?? "hung_up"))
  })
  return hangUp
})
