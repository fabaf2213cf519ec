/**
 * Who gets into a server, where no `authorize` decides.
 */
import { IncomingMessage } from "node:http"
import { createHash, timingSafeEqual } from "node:crypto"
import { Config, Effect, Redacted } from "effect"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { reveal } from "#common/text"
import { invalidConfig, type Options } from "./options.ts"
import { isSameOrigin } from "#node/origin"
import { refuse } from "#console/responses"

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|\[::1\]|::1)$/i.test(host)

const proxyHeader =
  /^(via|forwarded|x-forwarded-.*|x-original-.*|x-envoy-.*|cdn-loop|cf-ray|tailscale-.*|.*-(real|client|connecting)-ip)$/

/** By default nginx adds no header, and speaks HTTP/1.0, which no browser does. */
const isProxied = (request: HttpServerRequest.HttpServerRequest) =>
  Object.keys(request.headers).some((name) => proxyHeader.test(name)) ||
  (request.source instanceof IncomingMessage && request.source.httpVersion === "1.0")

/** Anyone who reaches the port can send a loopback name. */
const isLocal = ({ source }: HttpServerRequest.HttpServerRequest) =>
  source instanceof IncomingMessage && isLoopback((source.socket.remoteAddress ?? "").replace(/^::ffff:/, ""))

const digest = (text: string) => createHash("sha256").update(text).digest()

const isToken = (given: string | undefined, token: Redacted.Redacted | undefined) =>
  given !== undefined && token !== undefined && timingSafeEqual(digest(given), digest(Redacted.value(token)))

/** A browser gives a host's cookies to all its ports, so each console has a name of its own. */
const cookieOf = (host = "") => `duplex_token_${/:(\d+)$/.exec(host)?.[1] ?? "0"}`

/** The tokens that were given, or else those of the environment. */
export const checkTokens = Effect.fnUntraced(function* (given: Pick<Options, "token" | "callToken">) {
  const read = (value: Options["token"], name: string) =>
    value === undefined
      ? Config.withDefault(Config.Redacted(name), undefined)
      : Effect.succeed(Redacted.make(reveal(value)))
  const token = yield* read(given.token, "DUPLEX_TOKEN")
  const callToken = yield* read(given.callToken, "DUPLEX_CALL_TOKEN")
  if ([token, callToken].some((each) => each !== undefined && !/^[\w.~+/=-]{8,512}$/.test(Redacted.value(each)))) {
    return yield* invalidConfig("A token has 8 to 512 letters, digits or any of . _ ~ + / = -")
  }
  if (callToken !== undefined && (token === undefined || Redacted.value(token) === Redacted.value(callToken))) {
    return yield* invalidConfig("A call token needs another token for the console: set DUPLEX_TOKEN")
  }
  return { token, callToken }
})

interface Access extends Effect.Success<ReturnType<typeof checkTokens>> {
  /** The console's page. */
  readonly home: string
  /** Set for a path that takes calls: the other sites whose pages may. */
  readonly origins?: ReadonlyArray<string> | undefined
}

/**
 * With no token, it lets in only this machine, by a loopback name, which keeps out a page whose own name was
 * pointed at it, and nothing that came through a proxy.
 */
export const guard =
  ({ callToken, home, origins, token }: Access) =>
  <E, R>(app: Effect.Effect<HttpServerResponse.HttpServerResponse, E, R>) =>
    Effect.gen(function* () {
      const request = yield* HttpServerRequest.HttpServerRequest
      const [path = "", query] = request.url.split("?")
      if (!isSameOrigin(request.headers, origins)) return refuse(403, "This origin may not connect")
      if (token === undefined) {
        if (isProxied(request)) return refuse(403, "Behind a proxy, this server needs a token: set DUPLEX_TOKEN")
        const host = (request.headers.host ?? "").replace(/:\d+$/, "")
        return isLoopback(host) && isLocal(request)
          ? yield* app
          : refuse(403, "Without a token, this server answers only as localhost")
      }
      // In a query a plus sign reads as a space, which no token has.
      const inQuery = new URLSearchParams(query).get("token")?.replaceAll(" ", "+")
      const cookie = cookieOf(request.headers.host)
      const given = inQuery ?? request.headers.authorization?.replace(/^Bearer /i, "") ?? request.cookies[cookie]
      if (isToken(given, callToken)) return origins ? yield* app : refuse(403, "This token can only make calls")
      if (!isToken(given, token)) return refuse(401, "Open this page with ?token=<the server's token>")
      if (inQuery === undefined || path.replace(/\/?$/, "/") !== home) return yield* app
      const secure = request.headers["x-forwarded-proto"] === "https"
      return HttpServerResponse.redirect(home, { status: 303 }).pipe(
        HttpServerResponse.setCookieUnsafe(cookie, inQuery, { httpOnly: true, sameSite: "lax", path: home, secure })
      )
    })
