import { Effect, Stream } from "effect"
import type { SessionSummary } from "effect-duplex"
import { Search } from "effect-duplex/stores"
import type { Given } from "../usage.ts"
import { openStore } from "../store.ts"
import { note, print, printJson } from "../terminal.ts"
import { brief, seconds } from "../wording.ts"

const cells = ({ durationMs, endReason, metadata, problem, provider, sessionId, startedAtMs }: SessionSummary) => [
  sessionId,
  new Date(startedAtMs ?? NaN).toJSON()?.replace(/\.\d+/, "") ?? "-",
  durationMs === undefined ? "-" : seconds(durationMs),
  provider ?? "-",
  problem ?? endReason ?? "not ended",
  metadata === undefined ? "" : brief(metadata)
]

const table = (rows: ReadonlyArray<ReadonlyArray<string>>) => {
  const widths: Array<number> = []
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)))
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd()
  )
}

const isGiven = (value: unknown) =>
  typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== undefined

export const sessions = Effect.fnUntraced(function* ({ json, limit, store, ...filter }: Given<"sessions">) {
  const { services } = yield* openStore(store)
  const found = yield* Search.all(filter).pipe(
    Stream.take(limit ?? Infinity),
    Stream.runCollect,
    Effect.provideContext(services)
  )
  if (json) return yield* printJson(found)
  if (found.length === 0) {
    const place = store.includes("://") ? "the database" : store
    const isFiltered = Object.values(filter).some(isGiven)
    return yield* note(
      isFiltered ? `No session in ${place} matches.` : `There are no sessions in ${place}. Hold one with: duplex run`
    )
  }
  const last = found.some((each) => each.metadata !== undefined) ? "METADATA" : ""
  yield* print(table([["ID", "STARTED", "LENGTH", "PROVIDER", "END", last], ...found.map(cells)]))
})
