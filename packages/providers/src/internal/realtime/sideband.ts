import { Option, Predicate, Schema } from "effect"
import type { ConnectOptions } from "effect-duplex"
import { hooksOf } from "../attachedCall.ts"
import { on, type Outbox, route } from "../wire.ts"
import type { Commands } from "./commands.ts"
import type { Floor } from "./floor.ts"
import * as Frames from "./frames.ts"
import { findMissedCall } from "./missedCall.ts"
import { makePlayback } from "./playback.ts"
import type { Responses } from "./responses.ts"

const decodeUsage = Schema.decodeUnknownOption(Frames.TokenUsage)

const outcomeOf = ({ status, usage }: Frames.ResponseEvent["response"]) => {
  if (status === "cancelled") return "cancelled"
  const audioTokens = Option.getOrUndefined(decodeUsage(usage))?.output_token_details?.audio_tokens
  return status === "failed" || audioTokens === 0 ? "soundless" : "spoken"
}

/** What a connection has to do besides, if it is attached to a call whose audio the vendor has. */
export const makeSideband = (
  session: ConnectOptions,
  out: Outbox,
  parts: { readonly commands: Commands; readonly floor: Floor; readonly responses: Responses }
) => {
  if (session.vendorCallId === undefined) return undefined
  const { commands, floor, responses } = parts
  const playback = makePlayback(out)
  const hooks = hooksOf(session)
  let hasSeenResponse = false

  /** A response that began before we attached shows only by its later frames, and is playing by then. */
  const join = (responseId: string, now: number) => {
    floor.responseStarted(now, false)
    responses.started(responseId, now)
    playback.started(responseId, now)
  }

  const handlers = {
    ...(session.connection > 1 && findMissedCall(commands, responses)),
    "response.output_audio_transcript.delta": on(Frames.Delta, ({ delta, item_id, response_id }, now) =>
      playback.worded(response_id ?? "", item_id, delta.length, now)
    ),
    "response.output_audio_transcript.done": on(Frames.TextDone, ({ item_id, response_id, transcript }, now) =>
      playback.worded(response_id ?? "", item_id, transcript?.length ?? 0, now)
    ),
    "response.done": on(Frames.ResponseEvent, ({ response }, now) =>
      playback.responseEnded(response.id ?? "", outcomeOf(response), now)
    ),
    "output_audio_buffer.started": on(Frames.Playback, ({ response_id }, now) =>
      playback.started(response_id ?? "", now)
    ),
    "output_audio_buffer.stopped": on(Frames.Playback, ({ response_id }, now) =>
      playback.stopped(response_id ?? undefined, now)
    ),
    "output_audio_buffer.cleared": on(Frames.Playback, () => playback.cleared()),
    // Checked without a schema, whose error message would quote the pressed key.
    "input_audio_buffer.dtmf_event_received": (frame: unknown) => {
      const { event } = frame as Schema.JsonObject
      return Predicate.isString(event) && /^[\d*#A-D]$/.test(event) ? void hooks?.onKey(event) : "it has no key"
    }
  }

  return {
    /** Takes each frame before the wire does. */
    see(frame: Schema.JsonObject & { readonly type: string }, now: number) {
      if (!hasSeenResponse && frame.type.startsWith("response.")) {
        hasSeenResponse = true
        if (Predicate.isString(frame.response_id) && frame.type !== "response.created") join(frame.response_id, now)
      }
      route(out, handlers, frame, now)
    },
    advance(now: number) {
      // The caller's audio never stops reaching the vendor, so the end of their speech will be told.
      floor.audioSent(now)
      out.wakeAt(playback.advance(now))
    }
  }
}
