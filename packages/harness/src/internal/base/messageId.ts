import { Context } from "effect"

/**
 * The client's id for the message being sent. It travels in the context, so it survives a host that wraps `sendText`.
 */
export const MessageId = Context.Reference<number | undefined>("effect-duplex/internal/MessageId", {
  defaultValue: () => undefined
})
