/**
 * A carrier in memory, with callers for a test to play. It follows `TestClock`, and needs no server.
 */
import { Bytes, Context, Deferred, Effect, FiberSet, Layer } from "effect"
import type { Session } from "effect-duplex"
import { G711, Pcm, Resampler } from "effect-duplex/audio"
import { Carrier, type DialResult, type PhoneCall, type PhoneError, type TransferResult } from "effect-duplex/phone"
import { FakeCall } from "./internal/fakeCall.ts"
import { TestkitError } from "./TestkitError.ts"

/** Something that the carrier was asked to do. */
export type CarrierRequest =
  | { readonly type: "dial"; readonly to: string }
  | { readonly type: "transfer"; readonly to: string; readonly summary?: string | undefined }
  | { readonly type: "send_keys"; readonly keys: string }
  | { readonly type: "hang_up" }

export interface FakeCarrierOptions {
  /** What comes of a dial or a transfer to each number, after a second. Any other answers. */
  readonly numbers?: Readonly<Record<string, DialResult["outcome"]>> | undefined
  /** Runs inside each request, and can fail it or hold it up. */
  readonly onRequest?: ((request: CarrierRequest) => Effect.Effect<void, PhoneError>) | undefined
  /** Calls are numbered from 1 after this. Default `call`. Runs that share a store need one each. */
  readonly idPrefix?: string | undefined
}

/** Whoever is on the phone with the agent. */
export interface FakeCaller {
  readonly call: PhoneCall
  /** The session that has the call now. */
  readonly session: Session.Session
  /** Takes as long as the clip does. Between clips the line carries silence. */
  readonly say: (clip: Pcm.Clip) => Effect.Effect<void>
  /** Presses the keys, 200 ms apart. */
  readonly press: (keys: string) => Effect.Effect<void>
  /** All that has been played to the caller, with no pauses, at 8 kHz. */
  readonly heard: Effect.Effect<Pcm.Clip>
  /** Breaks the stream. The carrier keeps the call, and opens another. */
  readonly dropStream: Effect.Effect<void>
  readonly hangUp: Effect.Effect<void>
  /** Who ended the call. With `apology` the carrier has said that it is sorry. */
  readonly awaitEnd: Effect.Effect<"caller" | "agent" | "apology" | "transferred">
}

export class FakeCarrier extends Context.Service<
  FakeCarrier,
  {
    /** Rings the `Phone` that was built last, and waits until it has answered. */
    readonly ring: (
      call?: Partial<Pick<PhoneCall, "from" | "to" | "parameters">>
    ) => Effect.Effect<FakeCaller, TestkitError>
    /** Whoever answered a dial. */
    readonly answerer: (dialled: DialResult) => Effect.Effect<FakeCaller, TestkitError>
    readonly requests: ReadonlyArray<CarrierRequest>
  }
>()("effect-duplex/testkit/FakeCarrier") {
  static readonly layer = (options: FakeCarrierOptions = {}): Layer.Layer<FakeCarrier | Carrier> =>
    Layer.effectContext(make(options))
}

const format = { sampleRate: 8000, channels: 1 } as const
const keyMs = 200
const answerMs = 1000

const make = Effect.fnUntraced(function* ({ idPrefix = "call", numbers = {}, onRequest }: FakeCarrierOptions) {
  const resampler = yield* Layer.build(Resampler.layer)
  const runFork = yield* FiberSet.makeRuntime()
  const fork = (effect: Effect.Effect<unknown>) => void runFork(effect)
  const calls = new Map<string, FakeCall>()
  const outcomes = new Map<string, Deferred.Deferred<DialResult["outcome"]>>()
  const requests: Array<CarrierRequest> = []
  let host: Carrier.Host | undefined
  let count = 0

  const ask = Effect.fnUntraced(function* (request: CarrierRequest) {
    yield* onRequest?.(request) ?? Effect.void
    requests.push(request)
  })
  const outcomeOf = (key: string) => {
    if (!outcomes.has(key)) outcomes.set(key, Deferred.makeUnsafe())
    return outcomes.get(key) as Deferred.Deferred<DialResult["outcome"]>
  }
  const ringing = (to: string, ringMs: number) => {
    const outcome = numbers[to] ?? "answered"
    return Effect.as(Effect.sleep(outcome === "no_answer" ? ringMs : answerMs), outcome)
  }
  const connect = (fake: FakeCall) => {
    calls.set(fake.call.carrierCallId, fake)
    fork(fake.run(() => host, fork))
    return fake
  }
  /** Takes a call from the agent for as long as `meanwhile` runs. */
  const sendAway = (id: string, meanwhile: (fake: FakeCall) => Effect.Effect<unknown>) => {
    const fake = calls.get(id)
    if (fake === undefined) return
    fake.withAgent.closeUnsafe()
    fake.dropStream()
    fork(Effect.andThen(meanwhile(fake), fake.withAgent.open))
  }

  const callerOf = Effect.fnUntraced(function* (fake?: FakeCall): Effect.fn.Return<FakeCaller, TestkitError> {
    if (fake !== undefined) yield* Effect.raceFirst(Deferred.await(fake.connected), Deferred.await(fake.ended))
    const first = fake?.session
    if (fake === undefined || first === undefined) {
      return yield* new TestkitError({ reason: { _tag: "Ended" }, message: "The call was not answered" })
    }
    return {
      call: fake.call,
      get session() {
        return fake.session ?? first
      },
      say: Effect.fnUntraced(function* (clip) {
        const { data } = yield* Effect.provideContext(Resampler.convert(clip, format.sampleRate), resampler)
        fake.toSay = Bytes.concat([fake.toSay, G711.encode("mulaw", data)])
        yield* Effect.sleep(Pcm.durationMs(clip.data.length, clip))
      }),
      press: (keys) =>
        Effect.forEach(keys, (key) => Effect.map(Effect.sleep(keyMs), () => fake.stream?.key(key)), { discard: true }),
      heard: Effect.sync(() => ({ ...format, data: Bytes.concat(fake.heard) })),
      dropStream: Effect.sync(() => fake.dropStream()),
      hangUp: Effect.sync(() => fake.end("caller")),
      awaitEnd: Deferred.await(fake.ended)
    }
  })

  const carrier = Carrier.of({
    id: "fake",
    route: (given) => ((host = given), () => Effect.die("The fake carrier has no routes")),
    isLive: (id) => Effect.sync(() => calls.get(id)?.isLive() === true),
    hangUp: (id, apologises) =>
      Effect.map(ask({ type: "hang_up" }), () => calls.get(id)?.end(apologises ? "apology" : "agent")),
    keys: {
      leaveStream: true,
      send: ({ carrierCallId }, keys) =>
        Effect.map(ask({ type: "send_keys", keys }), () =>
          sendAway(carrierCallId, () => Effect.sleep(keys.length * keyMs))
        )
    },
    transfer: {
      begin: Effect.fnUntraced(function* ({ carrierCallId }, { reference, ringMs, summary, to }) {
        yield* ask({ type: "transfer", to, summary })
        const ring = Effect.fnUntraced(function* (fake: FakeCall) {
          const outcome = yield* ringing(to, ringMs)
          yield* Deferred.succeed(outcomeOf(reference), outcome)
          if (outcome === "answered" || outcome === "machine") fake.end("transferred")
        })
        sendAway(carrierCallId, (fake) => Effect.raceFirst(ring(fake), Deferred.await(fake.ended)))
      }),
      outcome: (_, { reference }) =>
        Effect.map(Deferred.await(outcomeOf(reference)), (outcome): TransferResult => ({
          outcome: outcome === "machine" ? "answered" : outcome
        }))
    },
    dial: {
      begin: Effect.fnUntraced(function* ({ detectsMachine, from = "+15550100", message, parameters, ringMs, to }) {
        yield* ask({ type: "dial", to })
        const carrierCallId = `${idPrefix}-${++count}`
        const answer = Effect.map(ringing(to, ringMs), (found) => {
          const isMachine = found === "machine" && detectsMachine
          const answeredBy = detectsMachine ? (isMachine ? "machine" : "human") : undefined
          if (found !== "answered" && found !== "machine") return found
          const call = { carrier: "fake", carrierCallId, direction: "outbound", from, to, parameters } as const
          if (!Deferred.isDoneUnsafe(outcomeOf(carrierCallId))) connect(new FakeCall({ ...call, answeredBy }, message))
          return isMachine ? "machine" : "answered"
        })
        fork(Deferred.complete(outcomeOf(carrierCallId), answer))
        return { carrierCallId, from }
      }),
      outcome: (id) => Deferred.await(outcomeOf(id)),
      cancel: (id) => Effect.andThen(ask({ type: "hang_up" }), Deferred.succeed(outcomeOf(id), "failed"))
    }
  })

  return Context.make(Carrier, carrier).pipe(
    Context.add(FakeCarrier, {
      requests,
      ring: ({ from = "+15550199", parameters = {}, to = "+15550100" } = {}) =>
        Effect.suspend(() => {
          const carrierCallId = `${idPrefix}-${++count}`
          return callerOf(
            connect(new FakeCall({ carrier: "fake", carrierCallId, direction: "inbound", from, to, parameters }))
          )
        }),
      answerer: ({ carrierCallId }) => Effect.suspend(() => callerOf(calls.get(carrierCallId)))
    })
  )
})
