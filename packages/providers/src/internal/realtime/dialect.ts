import type { ConnectOptions } from "effect-duplex"
import type { serverDetection, Settings } from "../settings.ts"
import { formatTypeOf, rateOf } from "../wire.ts"

export const formatOf = ({ g711 }: ConnectOptions) => ({
  type: formatTypeOf(g711),
  rate: g711 ? undefined : rateOf(g711)
})

/** What differs between the connections, and the vendors, that speak this protocol. */
export interface Dialect {
  /** The body of `session.update`. */
  readonly session: object
  /** The body of a `session.update` that changes nothing. */
  readonly noChange: object
  readonly transcriptionModel: string | undefined
  /** With no turn detection, the caller's audio is committed when a turn is asked for. */
  readonly manualTurns: boolean
  /** Whether the vendor answers by itself when the caller's turn ends, be it by detection or by a commit. */
  readonly answersSpeech: boolean
  /** Whether the caller's speech cuts the agent off. */
  readonly speechInterrupts: boolean
  /** The vendor tells of speech only once it has ended the reply that was cut, or even begun the next. */
  readonly announcesSpeechLate?: boolean
  readonly revisesTranscripts?: boolean
  readonly takesImages?: boolean
  /** Whether a response may rightly be silent for long before it begins. */
  readonly thinksLong?: boolean
  /** Whether each text item costs money. */
  readonly billsItems?: boolean
  /** Whether a call of a tool is forced, which must not hold for the response to its result. */
  readonly forcesCalls?: boolean
  /** Whether the vendor keeps a conversation for another connection. */
  readonly resumes?: boolean
  /** How long the vendor lets a connection last, unless it says otherwise. */
  readonly lifetimeMs: number
}

export const toolsOf = (session: Pick<ConnectOptions, "tools">, hosted: ReadonlyArray<object> = []) => [
  ...session.tools.map((tool) => ({ type: "function", ...tool })),
  ...hosted
]

export const serverVadOf = (turns?: Settings<typeof serverDetection>) => ({
  type: "server_vad",
  threshold: turns?.threshold,
  prefix_padding_ms: turns?.prefixPaddingMs,
  silence_duration_ms: turns?.silenceDurationMs
})
