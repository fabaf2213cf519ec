// Sessions through the built public API, with default limits and a log in a folder.
import { load } from "./project.mjs"
import { tempFolder } from "./rig.mjs"

const { Effect, Exit, Layer, Schema, Scope } = await load("effect")
const { Harness, Session, Tool } = await load("effect-duplex")
const { NodePlatform } = await load("effect-duplex/node")
const { OpenAiRealtime } = await load("effect-duplex/providers")
const { JsonlStore } = await load("effect-duplex/stores")

/** Gives what opens a session with the vendor at `url`. */
export async function sessionsWith(url, onToolRun = () => {}) {
  const layer = Layer.merge(Harness.layer(), OpenAiRealtime.layer({ url })).pipe(
    Layer.provide(JsonlStore.layer({ directory: tempFolder() })),
    Layer.provide(NodePlatform.layer)
  )
  const services = await Effect.runPromise(Layer.buildWithScope(layer, Scope.makeUnsafe()))
  const ping = Tool.make("ping", {
    description: "ping",
    parameters: Schema.Struct({ n: Schema.Finite }),
    handler: () => Effect.sync(() => (onToolRun(), "pong"))
  })

  return async (onAudio) => {
    const scope = Scope.makeUnsafe()
    const session = await Session.start({ tools: [ping] }).pipe(
      Effect.tap((started) => started.ready),
      Scope.provide(scope),
      Effect.provideContext(services),
      Effect.runPromise
    )
    Effect.runFork(Effect.ignore(session.forEachOutput((item) => item.type === "audio" && onAudio(item.chunk.data))))
    return { sendAudio: session.sendAudioUnsafe, close: () => Effect.runPromise(Scope.close(scope, Exit.void)) }
  }
}
