/**
 * Requests to an OpenAI-compatible `/audio` endpoint.
 */
import { Effect, Redacted, Stream } from "effect"
import { type HttpBody, HttpClient, HttpClientRequest } from "effect/http"
import { credentialsOf, maxBodyBytes } from "#harness/base/sockets"
import { reveal } from "#common/text"
import { readText, reasonOf } from "#common/http"
import { invalidConfig, resolveEndpoint, withEnvironment } from "#providers/endpoint"
import { failure, scrubberFor, vendorError } from "./failures.ts"

/** How to reach OpenAI, or a server with the same API. */
export interface AudioApiOptions {
  /** Needed for OpenAI. Another server may need none. */
  readonly apiKey?: Redacted.Redacted | undefined
  /** The base of the API, such as `http://127.0.0.1:8000/v1`. Default: OpenAI's. */
  readonly url?: string | Redacted.Redacted | undefined
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
}

const openAi = { url: "https://api.openai.com/v1", keyVariable: "OPENAI_API_KEY" }

/** Whether requests go to OpenAI itself, at its main host or a regional one such as `eu.api.openai.com`. */
export const isOpenAi = ({ url = openAi.url }: AudioApiOptions): boolean =>
  URL.canParse(reveal(url)) && /^https:\/\/([a-z]+\.)?api\.openai\.com$/.test(new URL(reveal(url)).origin)

/**
 * `options`, with what it leaves out taken from the variables that start with `prefix`. `OPENAI_API_KEY` is often set
 * for something else, so it goes only to OpenAI.
 */
export const withOpenAiEnvironment = Effect.fnUntraced(function* <Options extends AudioApiOptions>(
  options: Options,
  prefix: string
) {
  const found = yield* withEnvironment(options, { prefix, keyVariable: `${prefix}_API_KEY` })
  return isOpenAi(found) ? yield* withEnvironment(found, { prefix, keyVariable: openAi.keyVariable }) : found
})

/** Checks the options, and gives the means to post to `path` under the base URL. */
export const makeAudioApi = Effect.fnUntraced(function* (options: AudioApiOptions, path: string) {
  const client = HttpClient.withScope(yield* HttpClient.HttpClient)
  const { request, url } = yield* resolveEndpoint(options, openAi)
  if (url.username !== "" || url.password !== "") {
    return yield* invalidConfig("The URL may not hold a user or a password: set an Authorization header instead")
  }
  if (!url.pathname.endsWith(path)) url.pathname = url.pathname.replace(/\/*$/, path)
  const credentials = Effect.flatMap(request, (given) => {
    const addressed = { ...given, url: Redacted.make(url.href) }
    const { headers } = credentialsOf(addressed)
    return Effect.try({
      try: () => (new Headers(headers), { headers, scrub: scrubberFor(addressed) }),
      catch: () => invalidConfig("The key or a header holds characters that it may not")
    })
  })
  const isFetched = Effect.isEffect(options.apiKey) || Effect.isEffect(options.headers)
  const hasCredentials = isFetched || Object.keys((yield* credentials).headers).some((name) => /auth|key/i.test(name))
  if (!hasCredentials && isOpenAi(options)) return yield* invalidConfig(`No API key: set ${openAi.keyVariable}`)

  /** Gives a successful response. Closing the scope aborts the request. */
  const post = Effect.fnUntraced(function* (payload: HttpBody.HttpBody) {
    const { headers, scrub } = yield* credentials
    const response = yield* client.execute(HttpClientRequest.post(url.href, { headers, body: payload })).pipe(
      // The client's span would record the URL, which may hold a key.
      Effect.provideService(HttpClient.TracerDisabledWhen, () => true),
      // A client that was set up to fail on a bad status still has the response.
      Effect.catchReason("HttpClientError", "StatusCodeError", (reason) => Effect.succeed(reason.response)),
      Effect.mapError((error) =>
        failure("ConnectFailed", "connect_failed", scrub(`Cannot connect to ${url.host}: ${reasonOf(error)}`))
      )
    )
    const body = Stream.mapError(response.stream, (error) =>
      failure("Closed", "connection_lost", scrub(`The response from ${url.host} broke off: ${reasonOf(error)}`))
    )
    const { status } = response
    if (status >= 200 && status < 300) return { contentType: response.headers["content-type"] ?? "", body, scrub }
    const said = yield* Effect.orElseSucceed(readText(body, maxBodyBytes), () => "")
    return yield* vendorError(`${url.host} answered with HTTP ${status}`, { status, body: said }, scrub)
  })

  // A server that takes no credentials has no way to charge.
  return { post, host: url.host, billed: hasCredentials }
})
