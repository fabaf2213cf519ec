/**
 * Controls calls through ARI and `examples/asterisk/duplex.conf`. The dialplan owns the call, so the call outlives this
 * process. We write an order to a global variable, which the dialplan reads when the stream ends, and it reports
 * outcomes in other variables.
 */
import { Effect, Record, Schema } from "effect"
import { HttpBody } from "effect/http"
import type { CallStream, Control } from "../carrier.ts"
import { isSipAddress } from "../destinations.ts"
import { phoneError } from "../errors.ts"
import { orOnStatus, poll, reader, type RestApi, retried } from "../restApi.ts"
import { parameterPrefix } from "./wire.ts"

const readVariable = reader("Asterisk", Schema.Struct({ value: Schema.String }))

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
): Control => {
  const { trunk } = settings
  const targetOf = (to: string) => (isSipAddress(to) ? `PJSIP/${trunk}/${to}` : `PJSIP/${to}@${trunk}`)
  const channel = (id: string) => `/channels/${encodeURIComponent(id)}`
  const isLive = (id: string) => orOnStatus(Effect.as(api("GET", channel(id)), true), [404], false)
  const end = (id: string) => orOnStatus(Effect.asVoid(retried(api("DELETE", channel(id)))), [404], undefined)

  /** With no value, the variable is removed. */
  const set = (variable: string, value?: string) =>
    Effect.asVoid(
      retried(api("POST", "/asterisk/variable", { body: HttpBody.jsonUnsafe({ variable, value }), isSecret: true }))
    )
  const order = (id: string, ...parts: ReadonlyArray<string | number>) => set(`DUPLEX_ORDER_${id}`, parts.join("|"))
  const orderNow = ({ call, close }: CallStream, ...parts: ReadonlyArray<string | number>) =>
    Effect.map(order(call.carrierCallId, ...parts), close)

  const takeResult = Effect.fnUntraced(function* (name: string) {
    const variable = `DUPLEX_RESULT_${name}`
    const { value } = yield* Effect.flatMap(api("GET", "/asterisk/variable", { query: { variable } }), readVariable)
    if (value !== "") yield* Effect.forkDetach(Effect.ignore(set(variable)))
    return value || undefined
  })

  return {
    isLive,
    hangUp: (id, apologises) => (apologises ? order(id, "refuse") : end(id)),
    keys: { leaveStream: true, send: (stream, keys) => orderNow(stream, "keys", keys) },

    transfer: {
      begin: (stream, { reference, ringMs, summary, to }) =>
        summary !== undefined && !settings.hasVoice
          ? Effect.fail(phoneError("Unsupported", "A summary needs a TextToSpeech service in Asterisk's layer"))
          : orderNow(stream, "transfer", targetOf(to), Math.ceil(ringMs / 1000), reference, summary ? "warm" : "cold"),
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
          body: HttpBody.jsonUnsafe({ variables: Record.mapKeys(variables, (name) => `__${name}`) })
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
