import { Option, Predicate, Schema } from "effect"
import { makeMeter, malformed, type Outbox } from "../wire.ts"
import * as Frames from "./frames.ts"

const decodeTokens = Schema.decodeUnknownOption(Frames.TokenUsage)
const decodeSeconds = Schema.decodeUnknownOption(Frames.DurationUsage)
const decodeTotal = Schema.decodeUnknownOption(Frames.BilledTotal)

/** Reports what the vendor bills for. */
export const makeBilling = (out: Outbox, model: () => string | undefined, transcriptionModel: string | undefined) => {
  let meter = makeMeter(out, model)

  return {
    seconds: () => meter(0),

    /** The total belongs to the conversation, so a connection that resumes one starts from it. */
    continueFrom: (seconds: number) => void (meter = makeMeter(out, model, seconds)),

    response(this: void, frame: Frames.ResponseEvent) {
      // xAI leaves the response's own usage empty, and puts it beside the response.
      const given = Predicate.hasProperty(frame.response.usage, "input_tokens") ? frame.response.usage : frame.usage
      const billed = { source: "response", model: model() } as const
      const tokens = decodeTokens(given)
      if (Option.isSome(tokens)) out.emit({ type: "usage", ...billed, usage: Frames.usageOf(tokens.value) })
      else if (Predicate.hasProperty(given, "input_tokens")) malformed(out, "its usage is not valid", "response.done")

      const total = decodeTotal(given)
      if (Option.isNone(total)) {
        if (Predicate.isObject(given)) malformed(out, "its billed seconds are not valid", "response.done")
        return
      }
      meter(total.value.billable_audio_seconds ?? 0)
    },
    item(this: void) {
      const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0, textItems: 1 }
      out.emit({ type: "usage", source: "response", model: model(), usage })
    },
    transcription(given: unknown) {
      const billed = { source: "transcription", model: transcriptionModel } as const
      Option.map(decodeTokens(given), (usage) => out.emit({ type: "usage", ...billed, usage: Frames.usageOf(usage) }))
      Option.map(decodeSeconds(given), ({ seconds }) => out.emit({ type: "usage.duration", ...billed, seconds }))
    }
  }
}

export type Billing = ReturnType<typeof makeBilling>
