import { Context, Deferred, Duration, Effect, Layer, Scope } from "effect"
import { Agent, EventStore, Harness, VoiceProvider } from "effect-duplex"
import { ConsoleRoutes } from "effect-duplex/console"
import { BridgeRoutes, NodePlatform } from "effect-duplex/node"
import { publishedPrices } from "effect-duplex/replay"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics"
import { describeFailure, makeStartFailures } from "#console/startFailures"
import { runHook } from "#common/hook"
import * as Browser from "../Browser.ts"
import { checkTokens, guard, isLoopback } from "./access.ts"
import { agentServices } from "./agentServices.ts"
import { openCore } from "./core.ts"
import { healthResponse, makeHealth } from "./health.ts"
import { spaceOutCollections } from "./v8.ts"
import { type App, attach, listen, originOf } from "./http.ts"
import { checkOptions, invalidConfig, type Options } from "./options.ts"
import { join, Worker } from "./workers/worker.ts"

/** Checks the options, before anything is opened. */
const makePlan = Effect.fnUntraced(function* (options: Options) {
  yield* checkOptions(options)
  const provided = yield* Effect.context()
  const { app, channels = [Browser.channel()], console: pages = {}, host = "127.0.0.1" } = options
  const path = options.path ?? (app ? "/duplex" : "/")
  const tokens = yield* checkTokens(options)
  const base = path.replace(/\/$/, "")
  const at = (own: string) => `${base}${own}` as `/${string}`
  const paths = [...channels.map((channel) => channel.path), "/healthz", "/metrics"]
  const odd = channels
    .flatMap(({ origins = [] }) => origins)
    .find((origin) => !URL.canParse(origin) || new URL(origin).origin !== origin)
  const needsToken =
    (pages !== false && pages.authorize === undefined) || channels.some(({ access }) => access !== "own")
  const problem = [
    [path, ...paths].some((each) => !/^(\/[\w.~-]+)*\/?$/.test(each) || each === "") &&
      "A path is a slash and letters, digits or any of . _ ~ - /",
    new Set(paths).size < paths.length && `Each channel needs a path of its own, and these are ${paths.join(", ")}`,
    app && pages && base === "" && "In an app, the console needs a path that the app does not use, such as /duplex",
    !(options.provider ?? Context.getOrUndefined(provided, VoiceProvider)) &&
      "A server needs a provider, such as OpenAiRealtime.layerConfig()",
    !(options.store ?? options.fleet ?? Context.getOrUndefined(provided, EventStore)) &&
      'A server needs a store, such as JsonlStore.layer({ directory: "calls" })',
    options.store && options.fleet && "A fleet's store is its database, so leave store out",
    odd !== undefined && `An origin is a site with no path, such as https://example.com, and not ${odd}`,
    !app &&
      needsToken &&
      tokens.token === undefined &&
      !isLoopback(host) &&
      "Recordings are private: to serve beyond this machine, set DUPLEX_TOKEN"
  ].find(Boolean)
  if (problem) return yield* invalidConfig(problem)
  const drainTimeout = yield* Effect.mapError(
    Effect.fromOption(Duration.fromInput(options.drainTimeout ?? "25 seconds")),
    () => invalidConfig('drainTimeout must be a duration, such as "25 seconds"')
  )

  return { at, channels, drainTimeout, host, pages, access: { ...tokens, home: at("/") } }
})

/** Builds the whole server, for the scope. What each part needs is in context. */
export const makeServer = Effect.fnUntraced(function* (agent: Agent.Agent, options: Options) {
  const { access, at, channels, drainTimeout, host, pages } = yield* makePlan(options)
  const { prices = publishedPrices } = options
  yield* Agent.check(agent)
  yield* spaceOutCollections
  let isReady = false
  const asWorker = yield* Worker
  // The primary has the server's port. A worker's own is for sockets that other workers relay.
  const [ownHost, port] = asWorker ? ["127.0.0.1", 0] : [host, options.port ?? 3000]
  const http = options.app ?? (yield* listen(ownHost, port, () => isReady))
  const sockets = yield* Scope.fork(yield* Effect.scope)

  // What has been provided comes before these defaults.
  const defaults = yield* Layer.build(Layer.merge(NodePlatform.layer, FetchHttpClient.layer))
  let services: Context.Context<unknown> = Context.merge(defaults, yield* Effect.context<unknown>())
  const within = <A, E>(effect: Effect.Effect<A, E, unknown>) =>
    Effect.suspend(() => Effect.provideContext(effect, services))
  const add = (more: Context.Context<never> = Context.empty()) => void (services = Context.merge(services, more))

  add(yield* within(Layer.build(options.provider ?? Layer.empty)))
  const core = yield* within(openCore(options))
  add(core.services)
  add(yield* within(Layer.build(agentServices(agent))))
  const harness = Context.get(core.services, Harness)
  // A store that is only away shows in /healthz.
  yield* Effect.catchReason(
    harness.store.encryption?.unlock ?? Effect.void,
    "StoreError",
    "Unavailable",
    () => Effect.void
  )
  const [health, failures] = [yield* makeHealth(harness), makeStartFailures()]
  const worker = asWorker && (yield* within(join(asWorker, { http, health, failures })))
  add(worker?.services)

  // The agent's layer and hooks may need what a channel gives, such as `Phone`, so the agent is opened after them.
  const opened = Deferred.makeUnsafe<Agent.Agent>()
  const given = {
    agent: { phone: agent.phone, redact: agent.redact, forCall: () => Deferred.await(opened) },
    onStartFailed: (attempt: string, sessionId: string, error: unknown) =>
      (worker?.shareFailure ?? failures.set)(attempt, describeFailure(sessionId, error))
  }
  /** Each part has a router of its own, so no spelling of a path can lead from one part's access to another's route. */
  const appOf = (routes: Layer.Layer<never, unknown, unknown>) =>
    routes.pipe(
      Layer.provideMerge(Layer.fresh(HttpRouter.layer)),
      Layer.provide(Layer.succeed(HttpRouter.RouterConfig, { maxParamLength: 128 })),
      Layer.build,
      within,
      Effect.map((built): App => Context.get(built, HttpRouter.HttpRouter).asHttpEffect())
    )
  const apps = new Map<string, App>()
  for (const channel of channels) {
    const route = yield* within(runHook(() => channel.open(given)))
    add(route.services)
    const [path, origins] = [at(channel.path), channel.origins ?? []]
    const app = yield* appOf(BridgeRoutes.route(path, Effect.succeed(worker?.relaying(route) ?? route)))
    apps.set(path, channel.access === "own" ? app : guard({ ...access, origins })(app))
  }
  const afterCall = agent.afterCall && { prices, ...agent.afterCall }
  yield* Deferred.succeed(opened, yield* within(Agent.open({ ...agent, afterCall })))
  yield* within(Layer.build(core.shadowing(agent)))

  apps.set(at("/healthz"), Effect.map(worker?.health ?? health, healthResponse))
  const metrics = Effect.map(worker?.metrics ?? PrometheusMetrics.format(), (text) =>
    HttpServerResponse.text(text, { contentType: "text/plain; version=0.0.4; charset=utf-8" })
  )
  apps.set(at("/metrics"), guard(access)(yield* appOf(HttpRouter.add("GET", at("/metrics"), metrics))))
  let consoleApp: App | undefined
  if (pages !== false) {
    const browser = channels.find(({ transport }) => transport !== undefined)
    const {
      authorize = () => ({ name: access.token ? "token" : "local", seesAll: true as const }),
      onAccess,
      signInUrl
    } = pages
    const voice = browser && { url: browser.path.slice(1), transport: browser.transport }
    const app = yield* appOf(
      ConsoleRoutes.layer({ authorize, onAccess, signInUrl, path: at("/"), voice, prices, "~startFailures": failures })
    )
    consoleApp = pages.authorize === undefined ? guard(access)(app) : app
  }
  const appFor = (path: string) => apps.get(path) ?? (`${path}/`.startsWith(at("/")) ? consoleApp : undefined)
  // A request's span would hold its URL, and with it perhaps a token.
  yield* within(
    Effect.provideService(
      attach(http, { base: at("/"), sockets }, appFor),
      HttpMiddleware.TracerDisabledWhen,
      () => true
    )
  )
  isReady = true

  // Finalizers run backwards, so calls drain while all else is still up.
  yield* Effect.addFinalizer(() => harness.drain(drainTimeout))
  if (worker) yield* worker.ready
  return { services, node: core.node, url: () => `${originOf(http)}${at("/")}` }
})
