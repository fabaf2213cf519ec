const faults = new Set([
  "abandoned",
  "call_timed_out",
  "client_too_slow",
  "frame_too_large",
  "provider_closed",
  "rate_exceeded",
  "session_stream_ended",
  "shadow_timeout"
])

/** Whether an end reason says that the call failed. A host marks one of its own by ending it in `_failed` or `_error`. */
export const isFailure = (endReason: string): boolean => faults.has(endReason) || /_(failed|error)$/.test(endReason)
