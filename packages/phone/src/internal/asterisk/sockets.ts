/**
 * Asterisk opens a socket for a call, or for a transfer's summary, and only the first frame says which. The URL cannot:
 * a query that one channel is dialled with stays on the connection's settings for all later ones.
 */
import { Effect, Option, Result } from "effect"
import type { ClientSocket } from "effect-duplex/bridge"
import { readFrame, variablesOf } from "./frames.ts"

type Listener = Parameters<ClientSocket["listen"]>[0]

/** Waits for a socket's first frame. The socket that it gives still has that frame, and any that came after it. */
export const peek = Effect.fnUntraced(function* (socket: ClientSocket) {
  const early: Array<(listener: Listener) => void> = []
  let inner: Listener | undefined
  const first = yield* Effect.timeoutOption(
    Effect.callback<string | Uint8Array>((resume) => {
      const pass = (deliver: (listener: Listener) => void, frame: string | Uint8Array) => {
        if (inner !== undefined) return deliver(inner)
        // The listener comes within a moment, so this is only a bound.
        if (early.length < 1000) early.push(deliver)
        resume(Effect.succeed(frame))
      }
      socket.listen({
        onMessage: (data) => (inner ? inner.onMessage(data) : pass((listener) => listener.onMessage(data), data)),
        onClose: (reason) => pass((listener) => listener.onClose(reason), "")
      })
    }),
    "5 seconds"
  )
  const text = Option.getOrUndefined(first)
  const frame = typeof text === "string" ? Result.getOrUndefined(readFrame(text)) : undefined
  const listen = (listener: Listener) => {
    inner = listener
    for (const deliver of early.splice(0)) deliver(listener)
  }
  return {
    socket: { ...socket, listen } satisfies ClientSocket,
    summary: frame?.event === "MEDIA_START" ? variablesOf(frame).get("DUPLEX_SUMMARY") : undefined
  }
})
