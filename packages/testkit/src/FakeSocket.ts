/**
 * A `RealtimeSocket` whose far end is the test, for playing frames at a real adapter.
 */
import { Context, Effect, Layer, Predicate } from "effect"
import { RealtimeSocket, type SocketClose, type SocketRequest } from "effect-duplex"
import { openMemorySocket } from "./internal/memorySocket.ts"

export interface FakePeer {
  readonly request: SocketRequest
  /** The frames that the client sent, as text. */
  readonly sent: ReadonlyArray<string>
  /** The binary frames that the client sent. */
  readonly sentBinary: ReadonlyArray<Uint8Array>
  /** How the client closed, if it has. */
  readonly clientClose: () => SocketClose | undefined
  /** Text goes as it is, and anything else as JSON. The client has dealt with the frames when this returns. */
  readonly push: (...frames: ReadonlyArray<unknown>) => Effect.Effect<void>
  readonly close: (code: number, reason?: string) => Effect.Effect<void>
  /** Stops answering pings and closes. */
  readonly stall: Effect.Effect<void>
}

export class FakeSocket extends Context.Service<
  FakeSocket,
  {
    readonly peers: ReadonlyArray<FakePeer>
    /** The far end of the newest socket. It dies if there is none. */
    readonly latest: Effect.Effect<FakePeer>
  }
>()("effect-duplex/testkit/FakeSocket") {
  static readonly layer: Layer.Layer<FakeSocket | RealtimeSocket> = Layer.syncContext(() => {
    const peers: Array<FakePeer> = []
    const connect: RealtimeSocket["Service"]["connect"] = Effect.fnUntraced(function* (request, listener) {
      const sent: Array<string> = []
      const sentBinary: Array<Uint8Array> = []
      const serve: Parameters<typeof openMemorySocket>[1] = ({ clientClose, close, send, stall }) => {
        peers.push({
          request,
          sent,
          sentBinary,
          clientClose,
          push: (...frames) =>
            Effect.sync(() =>
              frames.forEach((frame) => send(Predicate.isString(frame) ? frame : JSON.stringify(frame)))
            ),
          close: (code, reason = "") => Effect.sync(() => close(code, reason)),
          stall: Effect.sync(stall)
        })
        return Effect.succeed((frame) => sent.push(frame))
      }
      return yield* openMemorySocket(listener, serve, (frame) => sentBinary.push(frame))
    })
    const latest = Effect.suspend(() => Effect.orDie(Effect.fromNullishOr(peers.at(-1))))
    return Context.make(FakeSocket, { peers, latest }).pipe(Context.add(RealtimeSocket, { connect }))
  })
}
