import { endingText } from "#history/endings"
import type { CallsPage } from "../src/internal/finding.ts"
import { get, poll } from "./api.ts"
import { h, makeNoticeBoard, row, sync, table } from "./dom.ts"
import { linkTo, makeFilters, queryOf } from "./filters.ts"
import { counted, date, duration, statusBadge } from "./format.ts"

const rowOf = (call: CallsPage["calls"][number]) => {
  const { endReason: reason, node } = call
  const detail = node === undefined ? reason !== undefined && endingText(reason) : `on ${node}`
  return row(
    h("a", { href: `#/calls/${call.sessionId}` }, call.sessionId),
    date(call.startedAtMs),
    call.durationMs !== undefined && duration(call.durationMs),
    call.provider,
    h(
      "span",
      "outcome",
      statusBadge({ ...call, reason, isDamaged: call.problem !== undefined }),
      h("span", "dim", detail)
    )
  )
}

export const makeCallsPage = () => {
  const [filters, problem, rows] = [makeFilters("calls"), makeNoticeBoard(), h("tbody")]
  const total = h("p", { className: "dim", role: "status" })
  const pager = h("nav", { className: "actions", ariaLabel: "Pages" })
  const list = h("div", "panel calls", table(["Call", "Started", "Length", "Provider", "Status"], rows))
  const empty = h("p", "panel empty")
  const heading = h("div", "heading", h("div", {}, h("h1", {}, "Calls"), total), pager)

  const show = (signal: AbortSignal, chosen: URLSearchParams) => {
    const query = queryOf(chosen).toString()
    filters.show(chosen)
    list.hidden = empty.hidden = true
    total.textContent = "Counting…"
    empty.textContent = chosen.size === 0 ? "No calls have been recorded yet." : "No call matches."

    const step = async () => {
      const { calls, next } = await get<CallsPage>(`calls?${query}`, signal)
      empty.hidden = !(list.hidden = calls.length === 0)
      sync(
        rows,
        calls.map((call) => ({ ...call, durationMs: call.live ? undefined : call.durationMs })),
        rowOf
      )
      const links = [
        ...(chosen.has("after") ? [{ text: "← Newest", href: linkTo("calls", chosen) }] : []),
        ...(next
          ? [{ text: "Older →", href: linkTo("calls", chosen, { after: `${next.startedAtMs}~${next.sessionId}` }) }]
          : [])
      ]
      sync(pager, links, ({ href, text }) => h("a", { className: "button", href }, text))
      // Counting costs more than a page does, so it is done only when the newest call has changed.
      if (newest !== (calls[0]?.sessionId ?? "") && performance.now() >= countsAtMs) {
        const found = await get<{ total: number; hasMore: boolean }>(`total?${query}`, signal)
        total.textContent = `${found.hasMore ? "More than " : ""}${counted(found.total, "call")}`
        newest = calls[0]?.sessionId ?? ""
        countsAtMs = performance.now() + 2 * found.total
      }
      return 3000
    }
    let [newest, countsAtMs] = [undefined as string | undefined, 0]
    void poll(signal, step, (found) => {
      problem.show(found?.message)
      if (found !== undefined && newest === undefined) total.textContent = ""
    })
  }

  return { show, element: h("div", "stack", heading, filters.element, problem.element, list, empty) }
}
