import { Context, type Duration, type Effect, type Redacted, type Scope } from "effect"
import type { SocketError } from "effect-duplex/protocol"

export interface SocketRequest {
  /** Redacted, because some vendors take the key in the query. */
  readonly url: Redacted.Redacted
  /** Sent as a bearer token. */
  readonly apiKey?: Redacted.Redacted | undefined
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Subprotocols that carry the key, for a client that cannot set headers. They are not offered beside `apiKey`. */
  readonly protocols?: ReadonlyArray<string | Redacted.Redacted> | undefined
  readonly handshakeTimeout: Duration.Duration
}

export interface SocketClose {
  /** 1006 if the connection was lost without a closing handshake. */
  readonly code: number
  readonly reason: string
  /** Set if this side gave the connection up. */
  readonly error?: SocketError | undefined
}

/** Plain callbacks, because every audio frame passes through them. They may be called before `connect` returns. */
export interface SocketListener {
  /** Binary frames come as UTF-8 text too: every vendor's frames are JSON. */
  readonly onMessage: (text: string) => void
  readonly onPong: () => void
  /** Called once, and last. */
  readonly onClose: (close: SocketClose) => void
}

/** An open socket. Nothing here waits or throws: a failure shows as a close. */
export interface OpenSocket {
  readonly send: (text: string) => void
  /** Sends a binary frame. Only engines that stream raw audio need it, such as Deepgram. */
  readonly sendBinary?: ((data: Uint8Array) => void) | undefined
  /** Missing on platforms that cannot send a ping. */
  readonly ping?: (() => void) | undefined
  /** Starts the closing handshake. */
  readonly close: (code: number, reason: string) => void
  /** Drops the connection at once. */
  readonly terminate: () => void
}

/** Opens WebSockets to vendors. Closing the scope terminates the socket, also in the middle of its handshake. */
export class RealtimeSocket extends Context.Service<
  RealtimeSocket,
  {
    readonly connect: (
      request: SocketRequest,
      listener: SocketListener
    ) => Effect.Effect<OpenSocket, SocketError, Scope.Scope>
  }
>()("effect-duplex/RealtimeSocket") {}
