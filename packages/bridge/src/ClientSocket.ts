/** The server's end of a client's WebSocket, on any platform. Nothing here waits or throws: a failure is a close. */
export interface ClientSocket {
  /** The caller's IP address. Without one, as for a carrier's stream, `maxCallsPerAddress` does not apply. */
  readonly address?: string | undefined
  /** Called once, before anything is sent. Frames are delivered from then on. */
  readonly listen: (listener: {
    /** `bytes` is the frame's size, if that is known without counting. */
    readonly onMessage: (data: string | Uint8Array, bytes?: number) => void
    /** `reason` is for a close that the platform caused, such as `frame_too_large`. */
    readonly onClose: (reason?: string) => void
  }) => void
  readonly send: (data: string | Uint8Array) => void
  /** It must let go of the connection in bounded time, even if the client never answers. */
  readonly close: (code: number, reason: string) => void
  /** What was sent and has not left yet. It is 0 on a platform that cannot tell. */
  readonly unsentBytes: () => number
  /** Told when the caller falls silent between turns, and at their next sound. Meanwhile it may read less often. */
  readonly setSilent?: ((isSilent: boolean) => void) | undefined
  /**
   * Set if the transport itself queues and plays the agent's audio, and reports on it, as with WebRTC. What it had not
   * played when it was lost then goes to the client's next connection.
   */
  readonly playsAudio?: boolean | undefined
}
