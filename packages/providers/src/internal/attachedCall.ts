import { Effect } from "effect"
import type { ConnectOptions, ProviderSettings } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import type { Scrubber } from "./secrets.ts"
import { type Frame, settingsFor } from "./settings.ts"

/** What the adapter is about to attach with, which the vendor's REST API needs too. */
export interface Attachment {
  readonly model: string | undefined
  /** The `session.update` that will configure the call. */
  readonly frame: Frame
  readonly scrub: Scrubber
}

/** What a phone line adds to a call that the adapter attaches to. */
export interface CallHooks {
  /** Runs before each connection. */
  readonly beforeAttach: (attachment: Attachment) => Effect.Effect<void, ProviderError>
  /** Gets each key that the caller presses, inside the socket's callback. The adapter emits no event for it. */
  readonly onKey: (key: string) => void
}

const owner = "attached-call"

/** The hooks, as one of a session's `providerSettings`. */
export const asSettings = (hooks: CallHooks): ProviderSettings => ({ provider: owner, settings: hooks })

// Only `asSettings` makes settings under this name.
export const hooksOf = (session: ConnectOptions) =>
  settingsFor(owner, session.providerSettings)[0] as CallHooks | undefined

/** Connects to a call. One that has only just been answered may not be found yet, which is worth a new try. */
export const attach = <A, R>(
  session: ConnectOptions,
  attachment: Attachment,
  connect: Effect.Effect<A, ProviderError, R>
): Effect.Effect<A, ProviderError, R> =>
  Effect.andThen(
    hooksOf(session)?.beforeAttach(attachment) ?? Effect.void,
    Effect.mapError(connect, (error) => {
      const { code, message, status } = error
      const mayAppear = status === 404 && session.connection === 1
      return mayAppear ? new ProviderError({ reason: { _tag: "ConnectFailed" }, code, message, status }) : error
    })
  )
