/**
 * The caller's end of the line: straight into a session, or through a fake carrier.
 */
import { Clock, Context, Effect, Layer, type Scope } from "effect"
import { type Harness, Session, type Tool, type VoiceProvider } from "effect-duplex"
import { Line, Phone, type PhoneOptions } from "effect-duplex/phone"
import { FakeCarrier } from "effect-duplex/testkit"
import { keysMessage } from "#phone/keysMessage"
import { makeMicrophone } from "#replay/microphone"
import type { Definition } from "./definition.ts"
import { makeImpair } from "./impairments.ts"

export type Hook = (session: Session.Session) => Effect.Effect<unknown, unknown, Scope.Scope>

/** An agent whose services are in context. */
export interface Agent {
  readonly options: Session.Options<ReadonlyArray<Tool.Tool>, never>
  readonly onSession: Hook | undefined
  readonly phone: Pick<
    PhoneOptions<[], never, never, never, never, never>,
    "allow" | "tellKeys" | "limits" | "onStarted"
  >
}

export interface End {
  readonly session: Session.Session
  readonly sampleRate: number
  /** Each returns once it has been done. */
  readonly speak: (pcm: Uint8Array) => Effect.Effect<void, unknown>
  readonly press: (keys: string) => Effect.Effect<void, unknown>
  readonly hangUp: Effect.Effect<unknown, unknown>
  /** What the host does as the call opens. */
  readonly opening: Effect.Effect<unknown, unknown, Scope.Scope>
}

type Open = (
  agent: Agent,
  definition: Definition,
  seed: number
) => Effect.Effect<End, unknown, Harness | VoiceProvider | Scope.Scope>

const keyMs = 200

export const openDirect: Open = Effect.fnUntraced(function* (
  { onSession, options },
  { greeting, impairments = {} },
  seed
) {
  const line = yield* Layer.build(Line.layerNone)
  const session = yield* Effect.provideContext(Session.start(options), line)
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
  const opening = Effect.gen(function* () {
    yield* Effect.provideContext(onSession?.(session) ?? Effect.void, line)
    if (greeting) yield* session.requestTurn()
  })
  return {
    session,
    sampleRate,
    opening,
    speak: (pcm) => Effect.all([switchOn, microphone.queue(pcm), microphone.drain], { discard: true }),
    hangUp: session.close("caller_hung_up", { by: "client" }),
    press: Effect.fnUntraced(function* (keys) {
      for (const key of keys) yield* Effect.delay(session.record({ type: "key.pressed", key }), keyMs)
      yield* session.sendText(keysMessage(keys))
    })
  }
})

export const openPhone: Open = Effect.fnUntraced(function* ({ onSession, options, phone }, definition, seed) {
  const { numbers, ...call } = typeof definition.phone === "object" ? definition.phone : { numbers: undefined }
  const unique = `${(yield* Clock.currentTimeMillis).toString(36)}-${crypto.randomUUID().slice(0, 8)}`
  let problem: unknown
  const layer = Phone.layer({
    ...phone,
    agent: options,
    onSession,
    limits: { ...phone.limits, handoverTimeout: 0 },
    onError: (error) => Effect.sync(() => (problem ??= error))
  }).pipe(Layer.provideMerge(FakeCarrier.layer({ numbers, "~idPrefix": unique })))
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
