/**
 * The flags that pick recorded calls.
 */
import { Flag } from "effect/cli"
import { ageMs, optional, toggle } from "./flags.ts"

const isoTime = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)?)?$/

/** An age, or a date. One with no zone is in UTC, as the list shows it. */
const timeOf = (text: string): number => {
  const age = ageMs(text)
  if (age !== undefined) return Date.now() - age
  const [, day, time = "00:00", zone = "Z"] = isoTime.exec(text) ?? []
  // The parser would take 30 February for a day in March.
  const exists = day !== undefined && new Date(day).toJSON()?.startsWith(day)
  return exists ? Date.parse(`${day}T${time}${zone}`) : Number.NaN
}

const moment = (name: string, description: string) =>
  optional(
    Flag.String(name).pipe(
      Flag.filter(
        (text) => !Number.isNaN(timeOf(text)),
        () => "an age such as 1d or 12h, or a date such as 2026-03-01 or 2026-03-01T14:30Z"
      ),
      Flag.map(timeOf)
    ),
    description
  )

const pairOf = (given: string) =>
  [given.slice(0, Math.max(0, given.indexOf("="))), given.slice(given.indexOf("=") + 1)] as const

/** What the pairs should have been, if they are wrong. */
const expectedOf = (given: ReadonlyArray<string>) => {
  const keys = new Set<string>()
  for (const [key, value] of given.map(pairOf)) {
    if (key === "" || value === "") return "KEY=VALUE, such as customer.id=42"
    if (keys.has(key)) return `one value for ${key}`
    keys.add(key)
  }
  return ""
}

const fields = (name: string, description: string) =>
  Flag.String(name).pipe(
    Flag.withDescription(description),
    Flag.between(0, 32),
    Flag.filter((given) => expectedOf(given) === "", expectedOf),
    Flag.map((given) => Object.fromEntries(given.map(pairOf)))
  )

export const where = fields(
  "where",
  "KEY=VALUE: a field of the call's metadata, such as customer.id=42. It can be repeated"
)

export const filter = {
  sinceMs: moment("since", "Calls that started at this date or later, or within this age, such as 2026-03-01 or 1d"),
  untilMs: moment("until", "Calls that started before this date, or longer ago than this age"),
  metadata: where,
  notes: fields("note", "KEY=VALUE: a field of the call's notes, such as summary.outcome=booked. It can be repeated"),
  text: optional(Flag.String("search"), "Text that was said, or is in a note, in any letter case"),
  failed: Flag.map(
    toggle("failed", "Only calls that failed, whose log is damaged, or whose after-call hook failed"),
    (only) => only || undefined
  ),
  endReason: optional(Flag.String("end-reason"), "Calls that ended for this reason"),
  provider: optional(Flag.String("provider"), "Calls that used this provider"),
  agent: optional(Flag.String("handed-to"), "Calls that were handed to the agent of this name"),
  tool: optional(Flag.String("tool"), "Calls in which the model called this tool")
}
