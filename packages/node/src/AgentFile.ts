import type { Effect, Layer } from "effect"
import type { Limits, Policy, Session, Tool } from "effect-duplex"
import type { PhoneLimits } from "effect-duplex/phone"
import type { AfterCall, Redaction } from "effect-duplex/stores"
import type { LanguageModel } from "effect/ai"
import type { ForCall } from "#harness/session/forCall"

type Hook = (session: Session.Session) => Effect.Effect<unknown, unknown, unknown>

/** The default export of a file for `duplex --agent`. Write `export default { … } satisfies AgentFile`. */
export interface AgentFile {
  readonly instructions?: string | undefined
  readonly tools?: ReadonlyArray<Tool.Tool<unknown>> | undefined
  readonly activeTools?: ReadonlyArray<string> | undefined
  readonly policy?: Policy.Policy<unknown> | undefined
  readonly limits?: Partial<Limits> | undefined
  /** Chooses the instructions, tools and metadata of one call, from who is calling. */
  readonly forCall?: ForCall<unknown> | undefined
  /** Runs once a session has started or resumed, for instance to attach guardrails and a budget. */
  readonly onSession?: Hook | undefined
  readonly phone?:
    | {
        /** Where a tool may dial or transfer to. */
        readonly allow?: ReadonlyArray<string> | undefined
        readonly tellKeys?: boolean | undefined
        readonly onStarted?: Hook | undefined
        readonly limits?: Partial<PhoneLimits> | undefined
      }
    | undefined
  readonly afterCall?: AfterCall.Options<unknown> | undefined
  readonly redact?: Redaction.Redact | undefined
  /** The text model of `--provider cascade`. */
  readonly cascadeModel?: Layer.Layer<LanguageModel.LanguageModel, unknown> | undefined
  /** Provides the services that the tools and hooks need. */
  readonly layer?: Layer.Layer<never, unknown, unknown> | undefined
}
