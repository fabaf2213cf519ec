import { Schema } from "effect"

const Released = Schema.Array(Schema.Struct({ sequence: Schema.Int, text: Schema.String }))

/**
 * Text that belongs at the end of earlier fragments or key presses. A redaction kept it out of them until it knew the
 * whole number, and then put it in the `released` field of a later record.
 */
export type Released = typeof Released.Type

const isReleased = Schema.is(Released)

const none: Released = []

export const releasedBy = (record: object): Released =>
  "released" in record && isReleased(record.released) ? record.released : none
