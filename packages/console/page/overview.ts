import type { Figures, Overview } from "../src/internal/overview.ts"
import { get, poll } from "./api.ts"
import { figure, h, makeNoticeBoard, panel, row, scroller, sync, table } from "./dom.ts"
import { daysFrom, dayStart, linkTo, makeFilters, periodOf, queryOf } from "./filters.ts"
import { counted, dollars, duration } from "./format.ts"

const measures: ReadonlyArray<{
  readonly name: string
  readonly tone: string
  readonly of: (figures: Figures) => number | null
  readonly text: (value: number) => string
}> = [
  { name: "Calls", tone: "agent", of: ({ calls }) => calls, text: (count) => count.toLocaleString() },
  { name: "Failed calls", tone: "bad", of: ({ failed }) => failed, text: (count) => count.toLocaleString() },
  { name: "Median latency", tone: "caller", of: ({ latencyMs }) => latencyMs, text: duration },
  { name: "Dead air per call", tone: "tool", of: ({ deadAirMs }) => deadAirMs, text: duration },
  { name: "Cost per call", tone: "good", of: ({ costUsd }) => costUsd, text: dollars }
]

const textOf = ({ of, text }: (typeof measures)[number], figures: Figures) => {
  const value = of(figures)
  return value === null ? "unknown" : text(value)
}

const hourMs = 3_600_000

/** Hours for a day or two, and else days, or as many days as keep it to 60 steps. By default, the last 14 days. */
const edgesOf = (chosen: URLSearchParams) => {
  const { sinceMs: since, untilMs = dayStart(new Date(), 1).getTime() } = periodOf(chosen)
  const sinceMs = since ?? dayStart(new Date(untilMs), -14).getTime()
  const days = Math.round((untilMs - sinceMs) / (24 * hourMs))
  const edges: Array<number> = []
  for (let at = sinceMs; at < untilMs;) {
    edges.push(at)
    at = days <= 2 ? at + hourMs : dayStart(new Date(at), Math.ceil(days / 60)).getTime()
  }
  const format: Intl.DateTimeFormatOptions =
    days <= 2 ? { weekday: "short", hour: "numeric" } : { month: "short", day: "numeric" }
  return {
    edges: [...edges, untilMs],
    sinceMs,
    untilMs,
    label: (ms: number) => new Date(ms).toLocaleString(undefined, format)
  }
}

interface Chart {
  readonly name: string
  readonly tone: string
  readonly top: string
  readonly bars: ReadonlyArray<{ readonly share: number; readonly label: string; readonly title: string }>
}

const chartOf = ({ bars, name, tone, top }: Chart) =>
  panel(
    name,
    h("p", "axis", top),
    h(
      "div",
      { className: `bars ${tone}`, role: "img", ariaLabel: `${name} over time. The table below has the figures.` },
      ...bars.map(({ share, title }) => h("div", { title }, h("i", { style: `height:${100 * share}%` })))
    ),
    h("p", "axis", h("span", {}, bars[0]?.label), h("span", {}, bars.at(-1)?.label))
  )

const summaryOf = (whole: Figures) => {
  const details = [
    "in this period",
    whole.calls === 0 ? "" : `${((100 * whole.failed) / whole.calls).toFixed(1)}% of calls`,
    whole.slowLatencyMs === null ? "no answer to speech" : `p95 ${duration(whole.slowLatencyMs)}`,
    "in waits of a second or more",
    whole.costUsd === null ? "no known price" : `about ${dollars(whole.costUsd * whole.calls)} in all`
  ]
  return measures.map((measure, at) => [measure.name, textOf(measure, whole), details[at] ?? ""])
}

export const makeOverviewPage = () => {
  const [filters, problem] = [makeFilters("overview"), makeNoticeBoard()]
  const [basis, figures, charts, rows] = [h("p", "dim"), h("dl", "figures"), h("div", "charts"), h("tbody")]
  const numbers = scroller("Figures", "wide", table(["From", ...measures.map(({ name }) => name)], rows))
  const body = h("div", "stack", figures, charts, h("details", "panel", h("summary", {}, "As a table"), numbers))

  const show = (signal: AbortSignal, chosen: URLSearchParams) => {
    const { edges, label, ...period } = edgesOf(chosen)
    filters.show(chosen)
    body.hidden = true
    basis.textContent = "Reading the calls…"

    const step = async () => {
      const query = `${queryOf(chosen, period).toString()}&edges=${edges.join()}`
      const { hasMore, isReading, steps, whole } = await get<Overview & { hasMore: boolean }>(
        `overview?${query}`,
        signal
      )
      body.hidden = false
      basis.textContent = [
        hasMore && `Only the newest ${counted(whole.calls, "call")} are counted.`,
        `Latency, dead air and cost are from ${whole.read.toLocaleString()} of ${counted(whole.calls, "call")}${isReading ? " so far" : ""}.`
      ]
        .filter(Boolean)
        .join(" ")
      sync(figures, summaryOf(whole), figure)
      const drawn = measures.map((measure): Chart => {
        const most = Math.max(0, ...steps.map((each) => measure.of(each) ?? 0))
        const bars = steps.map((each) => ({
          share: (measure.of(each) ?? 0) / (most || 1),
          label: label(each.startMs),
          title: `${label(each.startMs)}: ${textOf(measure, each)}`
        }))
        const top = steps.some((each) => measure.of(each) !== null) ? measure.text(most) : "unknown"
        return { name: measure.name, tone: measure.tone, top, bars }
      })
      sync(charts, drawn, chartOf)
      const lines = steps.map((each, at) => ({ ...each, endMs: edges[at + 1] ?? each.startMs }))
      sync(rows, lines, (each) => {
        const href = linkTo("calls", chosen, daysFrom(new Date(each.startMs), new Date(each.endMs - 1)))
        return row(h("a", { href }, label(each.startMs)), ...measures.map((measure) => textOf(measure, each)))
      })
      return isReading ? 400 : 30_000
    }
    void poll(signal, step, (found) => problem.show(found?.message))
  }

  const heading = h("div", "heading", h("div", {}, h("h1", {}, "Overview"), basis))
  return { show, element: h("div", "stack", heading, filters.element, problem.element, body) }
}
