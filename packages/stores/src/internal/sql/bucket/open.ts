import { Context, type Duration, Effect } from "effect"
import { checkDuration } from "#protocol/checks"
import { storeError, warn } from "../../contract.ts"
import type { Sql } from "../dialect.ts"
import { absentBucket, type BucketOptions, makeBucket } from "./client.ts"
import { moveEnded } from "./mover.ts"

export interface DenseOptions {
  /** Where the audio of ended calls moves to. Without one, it stays in the database. */
  readonly bucket?: BucketOptions | undefined
  /** How long after a call ends its audio may move, and how often the store looks for such calls. Default 1 minute. */
  readonly moveAfter?: Duration.Input | undefined
}

export const Moves = Context.Reference<DenseOptions>("effect-duplex/stores/Moves", {
  defaultValue: () => ({})
})

const longestPauseMs = 10 * 60_000

/** Gives the bucket, and moves audio to it for the scope. */
export const openBucket = Effect.fnUntraced(function* (sql: Sql) {
  const { bucket: options, moveAfter = "1 minute" } = yield* Moves
  if (options === undefined) return absentBucket
  const bucket = yield* makeBucket(options)
  const afterMs = yield* Effect.mapError(checkDuration("moveAfter", moveAfter), ({ message }) =>
    storeError("Unavailable", message)
  )
  yield* moveEnded(sql, bucket, afterMs).pipe(
    Effect.catch((error) => warn("Audio is waiting to be moved", error)),
    Effect.ignoreCause({ log: "Warn" }),
    Effect.delay(Math.min(afterMs, longestPauseMs)),
    Effect.forever,
    Effect.forkScoped
  )
  return bucket
})
