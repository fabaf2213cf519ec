/**
 * The frames by which a client watches its connection to the bridge. A client gets one only in answer to its own, so
 * they are kept out of the public unions, which programs switch over.
 */
import { Schema } from "effect"

export const Ping = Schema.Struct({ type: Schema.Literal("ping") })
export type Ping = typeof Ping.Type

export interface Pong {
  readonly type: "pong"
  /** `null` on the wire if there is no limit. */
  readonly maxFrameBytes: number | null
}

/** The typed message with this id is in the log. */
export interface Receipt {
  readonly type: "receipt"
  readonly id: number
}
