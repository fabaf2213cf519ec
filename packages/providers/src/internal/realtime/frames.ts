/**
 * The parts of the server's frames that we use. Whatever else a frame holds is ignored, so that vendors can add to it.
 */
import { Schema } from "effect"
import type { Usage } from "effect-duplex/protocol"
import { Count, Elapsed } from "#protocol/numbers"
import { maybe } from "../wire.ts"

const { String, Struct, Unknown } = Schema

const tokens = maybe(Count)

export const TokenUsage = Struct({
  input_tokens: Count,
  output_tokens: tokens,
  total_tokens: tokens,
  input_token_details: maybe(
    Struct({
      audio_tokens: tokens,
      cached_tokens: tokens,
      cached_tokens_details: maybe(Struct({ audio_tokens: tokens }))
    })
  ),
  output_token_details: maybe(Struct({ audio_tokens: tokens, reasoning_tokens: tokens }))
})

export const usageOf = (usage: typeof TokenUsage.Type): Usage => {
  const { input_token_details: input, output_token_details: output } = usage
  const parts = Object.entries({
    cachedInputTokens: input?.cached_tokens,
    inputAudioTokens: input?.audio_tokens,
    cachedInputAudioTokens: input?.cached_tokens_details?.audio_tokens,
    outputAudioTokens: output?.audio_tokens,
    reasoningTokens: output?.reasoning_tokens
  })
  return {
    inputTokens: usage.input_tokens,
    outputTokens: usage.output_tokens ?? 0,
    totalTokens: usage.total_tokens ?? usage.input_tokens + (usage.output_tokens ?? 0),
    ...Object.fromEntries(parts.filter(([, count]) => count != null))
  }
}

export const DurationUsage = Struct({ seconds: Elapsed })
export const BilledTotal = Struct({ billable_audio_seconds: maybe(Elapsed) })

export const VendorError = Struct({
  type: maybe(String),
  code: maybe(Schema.Union([String, Schema.Finite])),
  message: maybe(String),
  event_id: maybe(String)
})
export type VendorError = typeof VendorError.Type

export const Item = Struct({
  id: maybe(String),
  type: maybe(String),
  role: maybe(String),
  status: maybe(String),
  call_id: maybe(String),
  name: maybe(String),
  arguments: maybe(String),
  error: maybe(Unknown),
  content: maybe(Schema.Array(Struct({ transcript: maybe(String), text: maybe(String) })))
})
export type Item = typeof Item.Type

export const StatusDetails = Struct({ reason: maybe(String), error: maybe(VendorError) })

export const SessionEvent = Struct({ session: maybe(Struct({ model: maybe(Unknown), expires_at: maybe(Unknown) })) })
export const Conversation = Struct({ conversation: Struct({ id: String }) })

export const Failure = Struct({ error: VendorError })
export const Speech = Struct({ item_id: maybe(String) })
export const Playback = Struct({ response_id: maybe(String) })
export const ItemEvent = Struct({ response_id: maybe(String), item: Item })
export const ItemAdded = Struct({ previous_item_id: maybe(String), item: Item })
export const Delta = Struct({ response_id: maybe(String), item_id: String, delta: String })
export const TextDone = Struct({
  response_id: maybe(String),
  item_id: String,
  transcript: maybe(String),
  text: maybe(String)
})
export const Revised = Struct({ item_id: String, transcript: maybe(String) })
export const Transcribed = Struct({ item_id: String, transcript: String, status: maybe(String), usage: maybe(Unknown) })

/** The details are decoded one by one, so that a fault in any of them cannot keep a response from ending. */
export const ResponseEvent = Struct({
  response: Struct({
    id: maybe(String),
    status: maybe(Unknown),
    status_details: maybe(Unknown),
    output: maybe(Unknown),
    usage: maybe(Unknown)
  }),
  usage: maybe(Unknown)
})
export type ResponseEvent = typeof ResponseEvent.Type
