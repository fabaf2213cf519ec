/**
 * The bridge, as routes of an Effect HTTP server that runs on `NodeHttpServer`.
 */
import { IncomingMessage } from "node:http"
import { Effect, Fiber, FiberSet, Layer, type Scope, Struct } from "effect"
import type { Harness, HookContext, HookResult, Session } from "effect-duplex"
import { Bridge, type Channel } from "effect-duplex/bridge"
import { Phone } from "effect-duplex/phone"
import type { SessionError } from "effect-duplex/protocol"
import * as HttpRouter from "effect/http/HttpRouter"
import type * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { defaultInputSampleRate } from "#bridge/nativeWire"
import { admits, withServices } from "./internal/admission.ts"
import { makeCallerAddress } from "./internal/callerAddress.ts"
import { asPrivateRequest } from "./internal/requestSpan.ts"
import { corsHeaders, isSameOrigin } from "./internal/origin.ts"
import { makeUpgrade } from "./internal/clientSocket.ts"
import type { WebRtcOptions } from "./internal/webRtc/options.ts"
import { makeOfferRoute } from "./internal/webRtc/route.ts"

export type { WebRtcOptions }

type Request = HttpServerRequest.HttpServerRequest

const refuse = (status: number, why: string) => HttpServerResponse.text(`${why}\n`, { status })

/** Any channel's route, at a path of an Effect HTTP server. */
export const route = <E, R>(
  path: `/${string}`,
  make: Effect.Effect<Channel.Route, E, R>
): Layer.Layer<never, E, HttpRouter.HttpRouter | Exclude<R, Scope.Scope>> =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const { handle, maxFrameBytes = 1024 * 1024 } = yield* make
      const upgrade = makeUpgrade(maxFrameBytes)
      // A connection belongs to the route's scope, not to its request, which is interrupted as soon as the client leaves.
      const fork = yield* FiberSet.makeRuntime<never, void, never>()
      const answer = (request: Request) =>
        handle(request, (serve) =>
          request.source instanceof IncomingMessage && request.headers.upgrade?.toLowerCase() === "websocket"
            ? Effect.as(Fiber.await(fork(upgrade(request.source, serve))), HttpServerResponse.empty())
            : Effect.succeed(refuse(426, "Connect with a WebSocket"))
        )
      const router = yield* HttpRouter.HttpRouter
      for (const method of ["GET", "POST"] as const) {
        yield* router.add(method, path, (request) => asPrivateRequest(answer(request)))
      }
    })
  )

export interface VoiceOptions<Client extends {}, R, R2 = never, R3 = never, R4 = never, R5 = never> extends Omit<
  Bridge.Options<Client, R, R2, R3, R4>,
  "start" | "resume"
> {
  /** As for `Bridge.make`, with the request that opened the connection. */
  readonly start: (
    asked: Bridge.StartRequest,
    client: Client,
    request: Request
  ) => Effect.Effect<Session.Session, unknown, R>
  readonly resume?:
    | ((sessionId: string, client: Client, request: Request) => Effect.Effect<Session.Session, unknown, R4>)
    | undefined
  /** Default `/voice`. */
  readonly path?: `/${string}` | undefined
  /**
   * Runs before the upgrade, and so before any provider is opened. It admits by giving `true` or the `client`
   * that the other hooks get, such as a user. A failure is a 401, and so is a falsy answer, `Option.none()` or an empty
   * array. Anyone whom it admits can make calls that are billed to your API key.
   */
  readonly authorize: (request: Request, context: HookContext) => HookResult<Client | false | null | undefined, R5>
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

type Needs<R> = Harness | Exclude<R, Scope.Scope>

/** What answers browsers and other clients of the native wire. */
export const makeVoice = Effect.fnUntraced(function* <Client extends {}, R, R2>(
  options: VoiceOptions<Client, R, R, R, R, R2>
): Effect.fn.Return<Channel.Route, SessionError, Scope.Scope | Needs<R | R2>> {
  const { inputSampleRate = defaultInputSampleRate, onStarted, origins, resume, start, webRtc } = options
  const server = yield* Bridge.make<readonly [Client, Request], R, R, R, R>({
    ...options,
    start: (asked, admitted) => start(asked, ...admitted),
    resume: resume && ((sessionId, admitted) => resume(sessionId, ...admitted)),
    onStarted: onStarted && ((session, [client]) => onStarted(session, client))
  })
  const answerOffer = webRtc ? yield* makeOfferRoute(server, webRtc === true ? {} : webRtc, inputSampleRate) : undefined
  const addressOf = yield* makeCallerAddress(options.trustedProxies)
  const authorize = yield* withServices<Request, R2>(options.authorize)
  const warnOfVoid = yield* Effect.cached(
    Effect.logWarning("authorize gave undefined, which refuses the caller. To admit one, give true or a user")
  )
  const admit = Effect.fnUntraced(function* (request: Request, upgrade: Channel.Upgrade) {
    // A page on any site may open a WebSocket or post a form, and the browser adds this site's cookies.
    if (!isSameOrigin(request.headers, origins)) return refuse(403, "This origin may not connect")
    // A socket forgets its peer when it closes, as it may while `authorize` runs.
    const address = yield* addressOf(request)
    const answer = yield* authorize(request)
    if (answer === undefined) yield* warnOfVoid
    if (!admits(answer)) return refuse(401, "Not authorised")
    const client = [answer as Client, request] as const
    if (request.method === "GET") return yield* upgrade((socket) => server.serve({ ...socket, address }, client))
    return answerOffer ? yield* answerOffer(request, client, address) : refuse(404, "WebRTC is off")
  })
  return {
    maxFrameBytes: server.maxFrameBytes,
    handle: (request, upgrade) =>
      Effect.map(admit(request, upgrade), HttpServerResponse.setHeaders(corsHeaders(request.headers, origins)))
  }
})

/** An `authorize` that gives nothing refuses everyone, so it does not compile. */
type Admitting<Answer> = Record<"authorize", (request: Request, context: HookContext) => Answer> &
  (Answer extends Effect.Effect<infer A, unknown, unknown> ? ([A] extends [void] ? never : unknown) : unknown)

/** The route for browsers and other clients of the native wire. */
export const voice = <Client extends {}, R = never, R2 = never, R3 = never, R4 = never, R5 = never, Answer = true>(
  options: VoiceOptions<Client, R, R2, R3, R4, R5> & Admitting<Answer>
): Layer.Layer<never, SessionError, HttpRouter.HttpRouter | Needs<R | R2 | R3 | R4 | R5>> =>
  // The compiler cannot see that excluding `Scope` twice is the same as once.
  route(options.path ?? "/voice", makeVoice<Client, R | R2 | R3 | R4, R5>(options)) as never

/** The route at which a `Phone`'s carrier reaches it, with its webhooks and its sockets. The default path is `/phone`. */
export const phone = (
  options: { readonly path?: `/${string}` | undefined } = {}
): Layer.Layer<never, never, HttpRouter.HttpRouter | Phone> =>
  route(options.path ?? "/phone", Effect.map(Effect.service(Phone), Struct.get("route")))
