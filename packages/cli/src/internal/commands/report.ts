import { Effect } from "effect"
import { Comparison } from "effect-duplex/replay"
import type { Given } from "../usage.ts"
import { loadPrices, printReport, reportOn } from "../reports.ts"
import { openRecordings } from "../store.ts"
import { print, printJson } from "../terminal.ts"
import { totalsLine, totalsOf } from "../totals.ts"
import { reportLines } from "../wording.ts"

const read = Effect.fnUntraced(function* (given: Given<"report">) {
  const [open, prices] = [yield* openRecordings(given.store, given.recordings), yield* loadPrices(given.prices)]
  return yield* Effect.forEach(given.recordings.map(open), (log) =>
    Effect.zipWith(reportOn(log, prices), log.notes ?? Effect.succeed([]), (report, notes) => ({
      report: notes.length === 0 ? report : { ...report, notes },
      place: log.place
    }))
  )
}, Effect.scoped)

export const report = Effect.fnUntraced(function* (given: Given<"report">) {
  const found = yield* read(given)
  if (found.length === 1 && found[0] !== undefined) {
    return yield* printReport(found[0].report, found[0].place, given.json)
  }
  const reports = found.map((each) => each.report)
  const totals = totalsOf(reports)
  yield* given.json
    ? printJson({ reports, totals })
    : print([
        ...found.flatMap((each) => [...reportLines(each.report, each.place), ""]),
        totalsLine(`${totals.calls} calls`, totals)
      ])
})

export const compare = Effect.fnUntraced(function* (given: Given<"compare">) {
  const [before, after] = yield* read(given)
  if (before === undefined || after === undefined) return
  const comparison = Comparison.make(before.report, after.report)
  yield* given.json ? printJson(comparison) : print(Comparison.format(comparison, { width: process.stdout.columns }))
})
