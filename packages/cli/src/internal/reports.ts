import { Effect, Schema, type Stream } from "effect"
import { Cost, Fold, Report } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import { publishedPrices } from "effect-duplex/replay"
import { cannot, readAs } from "./files.ts"
import { note, print, printJson } from "./terminal.ts"
import { reportLines } from "./wording.ts"

const PriceTable = Schema.Record(Schema.String, Cost.Price)

export const loadPrices = Effect.fnUntraced(function* (path: string | undefined) {
  return path === undefined ? publishedPrices : Cost.table(yield* readAs(path, PriceTable), publishedPrices)
})

export const reportOn = <E>(
  { place, skimmed }: { readonly skimmed: Stream.Stream<SessionEvent, E>; readonly place: string },
  prices: Cost.Prices
) =>
  Effect.filterOrFail(
    Fold.run(() => Report.make({ prices }), skimmed),
    (report) => report.sessionId !== "",
    () => cannot("report on", place, "it holds no session")
  )

export const printReport = (report: Report.Report, place: string, json: boolean) =>
  json ? Effect.andThen(printJson(report), note(`Log: ${place}`)) : print(reportLines(report, place))
