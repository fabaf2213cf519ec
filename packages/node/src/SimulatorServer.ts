/**
 * The simulator as a WebSocket server, on the loopback address.
 */
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { Effect, FiberSet, type Scope } from "effect"
import { SocketError } from "effect-duplex/protocol"
import type { Simulator } from "effect-duplex/testkit"
import { type WebSocket, WebSocketServer } from "ws"
import { cutUtf8, messageOf } from "#common/text"
import { maxFrameBytes, textOf } from "./internal/ws.ts"

const host = "127.0.0.1"
const maxClients = 2000
const maxUnsentBytes = 64 * 1024 * 1024

const serveClient = Effect.fnUntraced(function* (
  simulator: Simulator["Service"],
  socket: WebSocket,
  url: string | undefined
) {
  let stalled = false
  yield* Effect.addFinalizer(() => Effect.sync(() => socket.terminate()))
  const receive = yield* simulator.accept({
    url,
    send(frame, binary = false) {
      if (socket.bufferedAmount > maxUnsentBytes) socket.terminate()
      else if (!stalled) socket.send(frame, { binary })
    },
    close: (code, reason) => (code === 1006 ? socket.terminate() : socket.close(code, cutUtf8(reason, 120))),
    stall() {
      stalled = true
      socket.pause()
    }
  })
  yield* Effect.callback<void>((resume) => {
    socket.once("close", () => resume(Effect.void))
    socket.on("message", (data) => {
      try {
        receive(textOf(data))
      } catch (defect) {
        resume(Effect.logError("The simulator failed on a frame", defect))
      }
    })
  })
}, Effect.scoped)

/** Serves until the scope closes, and gives the URL. With no port, it takes a free one. */
export const serve = Effect.fnUntraced(function* (options?: {
  readonly port?: number | undefined
}): Effect.fn.Return<string, SocketError, Simulator | Scope.Scope> {
  // A server that holds real calls imports this package too, and should not load the test kit.
  const simulator = yield* (yield* Effect.promise(() => import("effect-duplex/testkit"))).Simulator
  const port = options?.port ?? 0
  const http = createServer((_, response) => response.writeHead(426).end("Connect with a WebSocket\n"))
  const server = new WebSocketServer({
    server: http,
    maxPayload: maxFrameBytes,
    verifyClient: ({ req }, decide) => decide(!simulator["~lacksCall"](req.url ?? ""), 404)
  })
  yield* Effect.acquireRelease(
    Effect.callback<void, SocketError>((resume) => {
      server.on("error", (cause) => {
        const message = `Cannot listen on port ${port}: ${messageOf(cause)}`
        resume(Effect.fail(new SocketError({ reason: { _tag: "Unreachable" }, message, cause })))
      })
      http.listen(port, host, () => resume(Effect.void))
    }),
    () =>
      Effect.callback<void>((resume) => {
        // Closing waits for every connection, also one that has sent nothing or came too late to be served.
        http.close(() => resume(Effect.void)).closeAllConnections()
        for (const socket of server.clients) socket.terminate()
      })
  )
  const fork = yield* FiberSet.makeRuntime()
  server.on("connection", (socket, request) => {
    // The socket closes after any error, and that is what ends its fiber.
    socket.on("error", () => {})
    if (server.clients.size > maxClients) socket.close(1013, `The simulator serves up to ${maxClients} clients`)
    else fork(serveClient(simulator, socket, request.url))
  })
  return `ws://${host}:${(http.address() as AddressInfo).port}/`
})
