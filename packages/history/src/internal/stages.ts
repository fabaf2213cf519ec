import type { Fold } from "../Fold.ts"
import { type Percentiles, percentiles } from "../Latency.ts"

/** How long answers waited for one stage of a provider that is made of several. */
export interface StageTiming extends Percentiles {
  readonly stage: string
  readonly model?: string | undefined
}

/** In the order in which they first ran. */
export const makeStages = (): Fold<ReadonlyArray<StageTiming>> => {
  const stages = new Map<string, { readonly model: string | undefined; readonly durationsMs: Array<number> }>()
  return {
    add(event) {
      if (event.type !== "stage.completed") return
      const stage = stages.get(event.stage) ?? { model: event.model, durationsMs: [] }
      stage.durationsMs.push(event.durationMs)
      stages.set(event.stage, stage)
    },
    snapshot: () =>
      [...stages].flatMap(([stage, { durationsMs, model }]) => {
        const timing = percentiles(durationsMs)
        return timing === null ? [] : [{ stage, model, ...timing }]
      })
  }
}
