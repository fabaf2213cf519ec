import { Effect, Redacted } from "effect"
import type { PhoneError } from "../../PhoneError.ts"
import { phoneError } from "../errors.ts"
import { durable, isInDoubt, nextRequest, outcomeOf, record, settling, whileOpen } from "../requests.ts"
import { lastWords } from "./lastWords.ts"
import type { CallTether, LineParts } from "./tether.ts"

/** The longest that a carrier takes over a key or a wait. */
const msPerKey = 500

/** For a new stream to open after the keys. It may go to another node, which waits for the tool to finish here. */
const returnMs = 1500

export const sendKeys = Effect.fnUntraced(function* (
  { call, control, session }: LineParts,
  tether: CallTether,
  given: string | Redacted.Redacted,
  alone: <A>(effect: Effect.Effect<A, PhoneError>) => Effect.Effect<A, PhoneError>
): Effect.fn.Return<void, PhoneError> {
  const carrier = control.keys
  if (carrier === undefined) return yield* phoneError("Unsupported", `The carrier ${call.carrier} cannot send keys`)
  const keys: unknown = Redacted.isRedacted(given) ? Redacted.value(given) : given
  if (typeof keys !== "string" || !/^[\d*#w]{1,64}$/.test(keys)) {
    return yield* phoneError("InvalidInput", "The keys must be 1 to 64 of 0-9, * and #, with w for a wait")
  }
  const { earlier, ...ids } = yield* nextRequest(session, "send_keys")
  if (earlier !== undefined) return void (yield* outcomeOf(session, earlier))
  const { waitFor } = session.control

  const press = Effect.gen(function* () {
    const [stream, streams] = [yield* tether.current, tether.streams()]
    yield* durable(session)
    if (carrier.leaveStream) tether.sendAway("keys")
    yield* Effect.tapError(carrier.send(stream, keys), (error) =>
      Effect.sync(() => isInDoubt(error) || tether.sendAway(undefined))
    )
    if (carrier.leaveStream) {
      const isBack = waitFor(() => tether.streams() > streams)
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
