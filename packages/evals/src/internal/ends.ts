/**
 * The caller's end of the line: straight into a session, or through a fake carrier.
 */
import { Clock, Context, Effect, Latch, Layer, type Scope } from "effect"
import { Agent, type Harness, type Session, type VoiceProvider } from "effect-duplex"
import { Line, Phone } from "effect-duplex/phone"
import { FakeCarrier } from "effect-duplex/testkit"
import { runHook } from "#common/hook"
import { keysMessage } from "#phone/keysMessage"
import { makeMicrophone } from "#replay/microphone"
import type { Definition } from "./definition.ts"
import { makeImpair } from "./impairments.ts"

export interface End {
  readonly session: Session.Session
  readonly sampleRate: number
  /** Each returns once it has been done. */
  readonly speak: (pcm: Uint8Array) => Effect.Effect<void, unknown>
  readonly press: (keys: string) => Effect.Effect<void, unknown>
  readonly hangUp: Effect.Effect<unknown, unknown>
  /** Waits for what the host does as the call opens. */
  readonly opening: Effect.Effect<void>
}

type Open = (
  agent: Agent.Agent,
  definition: Definition,
  seed: number
) => Effect.Effect<End, unknown, Harness | VoiceProvider | Scope.Scope>

const keyMs = 200

export const openDirect: Open = Effect.fnUntraced(function* (agent, { greeting, impairments = {} }, seed) {
  const line = yield* Layer.build(Line.layerNone)
  const isGreeted = Latch.makeUnsafe()
  const greeted = Agent.adjust(agent, (chosen) => ({
    ...chosen,
    onStarted: (session) =>
      runHook((context) =>
        chosen.onStarted ? chosen.onStarted(session, context) : greeting && session.requestTurn()
      ).pipe(Effect.ensuring(isGreeted.open))
  }))
  const session = yield* Effect.provideContext(Agent.answer(greeted), line)
  yield* Effect.forkScoped(Effect.ignore(session.forEachOutput(() => {})))
  const sampleRate = impairments.g711 ? 8000 : 24_000
  const impair = makeImpair(impairments, sampleRate, seed)
  const sink = {
    flush: session.flush,
    sendAudio: (audio: Session.AudioInput) => session.sendAudio({ ...audio, data: impair(audio.data) })
  }
  const microphone = makeMicrophone(sink, { sampleRate, channels: 1 }, "realtime")
  const scope = yield* Effect.scope
  // A caller who only types has no microphone.
  const switchOn = yield* Effect.cached(Effect.forkIn(Effect.ignore(microphone.run), scope))
  return {
    session,
    sampleRate,
    opening: isGreeted.await,
    speak: (pcm) => Effect.all([switchOn, microphone.queue(pcm), microphone.drain], { discard: true }),
    hangUp: session.close("caller_hung_up", { by: "client" }),
    press: Effect.fnUntraced(function* (keys) {
      for (const key of keys) yield* Effect.delay(session.record({ type: "key.pressed", key }), keyMs)
      yield* session.sendText(keysMessage(keys))
    })
  }
})

export const openPhone: Open = Effect.fnUntraced(function* (agent, definition, seed) {
  const { numbers, ...call } = typeof definition.phone === "object" ? definition.phone : { numbers: undefined }
  const unique = `${(yield* Clock.currentTimeMillis).toString(36)}-${crypto.randomUUID().slice(0, 8)}`
  let problem: unknown
  const layer = Phone.layer({
    agent,
    limits: { handoverTimeout: 0 },
    onError: (error) => Effect.sync(() => (problem ??= error))
  }).pipe(Layer.provideMerge(FakeCarrier.layer({ numbers, idPrefix: unique })))
  const carrier = Context.get(yield* Layer.build(Layer.fresh(layer)), FakeCarrier)
  const caller = yield* Effect.mapError(carrier.ring(call), (error) => problem ?? error)
  const sampleRate = 8000
  const impair = makeImpair(definition.impairments ?? {}, sampleRate, seed)
  return {
    session: caller.session,
    sampleRate,
    opening: Effect.void,
    speak: (pcm) => caller.say({ sampleRate, channels: 1, data: impair(pcm) }),
    press: caller.press,
    hangUp: Effect.andThen(caller.hangUp, caller.session.awaitEnd)
  }
})
