import { Cause, Context, Effect, Exit, Fiber, Option, Predicate, Schema, Scope, Stream } from "effect"
import { Harness, VoiceProvider } from "effect-duplex"
import { ProviderError, SessionError, type SessionEvent, StoreError } from "effect-duplex/protocol"
import { excerpt, messageOf } from "#common/text"
import { asSettings } from "#providers/attachedCall"
import { Carrier } from "../../Carrier.ts"
import type { PhoneCall } from "../../Line.ts"
import type { PhoneError } from "../../PhoneError.ts"
import { type Exchange, sessionIdOf } from "../carrier.ts"
import { phoneError } from "../errors.ts"
import type { BoundLine, LineSettings } from "../line/makeLine.ts"
import type { Sideband } from "../openCall.ts"
import { requestsOf, settle } from "../requests.ts"

/** For the store, the host's `agent` and `onSession`, and the vendor together. */
const openMs = 30_000

const { Record, String, Struct } = Schema

const decodeFacts = Schema.decodeUnknownOption(Struct({ from: String, to: String, parameters: Record(String, String) }))

/** Only the webhook told who called, so a call that is resumed has that from its log. */
const withFacts = (call: PhoneCall, first: SessionEvent | undefined): PhoneCall => ({
  ...call,
  ...Option.getOrUndefined(decodeFacts(first?.type === "session.started" ? first.metadata?.phone : undefined))
})

const reasons: Readonly<Record<string, PhoneError["reason"]["_tag"]>> = {
  AtCapacity: "LimitExceeded",
  Draining: "LimitExceeded",
  AlreadyExists: "InUse",
  WriterAlive: "InUse",
  Ended: "Ended",
  Timeout: "Timeout",
  Unavailable: "Unreachable"
}

const asPhoneError = (error: unknown): PhoneError => {
  if (Predicate.isTagged(error, "PhoneError")) return error as PhoneError
  const isOurs = error instanceof SessionError || error instanceof StoreError || error instanceof ProviderError
  const reason = (isOurs ? reasons[error.reason._tag] : undefined) ?? "Refused"
  const message = `The call has no session: ${excerpt(messageOf(error), 1000)}`
  return phoneError(reason, message, error instanceof ProviderError ? error.status : undefined)
}

/** Runs the calls whose audio the vendor has. They have no stream, so each lasts as long as its session. */
export const makeAttachedCalls = Effect.fnUntraced(function* (
  { control, onError }: LineSettings,
  open: (call: PhoneCall, sideband: Sideband) => Effect.Effect<BoundLine, unknown, Scope.Scope>
): Effect.fn.Return<Exchange["attach"], PhoneError, Carrier | Harness | VoiceProvider | Scope.Scope> {
  const [carrier, provider, { store }, parent] = [
    yield* Carrier,
    yield* VoiceProvider,
    yield* Harness,
    yield* Effect.scope
  ]
  if (carrier["~parts"].makeWire !== undefined) {
    return () => Effect.fail(phoneError("Unsupported", `The carrier ${carrier.id} has no calls to attach to`))
  }
  if (provider.attaches !== true) {
    const message = `The provider ${provider.id} cannot attach to the calls of ${carrier.id}: use OpenAiRealtime`
    return yield* phoneError("Unsupported", message)
  }

  const follow = Effect.fnUntraced(function* ({ session, tether }: BoundLine, call: PhoneCall) {
    const { reason } = yield* session.awaitEnd
    // Hang up after a storage error: unlike a carrier's stream, this call would not move to a healthy node.
    const end = reason === "storage_error" ? control.hangUp(call.carrierCallId, false) : tether.ended
    yield* Effect.uninterruptible(Effect.catch(end, (error) => Effect.sync(() => onError(error))))
  })

  const join = (line: BoundLine, call: PhoneCall) => {
    const { session } = line
    const { ending, journal } = session["~parts"]
    ending.beforeCallEnd = () => {
      const request = journal.state.phone.occupiedBy()
      if (request !== undefined) settle(session, request.asked, { outcome: "caller_left" })
      const last = requestsOf(session).at(-1)?.settled
      return last?.action === "transfer" && last.outcome === "answered" ? "transferred" : undefined
    }
    line.onStream({ call, isGenuine: Effect.succeed(true), close() {} })
  }

  const start = Effect.fnUntraced(function* (...[given, accept]: Parameters<Exchange["attach"]>) {
    const first = yield* Stream.runHead(
      store.read(sessionIdOf(given.carrier, given.carrierCallId), { pcm: false })
    ).pipe(
      Effect.map(Option.getOrUndefined),
      Effect.catchReason("StoreError", "NotFound", () => Effect.undefined)
    )
    if (first !== undefined && accept !== undefined) return yield* phoneError("InUse", "The call has been answered")
    const call = withFacts(given, first)
    let press = (_key: string) => {}
    const settings = asSettings({ beforeAttach: accept ?? (() => Effect.void), onKey: (key) => press(key) })
    const line = yield* open(call, { settings, isRinging: accept !== undefined })
    press = line.press
    join(line, call)
    return { line, call }
  })

  const attach: Exchange["attach"] = Effect.fnUntraced(function* (given, accept) {
    const scope = yield* Scope.fork(parent)
    const close = Scope.close(scope, Exit.void)
    const { call, line } = yield* Scope.provide(start(given, accept), scope).pipe(
      Effect.timeoutOrElse({
        duration: openMs,
        orElse: () => phoneError("Timeout", `The call had no session within ${openMs / 1000} seconds`)
      }),
      Effect.onError(() => close),
      Effect.catchCause((cause) => asPhoneError(Cause.squash(cause)))
    )
    yield* Effect.forkIn(Effect.andThen(follow(line, call), close), parent)
    return line.session
  })

  // A call belongs to the phone. It neither stops with whoever asked for it, nor has their services, such as a tool's.
  const fork = Effect.runForkWith(Context.omit(Scope.Scope)(yield* Effect.context<never>()))
  return (call, accept) => Effect.suspend(() => Fiber.join(fork(attach(call, accept))))
})
