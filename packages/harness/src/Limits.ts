import type { Duration } from "effect"

/** The limits of one session. Set a limit to `Infinity` to turn it off. */
export interface Limits {
  /** Records that may wait on the store. Past it, the session ends. Default 200,000, which is hours of a call. */
  readonly maxPendingAppends: number
  /** PCM that may wait on the store. Past it, audio is logged as a gap. Default 32 MiB, and as much for each further minute of `persistenceTimeout`. */
  readonly maxPendingAudioBytes: number
  /** Text that may wait on the store. Past it, messages and context are refused. Default 32 MiB. */
  readonly maxPendingTextBytes: number
  /**
   * How long a call may go on unrecorded. By default there is no limit. With one, the session ends with a `JournalError`
   * when a record has waited so long, when the store fails, and where audio would be lost.
   */
  readonly persistenceTimeout: Duration.Input
  /** Recent records kept in memory while someone reads. Older ones are read from the store. Default 1,024. */
  readonly maxReplayEvents: number
  /** PCM kept in memory for readers. Default 512 KiB. */
  readonly maxReplayAudioBytes: number
  /** Output that the listener has not read. Default 16 MiB, which is over five minutes at 24 kHz. */
  readonly maxOutputBytes: number
  /** Caller audio that waits for the provider to be ready, or for the pacer. Default 8 MiB. */
  readonly maxHeldAudioBytes: number
  /** One piece of caller audio. Default 8 MiB. */
  readonly maxAudioChunkBytes: number
  /** Different stream ids that the caller may use. Default 10,000. */
  readonly maxInputStreams: number
  /** One typed message, as JSON with its attachments. Default 15 MiB. */
  readonly maxMessageBytes: number
  /** The instructions, the metadata, or one piece of context. Default 1 MiB. */
  readonly maxTextBytes: number
  /** A call's arguments, or one result or progress update, as JSON. Default 256 KiB. */
  readonly maxToolBytes: number
  /** Handlers that run at once. Further calls wait their turn. Default 16. */
  readonly maxConcurrentCalls: number
  /** Calls that are running, waiting or not yet delivered. Further calls fail. Default 256. */
  readonly maxPendingCalls: number
  /** Background tasks that have not settled. Default 64. */
  readonly maxLiveTasks: number
  /** Rounds of tool calls with nothing said between them. Further calls fail. Default 25. */
  readonly maxToolRounds: number
  /** How long the caller waits in silence for an answer before the model is asked again. Default 10 seconds. */
  readonly answerTimeout: Duration.Input
  /** For a handler whose tool sets none, and for the policy. Default 60 seconds. */
  readonly toolTimeout: Duration.Input
  /** For a background task that sets none. Default 1 hour. */
  readonly taskTimeout: Duration.Input
  /** For a person's decision, if the policy sets none. Default 2 minutes. */
  readonly approvalTimeout: Duration.Input
  /** From connecting until the vendor has acknowledged the configuration. Default 15 seconds. */
  readonly readyTimeout: Duration.Input
  /** Tries at a new connection after one is lost, with jittered backoff. Default 8, which takes about 20 seconds. */
  readonly maxReconnectAttempts: number
  /** For the provider to take one command. Default 10 seconds. */
  readonly sendTimeout: Duration.Input
  /** When closing: for handlers to stop and the provider to close, and again for the rest to be released. Default 6 seconds. */
  readonly closeTimeout: Duration.Input
  /** The session then ends as `max_duration_reached`. Default 48 hours. */
  readonly maxDuration: Duration.Input
}
