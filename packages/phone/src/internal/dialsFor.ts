import { Context } from "effect"

/** The id of the session that a hook or a durable task works for. Its dials count towards that call's limit. */
export const DialsFor = Context.Reference<string | undefined>("effect-duplex/phone/DialsFor", {
  defaultValue: () => undefined
})
