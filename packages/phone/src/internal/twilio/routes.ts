import { ByteSize, Effect, type Redacted, Result } from "effect"
import { Twilio } from "effect-duplex/bridge"
import { HttpServerRequest, HttpServerResponse } from "effect/http"
import { excerpt } from "#common/text"
import type { PhoneCall } from "../../Line.ts"
import type { CarrierParts } from "../carrier.ts"
import { checker } from "../errors.ts"
import { Parameters } from "../parameters.ts"
import { refuse } from "../responses.ts"
import type { Sealer } from "./sealed.ts"
import { answererOf, type Statuses } from "./statuses.ts"
import { own, type Ticket, type Twiml } from "./twiml.ts"

interface Parts {
  readonly publicUrl: string
  readonly secrets: { readonly authToken: Redacted.Redacted; readonly sharedKeySecret?: Redacted.Redacted | undefined }
  readonly twiml: Twiml
  readonly sealer: Sealer
  readonly statuses: Statuses
  readonly ticketOf: (call: PhoneCall) => Effect.Effect<Ticket>
}

const checkParameters = checker("parameters", Parameters)

const xml = (body: string) => HttpServerResponse.text(body, { contentType: "text/xml" })

export const usersOwn = (entries: Iterable<readonly [string, string]>): Record<string, string> =>
  Object.fromEntries([...entries].filter(([name]) => !name.startsWith("duplex-")))

/** Twilio's webhooks and its socket, all on one URL. Each has to be signed. */
export const makeRoutes =
  ({ publicUrl, sealer, secrets, statuses, ticketOf, twiml }: Parts): CarrierParts["connect"] =>
  (exchange) =>
    Effect.fnUntraced(function* (request, upgrade) {
      const isSigned = (url: string, parameters?: URLSearchParams) =>
        Twilio.isSigned({
          ...secrets,
          signatureSettings: request.headers["x-twilio-webhooks-signature-settings"],
          signature: request.headers["x-twilio-signature"],
          url,
          parameters
        })
      const unsigned = refuse(403, "The signature is not right")
      if (request.method === "GET") {
        return (yield* isSigned(twiml.socketUrl)) ? yield* upgrade(exchange.serve) : unsigned
      }

      const body = yield* Effect.result(
        Effect.provideService(request.text, HttpServerRequest.MaxBodySize, ByteSize.kibibytes(256))
      )
      if (Result.isFailure(body)) return refuse(413, "A webhook may hold 256 KiB")
      const search = request.url.replace(/^[^?]*/, "")
      const [form, query] = [new URLSearchParams(body.success), new URLSearchParams(search)]
      if (!(yield* isSigned(publicUrl + search, form))) return unsigned
      const field = (name: string) => excerpt(form.get(name) ?? "", 256)
      const [sid, summary] = [field("CallSid"), query.get(own.summary)]
      if (sid === "") return refuse(400, "The webhook has no CallSid")
      if (summary !== null) return xml(twiml.summary(yield* exchange.summaryOf(summary)))

      const direction = field("Direction").startsWith("outbound") ? "outbound" : "inbound"
      const news = {
        sid,
        status: field("CallStatus"),
        answered_by: form.get("AnsweredBy"),
        duration: form.get("CallDuration")
      }
      if (query.has(own.status) || direction === "outbound") statuses.tell(query.get(own.status) || sid, news)
      if (query.has(own.status)) return HttpServerResponse.empty()

      // Twilio tries the number's fallback URL only if the webhook fails.
      const isNew = direction === "inbound" && !query.has(own.again)
      if (isNew && !(yield* exchange.hasRoom)) return refuse(503, "There is no room for another call")
      const sealed = query.get(own.sealed)
      const opened = sealed === null ? Result.succeed({}) : yield* Effect.result(sealer.open(sealed))
      if (Result.isFailure(opened)) return refuse(400, "The query was not made with this auth token")
      for (const [name, value] of Object.entries<string>(opened.success)) query.set(name, value)
      const parameters = yield* Effect.result(checkParameters(usersOwn(query)))
      if (Result.isFailure(parameters)) return refuse(400, parameters.failure.message)
      const answeredBy = answererOf(query.get(own.again) ?? news.answered_by)
      const ticket = yield* ticketOf({
        carrier: "twilio",
        carrierCallId: sid,
        direction,
        from: field("From"),
        to: field("To"),
        parameters: parameters.success,
        answeredBy
      })
      const message = answeredBy === "machine" ? (query.get(own.message) ?? undefined) : undefined
      return xml(twiml.connect({ ...ticket, message }))
    })
