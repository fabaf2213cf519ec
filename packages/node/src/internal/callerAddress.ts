/**
 * Where a request comes from, through the proxies that are trusted to say so.
 */
import { Effect, Option, Result } from "effect"
import * as Headers from "effect/http/Headers"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as IpNetwork from "effect/net/IpNetwork"
import { invalid } from "#protocol/checks"

/** Loopback, private, shared and link-local addresses, none of which a caller on the internet can have. */
const privateNetworks = [
  "127.0.0.0/8",
  "10.0.0.0/8",
  "172.16.0.0/12",
  "192.168.0.0/16",
  "100.64.0.0/10",
  "169.254.0.0/16",
  "::1/128",
  "fc00::/7",
  "fe80::/10"
]

const parseNetwork = (text: string) => {
  const network = IpNetwork.fromString(text.includes("/") ? text : `${text}/${text.includes(":") ? 128 : 32}`)
  return Result.isSuccess(network)
    ? Effect.succeed(network.success)
    : invalid(`A trusted proxy is an IP address, a network such as 10.0.0.0/8, or "private", and not ${text}`)
}

/** The addresses that a request has passed, in the form of `X-Forwarded-For`. */
const hopsOf = (headers: Headers.Headers) =>
  headers["x-forwarded-for"] ??
  headers["x-real-ip"] ??
  headers.forwarded
    ?.split(",")
    .map((hop) => /(?:^|;)\s*for="?([^";\s]+)/i.exec(hop)?.[1])
    .join()

/** Gives what finds a request's caller: going back from this server, the first address that is not a trusted proxy's. */
export const makeCallerAddress = Effect.fnUntraced(function* (trusted: ReadonlyArray<string> = ["private"]) {
  const trustedProxies = yield* Effect.forEach(
    trusted.flatMap((each) => (each === "private" ? privateNetworks : each)),
    parseNetwork
  )
  const throughProxies = HttpMiddleware.xForwardedHeaders({ trustedProxies })

  return Effect.fnUntraced(function* (request: HttpServerRequest.HttpServerRequest) {
    // A Unix socket has no address, and its peer is on this machine.
    const peer = Option.getOrElse(request.peerAddress, () => "127.0.0.1")
    let address = Option.getOrElse(request.remoteAddress, () => peer)
    const hops = hopsOf(request.headers)
    // If the two differ, the server's own middleware has found the caller already.
    if (hops === undefined || address !== peer) return address
    const read = Effect.map(HttpServerRequest.HttpServerRequest, ({ remoteAddress }) => {
      address = Option.getOrElse(remoteAddress, () => peer)
      return HttpServerResponse.empty()
    })
    const headers = Headers.fromInput({ "x-forwarded-for": hops })
    yield* Effect.provideService(
      throughProxies(read),
      HttpServerRequest.HttpServerRequest,
      request.modify({ headers, peerAddress: Option.some(peer) })
    )
    return address
  })
})
