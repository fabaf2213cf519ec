import { Context } from "effect"

/** A client's number for the message that is being sent. It is in the context so that it passes a host's wrapper. */
export const MessageId = Context.Reference<number | undefined>("effect-duplex/internal/MessageId", {
  defaultValue: () => undefined
})
