import { Cause, Context, Effect, Exit, Fiber, Option, Scope, Stream } from "effect"
import { Harness, type Session, VoiceProvider } from "effect-duplex"
import { ProviderError, SessionError, StoreError } from "effect-duplex/protocol"
import { excerpt, messageOf } from "#common/text"
import { phoneCallerIn } from "#history/phoneCaller"
import { asSettings } from "#providers/attachedCall"
import { Carrier } from "../Carrier.ts"
import type { PhoneCall } from "../Line.ts"
import { PhoneError, phoneError } from "../PhoneError.ts"
import { isLimit } from "./apology.ts"
import { sessionIdOf } from "./callLog.ts"
import { within } from "./checks.ts"
import { lastWords } from "./line/lastWords.ts"
import type { ActiveLine } from "./line/makeLine.ts"
import type { Sideband } from "./openCall.ts"
import { isTransferred, requestsOf, settle } from "./requests.ts"

/** For the store, the host's `agent` and `onSession`, and the vendor together. */
const openMs = 30_000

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
  if (error instanceof PhoneError) return error
  const isOurs = error instanceof SessionError || error instanceof StoreError || error instanceof ProviderError
  const reason = (isOurs ? reasons[error.reason._tag] : undefined) ?? "Refused"
  const message = `The call has no session: ${excerpt(messageOf(error), 1000)}`
  return phoneError(reason, message, error instanceof ProviderError ? error.status : undefined)
}

const sayingSorry = "The call has to end now. Call no tool. Say sorry and goodbye, in one short sentence."

/** Such a call has no voice but the model's. */
const apologise = (session: Session.Session) => {
  const { state, waitFor } = session.control
  const heard = Effect.andThen(
    waitFor(() => !state.isAnswerOwed),
    lastWords(session)
  )
  const said = Effect.andThen(session.requestTurn({ guidance: sayingSorry }), heard)
  return Effect.ignore(Effect.timeout(Effect.raceFirst(said, session.control.ending), "10 seconds"))
}

/** Runs the calls whose audio the vendor has. They have no stream, so each lasts as long as its session. */
export const makeAttachedCalls = Effect.fnUntraced(function* (
  open: (call: PhoneCall, sideband: Sideband) => Effect.Effect<ActiveLine, unknown, Scope.Scope>
): Effect.fn.Return<Carrier.Host["attach"], PhoneError, Carrier | Harness | VoiceProvider | Scope.Scope> {
  const [carrier, provider] = [yield* Carrier, yield* VoiceProvider]
  const [{ store }, parent] = [yield* Harness, yield* Effect.scope]
  if (carrier.vendorHasAudio !== true) {
    return () => Effect.fail(phoneError("Unsupported", `The carrier ${carrier.id} has no calls to attach to`))
  }
  if (provider.capabilities.attaches !== true) {
    const message = `The provider ${provider.id} cannot attach to the calls of ${carrier.id}: use OpenAiRealtime`
    return yield* phoneError("Unsupported", message)
  }

  // A call belongs to the phone. It neither stops with whoever asked for it, nor has their services, such as a tool's.
  const fork = Effect.runForkWith(Context.omit(Scope.Scope)(yield* Effect.context<never>()))

  const join = (line: ActiveLine, call: PhoneCall) => {
    const { session } = line
    const { state } = session.control
    session.control.beforeEnd(({ by, reason }) => {
      if (isLimit(reason)) return { lastWords: apologise(session) }
      if (reason !== "caller_hung_up" || by !== "client") return undefined
      if (state.openLineRequest !== undefined) settle(session, state.openLineRequest.asked, { outcome: "caller_left" })
      const last = requestsOf(session).at(-1)?.settled
      return last?.action === "transfer" && isTransferred(last.outcome) ? { reason: "transferred" } : undefined
    })
    line.onStream({ ...call, closeStream() {} })
  }

  const start = Effect.fnUntraced(function* (given: PhoneCall, accept?: Carrier.Accept) {
    const first = yield* Stream.runHead(store.read(sessionIdOf(given), { pcm: false })).pipe(
      Effect.map(Option.getOrUndefined),
      Effect.catchReason("StoreError", "NotFound", () => Effect.undefined)
    )
    if (first !== undefined && accept !== undefined) return yield* phoneError("InUse", "The call has been answered")
    // Only the webhook told who called, so a call that is resumed has that from its log.
    const call = { ...given, ...(first?.type === "session.started" && phoneCallerIn(first.metadata)) }
    let press = (_key: string) => {}
    const settings = asSettings({ beforeAttach: accept ?? (() => Effect.void), onKey: (key) => press(key) })
    const line = yield* open(call, { settings, isRinging: accept !== undefined })
    press = line.press
    join(line, call)
    return line
  })

  const attach: Carrier.Host["attach"] = Effect.fnUntraced(function* (given, accept) {
    const scope = yield* Scope.fork(parent)
    const close = Scope.close(scope, Exit.void)
    const line = yield* Scope.provide(start(given, accept), scope).pipe(
      within(openMs, "The call had no session"),
      Effect.onError(() => close),
      Effect.catchCause((cause) => asPhoneError(Cause.squash(cause)))
    )
    const follow = Effect.andThen(line.session.awaitEnd, Effect.uninterruptible(line.streams.ended))
    yield* Effect.forkIn(Effect.andThen(follow, close), parent)
    return line.session
  })

  return (call, accept) => Effect.suspend(() => Fiber.join(fork(attach(call, accept))))
})
