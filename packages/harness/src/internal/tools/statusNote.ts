/**
 * The silent note that tells a model where a tool call stands.
 */
import { Option, Schema } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import { cutUtf8 } from "#common/text"

export type Status = "awaiting_approval" | "running" | "background" | "completed" | "failed"

export const statusNote = (call: ToolCall, status: Status, sourceSequence: number, taskId?: string): string => {
  const args = JSON.stringify(call.arguments)
  const argumentsExcerpt = cutUtf8(args, 384)
  return JSON.stringify({
    type: "tool.status",
    callId: call.callId,
    name: call.name,
    status,
    sourceSequence,
    taskId,
    argumentsExcerpt,
    argumentsTruncated: argumentsExcerpt !== args
  })
}

const decode = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({ type: Schema.Literal("tool.status"), callId: Schema.String, status: Schema.String })
  )
)

/** For a provider that keeps the model's history itself. Other context gives nothing. */
export const parseStatusNote = (text: string) => Option.getOrUndefined(decode(text))
