/**
 * The cascade that flags describe. It is loaded only for `--provider cascade`.
 */
import { Effect, Layer } from "effect"
import { Cascade } from "effect-duplex/cascade"
import { Flite, LocalEngines, Moonshine, Silero } from "effect-duplex/local"
import { Cartesia, Deepgram, OpenAiSpeech, OpenAiTranscription } from "effect-duplex/speech"
import type { Scenario } from "effect-duplex/testkit"
import type { LanguageModel } from "effect/ai"
import { FetchHttpClient } from "effect/http"
import { reveal } from "#common/text"
import { withOpenAiEnvironment } from "#speech/audioApi"
import { chatModel } from "./chatModel.ts"
import { demoRules } from "./demoRules.ts"
import { scenarioModel } from "./standInModel.ts"
import { note, refuse } from "./terminal.ts"
import type { Given } from "./usage.ts"

const rulesDisclaimer =
  "The speech is really recognised, but there is no text model: the agent answers by a few rules. For a model, give --url and --model."

const listeners = {
  local: Moonshine.layer,
  openai: OpenAiTranscription.layerConfig(),
  deepgram: Deepgram.layerConfig()
}
const speakers = { local: Flite.layer(), openai: OpenAiSpeech.layerConfig(), cartesia: Cartesia.layerConfig() }

/** The text model is the chat endpoint, or else the agent's `own`. With neither, `scenario` or the demo's rules stand in. */
export const cascadeLayer = Effect.fnUntraced(function* (
  given: Pick<Given<"run">, "listen" | "model" | "speak" | "url">,
  scenario: Scenario | undefined,
  own: Layer.Layer<LanguageModel.LanguageModel, unknown> | undefined
) {
  const { listen = "local", speak = "local" } = given
  const { apiKey, model, url } = yield* withOpenAiEnvironment({ ...given, apiKey: undefined }, "CASCADE")
  if (url === undefined && model !== undefined) {
    return yield* refuse("A cascade's --model needs --url, the base of a chat API")
  }
  if ((url ?? scenario ?? own) === undefined) yield* note(rulesDisclaimer)
  const standIn = own ?? (scenario === undefined ? demoRules : scenarioModel(scenario))
  const text = url === undefined ? standIn : chatModel("A cascade's --url", reveal(url), model ?? "default", apiKey)
  const speech =
    listen === "local" && speak === "local"
      ? LocalEngines.layer
      : Layer.mergeAll(Silero.layer, listeners[listen], speakers[speak])
  return Cascade.layer({ model: (url ?? own) === undefined ? "demo-rules" : model }).pipe(
    // The host can speak in the same voice.
    Layer.provideMerge(speech),
    Layer.provide(text),
    Layer.provide(FetchHttpClient.layer)
  )
}, Layer.unwrap)
