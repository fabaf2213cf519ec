import { Deferred, Effect, Option, Predicate, Stream } from "effect"
import { Harness, type ProviderSettings, Session, type Tool } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { JournalError, ProviderError, SessionError, StoreError } from "effect-duplex/protocol"
import { Line, type PhoneCall } from "../Line.ts"
import type { PhoneOptions } from "../Phone.ts"
import { isUnexpected } from "./apology.ts"
import { sessionIdOf } from "./carrier.ts"
import { DialsFor } from "./dialsFor.ts"
import { untilCallerIsNeeded } from "./line/hook.ts"
import { type LineSettings, makeLine } from "./line/makeLine.ts"
import { metadataOf } from "./metadata.ts"

/** The host's options, with their services already provided for. */
export type HostOptions = PhoneOptions<ReadonlyArray<Tool.Tool>, never, never, never, never, never>

const reasonOf = (error: unknown) =>
  error instanceof SessionError || error instanceof StoreError ? error.reason._tag : undefined

const hasAnotherWriter = (error: unknown) =>
  ["WriterAlive", "AlreadyExists", "TakenOver"].includes(reasonOf(error) ?? "")

/** Whether the carrier's next try, here or on another node, may do better. */
const isTransient = (error: unknown) =>
  error instanceof JournalError ||
  hasAnotherWriter(error) ||
  ["AtCapacity", "Draining", "Unavailable"].includes(reasonOf(error) ?? "")

/** How a session reaches a call whose audio the vendor has. */
export interface Sideband {
  readonly settings: ProviderSettings
  /** Whether the call is still ringing. If so it is never resumed, and a failure here does not hang it up. */
  readonly isRinging: boolean
}

/** Starts a phone call's session, or resumes it if it has a log, and gives its line. A call that can have none is hung up. */
export const openCall = Effect.fnUntraced(function* (
  options: HostOptions,
  settings: LineSettings,
  call: PhoneCall,
  sideband?: Sideband
) {
  const { agent: choose, onSession, onStarted = (session) => session.requestTurn() } = options
  const { control, onError } = settings
  const { store } = yield* Harness
  const id = sessionIdOf(call.carrier, call.carrierCallId)
  const log = store.read(id, { pcm: false })
  const line = makeLine(settings, call)
  /** Not known until the store has answered. */
  let resumes: boolean | undefined

  const open = Effect.gen(function* () {
    resumes = yield* Stream.runDrain(Stream.take(log, 1)).pipe(
      Effect.as(sideband?.isRinging !== true),
      Effect.catchReason("StoreError", "NotFound", () => Effect.succeed(false))
    )
    const chosen = Predicate.isFunction(choose) ? yield* choose(call) : choose
    const attached = sideband && {
      vendorCallId: call.carrierCallId,
      providerSettings: [...(chosen.providerSettings ?? []), sideband.settings]
    }
    const agent = { ...chosen, ...attached, metadata: metadataOf(call, chosen.metadata) }
    const session = yield* resumes ? Session.resume(id, agent) : Session.start({ ...agent, id })
    const services = yield* Effect.context<never>()
    const prepared = Deferred.makeUnsafe<void>()
    const started = Effect.provideContext(
      Effect.andThen(Deferred.await(prepared), () => onStarted(session, call)),
      services
    )
    const bound = yield* line.bind(session, resumes ? undefined : started)
    const hook = Effect.suspend(() => onSession?.(session, call) ?? Effect.void)
    const giveUp = resumes ? Effect.void : Effect.ignore(session.close("start_failed"))
    const rest = yield* Effect.tapCause(untilCallerIsNeeded(hook, session), () => giveUp)
    bound.fork(
      Effect.matchCauseEffect(rest, {
        onSuccess: () => Deferred.succeed(prepared, undefined),
        onFailure(cause) {
          if (session["~parts"].ending.refusal === undefined) onError(cause)
          return giveUp
        }
      })
    )
    return bound
  }).pipe(Effect.provideService(Line, line.service), Effect.provideService(DialsFor, id))

  /** The hang-up that followed the log's end has not reached the carrier, and so nor has its apology. */
  const endedUnexpectedly = Stream.runLast(log).pipe(
    Effect.timeout("2 seconds"),
    Effect.map(Option.exists((last) => last.type === "session.ended" && isUnexpected(last))),
    Effect.orElseSucceed(() => true)
  )

  const refuse = Effect.fnUntraced(function* (error: unknown) {
    const reason = reasonOf(error) ?? ""
    // The harness has logged these already.
    const isLogged = options.onError === undefined && (error instanceof JournalError || error instanceof ProviderError)
    // The stream may be gone before the bridge could tell the host.
    if (sideband === undefined && !isLogged && !["AtCapacity", "Draining", "Ended"].includes(reason)) onError(error)
    // The host's own failure must not end a call that is under way.
    const isHopeless =
      !isTransient(error) && (resumes === false || reason === "Ended" || Predicate.isTagged(error, "ProviderError"))
    const isLastTry = sideband === undefined && control.connectsOnce === true && !hasAnotherWriter(error)
    if ((isHopeless || isLastTry) && sideband?.isRinging !== true) {
      const apologises = reason !== "Ended" || (yield* endedUnexpectedly)
      yield* Effect.catch(control.hangUp(call.carrierCallId, apologises), (failure) =>
        Effect.sync(() => onError(failure))
      )
    }
    return yield* Effect.fail(
      sideband === undefined ? new Bridge.Refusal({ message: "The call cannot be taken" }) : error
    )
  })
  return yield* Effect.catch(Effect.catchDefect(open, Effect.fail), refuse)
})
