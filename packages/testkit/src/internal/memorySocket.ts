import { Effect, type Scope } from "effect"
import type { OpenSocket, SocketClose, SocketListener } from "effect-duplex"
import type { SimulatorClient } from "../Simulator.ts"

/**
 * A socket with both ends in memory. `serve` is given the client, and gives back what takes its text frames. Frames
 * cross at once, so no virtual time passes on the way. Without `receiveBinary`, it cannot send binary frames.
 */
export const openMemorySocket = Effect.fnUntraced(function* (
  listener: SocketListener,
  serve: (
    client: SimulatorClient & { readonly clientClose: () => SocketClose | undefined }
  ) => Effect.Effect<(frame: string) => void, never, Scope.Scope>,
  receiveBinary?: (frame: Uint8Array) => void
) {
  let state: "open" | "stalled" | "closed" = "open"
  let clientClose: SocketClose | undefined

  const close = (code: number, reason: string) => {
    if (state === "closed") return
    state = "closed"
    listener.onClose({ code, reason })
  }

  const receive = yield* serve({
    send(frame) {
      if (state === "open") listener.onMessage(frame)
    },
    close,
    stall() {
      if (state === "open") state = "stalled"
    },
    clientClose: () => clientClose
  })

  const socket: OpenSocket = {
    send(frame) {
      if (state === "open") receive(frame)
    },
    sendBinary: receiveBinary && ((frame) => void (state === "open" && receiveBinary(frame))),
    ping() {
      if (state === "open") listener.onPong()
    },
    close(code, reason) {
      if (state !== "closed") clientClose ??= { code, reason }
      if (state === "open") close(code, reason)
    },
    terminate() {
      if (state !== "closed") clientClose ??= { code: 1006, reason: "" }
      close(1006, "")
    }
  }
  yield* Effect.addFinalizer(() => Effect.sync(socket.terminate))
  return socket
})
