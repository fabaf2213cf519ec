import { ByteSize, Effect, Predicate, Result, Schema } from "effect"
import { HttpServerRequest, HttpServerResponse } from "effect/http"
import { parseJson } from "#common/json"
import { Recent } from "#common/recent"
import type { PhoneCall } from "../../Line.ts"
import type { CarrierParts, Exchange } from "../carrier.ts"
import { refuse } from "../responses.ts"
import { callOf, Incoming } from "./incoming.ts"
import type { SignatureCheck } from "./signature.ts"

const decodeIncoming = Schema.decodeUnknownResult(Incoming)

/** Far more than come within a signature's life. A call that has a log is not answered twice in any case. */
const rememberedIds = 10_000

/** OpenAI sends a webhook again until it gets a success, so this is not an error. */
const ignore = (why: string) => HttpServerResponse.text(`Ignored: ${why}\n`)

/** OpenAI's webhook. It is acknowledged at once, and the call is answered beside that. */
export const makeWebhook =
  (
    isSigned: SignatureCheck,
    answer: (call: PhoneCall, exchange: Exchange) => Effect.Effect<void>
  ): CarrierParts["connect"] =>
  (exchange) => {
    const seen = new Recent<string, true>(rememberedIds)
    return Effect.fnUntraced(function* (request) {
      if (request.method !== "POST") return refuse(405, "This takes only OpenAI's webhooks")
      const body = yield* Effect.result(
        Effect.provideService(request.text, HttpServerRequest.MaxBodySize, ByteSize.kibibytes(256))
      )
      if (Result.isFailure(body)) return refuse(413, "A webhook may hold 256 KiB")
      if (!(yield* isSigned(request.headers, body.success))) return refuse(403, "The signature is not right, or is old")

      const event = Result.getOrUndefined(parseJson(body.success))
      if (!Predicate.hasProperty(event, "type")) return refuse(400, "The webhook is not an event")
      if (event.type !== "realtime.call.incoming") return ignore("it is not a Realtime call")
      const id = request.headers["webhook-id"] ?? ""
      if (seen.has(id)) return ignore("it has come before")

      const incoming = decodeIncoming(event)
      if (Result.isFailure(incoming)) return refuse(400, "The webhook has no valid call_id or sip_headers")
      seen.set(id, true)
      const { call_id, sip_headers = [] } = incoming.success.data
      yield* answer(callOf(call_id, sip_headers), exchange)
      return HttpServerResponse.text("Taken\n")
    })
  }
