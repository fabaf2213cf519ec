import { calcPrice } from "@pydantic/genai-prices"
import { Predicate } from "effect"
import * as Cost from "../Cost.ts"

/** Rates for the default models that the package lacks, or prices only in units that the log does not have. */
const added = Cost.table({
  // From OpenAI's page for the model.
  "gpt-live-1.1": { perMinute: 0.05 },
  // Assumed: xAI's rate for a voice session is taken to cover its transcripts.
  "grok-transcribe": { perMinute: 0 },
  // Streaming in one language, pay as you go, as others reported it from Deepgram's list in August 2026.
  "nova-3": { perMinute: 0.0048 },
  // Billed by the token. This is an estimate that OpenAI used to publish.
  "gpt-4o-mini-tts": { perMinute: 0.015 },
  // Billed at $15 and, on Cartesia's Pro plan, $50 for a million characters. Assumed: 1,000 characters a minute.
  "tts-1": { perMinute: 0.015 },
  "sonic-3.5": { perMinute: 0.05 }
})

const listed: Cost.Prices = (model) => {
  const rates = calcPrice({}, model)?.model_price
  if (rates === undefined) return undefined
  const rate = (name: string) => {
    const value = rates[name]
    return Predicate.isNumber(value) ? value : value?.base
  }
  const hourly = rate("audio_hours") ?? rate("input_audio_hours")
  const perThousandItems = rate("input_text_messages_kcount")
  return {
    inputText: rate("input_mtok"),
    inputAudio: rate("input_audio_mtok"),
    // Assumed: a model that lists no rate for its cache gives no discount.
    cachedText: rate("cache_read_mtok") ?? rate("input_mtok"),
    cachedAudio: rate("cache_audio_read_mtok") ?? rate("input_audio_mtok"),
    outputText: rate("output_mtok"),
    outputAudio: rate("output_audio_mtok"),
    perMinute: hourly === undefined ? undefined : hourly / 60,
    perTextItem: perThousandItems === undefined ? undefined : perThousandItems / 1000
  }
}

/**
 * The list prices that ship with `@pydantic/genai-prices`, at their lowest tier, and rates for the default models that
 * it lacks, of which some are estimates. Nothing is fetched.
 */
export const publishedPrices: Cost.Prices = (model) => {
  // Assumed: a Grok voice model that is not listed yet is the one that the alias stands for, and has its price.
  const price = listed(model) ?? (model.startsWith("grok-voice-") ? listed("grok-voice-latest") : undefined)
  return price === undefined ? added(model) : { ...price, perMinute: price.perMinute ?? added(model)?.perMinute }
}
