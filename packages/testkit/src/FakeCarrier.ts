/**
 * A carrier in memory, with callers for a test to play. It follows `TestClock`, and needs no server.
 */
import { Bytes, Context, Deferred, Effect, FiberSet, Layer, Option } from "effect"
import type { Session } from "effect-duplex"
import { G711, Pcm } from "effect-duplex/audio"
import { Carrier, type DialResult, type PhoneCall, type PhoneError, type TransferResult } from "effect-duplex/phone"
import { Converter, givenResampler } from "#audio/converter"
import { phoneSampleRate } from "#bridge/markedPlayout"
import type { CarrierParts, Exchange } from "#phone/carrier"
import { FakeLine } from "./internal/fakeLine.ts"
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
  /** Not public. */
  readonly "~idPrefix"?: string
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

const format = { sampleRate: phoneSampleRate, channels: 1 } as const
const keyMs = 200
const answerMs = 1000

const make = Effect.fnUntraced(function* ({
  numbers = {},
  onRequest,
  "~idPrefix": idPrefix = "call"
}: FakeCarrierOptions) {
  const resampler = yield* givenResampler
  const runFork = yield* FiberSet.makeRuntime()
  const fork = (effect: Effect.Effect<unknown>) => void runFork(effect)
  const lines = new Map<string, FakeLine>()
  const outcomes = new Map<string, Deferred.Deferred<DialResult["outcome"]>>()
  const requests: Array<CarrierRequest> = []
  let exchange: Exchange | undefined
  let calls = 0

  const ask = (request: CarrierRequest) =>
    Effect.map(
      Effect.suspend(() => onRequest?.(request) ?? Effect.void),
      () => void requests.push(request)
    )
  const outcomeOf = (key: string) => {
    if (!outcomes.has(key)) outcomes.set(key, Deferred.makeUnsafe())
    return outcomes.get(key) as Deferred.Deferred<DialResult["outcome"]>
  }
  const ringing = (to: string, ringMs: number) => {
    const outcome = numbers[to] ?? "answered"
    return Effect.as(Effect.sleep(outcome === "no_answer" ? ringMs : answerMs), outcome)
  }
  const connect = (line: FakeLine) => {
    lines.set(line.call.carrierCallId, line)
    fork(line.run(() => exchange, fork))
    return line
  }
  /** Takes a call from the agent for as long as `errand` runs. */
  const sendAway = (id: string, errand: (line: FakeLine) => Effect.Effect<unknown>) => {
    const line = lines.get(id)
    if (line === undefined) return
    line.withAgent.closeUnsafe()
    line.dropStream()
    fork(Effect.andThen(errand(line), line.withAgent.open))
  }

  const callerOf = Effect.fnUntraced(function* (
    line: FakeLine | undefined
  ): Effect.fn.Return<FakeCaller, TestkitError> {
    if (line !== undefined) yield* Effect.raceFirst(Deferred.await(line.connected), Deferred.await(line.ended))
    const first = line?.session
    if (line === undefined || first === undefined) {
      return yield* new TestkitError({ reason: { _tag: "Ended" }, message: "The call was not answered" })
    }
    return {
      call: line.call,
      get session() {
        return line.session ?? first
      },
      say: Effect.fnUntraced(function* (clip) {
        const converter = yield* Converter.make(resampler, phoneSampleRate)
        line.toSay = Bytes.concat([line.toSay, G711.encode("mulaw", converter.push(clip))])
        yield* Effect.sleep(Pcm.durationMs(clip.data.length, clip))
      }, Effect.scoped),
      press: (keys) =>
        Effect.forEach(keys, (key) => Effect.map(Effect.sleep(keyMs), () => line.port?.onKey(key)), { discard: true }),
      heard: Effect.sync(() => ({ ...format, data: Bytes.concat(line.heard) })),
      dropStream: Effect.sync(() => line.dropStream()),
      hangUp: Effect.sync(() => line.end("caller")),
      awaitEnd: Deferred.await(line.ended)
    }
  })

  const parts: CarrierParts = {
    makeWire: (port) => FakeLine.makeWire(port, (id) => lines.get(id)),
    connect: (given) => ((exchange = given), () => Effect.die("The fake carrier has no routes")),
    isLive: (id) => Effect.sync(() => lines.get(id)?.isLive() === true),
    hangUp: (id, apologises) =>
      Effect.map(ask({ type: "hang_up" }), () => lines.get(id)?.end(apologises ? "apology" : "agent")),
    keys: {
      leaveStream: true,
      send: ({ call }, keys) =>
        Effect.map(ask({ type: "send_keys", keys }), () =>
          sendAway(call.carrierCallId, () => Effect.sleep(keys.length * keyMs))
        )
    },
    transfer: {
      begin: ({ call }, { reference, ringMs, summary, to }) =>
        Effect.map(ask({ type: "transfer", to, summary }), () =>
          sendAway(
            call.carrierCallId,
            Effect.fnUntraced(function* (line) {
              const outcome = yield* Effect.raceFirst(
                Effect.asSome(ringing(to, ringMs)),
                Effect.as(Deferred.await(line.ended), Option.none())
              )
              if (Option.isNone(outcome)) return
              yield* Deferred.succeed(outcomeOf(reference), outcome.value)
              if (outcome.value === "answered" || outcome.value === "machine") line.end("transferred")
            })
          )
        ),
      outcome: (_, { reference }) =>
        Effect.map(Deferred.await(outcomeOf(reference)), (outcome): TransferResult => ({
          outcome: outcome === "machine" ? "answered" : outcome
        }))
    },
    dial: {
      begin: Effect.fnUntraced(function* ({ detectsMachine, from = "+15550100", message, parameters, ringMs, to }) {
        yield* ask({ type: "dial", to })
        const carrierCallId = `${idPrefix}-${++calls}`
        const answer = Effect.map(ringing(to, ringMs), (found) => {
          const isMachine = found === "machine" && detectsMachine
          const answeredBy = detectsMachine ? (isMachine ? "machine" : "human") : undefined
          if (found !== "answered" && found !== "machine") return found
          const call = {
            carrier: "fake",
            carrierCallId,
            direction: "outbound",
            from,
            to,
            parameters,
            answeredBy
          } as const
          if (!Deferred.isDoneUnsafe(outcomeOf(carrierCallId))) connect(new FakeLine(call, message))
          return isMachine ? "machine" : "answered"
        })
        fork(Deferred.complete(outcomeOf(carrierCallId), answer))
        return { carrierCallId, from }
      }),
      outcome: (id) => Deferred.await(outcomeOf(id)),
      cancel: (id) => Effect.andThen(ask({ type: "hang_up" }), Effect.asVoid(Deferred.succeed(outcomeOf(id), "failed")))
    }
  }

  return Context.make(Carrier, { id: "fake", "~parts": parts }).pipe(
    Context.add(FakeCarrier, {
      requests,
      ring: ({ from = "+15550199", parameters = {}, to = "+15550100" } = {}) =>
        Effect.suspend(() => {
          const carrierCallId = `${idPrefix}-${++calls}`
          return callerOf(
            connect(new FakeLine({ carrier: "fake", carrierCallId, direction: "inbound", from, to, parameters }))
          )
        }),
      answerer: ({ carrierCallId }) => Effect.suspend(() => callerOf(lines.get(carrierCallId)))
    })
  )
})
