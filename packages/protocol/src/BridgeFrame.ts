/**
 * The text frames between a client and the bridge.
 */
import { Schema } from "effect"
import { Count } from "./internal/numbers.ts"
import { type SessionEvent, SessionId } from "./SessionEvent.ts"

const { Boolean, Literal, Literals, String, Struct, optional } = Schema

const upTo = (length: number) => String.check(Schema.isMaxLength(length))

const streamId = upTo(256)

export const ClientFrame = Schema.Union([
  Struct({
    type: Literal("start"),
    provider: optional(upTo(64)),
    agent: optional(upTo(64)),
    instructions: optional(upTo(10_000)),
    outputModalities: optional(Schema.Array(Literals(["audio", "text"])).check(Schema.isBetweenLength(1, 2))),
    voice: optional(upTo(64)),
    resumable: optional(Boolean)
  }),
  Struct({ type: Literal("resume"), sessionId: SessionId, resumeToken: upTo(256), afterSequence: optional(Count) }),
  /** A message with an `id` gets a receipt or an error with that id, and counts once however often it is sent. */
  Struct({ type: Literal("text"), text: String, id: optional(Count) }),
  Struct({ type: Literal("playout"), streamId, playedThroughSample: Count, playing: optional(Boolean) }),
  Struct({
    type: Literal("playout.range"),
    streamId,
    startSample: Count,
    endSample: Count,
    status: Literals(["played", "discarded"])
  }),
  Struct({ type: Literal("stop"), reason: optional(upTo(256)) }),
  Struct({ type: Literal("ping") })
])
export type ClientFrame = typeof ClientFrame.Type

/** A record as a client sees it: a visibility policy may have left any other field out. */
export type VisibleEvent<Event extends SessionEvent = SessionEvent> = Event extends SessionEvent
  ? Pick<Event, "type" | "sequence"> & Partial<Event>
  : never

export type ServerFrame =
  | {
      readonly type: "started"
      readonly sessionId: string
      readonly provider: string
      readonly resumeToken?: string | undefined
      /** Set if the model never stops sending, so that a player must keep its queue short. */
      readonly continuous?: true | undefined
    }
  | { readonly type: "event"; readonly event: VisibleEvent }
  | { readonly type: "interrupt"; readonly streamId: string }
  /** `maxFrameBytes` is `null` if there is no limit. */
  | { readonly type: "pong"; readonly maxFrameBytes: number | null }
  /** The typed message with this id is in the log. */
  | { readonly type: "receipt"; readonly id: number }
  | { readonly type: "error"; readonly message: string; readonly id?: number | undefined }
  | { readonly type: "closed"; readonly reason: string }
