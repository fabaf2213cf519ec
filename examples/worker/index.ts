// A call over a WebSocket, on Cloudflare Workers. Connect to /?token=<CALL_TOKEN>&rate=16000 and send 16-bit mono PCM.
// The agent's audio comes back in binary frames, and transcripts and interruptions as JSON.
import { Config, ConfigProvider, Deferred, Effect, Exit, Layer, Schema, Stream } from "effect"
import { Harness, Session, Tool } from "effect-duplex"
import { GeminiLive, GrokVoice, OpenAiLive, OpenAiRealtime } from "effect-duplex/providers"
import { MemoryStore } from "effect-duplex/stores"
import { WorkersPlatform } from "effect-duplex/workers"
import { type Caller, type ExecutionContext, upgrade } from "./runtime.ts"

const weather = Tool.make("weather", {
  description: "Today's weather in a city",
  parameters: Schema.Struct({ city: Schema.String }),
  handler: ({ city }) => Effect.succeed({ city, sky: "clear", celsius: 4 })
})

const providers = {
  "openai-realtime": OpenAiRealtime,
  "openai-live": OpenAiLive,
  "grok-voice": GrokVoice,
  "gemini-live": GeminiLive
}

// Each provider finds its own key in the Worker's env. PROVIDER_URL points it at a gateway or the simulator.
const Model = Layer.unwrap(
  Effect.gen(function* () {
    const name = yield* Config.Literals(["openai-realtime", "openai-live", "grok-voice", "gemini-live"], "PROVIDER")
    const url = yield* Config.withDefault(Config.Redacted("PROVIDER_URL"), undefined)
    return providers[name].layerConfig({ url })
  })
)

// Built for each call: a socket belongs to the request that opened it, and the memory store never forgets a log.
const Live = Layer.merge(Harness.layer(), Model).pipe(Layer.provide([MemoryStore.layer, WorkersPlatform.layer]))

const call = Effect.fnUntraced(function* (caller: Caller, sampleRate: number) {
  const session = yield* Session.start({
    instructions: "Be brief.",
    tools: [weather],
    limits: { maxDuration: "10 minutes" }
  })
  const refused = yield* Deferred.make<never, Error>()
  caller.addEventListener("message", ({ data }) => {
    const error =
      typeof data === "string"
        ? new Error("The caller sent text, and not audio")
        : session.sendAudioUnsafe({ data: new Uint8Array(data), sampleRate })
    if (error !== undefined) Deferred.doneUnsafe(refused, Exit.fail(error))
  })
  // Frames wait in the runtime until now, so none is lost while the provider connects.
  caller.accept()

  const send = (frame: string | Uint8Array) => Effect.sync(() => caller.send(frame))
  const speak = Stream.runForEach(session.output, (output) =>
    send(output.type === "audio" ? output.chunk.data : JSON.stringify(output))
  )
  const caption = Stream.runForEach(session.events(), (event) =>
    event.type === "transcript" || event.type === "transcript.fragment"
      ? send(JSON.stringify({ type: event.type, role: event.role, text: event.text }))
      : Effect.void
  )
  yield* Effect.raceFirst(Effect.all([speak, caption], { concurrency: 2 }), Deferred.await(refused))
}, Effect.scoped)

const hungUp = (caller: Caller) =>
  Effect.callback<void>((resume) => {
    caller.addEventListener("close", () => resume(Effect.void))
    caller.addEventListener("error", () => resume(Effect.void))
  })

export default {
  fetch(request: Request, env: Readonly<Record<string, string>>, context: ExecutionContext): Response {
    const query = new URL(request.url).searchParams
    // Whoever gets past this line spends your key.
    if (!env.CALL_TOKEN || query.get("token") !== env.CALL_TOKEN) return new Response("Wrong token\n", { status: 401 })
    if (request.headers.get("Upgrade") !== "websocket") return new Response("Use a WebSocket\n", { status: 426 })

    const { caller, response } = upgrade()
    const close = (code: number, reason: string) =>
      Effect.sync(() => {
        caller.accept()
        caller.close(code, reason)
      })
    const held = call(caller, Number(query.get("rate") ?? 24_000)).pipe(
      Effect.provide(Live),
      Effect.provide(ConfigProvider.layer(ConfigProvider.fromEnvRecord(env))),
      Effect.raceFirst(hungUp(caller)),
      Effect.matchCauseEffect({
        onSuccess: () => close(1000, "The call is over"),
        onFailure: (cause) => Effect.andThen(Effect.logError("The call failed", cause), close(1011, "The call failed"))
      })
    )
    context.waitUntil(Effect.runPromise(held))
    return response
  }
}
