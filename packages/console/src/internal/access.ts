/**
 * Who gets into `duplex serve`.
 */
import { IncomingMessage } from "node:http"
import { createHash, timingSafeEqual } from "node:crypto"
import { Effect, Redacted } from "effect"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { isSameOrigin } from "#node/origin"
import { headers, refuse } from "./responses.ts"

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|\[::1\]|::1)$/i.test(host)

const proxyHeader =
  /^(via|forwarded|x-forwarded-.*|x-original-.*|x-envoy-.*|cdn-loop|cf-ray|tailscale-.*|.*-(real|client|connecting)-ip)$/

/** By default nginx adds no header, and speaks HTTP/1.0, which no browser does. */
const isProxied = (request: HttpServerRequest.HttpServerRequest) =>
  Object.keys(request.headers).some((name) => proxyHeader.test(name)) ||
  (request.source instanceof IncomingMessage && request.source.httpVersion === "1.0")

const digest = (text: string) => createHash("sha256").update(text).digest()

const isToken = (given: string | undefined, token: Redacted.Redacted | undefined) =>
  given !== undefined && token !== undefined && timingSafeEqual(digest(given), digest(Redacted.value(token)))

/** A browser gives a host's cookies to all its ports, so each console has a name of its own. */
const cookieOf = (host = "") => `duplex_token_${/:(\d+)$/.exec(host)?.[1] ?? "0"}`

export interface Access {
  /** For everything. */
  readonly token: Redacted.Redacted | undefined
  /** For the `calling` paths alone, which the pages of `origins` may use too. */
  readonly callToken: Redacted.Redacted | undefined
  readonly calling: ReadonlyArray<string>
  readonly origins: ReadonlyArray<string>
  /** Paths that have a check of their own, or nothing to hide. */
  readonly open: ReadonlyArray<string>
}

/**
 * With no token, it lets in only what addresses the server by a loopback name, which keeps out a page whose own name was
 * pointed at it, and nothing that came through a proxy.
 */
export const guard =
  ({ calling, callToken, open, origins, token }: Access) =>
  <E, R>(app: Effect.Effect<HttpServerResponse.HttpServerResponse, E, R>) =>
    Effect.gen(function* () {
      const request = yield* HttpServerRequest.HttpServerRequest
      const [path = "", query] = request.url.split("?")
      const pass = Effect.map(app, HttpServerResponse.setHeaders(headers))
      if (open.includes(path)) return yield* pass
      const isCalling = calling.includes(path)
      if (!isSameOrigin(request.headers, isCalling ? origins : [])) return refuse(403, "This origin may not connect")
      if (token === undefined) {
        if (isProxied(request)) return refuse(403, "Behind a proxy, this server needs a token: set DUPLEX_TOKEN")
        const host = (request.headers.host ?? "").replace(/:\d+$/, "")
        return isLoopback(host) ? yield* pass : refuse(403, "Without a token, this server answers only as localhost")
      }
      // In a query a plus sign reads as a space, which no token has.
      const inQuery = new URLSearchParams(query).get("token")?.replaceAll(" ", "+")
      const cookie = cookieOf(request.headers.host)
      const inCookie = request.cookies[cookie] ?? request.cookies.duplex_token
      const given = inQuery ?? request.headers.authorization?.replace(/^Bearer /i, "") ?? inCookie
      if (isToken(given, callToken)) return isCalling ? yield* pass : refuse(403, "This token can only make calls")
      if (!isToken(given, token)) return refuse(401, "Open this page as /?token=<the server's token>")
      if (inQuery === undefined || path !== "/") return yield* pass
      const secure = request.headers["x-forwarded-proto"] === "https"
      return HttpServerResponse.redirect("/", { status: 303, headers }).pipe(
        HttpServerResponse.setCookieUnsafe(cookie, inQuery, { httpOnly: true, sameSite: "lax", path: "/", secure })
      )
    })
