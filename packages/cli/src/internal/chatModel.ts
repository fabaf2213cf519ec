import { Effect, Layer, type Redacted } from "effect"
import { FetchHttpClient } from "effect/http"
import { refuse } from "./terminal.ts"

/** A text model behind an OpenAI-compatible chat API. `flag` is what named its URL. */
export const chatModel = Effect.fnUntraced(function* (
  flag: string,
  given: string,
  model: string,
  apiKey: Redacted.Redacted | undefined
) {
  const url = URL.canParse(given) ? new URL(given) : undefined
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username + url.password + url.search !== "") {
    return yield* refuse(`${flag} is the base of a chat API, such as http://127.0.0.1:11434/v1, with no key in it`)
  }
  const { OpenAiClient, OpenAiLanguageModel } = yield* Effect.promise(() => import("@effect/ai-openai-compat"))
  const apiUrl = url.href.replace(/(\/chat\/completions)?\/*$/, "")
  // A strict schema would refuse the many tools that have optional parameters.
  return OpenAiLanguageModel.layer({ model, config: { strictJsonSchema: false } }).pipe(
    Layer.provide(OpenAiClient.layer({ apiUrl, apiKey })),
    Layer.provide(FetchHttpClient.layer)
  )
}, Layer.unwrap)
