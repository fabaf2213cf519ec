/**
 * The bridge joins a client's socket to a session. It owns the wire, and the host decides all else.
 */
import type { Effect, Scope } from "effect"
import type { Harness, Session } from "effect-duplex"
import type { SessionError } from "effect-duplex/protocol"
import type { HostOptions } from "./internal/host.ts"
import { makeNativeWire, type StartRequest, type WireOptions } from "./internal/nativeWire.ts"
import { makeServer, type Server } from "./internal/server.ts"

export { type Limits, type Outcome, Refusal } from "./internal/host.ts"
export type { Server, StartRequest }

export interface Options<Client, R, R2 = never, R3 = never, R4 = never>
  extends HostOptions<StartRequest, Client, R, R2, R3>, WireOptions {
  /**
   * Continues a session that this bridge does not have, as after a restart, with `Session.resume`. It runs only for a
   * client with the right token. Without it, a client can come back only to the process that it left.
   */
  readonly resume?: ((sessionId: string, client: Client) => Effect.Effect<Session.Session, unknown, R4>) | undefined
}

/** A bridge for browsers and other clients of the native wire. Its sessions end when the scope closes. */
export const make = <Client = void, R = never, R2 = never, R3 = never, R4 = never>(
  options: Options<Client, R, R2, R3, R4>
): Effect.Effect<Server<Client>, SessionError, Harness | Scope.Scope | Exclude<R | R2 | R3 | R4, Scope.Scope>> =>
  makeServer<StartRequest, Client, R | R2 | R3 | R4>(options, (connection) => makeNativeWire(connection, options))
