import { Cost, Latency, type Report } from "effect-duplex/history"
import { dollars, latencyText } from "#replay/sideBySide"

/** Figures across calls. */
export const totalsOf = (reports: ReadonlyArray<Pick<Report.Report, "latenciesMs" | "costUsd">>) => ({
  calls: reports.length,
  latency: Latency.percentiles(reports.flatMap((report) => report.latenciesMs)),
  costUsd: Cost.total(reports.map((report) => report.costUsd))
})

export const totalsLine = (heading: string, { costUsd, latency }: ReturnType<typeof totalsOf>) =>
  `${heading.padEnd(14)} latency: ${latencyText(latency)}; cost: ${dollars(costUsd)}`
