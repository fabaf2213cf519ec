/**
 * `RealtimeSocket` on the `ws` package.
 */
import { Effect, Layer, Redacted } from "effect"
import { type OpenSocket, RealtimeSocket, type SocketListener, type SocketRequest } from "effect-duplex"
import type { SocketError } from "effect-duplex/protocol"
import WebSocket from "ws"
import * as Sockets from "#harness/base/sockets"
import { messageOf } from "#common/text"
import { readDirectly } from "./internal/directReads.ts"
import { ignore, lenientText, maxFrameBytes, textOf } from "./internal/ws.ts"

export interface Options {
  /** A peer is given up when this much that was sent to it is still unsent. Default 16 MiB. */
  readonly maxUnsentBytes?: number | undefined
}

const asText = { binary: false }
const asBinary = { binary: true }

const create = (request: SocketRequest) =>
  Effect.try({
    try: () => {
      const { headers, protocols } = Sockets.credentialsOf(request)
      const socket = new WebSocket(Redacted.value(request.url), protocols, {
        headers,
        ...lenientText,
        perMessageDeflate: false,
        maxPayload: maxFrameBytes
      })
      // Abandoning a handshake raises an error.
      return socket.on("error", ignore)
    },
    catch: Sockets.invalidRequest
  })

class Attached implements OpenSocket {
  #error: SocketError | undefined
  readonly #socket: WebSocket
  readonly #maxUnsentBytes: number

  constructor(socket: WebSocket, listener: SocketListener, maxUnsentBytes: number) {
    this.#socket = socket
    this.#maxUnsentBytes = maxUnsentBytes
    socket.on("message", (data) => listener.onMessage(textOf(data)))
    socket.on("pong", () => listener.onPong())
    socket.on("error", (cause) => this.#giveUp(Sockets.broken(messageOf(cause))))
    socket.on("close", (code, reason) => listener.onClose({ code, reason: reason.toString(), error: this.#error }))
  }

  send(text: string): void {
    // Given bytes, `ws` makes one write of a frame. Given a string, it makes two.
    this.#write(Buffer.from(text), asText)
  }

  sendBinary(data: Uint8Array): void {
    this.#write(data, asBinary)
  }

  ping(): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.ping()
  }

  close(code: number, reason: string): void {
    this.#socket.close(Sockets.sendableCloseCode(code), Sockets.sendableReason(reason))
  }

  terminate(): void {
    this.#socket.terminate()
  }

  #write(data: Uint8Array, kind: { readonly binary: boolean }): void {
    const socket = this.#socket
    if (socket.readyState !== WebSocket.OPEN) return
    if (socket.bufferedAmount <= this.#maxUnsentBytes) return socket.send(data, kind)
    this.#giveUp(
      Sockets.socketError("PeerNotReading", `the peer stopped reading: over ${this.#maxUnsentBytes} bytes are unsent`)
    )
  }

  #giveUp(why: SocketError): void {
    this.#error ??= why
    this.#socket.terminate()
  }
}

const connect = Effect.fnUntraced(function* (request: SocketRequest, listener: SocketListener, options: Options) {
  const socket = yield* Effect.acquireRelease(create(request), (opened) => Effect.sync(() => opened.terminate()))
  // The host alone: the rest of a URL may hold a key.
  const { host } = new URL(socket.url)

  return yield* Effect.callback<OpenSocket, SocketError>((resume) => {
    socket.once("upgrade", (response) => socket.once("open", () => readDirectly(response.socket)))
    // The listener is attached inside the event, as a frame may follow before this fiber runs again.
    socket.once("open", () => {
      socket.removeAllListeners("error").removeAllListeners("unexpected-response")
      resume(Effect.succeed(new Attached(socket, listener, options.maxUnsentBytes ?? 16 * 1024 * 1024)))
    })
    socket.once("error", (cause) => resume(Effect.fail(Sockets.unreachable(host, messageOf(cause)))))
    socket.once("unexpected-response", (_, response) => {
      let body = ""
      const refuse = () => resume(Effect.fail(Sockets.rejected(host, response.statusCode, body)))
      response.setEncoding("utf8").on("close", refuse).on("end", refuse).on("error", refuse)
      response.on("data", (text: string) => (body += text).length >= Sockets.maxBodyBytes && refuse())
    })
  }).pipe(
    Sockets.withinDeadline(host, request),
    Effect.onError(() => Effect.sync(() => socket.terminate()))
  )
})

export const layer = (options: Options = {}): Layer.Layer<RealtimeSocket> =>
  Layer.succeed(RealtimeSocket, { connect: (request, listener) => connect(request, listener, options) })
