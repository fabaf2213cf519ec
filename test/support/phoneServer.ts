import { createServer } from "node:http"
import { buffer } from "node:stream/consumers"
import { NodeHttpServer } from "@effect/platform-node"
import { Context, Effect, Exit, Layer, Scope, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { BridgeRoutes } from "effect-duplex/node"
import { Line, Phone } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { FetchHttpClient, HttpRouter } from "effect/http"
import { closedUrl, loopback } from "../node/loopback.ts"
import { eventually } from "./server.ts"

/** A carrier's REST API on loopback. `answer` gives `[status, body]`, or nothing to leave the request waiting. */
export const restMock = Effect.fnUntraced(function* (answer) {
  const { http, port } = yield* loopback()
  const requests = []
  const mock = { url: `http://127.0.0.1:${port}`, requests, answer }
  http.on("request", async (incoming, response) => {
    const url = new URL(incoming.url, mock.url)
    const { authorization } = incoming.headers
    const request = { method: incoming.method, path: url.pathname, query: url.searchParams, authorization }
    requests.push(Object.assign(request, { body: String(await buffer(incoming)) }))
    const [status, body] = (await mock.answer(request)) ?? []
    if (status) response.writeHead(status, { "content-type": "application/json" }).end(body && JSON.stringify(body))
  })
  return mock
})

/** A user's server with the fake provider. `restart` puts a new process on the same port and store. */
export const phoneServer = Effect.fnUntraced(function* (carrierAt, options = {}) {
  const { port } = new URL(yield* closedUrl)
  const url = `http://127.0.0.1:${port}/phone`
  const store = yield* Layer.build(Layer.fresh(MemoryStore.layer))
  const server = { url, socketUrl: url.replace("http", "ws"), errors: [], lines: [] }
  const parent = yield* Effect.scope
  let scope

  const start = Effect.gen(function* () {
    scope = yield* Scope.fork(parent)
    const phone = Phone.layer({
      agent: {},
      allow: ["+1555*", "sip:*@example.com", "sip:a@b.test"],
      onStarted: () => Effect.void,
      onSession: (session) => Line.useSync((line) => server.lines.push({ ...line, session })),
      onError: (error) => Effect.sync(() => server.errors.push(error)),
      ...options
    })
    const services = yield* HttpRouter.serve(BridgeRoutes.phone(), {
      disableLogger: true,
      disableListenLog: true
    }).pipe(
      Layer.provideMerge(phone),
      Layer.provideMerge([Harness.layer(), FakeProvider.layer(), carrierAt(url)]),
      Layer.provide([
        FetchHttpClient.layer,
        NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: Number(port) })
      ]),
      Layer.fresh,
      Layer.buildWithScope(scope),
      Effect.provideContext(store)
    )
    server.phone = Context.get(services, Phone)
    server.harness = Context.get(services, Harness)
    server.model = () => Context.get(services, FakeProvider).connections.at(-1)
  })
  yield* start

  const log = (id, pattern) =>
    Effect.map(Stream.runCollect(Context.get(store, EventStore).read(id)), (events) =>
      events.filter(({ type }) => new RegExp(`^(${pattern})`).test(type))
    )
  return Object.assign(server, {
    log,
    restart: Effect.andThen(
      Effect.suspend(() => Scope.close(scope, Exit.void)),
      start
    ),
    /** The line of the nth start or resume, once it has a stream. */
    line: Effect.fnUntraced(function* (count = 1) {
      const line = yield* eventually(() => server.lines[count - 1])
      yield* eventually(Effect.map(log(line.session.id, "phone.connected"), ({ length }) => length >= count))
      return line
    })
  })
})
