/**
 * Controls calls through ARI and `examples/asterisk/duplex.conf`. The dialplan owns the call, so the call outlives this
 * process. We write an order to a global variable, which the dialplan reads when the stream ends, and it reports
 * outcomes in other variables.
 */
import { Effect, Record, Schema } from "effect"
import type { Carrier } from "../../../Carrier.ts"
import { orOnStatus, poll, type RestApi } from "../../../CarrierKit.ts"
import { phoneError } from "../../../PhoneError.ts"
import { parameterPrefix } from "./stream.ts"

const Variable = Schema.Struct({ value: Schema.String })

const pollMs = 200

/** By `DIALSTATUS`. */
const outcomes: Readonly<Record<string, "answered" | "busy" | "no_answer">> = {
  ANSWER: "answered",
  BUSY: "busy",
  NOANSWER: "no_answer"
}

export const makeControl = (
  api: RestApi,
  settings: { readonly trunk: string; readonly from: string | undefined; readonly hasVoice: boolean }
): Omit<Carrier["Service"], "id" | "route"> => {
  const { trunk } = settings
  const targetOf = (to: string) => (to.startsWith("sip") ? `PJSIP/${trunk}/${to}` : `PJSIP/${to}@${trunk}`)
  const channel = (id: string) => `/channels/${encodeURIComponent(id)}`
  const isLive = (id: string) => api("GET", channel(id)).pipe(Effect.as(true), orOnStatus([404], false))
  const end = (id: string) => api("DELETE", channel(id), { retry: true }).pipe(orOnStatus([404], null))

  /** With no value, the variable is removed. */
  const set = (variable: string, value?: string) =>
    api("POST", "/asterisk/variable", { json: { variable, value }, isSecret: true, retry: true })
  const order = (id: string, ...parts: ReadonlyArray<string | number>) => set(`DUPLEX_ORDER_${id}`, parts.join("|"))
  const orderNow = (call: Carrier.LiveCall, ...parts: ReadonlyArray<string | number>) =>
    Effect.map(order(call.carrierCallId, ...parts), call.closeStream)

  const takeResult = Effect.fnUntraced(function* (name: string) {
    const variable = `DUPLEX_RESULT_${name}`
    const { value } = yield* api("GET", "/asterisk/variable", { query: { variable }, schema: Variable })
    if (value !== "") yield* Effect.forkDetach(Effect.ignore(set(variable)))
    return value || undefined
  })

  return {
    isLive,
    hangUp: (id, apologises) => (apologises ? order(id, "refuse") : end(id)),
    keys: { leaveStream: true, send: (call, keys) => orderNow(call, "keys", keys) },

    transfer: {
      begin: (call, { reference, ringMs, summary, to }) =>
        summary !== undefined && !settings.hasVoice
          ? Effect.fail(phoneError("Unsupported", "A summary needs a TextToSpeech service in Asterisk's layer"))
          : orderNow(call, "transfer", targetOf(to), Math.ceil(ringMs / 1000), reference, summary ? "warm" : "cold"),
      outcome: (_, { reference }) =>
        Effect.map(poll(pollMs, takeResult(reference)), (status) => ({ outcome: outcomes[status] ?? "failed" }))
    },

    dial: {
      begin: Effect.fnUntraced(function* ({ detectsMachine, from = settings.from ?? "", message = "", ...dial }) {
        const id = crypto.randomUUID()
        const seconds = Math.ceil(dial.ringMs / 1000)
        const variables = {
          ...Record.mapKeys(dial.parameters, (name) => parameterPrefix + name),
          DUPLEX_CALL: id,
          DUPLEX_DIRECTION: "outbound",
          DUPLEX_FROM: from,
          DUPLEX_TO: dial.to,
          DUPLEX_TARGET: targetOf(dial.to),
          DUPLEX_SECONDS: `${seconds}`,
          DUPLEX_DETECT: detectsMachine ? "1" : "0",
          DUPLEX_MESSAGE: message
        }
        const query = { endpoint: "Local/ring@duplex/n", context: "duplex", extension: "answered", priority: "1" }
        yield* api("POST", channel(id), {
          query: { ...query, formats: "ulaw", timeout: `${seconds + 10}`, ...(from !== "" && { callerId: from }) },
          // With two underscores, a variable is passed on to the channels that this one dials.
          json: { variables: Record.mapKeys(variables, (name) => `__${name}`) }
        })
        return { carrierCallId: id, from }
      }),
      outcome: (id) =>
        poll(
          pollMs,
          Effect.gen(function* () {
            const wasLive = yield* isLive(id)
            const status = yield* takeResult(id)
            if (status === undefined) return wasLive ? undefined : "failed"
            return status === "MACHINE" ? "machine" : (outcomes[status] ?? "failed")
          })
        ),
      cancel: end
    }
  }
}
