/**
 * The bridge, as routes of an Effect HTTP server that runs on `NodeHttpServer`.
 */
import { IncomingMessage } from "node:http"
import { ByteSize, Effect, Fiber, FiberSet, Layer, Redacted, Result, type Scope } from "effect"
import type { Harness } from "effect-duplex"
import { Bridge, type ClientSocket, Twilio } from "effect-duplex/bridge"
import { Phone } from "effect-duplex/phone"
import type { SessionError } from "effect-duplex/protocol"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { defaultInputSampleRate } from "#bridge/nativeWire"
import { excerpt } from "#common/text"
import { corsHeaders, isSameOrigin } from "./internal/origin.ts"
import { makeUpgrade } from "./internal/clientSocket.ts"
import type { WebRtcOptions } from "./internal/webRtc/options.ts"
import { makeOfferRoute } from "./internal/webRtc/route.ts"

export type { WebRtcOptions }

type Request = HttpServerRequest.HttpServerRequest

type Routes<R> = Layer.Layer<never, SessionError, HttpRouter.HttpRouter | Harness | Exclude<R, Scope.Scope>>

const refuse = (status: number, why: string) => HttpServerResponse.text(`${why}\n`, { status })

/** A connection belongs to the routes' scope, not to its request, which is interrupted as soon as the client leaves. */
const makeAccept = Effect.fnUntraced(function* (maxFrameBytes: number) {
  const upgrade = makeUpgrade(maxFrameBytes)
  const fork = yield* FiberSet.makeRuntime<never, void, never>()
  return (request: Request, serve: (socket: ClientSocket) => Effect.Effect<unknown>) => {
    const { source } = request
    if (!(source instanceof IncomingMessage) || request.headers.upgrade?.toLowerCase() !== "websocket") {
      return Effect.succeed(refuse(426, "Connect with a WebSocket"))
    }
    return Effect.as(Fiber.await(fork(upgrade(source, serve))), HttpServerResponse.empty())
  }
})

export interface VoiceOptions<Client, R, R2 = R, R3 = R, R4 = R, R5 = R> extends Bridge.Options<Client, R, R2, R3, R4> {
  /** Default `/voice`. */
  readonly path?: `/${string}` | undefined
  /**
   * Runs before the upgrade, and so before any provider is opened. A failure is a 401, and a success is the `client`
   * that the other hooks get. Anyone whom it admits can make calls that are billed to your API key.
   */
  readonly authorize: (request: Request) => Effect.Effect<Client, unknown, R5>
  /** Origins whose pages may connect, besides the server's own. */
  readonly origins?: ReadonlyArray<string> | undefined
  /** Also takes calls over WebRTC, whose offers are posted to the same path. It needs the package `@roamhq/wrtc`. */
  readonly webRtc?: boolean | WebRtcOptions | undefined
}

/** The route for browsers and other clients of the native wire. */
export const voice = <Client, R = never, R2 = R, R3 = R, R4 = R, R5 = R>(
  options: VoiceOptions<Client, R, R2, R3, R4, R5>
): Routes<R | R2 | R3 | R4 | R5> =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const server = yield* Bridge.make(options)
      const accept = yield* makeAccept(server.maxFrameBytes)
      const services = yield* Effect.context<Exclude<R5, Scope.Scope>>()
      // `authorize` runs with the layer's services, so the router need not provide them to each request.
      const authorize = (request: Request) =>
        Effect.provideContext(Effect.scoped(options.authorize(request)), services) as Effect.Effect<Client, unknown>
      const admit = Effect.fnUntraced(function* (
        request: Request,
        serve: (request: Request, client: Client) => Effect.Effect<HttpServerResponse.HttpServerResponse>
      ) {
        // A page on any site may open a WebSocket or post a form, and the browser adds this site's cookies.
        if (!isSameOrigin(request.headers, options.origins)) return refuse(403, "This origin may not connect")
        const client = yield* Effect.result(authorize(request))
        return Result.isFailure(client) ? refuse(401, "Not authorised") : yield* serve(request, client.success)
      })
      const { inputSampleRate = defaultInputSampleRate, origins, path = "/voice", webRtc } = options
      const router = yield* HttpRouter.HttpRouter
      yield* router.add("GET", path, (request) =>
        admit(request, (_, client) => accept(request, (socket) => server.serve(socket, client)))
      )
      if (!webRtc) return
      const answer = yield* makeOfferRoute(server, webRtc === true ? {} : webRtc, inputSampleRate)
      yield* router.add("POST", path, (request) =>
        Effect.map(admit(request, answer), HttpServerResponse.setHeaders(corsHeaders(request.headers, origins)))
      )
    })
  )

/** The route at which a `Phone`'s carrier reaches it, with its webhooks and its sockets. The default path is `/phone`. */
export const phone = (
  options: { readonly path?: `/${string}` | undefined } = {}
): Layer.Layer<never, never, HttpRouter.HttpRouter | Phone> =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const { handle, maxFrameBytes } = (yield* Phone)["~route"]
      const accept = yield* makeAccept(maxFrameBytes)
      const router = yield* HttpRouter.HttpRouter
      for (const method of ["GET", "POST"] as const) {
        yield* router.add(method, options.path ?? "/phone", (request) =>
          handle(request, (serve) => accept(request, serve))
        )
      }
    })
  )

export interface TwilioOptions<R, R2 = R, R3 = R> extends Twilio.Options<void, R, R2, R3> {
  /** Default `/twilio`. */
  readonly path?: `/${string}` | undefined
  /** The `https:` URL at which Twilio reaches this route. Signatures are over that, not over what a proxy forwards. */
  readonly publicUrl: string
  /** The Twilio account's auth token. With `null` and no `sharedKeySecret`, signatures are not checked. */
  readonly authToken: Redacted.Redacted | null
  /** The secret of the SharedKey, for the requests that Twilio signs with one. */
  readonly sharedKeySecret?: Redacted.Redacted | undefined
}

/** The routes for a Twilio number: a POST is its webhook, and gets the TwiML that opens the socket on the same path. */
export const twilio = <R = never, R2 = R, R3 = R>(options: TwilioOptions<R, R2, R3>): Routes<R | R2 | R3> =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const { authToken, path = "/twilio", publicUrl, sharedKeySecret } = options
      const server = yield* Twilio.make(options)
      const accept = yield* makeAccept(server.maxFrameBytes)
      const router = yield* HttpRouter.HttpRouter
      const socketUrl = publicUrl.replace(/^http/, "ws")
      const unsigned = refuse(403, "The signature is not right")
      const isSigned = (request: Request, url: string, parameters?: URLSearchParams) =>
        authToken === null && sharedKeySecret === undefined
          ? Effect.succeed(isSameOrigin(request.headers))
          : Twilio.isSigned({
              // No signature is right for an empty token.
              authToken: authToken ?? Redacted.make(""),
              sharedKeySecret,
              signatureSettings: request.headers["x-twilio-webhooks-signature-settings"],
              signature: request.headers["x-twilio-signature"],
              url,
              parameters
            })

      yield* router.add("GET", path, (request) =>
        Effect.flatMap(isSigned(request, socketUrl), (signed) =>
          signed ? accept(request, (socket) => server.serve(socket)) : Effect.succeed(unsigned)
        )
      )
      yield* router.add(
        "POST",
        path,
        Effect.fnUntraced(function* (request: Request) {
          const body = yield* Effect.result(
            Effect.provideService(request.text, HttpServerRequest.MaxBodySize, ByteSize.kibibytes(256))
          )
          if (Result.isFailure(body)) return refuse(413, "A webhook may hold 256 KiB")
          const form = new URLSearchParams(body.success)
          if (!(yield* isSigned(request, publicUrl + request.url.replace(/^[^?]*/, ""), form))) return unsigned
          // Twilio tries the number's fallback URL only if the webhook fails. A stream that is refused drops the caller.
          if (!(yield* server.hasRoom)) return refuse(503, "There is no room for another call")
          const parameters = { from: excerpt(form.get("From") ?? "", 256), to: excerpt(form.get("To") ?? "", 256) }
          return HttpServerResponse.text(Twilio.twiml(socketUrl, parameters), { contentType: "text/xml" })
        })
      )
    })
  )
