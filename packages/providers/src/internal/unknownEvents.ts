import { excerpt } from "#common/text"
import type { Outbox } from "./wire.ts"

/** A vendor that makes up types without end must not fill the log. */
const maxTypes = 32

/** Ends the connection, since waiting on an endpoint that speaks another dialect would only leave the caller in silence. */
export const wrongDialect = (out: Outbox, what: string): void =>
  out.emit({ type: "provider.error", code: "unsupported_dialect", message: `The endpoint ${what}`, recoverable: false })

/** Gives what to call with the type of an event that has no handler. One that is not `ignored` is logged, once. */
export const makeUnknownEvents = (out: Outbox, ignored: RegExp) => {
  const seen = new Set<string>()
  return (given: string): void => {
    if (seen.size > maxTypes || ignored.test(given)) return
    const eventType = excerpt(given, 200)
    if (seen.has(eventType)) return
    seen.add(eventType)
    const note = seen.size > maxTypes ? { note: "Further unknown types are not logged" } : undefined
    out.emit({ type: "provider.diagnostic", diagnostic: { kind: "unknown_event", eventType, ...note } })
    if (/audio(?!.*transcri).*\.(delta|chunk)$/.test(eventType)) {
      wrongDialect(
        out,
        `sends audio as ${eventType}, in a newer dialect than this release knows: upgrade effect-duplex`
      )
    }
  }
}
