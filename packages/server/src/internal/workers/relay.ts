/**
 * Only a socket's first frames say which call it is for. If that call is in another worker, the socket is relayed
 * there over loopback, so the session goes on untouched.
 */
import { Deferred, Effect, Exit, Option } from "effect"
import type { Channel, ClientSocket } from "effect-duplex/bridge"
import * as Headers from "effect/http/Headers"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import { WebSocket } from "ws"
import { Workers } from "#bridge/workers"

type Frame = string | Uint8Array
type Listener = Parameters<ClientSocket["listen"]>[0]

/** The port of the worker that should have a socket, unless that is this one. */
type FindWorker = (sessionId: string | undefined) => Effect.Effect<number | undefined>

/** What may wait in a relay in each direction. It is what the bridge allows a client. */
const maxWaitingBytes = 8 * 1024 * 1024

/** Joins a client to another worker's socket. Gives the listener for the client's frames. */
const pipe = (client: ClientSocket, worker: WebSocket, early: Array<Frame>): Listener => {
  let [hasLeft, earlyBytes] = [false, 0]
  worker.on("error", () => {})
  worker.on("open", () => {
    for (const frame of early.splice(0)) worker.send(frame)
    if (hasLeft) worker.close()
  })
  worker.on("message", (data: Buffer, isBinary) => {
    if (client.unsentBytes() <= maxWaitingBytes) return client.send(isBinary ? data : data.toString())
    client.close(1008, "client_too_slow")
    worker.terminate()
  })
  // 1005 and 1006 stand for a close with no code, and cannot be sent.
  worker.on("close", (code, reason) => client.close(code === 1005 || code === 1006 ? 1011 : code, reason.toString()))
  return {
    onMessage(frame) {
      const isConnecting = worker.readyState === worker.CONNECTING
      if ((isConnecting ? (earlyBytes += frame.length) : worker.bufferedAmount) > maxWaitingBytes) worker.terminate()
      else if (isConnecting) early.push(frame)
      else worker.send(frame)
    },
    onClose() {
      hasLeft = true
      if (worker.readyState === worker.OPEN) worker.close()
    }
  }
}

/** Serves a socket here, and keeps its frames until the bridge has asked where it belongs. */
const serveOrRelay = Effect.fnUntraced(function* (
  client: ClientSocket,
  serve: (socket: ClientSocket) => Effect.Effect<unknown>,
  find: FindWorker,
  dial: (port: number) => WebSocket
) {
  const relayEnded = Deferred.makeUnsafe<void>()
  let early: Array<Frame> | undefined = []
  let earlyBytes = 0
  let listener: Listener | undefined
  let worker: WebSocket | undefined
  let isRouting = false
  let closed: { readonly reason: string | undefined } | undefined

  const socket: ClientSocket = {
    ...client,
    listen(given) {
      listener = given
      client.listen({
        onMessage(frame) {
          if (early !== undefined && (earlyBytes += frame.length) > maxWaitingBytes) early = undefined
          early?.push(frame)
          listener?.onMessage(frame)
        },
        // A client may resume a call only to stop it, and leave. The worker that has the call must still hear of that.
        onClose: (reason) => (isRouting ? void (closed ??= { reason }) : listener?.onClose(reason))
      })
    },
    send: (frame) => void (worker ?? client.send(frame)),
    close: (code, reason) => void (worker ?? client.close(code, reason))
  }

  const route = Effect.fnUntraced(function* (sessionId: string | undefined) {
    isRouting = true
    const port = yield* find(sessionId)
    const [bridge, frames] = [listener, early]
    ;[isRouting, early] = [false, undefined]
    if (port !== undefined && frames !== undefined) {
      worker = dial(port).on("close", () => Deferred.doneUnsafe(relayEnded, Exit.void))
      listener = pipe(client, worker, frames)
    }
    if (closed !== undefined) listener?.onClose(closed.reason)
    if (worker === undefined) return
    bridge?.onClose()
    return yield* Effect.never
  })

  yield* Effect.addFinalizer(() => Effect.sync(() => worker?.terminate()))
  yield* Effect.provideService(serve(socket), Workers, { ...(yield* Workers), route })
  if (worker !== undefined) yield* Deferred.await(relayEnded)
}, Effect.scoped)

/** A channel's route, whose sockets go to the worker that `find` names. `header` carries the caller's address there. */
export const relaying = ({ handle, ...rest }: Channel.Route, header: string, find: FindWorker): Channel.Route => ({
  ...rest,
  handle(request: HttpServerRequest, upgrade) {
    const relayedFrom = Option.fromNullishOr(request.headers[header])
    if (Option.isSome(relayedFrom)) {
      const headers = Headers.remove(request.headers, header)
      return handle(request.modify({ headers, peerAddress: relayedFrom, remoteAddress: relayedFrom }), upgrade)
    }
    const peer = Option.getOrElse(request.peerAddress, () => "")
    const dial = (port: number) => {
      const kept = Object.entries(request.headers).filter(([name]) => !name.startsWith("sec-websocket-"))
      return new WebSocket(`ws://127.0.0.1:${port}${request.url.replaceAll("#", "%23")}`, {
        headers: { ...Object.fromEntries(kept), [header]: peer },
        perMessageDeflate: false,
        handshakeTimeout: 10_000
      })
    }
    return handle(request, (serve) => upgrade((client) => serveOrRelay(client, serve, find, dial)))
  }
})
