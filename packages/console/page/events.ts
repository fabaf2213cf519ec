import type { EventsPage } from "../src/internal/routes.ts"
import { get, problemOf } from "./api.ts"
import { h, panel, scroller, sync } from "./dom.ts"
import { clock } from "./format.ts"

const pageSize = 200

/** What every record has, and a summary line leaves out. */
const envelope = new Set("id type sessionId sequence recordedAtMs sessionTimeMs correlationId causationId".split(" "))

/** The log, less its audio, with a filter. */
export const makeEventList = (sessionId: string, signal: AbortSignal) => {
  const filter = h("input", {
    type: "search",
    placeholder: "Filter, such as tool or error",
    ariaLabel: "Filter events"
  })
  const list = scroller("Events", "events")
  const count = h("span", { className: "dim", role: "status" })
  const moves = { First: () => 0, Earlier: () => from - pageSize, Later: () => from + pageSize, Last: () => Infinity }
  const turnTo = (to: number) => {
    from = Math.max(0, Math.min(to, Math.floor((total - 1) / pageSize) * pageSize))
    list.scrollTop = 0
    void refresh()
  }
  const buttons = Object.entries(moves).map(([text, to]) => h("button", { onclick: () => turnTo(to()) }, text))
  const pager = h("div", { className: "actions", hidden: true }, ...buttons)
  let from = 0
  let total = 0
  let asked = 0

  const refresh = async () => {
    const mine = ++asked
    try {
      const { events, matches } = await get<EventsPage>(
        `calls/${sessionId}/events?${new URLSearchParams({ filter: filter.value, from: `${from}`, limit: `${pageSize}` })}`,
        signal
      )
      if (mine !== asked) return
      total = matches
      pager.hidden = matches <= pageSize
      count.textContent = pager.hidden ? `${matches}` : `${from + 1} to ${from + events.length} of ${matches}`
      sync(list, events, (event) => {
        const { sessionTimeMs, type } = event
        const fields = Object.fromEntries(Object.entries(event).filter(([name]) => !envelope.has(name)))
        const summary = h(
          "summary",
          {},
          h("span", "time", clock(sessionTimeMs)),
          h("b", /error|failed/.test(type) ? "bad" : "", type),
          h("span", "dim", JSON.stringify(fields).slice(1, -1).slice(0, 200))
        )
        return h("details", {}, summary, h("pre", {}, JSON.stringify(event, null, 2)))
      })
    } catch (error) {
      count.textContent = problemOf(error).message
    }
  }
  filter.oninput = () => turnTo(0)
  return { refresh, element: panel("Events", h("div", "controls", filter, count), list, pager) }
}
