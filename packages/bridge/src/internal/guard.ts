import { Deferred, Effect, Exit } from "effect"
import { stopwatch } from "#audio/time"
import { utf8Length } from "#common/text"
import type { ClientSocket } from "../ClientSocket.ts"
import type { Bounds } from "./host.ts"

/** Why a connection cannot go on. `message` is for the client. */
export interface Loss {
  readonly reason: string
  readonly message?: string | undefined
}

const burstMs = 10_000

/** A client's socket, held to its limits. Past one, it is lost: nothing more is read, and only its last words are sent. */
export const makeGuard = Effect.fnUntraced(function* (
  socket: ClientSocket,
  bounds: Bounds,
  onError: (error: unknown) => void
) {
  const now = yield* stopwatch
  const lost = Deferred.makeUnsafe<Loss>()
  let state: "open" | "lost" | "parting" = "open"
  let hasParted = false
  // A leaky-bucket rate limit: the time at which each bucket is empty.
  let framesDueAt = 0
  let bytesDueAt = 0

  const lose = (reason: string, message?: string) => {
    if (state !== "open") return
    state = "lost"
    Deferred.doneUnsafe(lost, Exit.succeed({ reason, message }))
  }

  const admits = (data: string | Uint8Array) => {
    const size = typeof data === "string" ? utf8Length(data) : data.length
    const at = now()
    framesDueAt = Math.max(framesDueAt, at) + 1000 / bounds.maxFramesPerSecond
    bytesDueAt = Math.max(bytesDueAt, at) + (1000 * size) / bounds.maxBytesPerSecond
    if (size > bounds.maxFrameBytes) lose("frame_too_large", `A frame may hold ${bounds.maxFrameBytes} bytes`)
    else if (Math.max(framesDueAt, bytesDueAt) > at + burstMs) {
      lose(
        "rate_exceeded",
        `A client may send ${bounds.maxFramesPerSecond} frames and ${bounds.maxBytesPerSecond} bytes a second`
      )
    }
    return state === "open"
  }

  const fail = (error: unknown) => {
    onError(error)
    lose("bridge_failed", "The server failed")
  }

  return {
    lose,
    lost: Deferred.await(lost),

    listen: (receive: (data: string | Uint8Array) => void) =>
      socket.listen({
        onClose: (reason = "socket_closed") => lose(reason),
        onMessage(data) {
          try {
            if (state === "open" && admits(data)) receive(data)
          } catch (error) {
            fail(error)
          }
        }
      }),

    send(this: void, data: string | Uint8Array) {
      try {
        if (state === "open" && socket.unsentBytes() > bounds.maxUnsentBytes) {
          lose("client_too_slow", `The client has not read the last ${bounds.maxUnsentBytes} bytes`)
        }
        if (state !== "lost") socket.send(data)
      } catch (error) {
        fail(error)
      }
    },

    /** Sends the last words, and closes. Only the first call counts. */
    part(reason: string, code: number, lastWords: () => void) {
      if (hasParted) return
      hasParted = true
      state = "parting"
      lastWords()
      state = "lost"
      socket.close(code, reason)
    }
  }
})
