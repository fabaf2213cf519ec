/**
 * The filter of the list and the overview. It lives in the URL, so that it can be shared and gone back to.
 */
import { h } from "./dom.ts"

/** The start of a day of the browser's calendar, so many days from `from`. */
export const dayStart = (from: Date, days = 0) => new Date(from.getFullYear(), from.getMonth(), from.getDate() + days)

/** As a date field has it. */
const dayText = (day: Date) => new Date(day.getTime() - day.getTimezoneOffset() * 60_000).toISOString().slice(0, 10)

const dayOf = (text: string | null) => (text ? new Date(`${text}T00:00`) : undefined)

/** Both days are part of the period. */
export const periodOf = (chosen: URLSearchParams) => {
  const [first, last] = [dayOf(chosen.get("from")), dayOf(chosen.get("to"))]
  return { sinceMs: first?.getTime(), untilMs: last && dayStart(last, 1).getTime() }
}

/** The filter as the server takes it. */
export const queryOf = (chosen: URLSearchParams, period = periodOf(chosen)) => {
  const query = new URLSearchParams([...chosen].filter(([name]) => ["search", "failed", "after"].includes(name)))
  for (const [name, ms] of Object.entries(period)) if (ms !== undefined) query.set(name, `${ms}`)
  for (const field of (chosen.get("where") ?? "").split(/,(?=[^,=]*=)/)) {
    if (field.trim() !== "") query.append("where", field.trim())
  }
  return query
}

export const linkTo = (view: string, chosen: URLSearchParams, changes: Record<string, string | undefined> = {}) => {
  const entries = Object.entries<string | undefined>({ ...Object.fromEntries(chosen), after: undefined, ...changes })
  const query = new URLSearchParams(entries.filter((entry): entry is [string, string] => !!entry[1])).toString()
  return `#/${view}${query && `?${query}`}`
}

export const daysFrom = (first: Date, last: Date) => ({ from: dayText(first), to: dayText(last) })

/** The form, which stays as it is while its results change under it. */
export const makeFilters = (view: string) => {
  const fields = {
    search: h("input", { type: "search", dir: "auto", placeholder: "Words that were said", maxLength: 1000 }),
    where: h("input", { type: "search", dir: "auto", placeholder: "customer.id=42" }),
    from: h("input", { type: "date" }),
    to: h("input", { type: "date" })
  }
  const failed = h("input", { type: "checkbox" })
  const [today, yesterday, weekAgo] = [0, -1, -6].map((days) => dayStart(new Date(), days)) as [Date, Date, Date]
  const shortcuts = Object.entries({
    "Failed today": { ...daysFrom(today, today), failed: "1" },
    "Failed yesterday": { ...daysFrom(yesterday, yesterday), failed: "1" },
    "Last 7 days": daysFrom(weekAgo, today),
    "No filter": {}
  }).map(([text, changes]) => h("a", { className: "button", href: linkTo(view, new URLSearchParams(), changes) }, text))
  const label = (text: string, input: HTMLElement, className = "") => h("label", className, h("span", {}, text), input)
  const form = h(
    "form",
    { className: "panel filters", role: "search" },
    label("Search", fields.search, "wide"),
    label("Metadata", fields.where, "wide"),
    label("From", fields.from),
    label("To", fields.to),
    h("label", "check", failed, "Only failed"),
    h("button", "primary", "Find"),
    h("div", "actions", ...shortcuts)
  )
  const apply = (event: Event) => {
    event.preventDefault()
    const values = Object.entries(fields).map(([name, input]) => [name, input.value.trim()])
    location.hash = linkTo(view, new URLSearchParams(), {
      ...Object.fromEntries(values),
      failed: failed.checked ? "1" : ""
    })
  }
  form.onsubmit = failed.onchange = fields.from.onchange = fields.to.onchange = apply

  return {
    element: form,
    show(chosen: URLSearchParams) {
      for (const [name, input] of Object.entries(fields)) {
        // Setting a date field, even to its own value, would disturb someone who is typing in it.
        if (input.value !== (chosen.get(name) ?? "")) input.value = chosen.get(name) ?? ""
      }
      failed.checked = chosen.has("failed")
    }
  }
}
