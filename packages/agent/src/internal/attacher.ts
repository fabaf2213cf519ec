import type { Effect, Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import type { Session } from "#harness"
import * as Plugin from "../Plugin.ts"

/** `Plugin.attach` for a built-in plugin, whose set-up fails only for its options. */
export const attacher =
  <Options extends ReadonlyArray<unknown>, R>(make: (...options: Options) => Plugin.Plugin<R>) =>
  (session: Session.Session, ...options: Options): Effect.Effect<void, SessionError, Scope.Scope | R> =>
    Plugin.attach(make(...options), session) as never
