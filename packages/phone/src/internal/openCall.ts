import { Effect, Predicate, type Scope, Stream } from "effect"
import { Harness, Session, type ProviderSettings, type Tool, type VoiceProvider } from "effect-duplex"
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
const mayPass = (error: unknown) =>
  error instanceof JournalError ||
  ["AtCapacity", "Draining", "Unavailable", "WriterAlive", "AlreadyExists", "TakenOver"].includes(reasonOf(error) ?? "")

/** How a session reaches a call whose audio the vendor has. */
export interface Sideband {
  readonly settings: ProviderSettings
  /** Such a call is new, and is not ours to hang up. */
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

  // The host's own failure must not end a call that is under way.
  const isFinal = (error: unknown) =>
    !mayPass(error) && (!resumes || reasonOf(error) === "Ended" || Predicate.isTagged(error, "ProviderError"))
  const giveUp = (error: unknown) =>
    isFinal(error) && sideband?.isRinging !== true
      ? Effect.catch(settings.control.hangUp(call.carrierCallId, reasonOf(error) !== "Ended"), (failure) =>
          Effect.sync(() => settings.onError(failure))
        )
      : Effect.void
  return yield* Effect.tapDefect(Effect.tapError(open, giveUp), giveUp) satisfies Effect.Effect<
    unknown,
    unknown,
    Harness | VoiceProvider | Scope.Scope
  >
})
