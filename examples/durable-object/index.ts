// The bridge in a Durable Object, one for each call. Point the browser client at /?token=<CALL_TOKEN>.
import { ConfigProvider, Effect, Layer } from "effect"
import { Harness, Session } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { OpenAiRealtime } from "effect-duplex/providers"
import { MemoryStore } from "effect-duplex/stores"
import { WorkersPlatform } from "effect-duplex/workers"

// In your own project, `wrangler types` gives these.
interface Env {
  readonly CALL_TOKEN?: string
  readonly CALLS: { newUniqueId(): unknown; get(id: unknown): { fetch(request: Request): Promise<Response> } }
}

const Live = Layer.merge(Harness.layer(), OpenAiRealtime.layerConfig()).pipe(
  Layer.provide([MemoryStore.layer, WorkersPlatform.layer])
)

const bridge = Bridge.make({
  start: () => Session.start({ instructions: "Be brief.", limits: { maxDuration: "10 minutes" } }),
  onStarted: (session) => session.requestTurn({ guidance: "Greet the caller." })
})

export class Call {
  readonly #config: Layer.Layer<never>

  constructor(_state: unknown, env: Env) {
    this.#config = ConfigProvider.layer(ConfigProvider.fromUnknown(env))
  }

  fetch(): Response {
    const { response, socket } = WorkersPlatform.upgrade()
    Effect.flatMap(bridge, ({ serve }) => serve(socket)).pipe(
      Effect.scoped,
      Effect.provide(Layer.provide(Live, this.#config)),
      // The bridge closes the socket itself, unless the layers could not be built.
      Effect.tapCause(Effect.logError),
      Effect.onError(() => Effect.sync(() => socket.close(1011, "The server is not configured"))),
      Effect.runFork
    )
    return response
  }
}

export default {
  fetch(request: Request, env: Env) {
    // Whoever gets past this line spends your key.
    const token = new URL(request.url).searchParams.get("token")
    if (!env.CALL_TOKEN || token !== env.CALL_TOKEN) return new Response("Wrong token\n", { status: 401 })
    if (request.headers.get("Upgrade") !== "websocket") return new Response("Use a WebSocket\n", { status: 426 })
    return env.CALLS.get(env.CALLS.newUniqueId()).fetch(request)
  }
}
