import { Effect, Predicate, Stream } from "effect"
import { Harness, type ProviderSettings, Session, type Tool } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { JournalError, SessionError, StoreError } from "effect-duplex/protocol"
import { Line, type PhoneCall } from "../Line.ts"
import type { PhoneOptions } from "../Phone.ts"
import { sessionIdOf } from "./carrier.ts"
import { type LineSettings, makeLine } from "./line/makeLine.ts"
import { metadataOf } from "./metadata.ts"

/** The host's options, with their services already provided for. */
export type HostOptions = PhoneOptions<ReadonlyArray<Tool.Tool>, never, never, never, never, never>

const reasonOf = (error: unknown) =>
  error instanceof SessionError || error instanceof StoreError ? error.reason._tag : undefined

/** Whether the carrier's next try, here or on another node, may do better. */
const isTransient = (error: unknown) =>
  error instanceof JournalError ||
  ["AtCapacity", "Draining", "Unavailable", "WriterAlive", "AlreadyExists", "TakenOver"].includes(reasonOf(error) ?? "")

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
  const { store } = yield* Harness
  const id = sessionIdOf(call.carrier, call.carrierCallId)
  const resumes = yield* Stream.runDrain(Stream.take(store.read(id, { pcm: false }), 1)).pipe(
    Effect.as(sideband?.isRinging !== true),
    Effect.catchReason("StoreError", "NotFound", () => Effect.succeed(false))
  )
  const line = makeLine(settings, call)

  const open = Effect.gen(function* () {
    const chosen = Predicate.isFunction(choose) ? yield* choose(call) : choose
    const attached = sideband && {
      vendorCallId: call.carrierCallId,
      providerSettings: [...(chosen.providerSettings ?? []), sideband.settings]
    }
    const agent = { ...chosen, ...attached, metadata: { ...metadataOf(call), ...chosen.metadata } }
    const session = yield* resumes ? Session.resume(id, agent) : Session.start({ ...agent, id })
    const services = yield* Effect.context<never>()
    const started = Effect.provideContext(
      Effect.suspend(() => onStarted(session, call)),
      services
    )
    const bound = yield* line.bind(session, resumes ? undefined : started)
    yield* Effect.tapCause(
      Effect.suspend(() => onSession?.(session, call) ?? Effect.void),
      () => (resumes ? Effect.void : Effect.ignore(session.close("start_failed")))
    )
    return bound
  }).pipe(Effect.provideService(Line, line.service))

  const refuse = Effect.fnUntraced(function* (error: unknown) {
    const reason = reasonOf(error) ?? ""
    // The stream may be gone before the bridge could tell the host.
    if (sideband === undefined && !["AtCapacity", "Draining", "Ended"].includes(reason)) settings.onError(error)
    // The host's own failure must not end a call that is under way.
    const isFinal =
      !isTransient(error) && (!resumes || reason === "Ended" || Predicate.isTagged(error, "ProviderError"))
    if (isFinal && sideband?.isRinging !== true) {
      yield* Effect.catch(settings.control.hangUp(call.carrierCallId, reason !== "Ended"), (failure) =>
        Effect.sync(() => settings.onError(failure))
      )
    }
    return yield* Effect.fail(
      sideband === undefined ? new Bridge.Refusal({ message: "The call cannot be taken" }) : error
    )
  })
  return yield* Effect.catch(Effect.catchDefect(open, Effect.fail), refuse)
})
