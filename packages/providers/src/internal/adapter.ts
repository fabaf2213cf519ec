import { Effect, Layer, Redacted, Result, type Schema } from "effect"
import {
  type ConnectOptions,
  type Provider,
  type ProviderSettings,
  RealtimeSocket,
  type SocketRequest,
  VoiceProvider
} from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { g711Rate } from "#common/g711"
import { attach } from "./attachedCall.ts"
import { drive } from "./driver.ts"
import {
  checkMillis,
  type EndpointOptions,
  invalidConfig,
  resolveEndpoint,
  type Vendor,
  withEnvironment
} from "./endpoint.ts"
import { makeScrubber, scrubError, secretsIn } from "./secrets.ts"
import { commonSettings, configured, layerOnly, merged, problemWith, settingsFor } from "./settings.ts"
import type { Frame, LayerOnly, Settings } from "./settings.ts"
import type { ToolForm } from "./tools/fitSchema.ts"
import { withFittedTools } from "./tools/fittedTools.ts"
import type { Outbox, Wire } from "./wire.ts"

export interface AdapterOptions extends EndpointOptions, Settings<typeof commonSettings> {
  readonly model?: string | undefined
  /** How long the vendor may take to answer a ping. Default 10 seconds, or 35 for Gemini. */
  readonly pingTimeout?: EndpointOptions["handshakeTimeout"]
}

/** What is particular to one vendor. */
export interface Adapter<Options> extends Vendor, Pick<Provider, "id" | "capabilities" | "inputSampleRate"> {
  /** What the names of its settings in `Config` start with. */
  readonly prefix: string
  readonly takesG711?: boolean
  /** How long it may take to answer a ping, if that is not the usual. */
  readonly pongMs?: number
  /** The schemas of the options that a session can set too, and of any others. */
  readonly settings: Schema.Struct.Fields
  readonly layerOnly?: Schema.Struct.Fields
  /** Says which option the model does not take, if there is one. */
  readonly problemWith?: (options: Options, url: URL) => string | undefined
  /** The form in which it takes tools, if not OpenAI's. */
  readonly toolForm?: (options: Options) => ToolForm
  /** Sets a connection up. It may change `url`, which is its own. */
  readonly plan: (
    options: Options,
    session: ConnectOptions,
    url: URL,
    key: string | undefined
  ) => Result.Result<Plan, ProviderError>
}

interface Plan {
  /** The frame that configures the connection, before the user's `configure`. */
  readonly frame: object
  readonly makeWire: (frame: Frame, out: Outbox) => Wire
  readonly model?: string | undefined
  /** Set if the key goes in the URL, and not in a header. */
  readonly isKeyInUrl?: boolean
}

/** A provider for a vendor's WebSocket API. */
const makeAdapter = Effect.fnUntraced(function* <Options extends AdapterOptions>(
  adapter: Adapter<Options>,
  options: Options
) {
  const { capabilities, id, inputSampleRate } = adapter
  const schemas = { ...commonSettings, ...adapter.settings }
  const sockets = yield* RealtimeSocket
  const refuse = (problem: string | undefined) =>
    problem ? Effect.fail(invalidConfig(`${id} ${problem}`)) : Effect.void
  yield* refuse(problemWith({ ...layerOnly, ...adapter.layerOnly, ...schemas }, options))
  const { request: credentials, url } = yield* resolveEndpoint(options, adapter)
  yield* refuse(adapter.problemWith?.(options, url))
  const { pingTimeout } = options
  const pongMs = pingTimeout === undefined ? undefined : yield* checkMillis("pingTimeout", pingTimeout)

  const optionsFor = Effect.fnUntraced(function* (session: Pick<ConnectOptions, "providerSettings">) {
    const own = settingsFor(id, session.providerSettings)
    for (const settings of own) yield* refuse(problemWith(schemas, settings))
    const all = own.reduce<Options>(merged, options)
    return yield* Effect.as(refuse(adapter.problemWith?.(all, url)), all)
  })

  const provider = VoiceProvider.of({
    id,
    capabilities,
    inputSampleRate,
    checkSettings: (providerSettings) => Effect.asVoid(optionsFor({ providerSettings })),
    connect: Effect.fnUntraced(function* (asked, listener) {
      const all = yield* optionsFor(asked)
      // A user's `configure` may set the formats itself, and an attached call has agreed on its own.
      const g711 = adapter.takesG711 && !all.configure && asked.vendorCallId === undefined ? asked.g711 : undefined
      const [session, sampleRate] = [{ ...asked, g711 }, g711 ? g711Rate : inputSampleRate]
      const { apiKey, ...rest } = yield* credentials
      const address = new URL(url)
      const plan = yield* Effect.fromResult(adapter.plan(all, session, address, apiKey && Redacted.value(apiKey)))
      const request: SocketRequest = { ...rest, ...(!plan.isKeyInUrl && { apiKey }), url: Redacted.make(address.href) }
      const frame = configured(plan.frame, all.configure)
      const scrub = makeScrubber(request, secretsIn([plan.frame, Result.getOrUndefined(frame)]))
      if (Result.isFailure(frame)) return yield* scrubError(frame.failure, scrub)
      const pingRules = {
        pongMs: pongMs ?? adapter.pongMs,
        isFixed: pongMs !== undefined,
        isNeverQuiet: capabilities.outputLifecycle === "continuous"
      }
      const makeWire = (out: Outbox) => plan.makeWire(frame.success, out)
      const connect = drive(sockets, request, { scrub, pingRules, makeWire, g711, sampleRate }, listener)
      if (session.vendorCallId === undefined) return yield* connect
      return yield* attach(session, { model: plan.model, frame: frame.success, scrub }, connect)
    })
  })
  return withFittedTools(provider, adapter.toolForm?.(options) ?? "openai")
})

/** What each vendor's module exports. */
export const exportsOf = <Options extends AdapterOptions>(adapter: Adapter<Options>) => {
  const layer = (options: Options): Layer.Layer<VoiceProvider, ProviderError, RealtimeSocket> =>
    Layer.effect(VoiceProvider, makeAdapter(adapter, options))
  return {
    layer,
    layerConfig: (options = {} as Options) => Layer.unwrap(Effect.map(withEnvironment(options, adapter), layer)),
    settings: (given: Omit<Options, LayerOnly>): ProviderSettings => ({ provider: adapter.id, settings: given })
  }
}
