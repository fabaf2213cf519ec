/**
 * The bridge, as routes of an Effect HTTP server that runs on `NodeHttpServer`.
 */
import { IncomingMessage } from "node:http"
import { Effect, Fiber, FiberSet, Layer, Result, type Scope } from "effect"
import type { Harness } from "effect-duplex"
import { Bridge, type ClientSocket } from "effect-duplex/bridge"
import { Phone } from "effect-duplex/phone"
import type { SessionError } from "effect-duplex/protocol"
import * as HttpRouter from "effect/http/HttpRouter"
import type * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { defaultInputSampleRate } from "#bridge/nativeWire"
import { withPrivateSpans } from "#common/spans"
import { admits } from "./internal/admission.ts"
import { makeCallerAddress } from "./internal/callerAddress.ts"
import { asPrivateRequest } from "./internal/requestSpan.ts"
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

export interface VoiceOptions<Client extends {}, R, R2 = R, R3 = R, R4 = R, R5 = R> extends Bridge.Options<
  Client,
  R,
  R2,
  R3,
  R4
> {
  /** Default `/voice`. */
  readonly path?: `/${string}` | undefined
  /**
   * Runs before the upgrade, and so before any provider is opened. It admits by giving `true` or the `client`
   * that the other hooks get, such as a user. A failure is a 401, and so is a falsy answer, `Option.none()` or an empty
   * array. Anyone whom it admits can make calls that are billed to your API key.
   */
  readonly authorize: (request: Request) => Effect.Effect<Client | false | null | undefined, unknown, R5>
  /**
   * The proxies whose `X-Forwarded-For` is believed when calls are counted by address: IP addresses, networks such as
   * `203.0.113.0/24`, or `"private"` for loopback and all private networks. Default `["private"]`.
   */
  readonly trustedProxies?: ReadonlyArray<string> | undefined
  /** Origins whose pages may connect, besides the server's own. */
  readonly origins?: ReadonlyArray<string> | undefined
  /** Also takes calls over WebRTC, whose offers are posted to the same path. It needs the package `@roamhq/wrtc`. */
  readonly webRtc?: boolean | WebRtcOptions | undefined
}

/** The route for browsers and other clients of the native wire. */
export const voice = <Client extends {}, R = never, R2 = R, R3 = R, R4 = R, R5 = R>(
  options: VoiceOptions<Client, R, R2, R3, R4, R5>
): Routes<R | R2 | R3 | R4 | R5> =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const server = yield* Bridge.make(options)
      const accept = yield* makeAccept(server.maxFrameBytes)
      const services = yield* Effect.context<Exclude<R5, Scope.Scope>>()
      const addressOf = yield* makeCallerAddress(options.trustedProxies)
      // `authorize` runs with the layer's services, so the router need not provide them to each request.
      const authorize = (request: Request) =>
        Effect.provideContext(withPrivateSpans(Effect.scoped(options.authorize(request))), services) as Effect.Effect<
          Client,
          unknown
        >
      const warnOfVoid = yield* Effect.cached(
        Effect.logWarning("authorize gave undefined, which refuses the caller. To admit one, give true or a user")
      )
      const admit = Effect.fnUntraced(function* (
        request: Request,
        serve: (
          request: Request,
          client: Client,
          address: string
        ) => Effect.Effect<HttpServerResponse.HttpServerResponse>
      ) {
        // A page on any site may open a WebSocket or post a form, and the browser adds this site's cookies.
        if (!isSameOrigin(request.headers, options.origins)) return refuse(403, "This origin may not connect")
        // A socket forgets its peer when it closes, as it may while `authorize` runs.
        const address = yield* addressOf(request)
        const client = yield* Effect.result(authorize(request))
        if (Result.isSuccess(client) && client.success === undefined) yield* warnOfVoid
        if (Result.isFailure(client) || !admits(client.success)) return refuse(401, "Not authorised")
        return yield* serve(request, client.success, address)
      }, asPrivateRequest)
      const { inputSampleRate = defaultInputSampleRate, origins, path = "/voice", webRtc } = options
      const router = yield* HttpRouter.HttpRouter
      yield* router.add("GET", path, (request) =>
        admit(request, (_, client, address) =>
          accept(request, (socket) => server.serve({ ...socket, address }, client))
        )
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
          asPrivateRequest(handle(request, (serve) => accept(request, serve)))
        )
      }
    })
  )
