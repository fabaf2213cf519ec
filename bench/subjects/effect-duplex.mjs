// effect-duplex through its built public API: default limits, and every frame logged.
import { once } from "node:events"
import { createServer } from "node:http"
import { load } from "../project.mjs"

const { Context, Effect, Exit, Layer, Redacted, Schema, Scope, Stream } = await load("effect")
const { EventStore, Harness, Session, Tool } = await load("effect-duplex")
const { BridgeRoutes, NodePlatform } = await load("effect-duplex/node")
const { OpenAiLive, OpenAiRealtime } = await load("effect-duplex/providers")
const { JsonlStore, SqlStore } = await load("effect-duplex/stores")

const build = (layer) => Effect.runPromise(Layer.buildWithScope(layer, Scope.makeUnsafe()))
const sessions = []
let services

/** Each write takes 200 ms more. */
const slowed = Layer.effect(
  EventStore,
  EventStore.useSync((store) => ({
    ...store,
    create: (id) =>
      Effect.map(store.create(id), (writer) => ({
        ...writer,
        append: (batch) => Effect.delay(writer.append(batch), 200)
      }))
  }))
)

async function storeOf({ layout, logDir, store = "jsonl" }) {
  const jsonl = JsonlStore.layer({ directory: logDir })
  if (!store.startsWith("postgres")) return store === "slow" ? Layer.provide(slowed, jsonl) : jsonl
  const { PgClient } = await load("@effect/sql-pg")
  return Layer.provide(SqlStore.layer, [
    PgClient.layer({ url: Redacted.make(store) }),
    layout === "dense" ? SqlStore.layerDense() : Layer.empty
  ])
}

export async function prepare(setup) {
  const { path, url, window } = setup
  services ??= await Layer.merge(
    Harness.layer(window ? { limits: { maxReplayEvents: Number(window) } } : {}),
    // The mock has only PCM, and a `configure` keeps a phone call from asking for G.711.
    (path === "live" ? OpenAiLive : OpenAiRealtime).layer({ url, configure: (frame) => frame })
  ).pipe(Layer.provideMerge(await storeOf(setup)), Layer.provide(NodePlatform.layer), build)
}

let ping
const start = ({ onEvent }) => {
  ping ??= Tool.make("ping", {
    description: "ping",
    parameters: Schema.Struct({ n: Schema.Finite }),
    handler: () => Effect.sync(() => (onEvent("tool ran"), "pong"))
  })
  return Effect.tap(Session.start({ tools: [ping] }), (session) => Effect.sync(() => sessions.push(session)))
}

export async function open(setup) {
  const { onAudio, onEvent } = setup
  if (services === undefined) await prepare(setup)
  const scope = Scope.makeUnsafe()
  const session = await start(setup).pipe(
    Effect.tap((started) => started.ready),
    Scope.provide(scope),
    Effect.provideContext(services),
    Effect.runPromise
  )
  session
    .forEachOutput((item) => item.type === "audio" && onAudio(item.chunk.data))
    .pipe(
      Effect.catch((error) => Effect.sync(() => onEvent(`error: ${error.message}`))),
      Effect.runFork
    )
  return { sendAudio: session.sendAudioUnsafe, close: () => Effect.runPromise(Scope.close(scope, Exit.void)) }
}

/** The carrier's API agrees to everything, and is asked only for the hang-ups at the end. */
async function phoneRoute(path) {
  const { AsteriskCarrier, Phone, TwilioCarrier } = await load("effect-duplex/phone")
  const { FetchHttpClient } = await load("effect/http")
  const api = createServer((_, response) => response.end("{}")).listen(0, "127.0.0.1")
  await once(api, "listening")
  const [url, secret] = [`http://127.0.0.1:${api.address().port}`, Redacted.make("bench")]
  const phone = Phone.layer({
    agent: {},
    onSession: (session) => Effect.sync(() => sessions.push(session)),
    onStarted: () => Effect.void,
    limits: { idleTimeout: Infinity }
  })
  return BridgeRoutes.phone({ path: `/${path}` }).pipe(
    Layer.provide(phone),
    Layer.provide(
      path === "twilio"
        ? TwilioCarrier.layer({ url, accountSid: "AC1", authToken: secret, publicUrl: "https://bench.example/twilio" })
        : AsteriskCarrier.layer({ url, password: secret })
    ),
    Layer.provide(FetchHttpClient.layer)
  )
}

export async function serve(setup) {
  const NodeHttpServer = await load("@effect/platform-node/NodeHttpServer")
  const { HttpRouter } = await load("effect/http")
  const http = createServer()
  const voice = BridgeRoutes.voice({
    path: "/bridge",
    authorize: () => Effect.succeed(true),
    start: () => start(setup),
    limits: { maxCallsPerAddress: Infinity, idleTimeout: Infinity }
  })
  await HttpRouter.serve(setup.path === "bridge" ? voice : await phoneRoute(setup.path), {
    disableLogger: true,
    disableListenLog: true
  }).pipe(
    Layer.provide([Layer.succeedContext(services), NodeHttpServer.layer(() => http, { host: "127.0.0.1", port: 0 })]),
    build
  )
  return {
    url: `ws://127.0.0.1:${http.address().port}/${setup.path}`,
    close: () => Effect.runPromise(Effect.forEach(sessions, (session) => session.close(), { concurrency: 20 }))
  }
}

/** Counts the frames in the logs, by reading them back. */
export async function countLogged() {
  const counts = { input: 0, output: 0 }
  const count = ({ chunk, syntheticSilence, type }) =>
    Effect.sync(() => chunk?.data?.length > 0 && !syntheticSilence && counts[type.slice("audio.".length)]++)
  for (const { id } of sessions) {
    await Effect.runPromise(Stream.runForEach(Context.get(services, EventStore).read(id), count))
  }
  return counts
}
