import { Effect, Fiber, Layer } from "effect"
import { Session } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"
import { type Caller, holdCall, shadowReasons } from "#replay/caller"
import { agentOrDemo, withProvider } from "../agent.ts"
import { demoCaller } from "../demo.ts"
import { parseObject, readWav } from "../files.ts"
import type { Given } from "../usage.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices, printReport, reportOn } from "../reports.ts"
import { disclaimer } from "../simulation.ts"
import { openSpeaker } from "../speaker.ts"
import { openStore } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { CommandError, note } from "../terminal.ts"
import { showLive } from "../wording.ts"

/** Programs may rely on the older names that the other providers' calls end with. */
const reasonsFor = ({ provider }: Given<"run">) =>
  provider === "cascade" ? { settled: "caller_finished", timeout: "call_timed_out" } : shadowReasons

const isDemo = ({ input, resume, text }: Given<"run">) => input === undefined && text === undefined && !resume

const loadCaller = Effect.fnUntraced(function* (given: Given<"run">) {
  if (isDemo(given)) {
    return { ...(yield* demoCaller(given.provider === "cascade" ? "clear-caller" : "caller")), lengthMs: 0 }
  }
  if (given.text?.trim() === "") return yield* new CommandError({ message: "--text cannot be blank" })
  const clip = given.input === undefined ? undefined : yield* readWav(given.input)
  return {
    format: clip ?? ({ sampleRate: 24_000, channels: 1 } as const),
    lengthMs: clip === undefined ? 0 : Pcm.durationMs(clip.data.length, clip),
    talk: Effect.fnUntraced(function* (session: Session.Session, caller: Caller) {
      if (clip !== undefined) yield* caller.queue(clip.data)
      if (given.text !== undefined) yield* Effect.andThen(caller.pause, session.sendText(given.text))
    })
  }
})

export const run = Effect.fnUntraced(
  function* (given: Given<"run">) {
    if (given.resume && given.sessionId === undefined) {
      return yield* new CommandError({ message: "--resume needs --session-id" })
    }
    if (given.resume && given.metadata !== undefined) {
      return yield* new CommandError({ message: "--metadata is for a new call: a resumed one keeps its own" })
    }
    const caller = yield* loadCaller(given)
    const prices = yield* loadPrices(given.prices)
    const metadata = given.metadata === undefined ? undefined : yield* parseObject("--metadata", given.metadata)
    const { afterCall, answer, cascadeModel, redact, services } = yield* agentOrDemo(given.agent)
    const speaker = yield* openSpeaker(given.output)
    const store = yield* openStore(given.store, redact)
    const harness = yield* Layer.build(
      Layer.merge(providerLayer({ ...given, cascadeModel }, isDemo(given) && given.agent === undefined), store.harness)
    )
    const context = withProvider(yield* services, harness)
    const { attach, options: agent } = yield* Effect.provideContext(
      answer({ via: "command", from: given.from, parameters: {} }),
      context
    )
    const options = {
      ...agent,
      id: given.sessionId,
      metadata: (metadata ?? agent.metadata) && Object.assign({}, agent.metadata, metadata),
      voice: given.voice ?? agent.voice,
      reconnect: !given.noReconnect
    }
    // The demo's instructions must not replace the recorded ones.
    const resumed = Session.resume(given.sessionId ?? "", {
      ...options,
      instructions: given.agent && agent.instructions
    })
    // It finishes its work as the command ends. Older calls are for a server.
    const sinceMs = given.resume ? (yield* reportOn(store.open(given.sessionId ?? ""), prices)).startedAtMs : Date.now()
    yield* Effect.provideContext(afterCall({ sinceMs, prices, closeTimeout: "2 minutes" }), context)
    const session = yield* Effect.provideContext(
      Effect.tap(given.resume ? resumed : Session.start(options), attach),
      context
    )
    const place = store.placeOf(session.id)
    if (given.provider === "simulator") yield* note(disclaimer)

    const showing = yield* Effect.forkChild(showLive(session))
    const saving = yield* Effect.forkChild(speaker(session))
    const timeoutMs = given.timeoutMs ?? Math.round(caller.lengthMs + 60_000)
    const held = yield* holdCall(session, {
      ...given,
      format: caller.format,
      // The new input need not have the format of the old.
      streamId: given.resume ? `microphone-${(yield* session.stats).recorded}` : undefined,
      timeoutMs,
      reasons: reasonsFor(given),
      talk: (line): Effect.Effect<void, Error> => caller.talk(session, line),
      onUnnoticed: note("The model found no speech in the input, so it is asked to speak.")
    }).pipe(
      Effect.result,
      Effect.onInterrupt(() => note(`Stopped. Log: ${place}`))
    )

    yield* Fiber.join(showing)
    if (!given.json) yield* note("")
    yield* printReport(yield* reportOn(store.open(session.id), prices), place, given.json)
    yield* Fiber.join(saving)
    const end = yield* Effect.fromResult(held)
    if (end.error !== undefined) return yield* Effect.fail(end.error)
    if (end.reason === reasonsFor(given).timeout) {
      return yield* new CommandError({ message: `The call had not settled after ${timeoutMs} ms (--timeout-ms)` })
    }
  },
  Effect.scoped,
  withTelemetry
)
