import { Effect } from "effect"
import { utf8Length } from "#common/text"
import type { ClientSocket } from "../ClientSocket.ts"
import type { Bounds } from "./host.ts"

/** Why a connection cannot go on. `message` is for the client. */
export interface Loss {
  readonly reason: string
  readonly message?: string | undefined
}

const burstMs = 10_000

/** The clock is read only once the buckets hold this much, since that costs more than the rest of the check. */
const unclockedMs = 100

/** A client's socket, held to its limits. Past one, it is lost: nothing more is read, and only its last words are sent. */
export class Guard {
  #state: "open" | "lost" | "parting" = "open"
  #hasParted = false
  // A leaky-bucket rate limit: the time at which each bucket is empty.
  #framesDueAt = 0
  #bytesDueAt = 0
  #clockedAt = 0
  #receive: (data: string | Uint8Array) => void = () => {}
  #loss: Loss | undefined = undefined
  #onLost: ((loss: Loss) => void) | undefined = undefined
  readonly #socket: ClientSocket
  readonly #bounds: Bounds
  readonly #now: () => number
  readonly #onError: (error: unknown) => void

  constructor(socket: ClientSocket, bounds: Bounds, now: () => number, onError: (error: unknown) => void) {
    this.#socket = socket
    this.#bounds = bounds
    this.#now = now
    this.#onError = onError
  }

  /** It replaces the listener before it. */
  whenLost(listener: (loss: Loss) => void): void {
    this.#onLost = listener
    if (this.#loss !== undefined) listener(this.#loss)
  }

  get lost(): Effect.Effect<Loss> {
    return Effect.callback((resume) => this.whenLost((loss) => resume(Effect.succeed(loss))))
  }

  lose(reason: string, message?: string): void {
    if (this.#state !== "open") return
    this.#state = "lost"
    this.#loss = { reason, message }
    this.#onLost?.(this.#loss)
  }

  listen(receive: (data: string | Uint8Array) => void): void {
    this.#receive = receive
    this.#socket.listen({
      onClose: (reason = "socket_closed") => this.lose(reason),
      onMessage: this.#onMessage.bind(this)
    })
  }

  send(data: string | Uint8Array): void {
    const { maxUnsentBytes } = this.#bounds
    try {
      if (this.#state === "open" && this.#socket.unsentBytes() > maxUnsentBytes) {
        this.lose("client_too_slow", `The client has not read the last ${maxUnsentBytes} bytes`)
      }
      if (this.#state !== "lost") this.#socket.send(data)
    } catch (error) {
      this.fail(error)
    }
  }

  /** Sends the last words, and closes. Only the first call counts. */
  part(reason: string, code: number, lastWords: () => void): void {
    if (this.#hasParted) return
    this.#hasParted = true
    this.#state = "parting"
    lastWords()
    this.#state = "lost"
    this.#socket.close(code, reason)
  }

  #onMessage(data: string | Uint8Array, size = typeof data === "string" ? utf8Length(data) : data.length): void {
    try {
      if (this.#state === "open" && this.#admits(size)) this.#receive(data)
    } catch (error) {
      this.fail(error)
    }
  }

  #admits(size: number): boolean {
    const { maxBytesPerSecond, maxFrameBytes, maxFramesPerSecond } = this.#bounds
    if (Math.max(this.#framesDueAt, this.#bytesDueAt) > this.#clockedAt + unclockedMs) this.#clockedAt = this.#now()
    const at = this.#clockedAt
    this.#framesDueAt = Math.max(this.#framesDueAt, at) + 1000 / maxFramesPerSecond
    this.#bytesDueAt = Math.max(this.#bytesDueAt, at) + (1000 * size) / maxBytesPerSecond
    if (size > maxFrameBytes) this.lose("frame_too_large", `A frame may hold ${maxFrameBytes} bytes`)
    else if (Math.max(this.#framesDueAt, this.#bytesDueAt) > at + burstMs) {
      this.lose(
        "rate_exceeded",
        `A client may send ${maxFramesPerSecond} frames and ${maxBytesPerSecond} bytes a second`
      )
    }
    return this.#state === "open"
  }

  fail(error: unknown): void {
    this.#onError(error)
    this.lose("bridge_failed", "The server failed")
  }
}
