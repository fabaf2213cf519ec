/**
 * The settings of an OpenAI Realtime session, and how an update changes them.
 */
import { Equal } from "effect"
import { defaultFormat } from "./codec.ts"
import type { Session } from "./realtimeRequests.ts"
import type { Refusal } from "./vendor.ts"

const turnTaking = { create_response: true, interrupt_response: true }

export const initialSession: Session = {
  type: "realtime",
  output_modalities: ["audio"],
  tools: [],
  tool_choice: "auto",
  max_output_tokens: "inf",
  tracing: null,
  truncation: "auto",
  audio: {
    input: {
      format: defaultFormat,
      transcription: null,
      noise_reduction: null,
      turn_detection: { type: "server_vad", silence_duration_ms: 200, ...turnTaking }
    },
    output: { format: defaultFormat, voice: "alloy", speed: 1 }
  }
}

/** What an update leaves out stays as it was. */
export const updated = (session: Session, update: Session): Session => {
  const input = { ...session.audio?.input, ...update.audio?.input }
  const turn_detection = input.turn_detection && { ...turnTaking, ...input.turn_detection }
  const output = { ...session.audio?.output, ...update.audio?.output }
  return { ...session, ...update, audio: { input: { ...input, turn_detection }, output } }
}

/** Why the voice or its speed cannot change now. */
export const outputRefusal = (
  session: Session,
  wanted: NonNullable<Session["audio"]>["output"],
  state: { readonly hasSpoken: boolean; readonly isResponding: boolean }
): Refusal | undefined => {
  const changes = (key: "voice" | "speed") =>
    wanted?.[key] !== undefined && !Equal.equals(wanted[key], session.audio?.output?.[key])
  if (state.hasSpoken && changes("voice")) {
    return ["cannot_update_voice", "The voice cannot change once the model has spoken."]
  }
  return state.isResponding && changes("speed")
    ? ["invalid_value", "The speed cannot change during a response.", "session.audio.output.speed"]
    : undefined
}
