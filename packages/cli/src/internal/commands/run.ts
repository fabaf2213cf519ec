import { Effect, Fiber, Layer } from "effect"
import { Agent, type Session } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"
import { type Caller, holdCall } from "#replay/caller"
import { agentServices } from "#server/agentServices"
import { agentOrDemo } from "../agent.ts"
import { demoCaller } from "../demo.ts"
import { parseObject, readWav } from "../files.ts"
import type { Given } from "../usage.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices, printReport, reportOn } from "../reports.ts"
import { disclaimer } from "../simulation.ts"
import { openSpeaker } from "../speaker.ts"
import { openStore } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { note, refuse } from "../terminal.ts"
import { showLive } from "../wording.ts"

const reasons = { settled: "caller_finished", timeout: "call_timed_out" }

const isDemo = ({ input, resume, text }: Given<"run">) => input === undefined && text === undefined && !resume

const loadCaller = Effect.fnUntraced(function* (given: Given<"run">) {
  if (isDemo(given)) return yield* demoCaller(given.provider === "cascade" ? "clear-caller" : "caller")
  if (given.text?.trim() === "") return yield* refuse("--text cannot be blank")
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

export const run = Effect.fnUntraced(function* (given: Given<"run">) {
  if (given.resume && given.sessionId === undefined) return yield* refuse("--resume needs --session-id")
  if (given.resume && given.metadata !== undefined) {
    return yield* refuse("--metadata is for a new call: a resumed one keeps its own")
  }
  const caller = yield* loadCaller(given)
  const prices = yield* loadPrices(given.prices)
  const metadata = given.metadata === undefined ? undefined : yield* parseObject("--metadata", given.metadata)
  const loaded = yield* agentOrDemo(given.agent)
  const { afterCall, cascadeModel } = loaded
  const speaker = yield* openSpeaker(given.output)
  const store = yield* openStore(given.store)
  const provider = providerLayer({ ...given, cascadeModel }, isDemo(given) && given.agent === undefined)
  const services = yield* Layer.build(Layer.mergeAll(provider, store.harness, agentServices(loaded)))
  // The hook finishes its work as the command ends.
  const patient = { ...loaded, afterCall: afterCall && { prices, ...afterCall, closeTimeout: "2 minutes" as const } }
  const agent = Agent.adjust(patient, (chosen) => ({
    ...chosen,
    // The demo's instructions must not replace the recorded ones.
    instructions: given.resume && given.agent === undefined ? undefined : chosen.instructions,
    metadata: (metadata ?? chosen.metadata) && { ...chosen.metadata, ...(metadata as object) },
    voice: given.voice ?? chosen.voice,
    limits: { ...chosen.limits, ...(given.noReconnect && { maxReconnectAttempts: 0 }) }
  }))
  const request = { via: "command", from: given.from, parameters: {} } as const
  const answering = Agent.answer(agent, request, { id: given.sessionId, resume: given.resume })
  const session = yield* Effect.provideContext(answering, services)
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
    reasons,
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
  if (end.reason === reasons.timeout) {
    return yield* refuse(`The call had not settled after ${timeoutMs} ms (--timeout-ms)`)
  }
}, withTelemetry)
