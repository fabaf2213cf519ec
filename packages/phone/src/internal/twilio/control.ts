import { Effect, Schema } from "effect"
import { HttpBody } from "effect/http"
import { stopwatch } from "#audio/time"
import type { PhoneCall } from "../../Line.ts"
import type { Control } from "../carrier.ts"
import { phoneError } from "../errors.ts"
import { orOnStatus, reader, type RestApi, retried } from "../restApi.ts"
import type { Sealer } from "./sealed.ts"
import { dialOutcomeOf, isOver, Status, type Statuses, transferOutcomeOf } from "./statuses.ts"
import { own, type Ticket, type Twiml } from "./twiml.ts"

interface Parts {
  readonly api: RestApi
  readonly twiml: Twiml
  readonly sealer: Sealer
  readonly statuses: Statuses
  readonly ticketOf: (call: PhoneCall) => Effect.Effect<Ticket>
  readonly from: string | undefined
}

const readStatus = reader("Twilio", Status)
const readList = reader("Twilio", Schema.Struct({ calls: Schema.Array(Status) }))

/** Twilio's voices say about 14 characters a second. */
const summaryMsOf = (summary: string | undefined) => (summary === undefined ? 0 : 1000 + summary.length * 70)

/** Controls calls through Twilio's REST API. */
export const makeControl = ({ api, sealer, statuses, ticketOf, twiml, ...parts }: Parts): Control => {
  const pathOf = (callSid: string) => `/Calls/${encodeURIComponent(callSid)}.json`
  const fetch = (callSid: string) => Effect.flatMap(api("GET", pathOf(callSid)), readStatus)
  const update = (callSid: string, fields: Record<string, string>, isSecret = false) =>
    Effect.asVoid(api("POST", pathOf(callSid), { body: HttpBody.urlParams(fields), isSecret }))
  // Twilio answers 400 for a call that is no longer in progress.
  const end = (callSid: string, fields: Record<string, string>) =>
    orOnStatus(retried(update(callSid, fields)), [400, 404], undefined)

  return {
    isLive: (callSid) =>
      orOnStatus(
        Effect.map(fetch(callSid), ({ status }) => !isOver(status)),
        [404],
        false
      ),
    hangUp: (callSid, apologises) => end(callSid, apologises ? { Twiml: twiml.apology } : { Status: "completed" }),

    keys: {
      leaveStream: true,
      send: ({ call }, keys) =>
        Effect.flatMap(ticketOf(call), (ticket) =>
          update(call.carrierCallId, { Twiml: twiml.sendKeys(keys, ticket) }, true)
        )
    },

    transfer: {
      begin: ({ call }, transfer) =>
        Effect.flatMap(ticketOf(call), (ticket) =>
          update(call.carrierCallId, { Twiml: twiml.transfer(transfer, ticket) })
        ),
      outcome: Effect.fnUntraced(function* (call, { earlierCallIds, reference, summary }) {
        const now = yield* stopwatch
        let answeredAtMs = Infinity
        const newest = api("GET", "/Calls.json", { query: { ParentCallSid: call.carrierCallId, PageSize: "1" } }).pipe(
          Effect.flatMap(readList),
          Effect.map(({ calls }) => calls.find(({ sid }) => !earlierCallIds.includes(sid)))
        )
        return yield* statuses.watch(reference, newest, (found) => {
          if (found.status === "in-progress") answeredAtMs = Math.min(answeredAtMs, now())
          const outcome = transferOutcomeOf(found, now() - answeredAtMs, summaryMsOf(summary))
          return outcome && { outcome, carrierCallId: found.sid }
        })
      })
    },

    dial: {
      begin: Effect.fnUntraced(function* ({ detectsMachine, from = parts.from, message, parameters, ringMs, to }) {
        if (from === undefined) {
          return yield* phoneError("InvalidConfig", "Twilio needs a number to dial from: set from")
        }
        const form = new URLSearchParams([
          ["To", to],
          ["From", from],
          ["StatusCallback", twiml.urlWith({ [own.status]: "" })],
          ["StatusCallbackEvent", "answered"],
          ["StatusCallbackEvent", "completed"],
          ["Timeout", `${Math.ceil(ringMs / 1000)}`],
          ["Url", twiml.urlWith({ [own.sealed]: yield* sealer.seal({ ...parameters, [own.message]: message }) })]
        ])
        if (detectsMachine) form.set("MachineDetection", message === undefined ? "Enable" : "DetectMessageEnd")
        const made = yield* api("POST", "/Calls.json", { body: HttpBody.urlParams(form) })
        return { carrierCallId: (yield* readStatus(made)).sid, from }
      }),
      outcome: (callSid, { detectsMachine }) =>
        statuses.watch(callSid, fetch(callSid), (found) => dialOutcomeOf(found, detectsMachine)),
      cancel: (callSid) => end(callSid, { Status: "canceled" })
    }
  }
}
