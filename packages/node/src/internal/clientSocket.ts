import type { IncomingMessage } from "node:http"
import type { Socket } from "node:net"
import { clearInterval, setInterval } from "node:timers"
import { Effect, Predicate } from "effect"
import type { ClientSocket } from "effect-duplex/bridge"
import { type WebSocket, WebSocketServer } from "ws"
import { sendableReason } from "#harness/base/sockets"
import { readDirectly } from "./directReads.ts"
import { Reader } from "./readingRounds.ts"
import { ignore, lenientText, textOf } from "./ws.ts"

/** A client that has sent nothing for this long, not even the answer to a ping, is gone. */
const silenceMs = 15_000

/** For a client to take its last frames and answer the close. */
const parting = "2 seconds"

const uncork = (connection: Socket) => connection.uncork()

/** `signs.heard` is set whenever the client sends something. */
const adapt = (socket: WebSocket, connection: Socket, signs: { heard: boolean }, reader: Reader): ClientSocket => ({
  listen({ onClose, onMessage }) {
    socket.on("message", (data, binary) => {
      signs.heard = true
      onMessage(binary ? (data as Buffer) : textOf(data), (data as Buffer).length)
    })
    socket.on("error", (error) => {
      const tooLarge = Predicate.hasProperty(error, "code") && String(error.code).endsWith("_LENGTH")
      onClose(tooLarge ? "frame_too_large" : undefined)
    })
    socket.on("close", () => onClose()).on("pong", () => (signs.heard = true))
    connection.on("data", (chunk: Buffer) => reader.onRead(chunk.length))
    if (socket.readyState === socket.CLOSED) onClose()
    readDirectly(connection)
    socket.resume()
  },
  send(data) {
    if (socket.readyState !== socket.OPEN) return
    // A piece of speech goes as several frames, which can share one system call.
    if (connection.writableCorked === 0) {
      connection.cork()
      process.nextTick(uncork, connection)
    }
    socket.send(data)
  },
  close: (code, reason) => socket.close(code, sendableReason(reason)),
  unsentBytes: () => socket.bufferedAmount,
  setSilent: (isSilent) => void (reader.isSilent = isSilent)
})

/** While one pong is unsent, only the latest ping is kept, so a client that pings and never reads costs no memory. */
const answerPings = (socket: WebSocket) => {
  let isSending = false
  let unanswered: Buffer | undefined
  const answer = () => {
    const data = unanswered
    unanswered = undefined
    isSending = data !== undefined
    if (isSending) socket.pong(data, false, answer)
  }
  socket.on("ping", (data) => {
    unanswered = data
    if (!isSending) answer()
  })
}

/**
 * Effect's server shuts down by ending each upgraded connection, before its routes are released, and nothing could be
 * sent after that. So the end is held back, and `onAsked` is called instead. `ws` itself never ends an open socket.
 */
const holdEnd = (connection: Socket, socket: WebSocket, onAsked: () => void) => {
  const end = connection.end.bind(connection)
  connection.end = (...given: Array<unknown>) => {
    if (socket.readyState !== socket.OPEN) return Reflect.apply(end, undefined, given)
    onAsked()
    return connection
  }
}

const checkAlive = (socket: WebSocket, signs: { heard: boolean }) => {
  if (signs.heard) socket.ping()
  else socket.terminate()
  signs.heard = false
}

/** The client's own end counts: a server that is shutting down cuts its requests off before a socket's `close`. */
const whenClosed = (connection: Socket) =>
  Effect.callback<undefined>((resume) => {
    const done = () => resume(Effect.undefined)
    if (connection.destroyed) return done()
    connection.on("end", done).on("close", done)
    return Effect.sync(() => connection.off("end", done).off("close", done))
  })

const letGo = (connection: Socket) =>
  Effect.andThen(
    Effect.timeoutOption(Effect.interruptible(whenClosed(connection)), parting),
    Effect.sync(() => connection.destroy())
  )

const accept = (server: WebSocketServer, request: IncomingMessage) =>
  Effect.callback<WebSocket>((resume) =>
    server.handleUpgrade(request, request.socket, Buffer.alloc(0), (socket) => {
      socket.on("error", ignore).pause()
      answerPings(socket)
      resume(Effect.succeed(socket))
    })
  )

/**
 * Gives what upgrades a request, and runs `serve` on its socket. Effect's own upgrade is passed by, as it tells nothing
 * of unsent bytes, cannot ping, and takes its frame limit from the whole server.
 */
export const makeUpgrade = (maxFrameBytes: number) => {
  // A frame that is somewhat too large is read, so that the bridge can say why it closes.
  const server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    autoPong: false,
    ...lenientText,
    maxPayload: Math.min(4 * maxFrameBytes, 2 ** 30)
  })
  return Effect.fnUntraced(function* (
    request: IncomingMessage,
    serve: (socket: ClientSocket) => Effect.Effect<unknown>
  ) {
    const connection = request.socket
    yield* Effect.addFinalizer(() => letGo(connection))
    const socket = yield* Effect.raceFirst(accept(server, request), whenClosed(connection))
    if (socket === undefined) return
    const signs = { heard: true }
    const checking = setInterval(checkAlive, silenceMs, socket, signs)
    socket.once("close", () => clearInterval(checking))
    const fiber = yield* Effect.fiber
    holdEnd(connection, socket, () => fiber.interruptUnsafe())
    yield* serve(adapt(socket, connection, signs, new Reader(connection)))
  }, Effect.scoped)
}
