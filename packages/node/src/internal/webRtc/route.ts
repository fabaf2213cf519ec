import { ByteSize, Effect, FiberSet } from "effect"
import type { Bridge } from "effect-duplex/bridge"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import type { WebRtcOptions } from "./options.ts"
import { maxOfferBytes } from "./sdp.ts"
import { makeWebRtc, OfferRefused } from "./transport.ts"

const oversized = new OfferRefused({
  status: 400,
  message: `The offer is too large: it may hold ${maxOfferBytes} bytes`
})

const addressFull = new OfferRefused({ status: 429, message: "There are too many calls from your address" })

/** A body is read up to this, so that its sender is still there to be told. A larger one loses its connection. */
const maxReadBytes = ByteSize.mebibytes(4)

/** Gives what answers an authorized request's offer, and serves the peer. One that never connects meets `startTimeout`. */
export const makeOfferRoute = Effect.fnUntraced(function* <Client>(
  server: Bridge.Server<Client>,
  options: WebRtcOptions,
  inputSampleRate: number
) {
  const accept = yield* makeWebRtc(options, { inputSampleRate, maxFrameBytes: server.maxFrameBytes })
  const fork = yield* FiberSet.makeRuntime()
  return Effect.fnUntraced(
    function* (request: HttpServerRequest.HttpServerRequest, client: Client, address: string) {
      if (Number(request.headers["content-length"]) > maxOfferBytes) return yield* oversized
      const body = yield* Effect.mapError(request.arrayBuffer, () => oversized)
      if (body.byteLength > maxOfferBytes) return yield* oversized
      if (!server.admits(address)) return yield* addressFull
      const { sdp } = yield* accept(new TextDecoder().decode(body)).pipe(
        Effect.tap(({ socket }) => Effect.sync(() => fork(server.serve({ ...socket, address }, client)))),
        Effect.uninterruptible
      )
      return HttpServerResponse.text(sdp, { status: 201, contentType: "application/sdp" })
    },
    Effect.provideService(HttpServerRequest.MaxBodySize, maxReadBytes),
    Effect.catch(({ message, status }) => Effect.succeed(HttpServerResponse.text(`${message}\n`, { status })))
  )
})
