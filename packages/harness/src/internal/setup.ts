import { Context, type Deferred } from "effect"
import type { Resampler } from "#audio/core"
import type { JournalError, ProviderError } from "effect-duplex/protocol"
import type { EventStore } from "../EventStore.ts"
import type { Session } from "../Session.ts"
import type { VoiceProvider } from "../VoiceProvider.ts"
import type { Bounds } from "./base/limits.ts"

/** What the parts of one session share. */
export class Setup extends Context.Service<
  Setup,
  {
    readonly sessionId: string
    /** Whether the session continues a log that exists. */
    readonly resumes: boolean
    readonly bounds: Bounds
    readonly toolNames: ReadonlyArray<string>
    readonly traceContent: boolean
    readonly audioRetention: "full" | "metadata"
    readonly store: EventStore["Service"]
    readonly provider: VoiceProvider["Service"]
    readonly resampler: Resampler["Service"]
    /** Calls back once audio has waited long enough to be written. */
    readonly linger: (onDue: () => void) => void
    /** The session as its host has it, which its tools can use too. It is set before any of them runs. */
    readonly self: Deferred.Deferred<Session>
    /** Asks for the session to end. The first request decides the reason. */
    readonly end: (reason: string, error?: JournalError | ProviderError) => void
  }
>()("effect-duplex/internal/Setup") {}
