/**
 * The conversation as messages, in the order that it was held, whatever order the transcripts arrived in.
 */
import type { MessagePart, VisibleEvent } from "effect-duplex/protocol"
import type { Fold } from "./Fold.ts"
import { Projector } from "./internal/projector.ts"
import { Playout } from "./internal/playout.ts"
import { asRecord } from "./internal/visible.ts"
import * as ToolCalls from "./ToolCalls.ts"

interface Spoken {
  /** The session time at which it began. */
  readonly atMs: number
  readonly text: string
  /** False while the text may still grow. */
  readonly final: boolean
  readonly streamId?: string | undefined
}

export interface UserMessage extends Spoken {
  readonly role: "user"
  /** Set if the message was typed. */
  readonly parts?: ReadonlyArray<MessagePart>
}

export interface AssistantMessage extends Spoken {
  readonly role: "assistant"
  /** Set if the host said it, and not the model. */
  readonly by?: "host"
  /** Set if the speech was cut off. `text` is then what was generated, and `heardText` an estimate of what was heard. */
  readonly interrupted?: { readonly heardMs: number; readonly generatedMs: number; readonly heardText: string }
}

export interface ToolMessage {
  readonly role: "tool"
  readonly atMs: number
  readonly call: ToolCalls.CallState
  readonly task?: ToolCalls.TaskState
}

export type Message = UserMessage | AssistantMessage | ToolMessage

/**
 * It takes a log's records, or those that a bridge shows to a client. Speech that has no transcript yet keeps its place,
 * and is left out until it has one.
 */
export const make = (): Fold<ReadonlyArray<Message>, VisibleEvent> => {
  const playout = new Playout()
  const toolCalls = ToolCalls.make()
  const projector = new Projector(playout, toolCalls)
  return {
    add(visible) {
      const event = asRecord(visible)
      if (event === undefined) return
      playout.add(event)
      toolCalls.add(event)
      projector.add(event)
    },
    snapshot: () => projector.snapshot()
  }
}
