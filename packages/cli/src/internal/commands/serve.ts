import { setFlagsFromString } from "node:v8"
import { Config, Context, Effect, Layer, Metric, Redacted } from "effect"
import { EventStore, Harness, Switchboard } from "effect-duplex"
import { ConsoleRoutes } from "effect-duplex/console"
import { BridgeRoutes } from "effect-duplex/node"
import { RecordedTools, Shadow } from "effect-duplex/replay"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import * as HttpRouter from "effect/http/HttpRouter"
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics"
import { guard, isLoopback } from "#console/access"
import { makeStartFailures } from "#console/startFailures"
import { sessionsActive } from "#harness/telemetry/metrics"
import { type Agent, agentOrDemo, withProvider } from "../agent.ts"
import { callRoutes } from "../callRoutes.ts"
import { joinFleet } from "../cluster.ts"
import { makeHealth } from "../health.ts"
import { listen } from "../listen.ts"
import { phoneLayer, phonePath } from "../phone.ts"
import type { Given } from "../usage.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices } from "../reports.ts"
import { disclaimer } from "../simulation.ts"
import { openStore, type Store } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { watchAgent } from "../watchedAgent.ts"
import { CommandError, note, print } from "../terminal.ts"

const secret = (name: string) => Config.withDefault(Config.Redacted(name), undefined)

const checkAccess = Effect.fnUntraced(function* (given: Given<"serve">) {
  const token = given.token ?? (yield* secret("DUPLEX_TOKEN"))
  const callToken = given.callToken ?? (yield* secret("DUPLEX_CALL_TOKEN"))
  const refuse = (message: string) => new CommandError({ message })
  if ([token, callToken].some((each) => each !== undefined && !/^[\w.~+/=-]{8,512}$/.test(Redacted.value(each)))) {
    return yield* refuse("A token has 8 to 512 letters, digits or any of . _ ~ + / = -")
  }
  if (callToken !== undefined && (token === undefined || Redacted.value(token) === Redacted.value(callToken))) {
    return yield* refuse("A call token needs another token for the console: set DUPLEX_TOKEN or --token")
  }
  const odd = given.origin.find((origin) => !URL.canParse(origin) || new URL(origin).origin !== origin)
  if (odd !== undefined) {
    return yield* refuse(`--origin takes a site with no path, such as https://example.com, and not ${odd}`)
  }
  if (given.watch && (given.agent === undefined || given.cluster)) {
    return yield* refuse("--watch needs --agent, and is not for --cluster")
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
  if (given.publicUrl !== undefined && given.carrier === undefined) {
    return yield* refuse(
      "--public-url needs --carrier. For Twilio, add --carrier twilio and point the number at /phone"
    )
  }
  return { token, callToken }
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
  if (retain === 0) {
    return yield* new CommandError({ message: "--retain takes an age above 0. Without it, calls are kept" })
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

/**
 * V8 counts a server's short-lived buffers against a heap limit that it sets barely above the live heap, and then runs a
 * full collection every second. This lets the heap double first.
 */
const spaceOutCollections = Effect.sync(() => {
  const isSet = process.execArgv.some((flag) => /^--heap.growing.percent/.test(flag))
  if (!isSet) setFlagsFromString("--heap-growing-percent=100")
})

export const serve = Effect.fnUntraced(
  function* (given: Given<"serve">) {
    const { callToken, token } = yield* checkAccess(given)
    yield* spaceOutCollections
    const watched = given.watch && given.agent !== undefined ? yield* watchAgent(given.agent) : undefined
    const loaded = watched?.agent ?? (yield* agentOrDemo(given.agent))
    const prices = yield* loadPrices(given.prices)
    const opened = yield* openStore(given.store, loaded.redact)
    const logs = watched?.redacting(opened.logs) ?? opened.logs
    const store = { ...opened, logs, services: Context.make(EventStore, logs) }

    const { server, url } = yield* listen(given)
    const core = yield* openCore(given, store, loaded)
    const harness = Context.get(core, Harness)
    yield* Effect.provideContext(loaded.afterCall({ prices }), core)

    yield* Metric.modify(sessionsActive, 0)

    const { carrier } = given
    const limits = { idleTimeout: given.idleMs, ...loaded.phone?.limits }
    const phone =
      carrier &&
      (yield* Effect.provideContext(
        Layer.build(phoneLayer({ ...given, carrier }, { ...loaded, phone: { ...loaded.phone, limits } }, store)),
        core
      ))

    const failures = makeStartFailures()
    const routes = Layer.mergeAll(
      phone ? Layer.provide(BridgeRoutes.phone({ path: phonePath }), Layer.succeedContext(phone)) : Layer.empty,
      ConsoleRoutes.layer({
        // The guard in front of every route has done that.
        authorize: () => Effect.succeed({}),
        voice: { url: "voice", transport: given.webrtc ? "webrtc" : "websocket" },
        prices,
        "~startFailures": failures
      }),
      callRoutes(given, { answer: loaded.answer, failures, store }),
      PrometheusMetrics.layerHttp(),
      HttpRouter.add("GET", "/healthz", yield* makeHealth(harness))
    )
    const middleware = guard({
      token,
      callToken,
      origins: given.origin,
      calling: ["/voice"],
      open: ["/healthz", phonePath]
    })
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
