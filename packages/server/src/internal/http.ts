/**
 * The server's place on a `node:http` server: one of its own, or an app's.
 */
import { createServer, type Server } from "node:http"
import type { Server as NetServer } from "node:net"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, type Scope } from "effect"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { systemMessage } from "#common/text"
import { headers } from "#console/responses"
import { ServerError } from "../ServerError.ts"
import { mount } from "./mount.ts"
import type { AppServer } from "./options.ts"

/** Opens a server's port. */
export const bind = <S extends NetServer>(server: S, host: string, port: number) =>
  Effect.callback<S, ServerError>((resume) => {
    server.on("error", (cause) => {
      const message = `Cannot listen on ${host} port ${port}: ${systemMessage({ cause })}`
      resume(Effect.fail(new ServerError({ reason: { _tag: "ListenFailed" }, message, cause })))
    })
    server.listen(port, host, () => resume(Effect.succeed(server)))
  })

/** Listens for the scope. Until routes are attached, and for a path that has none, it answers by itself. */
export const listen = (
  host: string,
  port: number,
  isReady: () => boolean
): Effect.Effect<Server, ServerError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.suspend(() =>
      bind(
        createServer((_, response) => response.writeHead(isReady() ? 404 : 503).end()),
        host,
        port
      )
    ),
    (http) => Effect.sync(() => http.close().closeAllConnections())
  )

export const originOf = (server: AppServer): string => {
  const address = server.address()
  if (address === null || typeof address === "string") return ""
  return `http://${address.family === "IPv6" ? `[${address.address}]` : address.address}:${address.port}`
}

export type App = Effect.Effect<
  HttpServerResponse.HttpServerResponse,
  unknown,
  HttpServerRequest.HttpServerRequest | Scope.Scope
>

const pathOf = ({ url = "" }: { readonly url?: string | undefined }) => url.replace(/\?.*/s, "")

/**
 * Answers the paths under `base` for which there is an app, for the scope. `sockets` must outlast the routes: Effect answers a
 * request that it interrupts with a 503, also on a connection that has become a WebSocket.
 */
export const attach = Effect.fnUntraced(function* (
  server: AppServer,
  { base, sockets }: { readonly base: string; readonly sockets: Scope.Scope },
  appFor: (path: string) => App | undefined
) {
  const routes = HttpServerRequest.HttpServerRequest.use((request) =>
    Effect.map(appFor(pathOf(request)) ?? Effect.die("It has no app"), HttpServerResponse.setHeaders(headers))
  )
  yield* mount(server, {
    base,
    takes: (request) => appFor(pathOf(request)) !== undefined,
    request: yield* NodeHttpServer.makeHandler(routes, { scope: yield* Effect.scope }),
    // Routes take their sockets from the request, so Effect's own WebSocket server is never asked for.
    upgrade: yield* NodeHttpServer.makeUpgradeHandler(Effect.never, routes, { scope: sockets })
  })
  // An app that has just been told to listen may still be looking its host up.
  const listening = Effect.callback<void>((resume) => void server.once("listening", () => resume(Effect.void)))
  if (server.address() === null) yield* Effect.timeoutOption(listening, "250 millis")
})
