import { Config, Context, Effect, Layer, Metric, Redacted } from "effect"
import { Harness, Session, Switchboard } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { BridgeRoutes } from "effect-duplex/node"
import { RecordedTools, Shadow } from "effect-duplex/replay"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import * as HttpRouter from "effect/http/HttpRouter"
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics"
import { guard, isLoopback } from "#console/access"
import { consoleRoutes } from "#console/routes"
import { sessionsActive } from "#harness/telemetry/metrics"
import { type Agent, agentOrDemo, withProvider } from "../agent.ts"
import { joinFleet } from "../cluster.ts"
import { makeHealth } from "../health.ts"
import { listen } from "../listen.ts"
import { handoverLimits, phoneLayer, phonePath } from "../phone.ts"
import { shipped } from "../shipped.ts"
import type { Given } from "../usage.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices } from "../reports.ts"
import { disclaimer } from "../simulation.ts"
import { openStore, type Store } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { CommandError, note, print } from "../terminal.ts"

const secret = (name: string) => Config.withDefault(Config.Redacted(name), undefined)

const checkAccess = Effect.fnUntraced(function* (given: Given<"serve">) {
  const token = given.token ?? (yield* secret("DUPLEX_TOKEN"))
  const refuse = (message: string) => new CommandError({ message })
  if (token !== undefined && !/^[\w.~+/=-]{8,512}$/.test(Redacted.value(token))) {
    return yield* refuse("A token has 8 to 512 letters, digits or any of . _ ~ + / = -")
  }
  if (token === undefined && (!isLoopback(given.host) || given.publicUrl !== undefined)) {
    return yield* refuse("Recordings are private: to serve beyond this machine, set DUPLEX_TOKEN or --token")
  }
  if (given.publicUrl !== undefined && !/^https?:\/\/[^\s?#]+$/.test(given.publicUrl)) {
    return yield* refuse("--public-url takes an https:// URL with no query")
  }
  if (!given.webrtc && (given.webrtcPorts ?? given.webrtcAddress) !== undefined) {
    return yield* refuse("--webrtc-ports and --webrtc-address need --webrtc")
  }
  const authToken = yield* secret("TWILIO_AUTH_TOKEN")
  const sharedKeySecret = yield* secret("TWILIO_SHARED_KEY_SECRET")
  const isSigned = given.publicUrl !== undefined && (authToken ?? sharedKeySecret) !== undefined
  return { token, twilio: isSigned ? { authToken, sharedKeySecret } : undefined }
})

/** The harness, the switchboard, the provider and the agent's services: alone, or as a node of a fleet. */
const openCore = Effect.fnUntraced(function* (
  given: Given<"serve">,
  store: Store,
  { agent, cascadeModel, redact, services }: Agent
) {
  const { maxSessions, retain } = given
  if (!given.cluster && (retain ?? given.clusterAddress) !== undefined) {
    return yield* new CommandError({ message: "--retain and --cluster-address need --cluster" })
  }
  const provider = yield* Layer.build(providerLayer({ ...given, cascadeModel }))
  if (!given.cluster) {
    const own = yield* Effect.provideContext(
      Layer.build(Layer.provideMerge(Switchboard.layer, Harness.layer({ maxSessions }))),
      store.services
    )
    return withProvider(yield* services, Context.merge(provider, own))
  }
  const retention = retain === undefined ? undefined : { olderThan: retain }
  const fleet = yield* joinFleet(given.store, store.sql, given.clusterAddress, { maxSessions, redact, retention })
  const all = withProvider(
    yield* Effect.provideContext(services, fleet.services),
    Context.merge(provider, fleet.services)
  )
  const shadows = fleet.ShadowBatch.layer((recording) =>
    Effect.flatMap(RecordedTools.make(recording, agent), (recorded) =>
      Shadow.run(recording, { ...agent, ...recorded, voice: given.voice })
    )
  )
  yield* Effect.provideContext(Layer.build(shadows), all)
  yield* note(`This is the node ${fleet.node}.`)
  return all
})

export const serve = Effect.fnUntraced(
  function* (given: Given<"serve">) {
    const { token, twilio } = yield* checkAccess(given)
    const loaded = yield* agentOrDemo(given.agent)
    const { agent, attach, redact } = loaded
    const prices = yield* loadPrices(given.prices)
    const store = yield* openStore(given.store, redact)

    const { server, url } = yield* listen(given)
    const core = yield* openCore(given, store, loaded)
    const harness = Context.get(core, Harness)
    yield* Effect.provideContext(loaded.afterCall({ prices }), core)

    yield* Metric.modify(sessionsActive, 0)

    const { carrier } = given
    const phone =
      carrier && (yield* Effect.provideContext(Layer.build(phoneLayer({ ...given, carrier }, loaded, store)), core))

    const routes = Layer.mergeAll(
      phone ? Layer.provide(BridgeRoutes.phone({ path: phonePath }), Layer.succeedContext(phone)) : Layer.empty,
      consoleRoutes({ page: shipped("dist", "console", "page"), prices, webRtc: given.webrtc }),
      BridgeRoutes.voice({
        // The guard in front of every route has done that.
        authorize: () => Effect.void,
        webRtc: given.webrtc && { portRange: given.webrtcPorts, publicAddress: given.webrtcAddress },
        allowInstructions: given.allowInstructions,
        limits: handoverLimits(store),
        resume: (sessionId) => Effect.tap(Session.resume(sessionId, { ...agent, instructions: undefined }), attach),
        start: ({
          instructions = agent.instructions,
          outputModalities,
          provider = given.provider,
          voice = given.voice
        }) =>
          provider === given.provider
            ? Effect.tap(Session.start({ ...agent, instructions, outputModalities, voice }), attach)
            : Effect.fail(new Bridge.Refusal({ message: `This server has the provider ${given.provider}` }))
      }),
      BridgeRoutes.twilio({
        publicUrl: `${given.publicUrl?.replace(/\/$/, "") ?? url}/twilio`,
        authToken: twilio?.authToken ?? null,
        sharedKeySecret: twilio?.sharedKeySecret,
        start: ({ callSid, parameters }) =>
          Effect.tap(
            Session.start({ ...agent, voice: given.voice, metadata: { twilio: { callSid, ...parameters } } }),
            attach
          ),
        // Whoever answers a phone speaks first.
        onStarted: (session) => session.requestTurn()
      }),
      PrometheusMetrics.layerHttp(),
      HttpRouter.add("GET", "/healthz", yield* makeHealth(harness))
    )
    const middleware = guard(token, ["/healthz", phonePath, ...(twilio === undefined ? [] : ["/twilio"])])
    yield* Layer.build(
      HttpRouter.serve(routes, {
        middleware,
        disableLogger: true,
        disableListenLog: true,
        routerConfig: { maxParamLength: 128 }
      })
    ).pipe(
      // A request's span would hold its URL, and with it perhaps the token.
      Effect.provideService(HttpMiddleware.TracerDisabledWhen, () => true),
      Effect.provideContext(Context.mergeAll(core, phone ?? Context.empty(), server))
    )

    yield* print([`${url}/`])
    if (token !== undefined) yield* note("Open it with ?token= and the token.")
    if (given.provider === "simulator") yield* note(disclaimer)
    // Either signal interrupts this, and the scopes close only afterwards. Ctrl-C does not wait for calls to end.
    let drainMs = given.drainMs
    process.prependOnceListener("SIGINT", () => (drainMs = 0))
    return yield* Effect.onInterrupt(Effect.never, () =>
      Effect.gen(function* () {
        yield* note("Draining.")
        const suspended = yield* harness.drain(drainMs)
        if (suspended.length > 0) yield* note(`Suspended: ${suspended.join(", ")}`)
      })
    )
  },
  Effect.scoped,
  withTelemetry
)
