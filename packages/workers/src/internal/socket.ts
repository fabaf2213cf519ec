import { Predicate } from "effect"
import type { OpenSocket, SocketClose, SocketListener } from "effect-duplex"
import type { ClientSocket } from "effect-duplex/bridge"
import { broken, sendableCloseCode, sendableReason } from "#harness/base/sockets"
import { messageOf } from "#common/text"

interface Events {
  readonly open: unknown
  readonly message: { readonly data: string | ArrayBuffer }
  readonly error: unknown
  readonly close: { readonly code: number; readonly reason: string }
}

/** What is used of workerd's `WebSocket`. It has no ping and no count of unsent bytes, and refuses frames over 32 MiB. */
export interface WorkerSocket {
  binaryType: string
  accept(): void
  send(data: string | Uint8Array): void
  close(code: number, reason: string): void
  addEventListener<Type extends keyof Events>(type: Type, listener: (event: Events[Type]) => void): void
}

const decoder = new TextDecoder()

/** What the runtime said, without any URL that it quoted. */
export const causeOf = (error: unknown): string => messageOf(error).replace(/\b(?:http|ws)s?:\/\/\S+/gi, "<url>")

/** The nearest that workerd has to dropping a connection. It also cancels the handshake of a constructed socket. */
export const hangUp = (socket: WorkerSocket, code = 1000, reason = ""): void => {
  try {
    socket.close(sendableCloseCode(code), sendableReason(reason))
  } catch {
    // It throws only for a socket that has failed, which its error event tells.
  }
}

/** Gives a socket's events to the listener, until the first sign of its end. */
export const attach = (socket: WorkerSocket, listener: SocketListener): OpenSocket => {
  let state: "open" | "closing" | "closed" = "open"
  const finish = (close: SocketClose) => {
    if (state === "closed") return
    state = "closed"
    // On older compatibility dates, the runtime does not answer a peer's close by itself.
    hangUp(socket)
    listener.onClose(close)
  }
  // No close need follow an error.
  const giveUp = (cause: unknown) => finish({ code: 1006, reason: "", error: broken(causeOf(cause)) })

  // On newer compatibility dates the default is a Blob, which cannot be read before the next frame comes.
  socket.binaryType = "arraybuffer"
  socket.addEventListener("message", ({ data }) => {
    if (state !== "closed") listener.onMessage(Predicate.isString(data) ? data : decoder.decode(data))
  })
  socket.addEventListener("error", giveUp)
  socket.addEventListener("close", ({ code, reason }) => finish({ code, reason: code === 1006 ? "" : reason }))
  const send = (data: string | Uint8Array) => {
    try {
      if (state === "open") socket.send(data)
    } catch (cause) {
      giveUp(cause)
    }
  }
  return {
    send,
    sendBinary: send,
    close(code, reason) {
      if (state !== "open") return
      state = "closing"
      hangUp(socket, code, reason)
    },
    terminate: () => finish({ code: 1006, reason: "" })
  }
}

export const clientSocket = (socket: WorkerSocket): ClientSocket => {
  let open = true
  return {
    listen({ onClose, onMessage }) {
      socket.binaryType = "arraybuffer"
      socket.addEventListener("message", ({ data }) =>
        onMessage(Predicate.isString(data) ? data : new Uint8Array(data))
      )
      for (const type of ["close", "error"] as const) {
        socket.addEventListener(type, () => {
          open = false
          onClose()
        })
      }
      socket.accept()
    },
    send: (data) => void (open && socket.send(data)),
    close: (code, reason) => hangUp(socket, code, reason),
    unsentBytes: () => 0
  }
}
