/**
 * What passes between a call and Silero's worker.
 */
export const frameBytes = 1024

/** What the model remembers of one caller. */
interface State {
  readonly recurrent: Float32Array
  /** The last samples of the frame before. Without them in front of a frame, the model never detects speech. */
  readonly context: Float32Array
}

export const initialState = (): State => ({ recurrent: new Float32Array(2 * 128), context: new Float32Array(64) })

export interface Request {
  readonly frames: ReadonlyArray<Uint8Array>
  readonly state: State
}

export interface Reply {
  readonly probabilities: ReadonlyArray<number>
  readonly state: State
}
