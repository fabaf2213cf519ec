import { Context, Effect, type Scope } from "effect"
import type { Session } from "effect-duplex"
import type { SessionError, StoreError } from "effect-duplex/protocol"

interface Service {
  /**
   * Run once a socket has said what it wants: the call with this id, or a new one. If another worker is to serve it,
   * the socket is lost to this bridge, and this never returns.
   */
  readonly route: (sessionId?: string) => Effect.Effect<void>
  /** Opens a session as one of the whole server's, if that has room for it. */
  readonly admit: <E, R>(
    sessionId: string,
    open: Effect.Effect<Session.Session, E, R>
  ) => Effect.Effect<Session.Session, E | SessionError | StoreError, R | Scope.Scope>
  /** Counts one of `key` among all workers, for the scope. It is false if there are `max` already. */
  readonly claim: (key: string, max: number) => Effect.Effect<boolean, never, Scope.Scope>
}

/** What the workers of one server decide together. By default a process is alone, and its own limits are all there is. */
export const Workers = Context.Reference<Service>("effect-duplex/bridge/Workers", {
  defaultValue: () => ({ route: () => Effect.void, admit: (_, open) => open, claim: () => Effect.succeed(true) })
})
