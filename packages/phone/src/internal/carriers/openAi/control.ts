import { Effect, FiberMap, Result } from "effect"
import { ProviderError } from "effect-duplex/protocol"
import type { Carrier } from "../../../Carrier.ts"
import { orOnStatus, type RestApi } from "../../../CarrierKit.ts"
import type { PhoneCall } from "../../../Line.ts"
import type { PhoneError } from "../../../PhoneError.ts"

const sipStatus = { busy: 486, unavailable: 503 }

const mayHaveActed = (error: PhoneError) => error.isInDoubt || (error.status ?? 0) >= 500
const isTransient = (error: PhoneError) => mayHaveActed(error) || error.status === 429

/** Accepts, rejects, transfers and hangs up, through OpenAI's REST API. */
export const makeControl = Effect.fnUntraced(function* (api: RestApi) {
  const background = yield* FiberMap.make<string>()

  const act = (id: string, action: string, json?: object, retry = false) =>
    Effect.asVoid(api("POST", `/realtime/calls/${id}/${action}`, { json, retry }))
  const end = (id: string, action: string, json?: object) =>
    act(id, action, json, true).pipe(orOnStatus([404], undefined))
  const hangUp = (id: string) => end(id, "hangup")

  const answer = Effect.fnUntraced(function* (call: PhoneCall, { attach, onError }: Carrier.Host) {
    const id = call.carrierCallId
    let accepted: "no" | "maybe" | "yes" = "no"

    const accept: Carrier.Accept = Effect.fnUntraced(function* ({ frame, model, scrub }) {
      const before = accepted
      if (before === "yes") return
      accepted = "maybe"
      const result = yield* Effect.result(act(id, "accept", { model, ...frame.session }))
      const error = Result.isFailure(result) ? result.failure : undefined
      // After a request that got no answer, a refusal may mean only that the first has worked.
      if (error === undefined || (before === "maybe" && !isTransient(error))) return void (accepted = "yes")
      if (!mayHaveActed(error)) accepted = before
      const reason = { _tag: isTransient(error) ? "ConnectFailed" : "Refused" } as const
      return yield* new ProviderError({ reason, code: "accept_failed", message: scrub(error.message) })
    })

    const turnAway = (status_code: number) => {
      const reject = end(id, "reject", { status_code })
      if (accepted === "no") return reject
      return accepted === "yes" ? hangUp(id) : Effect.andThen(Effect.ignore(reject), hangUp(id))
    }

    yield* attach(call, accept).pipe(
      Effect.onInterrupt(() => Effect.ignore(turnAway(sipStatus.unavailable))),
      Effect.catch((error) => {
        // Another node has answered it.
        if (error.reason._tag === "InUse") return Effect.void
        if (error.reason._tag === "LimitExceeded") return turnAway(sipStatus.busy)
        onError(error)
        return turnAway(sipStatus.unavailable)
      }),
      Effect.catch((error) => Effect.sync(() => onError(error)))
    )
  })

  const control: Omit<Carrier["Service"], "id" | "route"> = {
    vendorHasAudio: true,
    // The provider's socket tells of a call's end.
    isLive: () => Effect.succeed(true),
    connectsOnce: true,
    hangUp,
    transfer: {
      isBlind: true,
      begin: ({ carrierCallId: id }, { ringMs, to }) =>
        Effect.andThen(
          act(id, "refer", { target_uri: to.startsWith("sip") ? to : `tel:${to}` }),
          // If the trunk does not act on it, the caller must not stay with a model that has no tools.
          FiberMap.run(background, `refer ${id}`, Effect.ignore(Effect.delay(hangUp(id), ringMs)))
        ),
      // OpenAI does not say how it went. A call that another node has found still there was not handed over.
      outcome: ({ carrierCallId: id }) =>
        Effect.map(FiberMap.has(background, `refer ${id}`), (isSent) => ({
          outcome: isSent ? "handed_over" : "failed"
        }))
    }
  }

  return {
    control,
    answer: (call: PhoneCall, host: Carrier.Host) =>
      FiberMap.run(background, call.carrierCallId, answer(call, host), { onlyIfMissing: true })
  }
})
