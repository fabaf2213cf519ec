import { Clock, Effect, Schema } from "effect"
import type { Carrier } from "../../../Carrier.ts"
import { orOnStatus, type RestApi } from "../../../CarrierKit.ts"
import { phoneError } from "../../../PhoneError.ts"
import type { Options } from "../../../TwilioCarrier.ts"
import { dialOutcomeOf, isOver, Status, type Statuses, transferOutcomeOf } from "./statuses.ts"
import { own, type Twiml } from "./twiml.ts"

const List = Schema.Struct({ calls: Schema.Array(Status) })

/** Twilio's voices say about 14 characters a second. */
const summaryMsOf = (summary: string | undefined) => (summary === undefined ? 0 : 1000 + summary.length * 70)

/** Controls calls through Twilio's REST API. */
export const makeControl = (options: Options, twiml: Twiml, statuses: Statuses, api: RestApi) => {
  const pathOf = (callSid: string) => `/Calls/${encodeURIComponent(callSid)}.json`
  const fetch = (callSid: string) => api("GET", pathOf(callSid), { schema: Status })
  const run = (callSid: string, verbs: Effect.Effect<string>, isSecret = false) =>
    Effect.flatMap(verbs, (Twiml) => api("POST", pathOf(callSid), { form: { Twiml }, isSecret }))
  // Twilio answers 400 for a call that is no longer in progress.
  const end = (callSid: string, form: Record<string, string>) =>
    api("POST", pathOf(callSid), { form, retry: true }).pipe(orOnStatus([400, 404], null))

  return {
    isLive: (callSid) => Effect.map(fetch(callSid), ({ status }) => !isOver(status)).pipe(orOnStatus([404], false)),
    hangUp: (callSid, apologises) => end(callSid, apologises ? { Twiml: twiml.apology } : { Status: "completed" }),
    keys: { leaveStream: true, send: (call, keys) => run(call.carrierCallId, twiml.sendKeys(call, keys), true) },

    transfer: {
      begin: (call, transfer) => run(call.carrierCallId, twiml.transfer(call, transfer)),
      outcome: Effect.fnUntraced(function* (call, { earlierCallIds, reference, summary }) {
        const clock = yield* Clock.Clock
        let answeredAtMs = Infinity
        const query = { ParentCallSid: call.carrierCallId, PageSize: "1" }
        const newest = Effect.map(api("GET", "/Calls.json", { query, schema: List }), ({ calls }) =>
          calls.find(({ sid }) => !earlierCallIds.includes(sid))
        )
        return yield* statuses.watch(reference, newest, (found) => {
          const nowMs = clock.currentTimeMillisUnsafe()
          if (found.status === "in-progress") answeredAtMs = Math.min(answeredAtMs, nowMs)
          const outcome = transferOutcomeOf(found, nowMs - answeredAtMs, summaryMsOf(summary))
          return outcome && ({ outcome, carrierCallId: found.sid } as const)
        })
      })
    },

    dial: {
      begin: Effect.fnUntraced(function* ({ detectsMachine, from = options.from, message, parameters, ringMs, to }) {
        if (!from) return yield* phoneError("InvalidConfig", "Twilio needs a number to dial from: set from")
        const form = {
          To: to,
          From: from,
          StatusCallback: twiml.urlWith({ [own.status]: "" }),
          StatusCallbackEvent: ["answered", "completed"],
          Timeout: Math.ceil(ringMs / 1000),
          Url: yield* twiml.sealedUrl({ ...parameters, [own.message]: message }),
          MachineDetection: detectsMachine ? (message === undefined ? "Enable" : "DetectMessageEnd") : undefined
        }
        return { carrierCallId: (yield* api("POST", "/Calls.json", { form, schema: Status })).sid, from }
      }),
      outcome: (callSid, { detectsMachine }) =>
        statuses.watch(callSid, fetch(callSid), (found) => dialOutcomeOf(found, detectsMachine)),
      cancel: (callSid) => end(callSid, { Status: "canceled" })
    }
  } satisfies Partial<Carrier["Service"]>
}
