/**
 * The cascade that flags describe. It is loaded only for `--provider cascade`.
 */
import { Effect, Layer, Redacted } from "effect"
import { Cascade } from "effect-duplex/cascade"
import { Flite, LocalEngines, Moonshine, Silero } from "effect-duplex/local"
import { Cartesia, Deepgram, OpenAiSpeech, OpenAiTranscription } from "effect-duplex/speech"
import type { Scenario } from "effect-duplex/testkit"
import { FetchHttpClient } from "effect/http"
import { reveal } from "#harness/base/sockets"
import { withOpenAiEnvironment } from "#speech/audioApi"
import { demoRules } from "./demoRules.ts"
import { scenarioModel } from "./standInModel.ts"
import { CommandError, note } from "./terminal.ts"
import type { Given } from "./usage.ts"

const rulesDisclaimer =
  "The speech is really recognised, but there is no text model: the agent answers by a few rules. For a model, give --url and --model."

const listeners = {
  local: Moonshine.layer,
  openai: OpenAiTranscription.layerConfig(),
  deepgram: Deepgram.layerConfig()
}
const speakers = { local: Flite.layer(), openai: OpenAiSpeech.layerConfig(), cartesia: Cartesia.layerConfig() }

const chatModel = Effect.fnUntraced(function* (given: string, model: string, apiKey: Redacted.Redacted | undefined) {
  const url = URL.canParse(given) ? new URL(given) : undefined
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username + url.password + url.search !== "") {
    return yield* new CommandError({
      message: "A cascade's --url is the base of a chat API, such as http://127.0.0.1:11434/v1, with no key in it"
    })
  }
  const { OpenAiClient, OpenAiLanguageModel } = yield* Effect.promise(() => import("@effect/ai-openai-compat"))
  const apiUrl = url.href.replace(/(\/chat\/completions)?\/*$/, "")
  // A strict schema would refuse the many tools that have optional parameters.
  return Layer.provide(
    OpenAiLanguageModel.layer({ model, config: { strictJsonSchema: false } }),
    OpenAiClient.layer({ apiUrl, apiKey })
  )
}, Layer.unwrap)

/** With no chat endpoint, `scenario` or else the demo's rules stand in for the text model. */
export const cascadeLayer = Effect.fnUntraced(function* (
  given: Pick<Given<"run">, "listen" | "model" | "speak" | "url">,
  scenario: Scenario | undefined
) {
  const { listen = "local", speak = "local" } = given
  const { apiKey, model, url } = yield* withOpenAiEnvironment({ ...given, apiKey: undefined }, "CASCADE")
  if (url === undefined && model !== undefined) {
    return yield* new CommandError({ message: "A cascade's --model needs --url, the base of a chat API" })
  }
  if (url === undefined && scenario === undefined) yield* note(rulesDisclaimer)
  const standIn = scenario === undefined ? demoRules : scenarioModel(scenario)
  const text = url === undefined ? standIn : chatModel(reveal(url), model ?? "default", apiKey)
  const speech =
    listen === "local" && speak === "local"
      ? LocalEngines.layer
      : Layer.mergeAll(Silero.layer, listeners[listen], speakers[speak])
  return Cascade.layer({ model: url === undefined ? "demo-rules" : model }).pipe(
    // The host can speak in the same voice.
    Layer.provideMerge(speech),
    Layer.provide(text),
    Layer.provide(FetchHttpClient.layer)
  )
}, Layer.unwrap)
