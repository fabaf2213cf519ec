import { statfs } from "node:fs/promises"
import { Effect } from "effect"
import type { DiskOf } from "#stores/jsonl/room"

export const diskOf: DiskOf = (path) =>
  Effect.promise(() =>
    statfs(path).then(
      ({ bavail, blocks, bsize }) => ({ size: blocks * bsize, free: bavail * bsize }),
      () => undefined
    )
  )
