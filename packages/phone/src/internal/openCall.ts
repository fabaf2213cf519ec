import { Effect, Option, Predicate, Stream } from "effect"
import { Agent, Harness, type HookContext, Plugin, type ProviderSettings, type Session } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { JournalError, ProviderError, SessionError, StoreError } from "effect-duplex/protocol"
import { Workers } from "#bridge/workers"
import { runHook } from "#common/hook"
import { Line, type PhoneCall } from "../Line.ts"
import type { PhoneOptions } from "../Phone.ts"
import { isUnexpected } from "./apology.ts"
import { metadataOf, sessionIdOf } from "./callLog.ts"
import { DialsFor } from "./dialsFor.ts"
import { type LineSettings, makeLine } from "./line/makeLine.ts"

/** The host's options, with their services already provided for. */
export type HostOptions = PhoneOptions<Agent.Agent>

const reasonOf = (error: unknown) =>
  error instanceof SessionError || error instanceof StoreError ? error.reason._tag : undefined

const hasAnotherWriter = (error: unknown) =>
  ["WriterAlive", "AlreadyExists", "TakenOver"].includes(reasonOf(error) ?? "")

/** Whether the carrier's next try, here or on another node, may do better. */
const isTransient = (error: unknown) =>
  error instanceof JournalError ||
  hasAnotherWriter(error) ||
  ["AtCapacity", "Draining", "Unavailable"].includes(reasonOf(error) ?? "")

const speakFirst = (session: Session.Session) => session.requestTurn()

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
  const { agent, onSession, onStarted } = options
  const { carrier, onError } = settings
  const { store } = yield* Harness
  const id = sessionIdOf(call)
  const log = store.read(id, { pcm: false })
  const line = makeLine(settings, call)
  /** Not known until the store has answered. */
  let resumes: boolean | undefined
  let isAnswered = false

  /** An earlier failure is the start's own. */
  const reportLate = (session: Session.Session, cause: unknown) =>
    Effect.sync(() => isAnswered && session.control.state.isOpen && onError(cause))

  const open = Effect.gen(function* () {
    resumes = yield* Stream.runDrain(Stream.take(log, 1)).pipe(
      Effect.as(sideband?.isRinging !== true),
      Effect.catchReason("StoreError", "NotFound", () => Effect.succeed(false))
    )
    const adjust = (chosen: Agent.Agent) => {
      const greet = (session: Session.Session, context: HookContext) =>
        onStarted
          ? onStarted(session, call)
          : (chosen.phone?.onStarted ?? chosen.onStarted ?? speakFirst)(session, context)
      const hook =
        onSession &&
        Plugin.make("onSession", {
          attach: (session) =>
            Effect.tapCause(
              runHook(() => onSession(session, call)),
              (cause) => reportLate(session, cause)
            )
        })
      return {
        ...chosen,
        ...(sideband && { providerSettings: [...(chosen.providerSettings ?? []), sideband.settings] }),
        metadata: metadataOf(call, chosen.metadata),
        plugins: [line.plugin(resumes !== true), ...(chosen.plugins ?? []), ...(hook ? [hook] : [])],
        onStarted: (session: Session.Session) =>
          Effect.andThen(
            line.whenPersonIsOn,
            runHook((context) => greet(session, context))
          ).pipe(Effect.catchCause((cause) => reportLate(session, cause)))
      }
    }
    const chosen = Predicate.isFunction(agent) ? { forCall: () => agent(call) } : agent
    const caller = { via: "phone", from: call.from, to: call.to, parameters: call.parameters }
    const answer = Agent.answer(Agent.adjust(chosen as Agent.Agent, adjust), caller, {
      id,
      resume: resumes,
      g711: sideband ? undefined : "mulaw",
      vendorCallId: sideband && call.carrierCallId,
      needsCaller: line.whenUsed
    })
    yield* (yield* Workers).admit(id, answer)
    return yield* Effect.tap(line.active, () => Effect.sync(() => (isAnswered = true)))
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
    const isLogged =
      options.onError === undefined &&
      (error instanceof JournalError || error instanceof ProviderError || reason === "PluginFailed")
    // The stream may be gone before the bridge could tell the host.
    if (sideband === undefined && !isLogged && !["AtCapacity", "Draining", "Ended"].includes(reason)) onError(error)
    // The host's own failure must not end a call that is under way.
    const isHopeless =
      !isTransient(error) && (resumes === false || reason === "Ended" || Predicate.isTagged(error, "ProviderError"))
    const isLastTry = sideband === undefined && carrier.connectsOnce === true && !hasAnotherWriter(error)
    if ((isHopeless || isLastTry) && sideband?.isRinging !== true) {
      const apologises = reason !== "Ended" || (yield* endedUnexpectedly)
      yield* Effect.catch(carrier.hangUp(call.carrierCallId, apologises), (failed) =>
        Effect.sync(() => onError(failed))
      )
    }
    return yield* Effect.fail(
      sideband === undefined ? new Bridge.Refusal({ message: "The call cannot be taken" }) : error
    )
  })
  return yield* Effect.catch(Effect.catchDefect(open, Effect.fail), refuse)
})
