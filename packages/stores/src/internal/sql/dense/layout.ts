import { Context, type Duration, Effect } from "effect"
import { checkDuration } from "#protocol/checks"
import { storeError, warn } from "../../contract.ts"
import type { Sql } from "../dialect.ts"
import { absentBucket, type BucketOptions, makeBucket } from "./bucket.ts"
import { moveEnded } from "./mover.ts"

export interface DenseOptions {
  /** Where the audio of ended calls moves to. Without one, it stays in the database. */
  readonly bucket?: BucketOptions | undefined
  /** How long after a call ends its audio may move, and how often the store looks for such calls. Default 1 minute. */
  readonly moveAfter?: Duration.Input | undefined
}

export const Dense = Context.Reference<DenseOptions | undefined>("effect-duplex/stores/Dense", {
  defaultValue: () => undefined
})

const longestPauseMs = 10 * 60_000

/** Gives the layout that was chosen, and moves audio for the scope. */
export const openLayout = Effect.fnUntraced(function* (sql: Sql) {
  const dense = yield* Dense
  if (dense?.bucket === undefined) return { isDense: dense !== undefined, bucket: absentBucket }
  const bucket = yield* makeBucket(dense.bucket)
  const afterMs = yield* Effect.mapError(checkDuration("moveAfter", dense.moveAfter ?? "1 minute"), ({ message }) =>
    storeError("Unavailable", message)
  )
  yield* moveEnded(sql, bucket, afterMs).pipe(
    Effect.catch((error) => warn("Audio is waiting to be moved", error)),
    Effect.ignoreCause({ log: "Warn" }),
    Effect.delay(Math.min(afterMs, longestPauseMs)),
    Effect.forever,
    Effect.forkScoped
  )
  return { isDense: true, bucket }
})
