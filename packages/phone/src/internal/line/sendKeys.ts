import { Effect, Redacted } from "effect"
import { type PhoneError, phoneError } from "../../PhoneError.ts"
import { durable, nextRequest, outcomeOf, record, settling, whileOpen } from "../requests.ts"
import { lastWords } from "./lastWords.ts"
import type { LineParts, Streams } from "./streams.ts"

/** The longest that a carrier takes over a key or a wait. */
const msPerKey = 500

/** For a new stream to open after the keys. It may go to another node, which waits for the tool to finish here. */
const returnMs = 1500

export const sendKeys = Effect.fnUntraced(function* (
  { alone, call, carrier: { keys: carrier }, session }: LineParts,
  streams: Streams,
  given: string | Redacted.Redacted
): Effect.fn.Return<void, PhoneError> {
  if (carrier === undefined) return yield* phoneError("Unsupported", `The carrier ${call.carrier} cannot send keys`)
  const keys: unknown = Redacted.isRedacted(given) ? Redacted.value(given) : given
  if (typeof keys !== "string" || !/^[\d*#w]{1,64}$/.test(keys)) {
    return yield* phoneError("InvalidInput", "The keys must be 1 to 64 of 0-9, * and #, with w for a wait")
  }
  const { earlier, ...ids } = yield* nextRequest(session, "send_keys")
  if (earlier !== undefined) return void (yield* outcomeOf(session, earlier))
  const { waitFor } = session.control

  const press = Effect.gen(function* () {
    const [stream, before] = [yield* streams.current, streams.count]
    yield* durable(session)
    if (carrier.leaveStream) streams.sentAway = "keys"
    yield* Effect.tapError(carrier.send(stream, keys), (error) =>
      Effect.sync(() => error.isInDoubt || (streams.sentAway = undefined))
    )
    if (carrier.leaveStream) {
      const isBack = waitFor(() => streams.count > before)
      yield* Effect.timeoutOption(isBack, keys.length * msPerKey + returnMs)
    }
    return { outcome: "sent" }
  })

  const ask = Effect.gen(function* () {
    yield* whileOpen(session, lastWords(session))
    const asked = yield* record(session, { action: "send_keys", count: keys.replaceAll("w", "").length }, ids)
    session.control.stopHold()
    yield* settling(session, asked, whileOpen(session, press))
  })
  yield* alone(ask)
})
