/**
 * One call's WebSocket to a vendor. It serves one use at a time, and is opened again when a use finds it gone.
 */
import { Effect, Exit, Latch, Redacted, Scope, Semaphore } from "effect"
import type { RealtimeSocket, SocketClose, SocketListener, SocketRequest } from "effect-duplex"
import type { ProviderError, SocketError } from "effect-duplex/protocol"
import { connectError, describeClose } from "#providers/failures"
import type { Scrubber } from "#providers/secrets"
import { failure, scrubberFor, vendorError } from "./failures.ts"

/** What one use hears. Frames that come between uses are dropped. */
type UseListener = Pick<SocketListener, "onMessage" | "onClose">

export type Connection = Effect.Success<ReturnType<typeof connect>>["connection"]

const handshakeError = (error: SocketError, scrub: Scrubber) =>
  error.status === undefined
    ? connectError(error, scrub)
    : vendorError(error.message, { status: error.status, body: error.body ?? "" }, scrub)

const connect = Effect.fnUntraced(function* (sockets: RealtimeSocket["Service"], request: SocketRequest) {
  const scrub = scrubberFor(request)
  const { host } = new URL(Redacted.value(request.url))
  const gone = Latch.makeUnsafe()
  let closed: SocketClose | undefined
  let user: UseListener | undefined

  const onMessage = (text: string) => user?.onMessage(text)
  const onClose = (close: SocketClose) => {
    if (closed !== undefined) return
    closed = close
    gone.openUnsafe()
    user?.onClose(close)
  }
  const socket = yield* Effect.mapError(sockets.connect(request, { onMessage, onClose, onPong() {} }), (error) =>
    handshakeError(error, scrub)
  )

  const connection = {
    socket,
    scrub,
    /** Listens until the scope closes. If the socket has closed already, the listener is told at once. */
    listen: (listener: UseListener) =>
      Effect.acquireRelease(
        Effect.sync(() => {
          user = listener
          if (closed !== undefined) listener.onClose(closed)
        }),
        () => Effect.sync(() => (user = undefined))
      ),
    /** Ends the connection, so that the next use opens another. */
    drop() {
      // A socket reports its close later, and the next use may come first.
      onClose({ code: 1006, reason: "" })
      socket.terminate()
    },
    /** The error for a use during which the socket closed. */
    lost: (close: SocketClose) =>
      failure("Closed", `close_${close.code}`, scrub(`The connection to ${host} ended: ${describeClose(close)}`))
  }
  return { connection, gone }
})

/**
 * Connects now, and gives the effect that takes the connection for one use, until that use's scope closes. `setUp` runs
 * for each new socket, in a scope that ends with the socket.
 */
export const keepConnected = Effect.fnUntraced(function* <A>(
  sockets: RealtimeSocket["Service"],
  request: Effect.Effect<SocketRequest, ProviderError>,
  setUp: (connection: Connection) => Effect.Effect<A, ProviderError, Scope.Scope>
) {
  const callScope = yield* Effect.scope
  const turn = yield* Semaphore.make(1)
  let current: { readonly value: A; readonly gone: Latch.Latch } | undefined

  const openIn = Effect.fnUntraced(function* (scope: Scope.Closeable) {
    const { connection, gone } = yield* Scope.provide(connect(sockets, yield* request), scope)
    const value = yield* Scope.provide(setUp(connection), scope)
    yield* Effect.forkIn(Effect.andThen(gone.await, Scope.close(scope, Exit.void)), callScope)
    current = { value, gone }
    return value
  })
  const open = Effect.acquireUseRelease(Scope.fork(callScope), openIn, (scope, exit) =>
    Exit.isSuccess(exit) ? Effect.void : Scope.close(scope, exit)
  )

  yield* open
  return Effect.andThen(
    Effect.acquireRelease(turn.take(1), () => turn.release(1), { interruptible: true }),
    Effect.suspend(() => (current === undefined || current.gone.isOpen() ? open : Effect.succeed(current.value)))
  )
})
