/**
 * What a client may see of the log. Audio, interruptions and the provider's capabilities always reach it.
 */
import type { SessionEvent, VisibleEvent } from "effect-duplex/protocol"

/** Gives the event, a redacted form of it, or nothing. If it throws, the connection is closed. */
export type Visibility = (event: SessionEvent) => VisibleEvent | undefined

/** Everything, for a client that is trusted with instructions, arguments and results. */
export const all: Visibility = (event) => event

/** The default: what was said, and how tools and tasks stand. A type that is not named here is hidden. */
export const conversation: Visibility = (event) => {
  const { id, recordedAtMs, sequence, sessionId, sessionTimeMs } = event
  const place = { id, sessionId, sequence, recordedAtMs, sessionTimeMs }
  switch (event.type) {
    case "session.suspended":
    case "session.resumed":
    case "session.ended":
    case "provider.ready":
    case "audio.interrupted":
    case "speech.started":
    case "speech.stopped":
    case "response.state":
    case "host.speech_started":
    case "host.speech_ended":
    case "transcript":
    case "transcript.delta":
    case "transcript.fragment":
      return event
    case "message.input":
      return { ...place, type: event.type, text: event.text }
    case "provider.reconnecting":
      return { ...place, type: event.type, attempt: event.attempt }
    case "provider.error":
      // A vendor's own words may be about the host's account.
      return {
        ...place,
        type: event.type,
        message: "The voice model reported an error",
        recoverable: event.recoverable
      }
    case "tool.requested":
      return { ...place, type: event.type, call: { ...event.call, arguments: {} } }
    case "tool.started":
      return { ...place, type: event.type, callId: event.callId, name: event.name }
    case "tool.approval_requested":
    case "tool.progress":
    case "tool.completed":
    case "tool.failed":
    case "tool.denied":
    case "tool.cancelled":
      return { ...place, type: event.type, callId: event.callId }
    case "task.accepted":
    case "task.started":
    case "task.progress":
    case "task.completed":
    case "task.failed":
    case "task.cancelled":
      return { ...place, type: event.type, callId: event.callId, taskId: event.taskId }
    default:
      return undefined
  }
}
