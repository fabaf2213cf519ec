import type { Result } from "effect"
import type { ConnectOptions } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { AgentSpeech } from "../agentSpeech.ts"
import type { Frame } from "../settings.ts"
import { type Outbox, rateOf } from "../wire.ts"
import { makeBilling } from "./billing.ts"
import { CallerTurns } from "./callerTurns.ts"
import { makeCallerWords } from "./callerWords.ts"
import { Commands } from "./commands.ts"
import { makeContinuity } from "./continuity.ts"
import type { Dialect } from "./dialect.ts"
import { Floor } from "./floor.ts"
import { makeHostedCalls } from "./hostedCalls.ts"
import { Responses } from "./responses.ts"
import { makeSideband } from "./sideband.ts"

export interface Setup {
  readonly session: ConnectOptions
  readonly model: string | undefined
  /** The `session.update` that opens the connection, and the one for a handoff. */
  readonly frame: Frame
  readonly frameAfter: (change: Pick<ConnectOptions, "instructions" | "tools">) => Result.Result<Frame, ProviderError>
}

/** All that is known of one connection, which both the server's events and the session's commands act on. */
export const makeConnection = (dialect: Dialect, { model, session }: Setup, out: Outbox) => {
  /** `isProbing`: whether a probe is waiting for its answer. */
  const status = { model, isReady: false, isClosing: false, isProbing: false }
  const floor = new Floor()
  const speech = new AgentSpeech(out, rateOf(session.g711), session.g711)
  const billing = makeBilling(out, () => status.model, dialect.transcriptionModel)
  const responses = new Responses(out, floor, speech, billing.response)
  const commands = new Commands(out, dialect, billing)
  return {
    dialect,
    out,
    status,
    floor,
    speech,
    billing,
    responses,
    commands,
    callerWords: makeCallerWords(out, dialect.revisesTranscripts),
    turns: new CallerTurns(dialect, out, commands, floor, responses),
    hosted: makeHostedCalls(out, floor),
    continuity: makeContinuity(dialect, session, out, { billing, commands }),
    sideband: makeSideband(session, out, { commands, floor, responses })
  }
}

export type Connection = ReturnType<typeof makeConnection>

export const cancelResponse = ({ commands, responses }: Connection): void => {
  const response = responses.cancel()
  if (response !== undefined) commands.cancel(response.id)
}
