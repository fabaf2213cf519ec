import { Deferred, Exit } from "effect"
import type { Cost } from "effect-duplex/history"
import type { EventBody } from "effect-duplex/protocol"
import { makeUsage, spentOn } from "#history/usage"

/** What all the runs have cost, with their personas and judges. */
export const makeSpending = (prices: Cost.Prices, maxUsd = Infinity) => {
  const usage = makeUsage(prices)
  const exceeded = Deferred.makeUnsafe<string>()
  let why: string | undefined
  return {
    /** Why no more may be spent, once that is so. */
    refusal: () => why,
    exceeded: Deferred.await(exceeded),
    add(event: EventBody<"usage" | "usage.duration">) {
      if (maxUsd === Infinity) return
      usage.add(event)
      const { unpriced, usd } = spentOn(usage.snapshot(), prices)
      if (usd === null) why ??= `There is a cap on cost, and no price for ${unpriced}`
      else if (usd > maxUsd) why ??= `The runs have cost $${usd.toFixed(4)}, and the cap is $${maxUsd}`
      if (why !== undefined) Deferred.doneUnsafe(exceeded, Exit.succeed(why))
    }
  }
}

export type Spending = ReturnType<typeof makeSpending>
