/** The records that a provider may put in the log as they are. */
export const reportedTypes = [
  "provider.error",
  "provider.diagnostic",
  "audio.interrupted",
  "playout.vendor",
  "transcript",
  "transcript.delta",
  "transcript.fragment",
  "response.state",
  "response.working",
  "speech.started",
  "speech.stopped",
  "speech.ignored",
  "stage.completed",
  "usage",
  "usage.duration",
  "context.delivery",
  "delegation.created",
  "backend.response",
  "backend.tool",
  "tool.requested"
] as const
export type ReportedType = (typeof reportedTypes)[number]
