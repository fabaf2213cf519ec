/**
 * The types of the host's own speech: `session.play`, `session.say`, and a turn that may not be interrupted.
 */

/** 16-bit little-endian PCM of up to 10 minutes, such as `Wav.decode` gives. It must not change while it plays. */
export interface Clip {
  readonly data: Uint8Array
  /** 8,000 to 96,000. */
  readonly sampleRate: number
  /** 1 or 2. Default 1. */
  readonly channels?: number | undefined
}

export interface Interruption {
  /** With `false`, the speech plays to its end, and the model does not hear the caller until then. Default true. */
  readonly interruptible?: boolean | undefined
  /**
   * What happens to the caller's speech while `interruptible` is false: `answer` (the default) sends it to the model
   * afterwards, and `drop` does not. It is logged either way.
   */
  readonly meanwhile?: "answer" | "drop" | undefined
}

export interface SpeechOptions extends Interruption {
  /** Stops the agent's speech instead of waiting for it to end. */
  readonly cutIn?: boolean | undefined
  /**
   * A name for this speech. It is skipped if speech of that name was heard to its end in this call, even before a
   * resume.
   */
  readonly once?: string | undefined
  /** It only fills a wait: it stops as soon as anyone speaks, which is no interruption, and holds no answer up. */
  readonly hold?: boolean | undefined
  /** For `play`: the clip plays over and over, until it is stopped. */
  readonly loop?: boolean | undefined
}

export interface Heard {
  readonly heardMs: number
  /** Whether it was heard to its end. */
  readonly whole: boolean
}
