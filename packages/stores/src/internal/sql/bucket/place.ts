/**
 * Whether the bucket is the one that the audio was written to. Under a wrong URL every object seems to be deleted already.
 */
import { Effect } from "effect"
import { storeError } from "../../contract.ts"
import type { Sql } from "../dialect.ts"
import { persistently } from "../errors.ts"
import { makeMarks } from "../marks.ts"
import type { Bucket } from "./client.ts"

/** It holds the URL that audio was first moved to. A store of 0.2.0 has none until its next move. */
const markName = "bucket"

export const markPlace = (sql: Sql, { url }: Bucket) => makeMarks(sql).write(markName, url, { unlessThere: true })

/** A bucket that was moved or renamed is known by having other audio of the store. */
export const checkPlace = Effect.fnUntraced(function* (sql: Sql, bucket: Bucket) {
  const marked = yield* makeMarks(sql).read(markName)
  if (marked === bucket.url) return
  const [used] = yield* persistently(sql<{ object: string }>`SELECT object FROM duplex_packs WHERE object IS NOT NULL
    UNION ALL SELECT object FROM duplex_events WHERE object IS NOT NULL LIMIT 1`)
  if (used === undefined ? marked === undefined : (yield* bucket.range(used.object, 0, 1)) !== undefined) return
  return yield* storeError(
    "Unavailable",
    `The store's audio is not at ${bucket.url}${marked === undefined ? "" : `, and was written to ${marked}`}. ` +
      `Correct the URL, or if it is right, make it the text of the row "${markName}" in duplex_marks`
  )
})
