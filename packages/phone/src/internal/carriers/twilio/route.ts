import { Effect, Result } from "effect"
import { Twilio } from "effect-duplex/bridge"
import { HttpServerResponse } from "effect/http"
import type { Carrier } from "../../../Carrier.ts"
import { checkParameters, reply, unseal, webhook } from "../../../CarrierKit.ts"
import type { Options } from "../../../TwilioCarrier.ts"
import { answererOf, type Statuses } from "./statuses.ts"
import { twilioProtocol } from "./stream.ts"
import { own, type Twiml, usersOwn } from "./twiml.ts"

const respond = (twiml: string) => HttpServerResponse.text(twiml, { contentType: "text/xml" })

/** Twilio's webhooks and its socket, all on one URL. Each has to be signed. */
export const makeRoute =
  ({ authToken, publicUrl, sharedKeySecret }: Options, twiml: Twiml, statuses: Statuses): Carrier["Service"]["route"] =>
  (host) =>
  (request, upgrade) => {
    const { "x-twilio-signature": signature, "x-twilio-webhooks-signature-settings": signatureSettings } =
      request.headers
    const isSigned = (url: string, parameters?: URLSearchParams) =>
      Twilio.isSigned({ authToken, sharedKeySecret, signature, signatureSettings, url, parameters })
    const unsigned = reply(403, "The signature is not right")
    if (request.method === "GET") {
      const serve = () => upgrade((socket) => host.serve(socket, (stream) => twilioProtocol(authToken, stream)))
      return Effect.flatMap(isSigned(twiml.socketUrl), (signed) => (signed ? serve() : Effect.succeed(unsigned)))
    }

    const answer = Effect.fnUntraced(function* (body: string) {
      const search = request.url.replace(/^[^?]*/, "")
      const [form, query] = [new URLSearchParams(body), new URLSearchParams(search)]
      if (!(yield* isSigned(publicUrl + search, form))) return unsigned
      const field = (name: string) => form.get(name)?.slice(0, 256) ?? ""
      const [sid, summary] = [field("CallSid"), query.get(own.summary)]
      if (sid === "") return reply(400, "The webhook has no CallSid")
      if (summary !== null) return respond(twiml.summary(yield* host.summaryOf(summary)))

      const direction = field("Direction").startsWith("outbound") ? "outbound" : "inbound"
      const [answered_by, duration] = [form.get("AnsweredBy"), form.get("CallDuration")]
      if (query.has(own.status) || direction === "outbound") {
        statuses.tell(query.get(own.status) || sid, { sid, status: field("CallStatus"), answered_by, duration })
      }
      if (query.has(own.status)) return HttpServerResponse.empty()

      // Twilio tries the number's fallback URL only if the webhook fails.
      const isNew = direction === "inbound" && !query.has(own.again)
      if (isNew && !(yield* host.hasRoom)) return reply(503, "There is no room for another call")
      const sealed = query.get(own.sealed)
      const opened = sealed === null ? {} : yield* unseal<Record<string, string>>(authToken, sealed)
      if (opened === undefined) return reply(400, "The query was not made with this auth token")
      for (const [name, value] of Object.entries<string>(opened)) query.set(name, value)
      const parameters = yield* Effect.result(checkParameters(usersOwn(query)))
      if (Result.isFailure(parameters)) return reply(400, parameters.failure.message)
      const answeredBy = answererOf(query.get(own.again) ?? answered_by)
      const message = answeredBy === "machine" ? (query.get(own.message) ?? undefined) : undefined
      const call = { carrier: "twilio", carrierCallId: sid, direction, from: field("From"), to: field("To") } as const
      return respond(yield* twiml.connect({ ...call, parameters: parameters.success, answeredBy }, message))
    })
    return webhook(request, answer)
  }
