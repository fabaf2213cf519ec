import { Effect, Stream } from "effect"
import type { SessionSummary } from "effect-duplex"
import { Search } from "effect-duplex/stores"
import { excerpt } from "#common/text"
import { partyPath, plainNumber } from "#history/search/party"
import type { Given } from "../usage.ts"
import { openExisting } from "../store.ts"
import { note, print, printJson } from "../terminal.ts"
import { brief, seconds } from "../wording.ts"

/** Every row is as wide as the widest. */
const maxCellBytes = 400

const endOf = ({ endReason, failedNotes = [], locked, problem }: SessionSummary) =>
  [
    problem ?? endReason ?? "not ended",
    ...(locked === undefined || locked === problem ? [] : [locked]),
    ...failedNotes.map((name) => `hook ${name} failed`)
  ].join(", ")

const cells = ({ durationMs, metadata, provider, sessionId, startedAtMs, ...rest }: SessionSummary) => [
  sessionId,
  new Date(startedAtMs ?? NaN).toJSON()?.replace(/\.\d+/, "") ?? "-",
  durationMs === undefined ? "-" : seconds(durationMs),
  excerpt(provider ?? "-", maxCellBytes),
  excerpt(endOf({ sessionId, ...rest }), maxCellBytes),
  metadata === undefined ? "" : brief(metadata)
]

const table = (rows: ReadonlyArray<ReadonlyArray<string>>) => {
  const widths: Array<number> = []
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)))
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0)
  return rows.map((row) => row.map(pad).join("  ").trimEnd())
}

const isGiven = (value: unknown) =>
  typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== undefined

export const sessions = Effect.fnUntraced(function* ({ json, limit, store, ...filter }: Given<"sessions">) {
  const { place, services } = yield* openExisting(store)
  const party = filter.metadata[partyPath]
  const metadata = party?.startsWith("+") ? { ...filter.metadata, [partyPath]: plainNumber(party) } : filter.metadata
  const found = yield* Search.all({ ...filter, metadata }).pipe(
    Stream.take(limit ?? Infinity),
    Stream.runCollect,
    Effect.provideContext(services)
  )
  if (json) return yield* printJson(found)
  if (found.length === 0) {
    const isFiltered = Object.values(filter).some(isGiven)
    return yield* note(
      isFiltered ? `No session in ${place} matches.` : `There are no sessions in ${place}. Hold one with: duplex run`
    )
  }
  const last = found.some((each) => each.metadata !== undefined) ? "METADATA" : ""
  yield* print(table([["ID", "STARTED", "LENGTH", "PROVIDER", "END", last], ...found.map(cells)]))
})
