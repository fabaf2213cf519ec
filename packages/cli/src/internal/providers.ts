import { Effect, Layer } from "effect"
import { GeminiLive, GrokVoice, OpenAiLive, OpenAiRealtime } from "effect-duplex/providers"
import { type Scenario, Simulator } from "effect-duplex/testkit"
import type { LanguageModel } from "effect/ai"
import { startSimulator } from "./simulation.ts"
import { refuse } from "./terminal.ts"
import type { Given } from "./usage.ts"

/** The vendors, by the names that flags give them. */
const providers = {
  "openai-realtime": OpenAiRealtime,
  "openai-live": OpenAiLive,
  "grok-voice": GrokVoice,
  "gemini-live": GeminiLive
}

type ModelFlags = Pick<Given<"run">, "listen" | "model" | "provider" | "speak" | "url" | "wire"> & {
  /** The path of a file that the user gave, or the script of a check, for a model that cannot follow words. */
  readonly scenario: Scenario | string | undefined
  /** The agent's own text model. */
  readonly cascadeModel?: Layer.Layer<LanguageModel.LanguageModel, unknown> | undefined
}

export const providerLayer = Effect.fnUntraced(function* (given: ModelFlags, demoCaller = false) {
  const { listen, model, provider, scenario, speak, url, wire } = given
  if (typeof scenario === "string" && (provider !== "simulator" || url !== undefined)) {
    return yield* refuse("--scenario is for the built-in simulator. For a separate one, give it to duplex simulate")
  }
  if (provider === "cascade") {
    const { cascadeLayer } = yield* Effect.promise(() => import("./cascade.ts"))
    return cascadeLayer(given, typeof scenario === "string" ? undefined : scenario, given.cascadeModel)
  }
  if ((listen ?? speak) !== undefined) return yield* refuse("--listen and --speak need --provider cascade")
  if (provider !== "simulator") return providers[provider].layerConfig({ url, model })
  // Not from the environment: a simulator is never sent a key.
  return Simulator.layerAdapter({ wire, url: url ?? (yield* startSimulator({ scenario, wire, demoCaller })), model })
}, Layer.unwrap)
