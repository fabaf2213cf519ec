import { Schema } from "effect"

/** What a voice model can do. The harness asks this, and never which vendor it is talking to. */
export const Capabilities = Schema.Struct({
  /** It keeps listening while it speaks. */
  continuousInputDuringOutput: Schema.Boolean,
  /** It decides by itself when to speak and when to yield. */
  modelManagedFloor: Schema.Boolean,
  supportsToolCalls: Schema.Boolean,
  /** It can be given text at any moment without that starting a response. */
  supportsAsyncContext: Schema.Boolean,
  /** It can be told how much of its speech was heard. */
  supportsPlayoutAcknowledgements: Schema.Boolean,
  /** A `continuous` model stalls unless its input has no gaps, so the harness paces it. */
  inputCadence: Schema.Literals(["on-demand", "continuous"]),
  /** A `continuous` model sends one endless track, silence included, instead of separate responses. */
  outputLifecycle: Schema.Literals(["response", "continuous"]),
  /** A connection takes the `configure` command. Otherwise a handoff makes a new one. */
  reconfigures: Schema.optional(Schema.Boolean),
  /** It can attach to a call whose audio the vendor has. If that call is over, connecting fails with a 404. */
  attaches: Schema.optional(Schema.Boolean),
  /** It does not report when the caller starts to speak, so any loud audio of theirs stops the host's speech. */
  reportsSpeechLate: Schema.optional(Schema.Boolean),
  /** It plays a recording or a script, so asking it again for an answer cannot help. */
  scripted: Schema.optional(Schema.Boolean)
})
export type Capabilities = typeof Capabilities.Type
