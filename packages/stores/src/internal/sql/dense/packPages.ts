import { Effect } from "effect"
import { storeError } from "../../contract.ts"
import type { Sql } from "../dialect.ts"
import type { Bucket } from "./bucket.ts"
import { unpack } from "./packs.ts"
import { unsqueeze } from "./squeeze.ts"

const pagePacks = 200

/** A page ends with the pack that takes it past this. */
const pageBytes = 4 * 1024 * 1024

interface PackRow {
  readonly first_sequence: number
  readonly records: string
  readonly pcm: Uint8Array | null
  readonly object: string | null
  readonly object_from: number
  readonly object_to: number
}

const recordsOf = Effect.fnUntraced(function* (pack: PackRow, bucket: Bucket | undefined) {
  const { first_sequence: first, object, object_from: from, object_to: to, pcm, records } = pack
  if (bucket === undefined || object === null) return unpack(first, records, pcm)
  const changed = () => storeError("Damaged", `The audio in the object ${object} has changed`)
  return unpack(first, records, yield* Effect.mapError(unsqueeze(yield* bucket.range(object, from, to)), changed))
})

/** The packed records that follow `after`, with their samples if there is a `bucket` to ask for those that have moved. */
export const readPacks = Effect.fnUntraced(function* (sql: Sql, id: string, after: number, bucket: Bucket | undefined) {
  const packs = yield* sql<PackRow>`SELECT first_sequence, records, object, object_from, object_to,
      ${bucket === undefined ? sql`CAST(NULL AS BYTEA)` : sql`pcm`} AS pcm
    FROM duplex_packs WHERE session_id = ${id} AND last_sequence > ${after} AND last_sequence <= (
      SELECT MAX(last_sequence) FROM (
        SELECT last_sequence, sum(bytes) OVER (ORDER BY last_sequence ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
          SELECT last_sequence, bytes FROM duplex_packs WHERE session_id = ${id} AND last_sequence > ${after}
          ORDER BY last_sequence LIMIT ${pagePacks}
        ) AS sized
      ) AS summed WHERE earlier < ${pageBytes}
    ) ORDER BY last_sequence`
  const rows = yield* Effect.forEach(packs, (pack) => recordsOf(pack, bucket), { concurrency: 4 })
  return rows.flat().filter(({ sequence }) => sequence > after)
})
