import { createServer } from "node:http"
import { NodeHttpServer } from "@effect/platform-node"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { Harness } from "effect-duplex"
import { MemoryStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import { HttpRouter } from "effect/http"

/** A server of a user's own. */
export const listen = Effect.fnUntraced(function* (
  routes,
  harness?,
  provider = Simulator.layerProvider(),
  http = createServer()
) {
  const scope = yield* Scope.fork(yield* Effect.scope)
  const services = yield* HttpRouter.serve(routes, { disableLogger: true, disableListenLog: true }).pipe(
    Layer.provideMerge([Harness.layer(harness), provider]),
    Layer.provide([MemoryStore.layer, NodeHttpServer.layer(() => http, { host: "127.0.0.1", port: 0 })]),
    Layer.buildWithScope(scope)
  )
  const host = `127.0.0.1:${http.address().port}`
  return { http, host, services, harness: Context.get(services, Harness), shutDown: Scope.close(scope, Exit.void) }
})
