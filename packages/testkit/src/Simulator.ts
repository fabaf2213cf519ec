/**
 * A stand-in for a voice vendor. It speaks the vendor's own protocol, so the real adapter runs against it. It finds
 * speech by its energy and follows a scenario: it does not understand speech, and has no model.
 */
import { Clock, Context, Effect, FiberSet, Layer, Predicate, Redacted, Result, Schema, type Scope } from "effect"
import { RealtimeSocket, VoiceProvider } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { oneLine } from "#common/text"
import { openMemorySocket } from "./internal/memorySocket.ts"
import { makeActor } from "./internal/simulator/actor.ts"
import type { Backstage } from "./internal/simulator/vendor.ts"
import { callIdIn, makeVendorCalls, noSuchCall } from "./internal/simulator/vendorCalls.ts"
import { wires } from "./internal/simulator/wires.ts"
import { type Fault, Scenario } from "./Scenario.ts"
import { TestkitError } from "./TestkitError.ts"

export type SimulatorWire = keyof typeof wires

export interface SimulatorOptions {
  /** The protocol that it speaks. Default `openai-realtime`. */
  readonly wire?: SimulatorWire | undefined
  /** Each call plays it from the start. A function is given the names of the connection's tools. */
  readonly scenario?: Scenario | ((tools: ReadonlyArray<string>) => Scenario) | undefined
  /** How long it lets a connection last. Default: as long as the vendor does. */
  readonly connectionLimitMs?: number | undefined
  /** Speech for the texts that it says, as 24 kHz mono PCM. Other texts sound as a tone. */
  readonly clips?: ReadonlyMap<string, Uint8Array> | undefined
}

/** A wire, and options for its adapter. */
type AdapterOptions<Wire extends SimulatorWire> = { readonly wire?: Wire | undefined } & Omit<
  Parameters<(typeof wires)[Wire]["adapter"]["layer"]>[0],
  "url" | "apiKey"
>

/** A connected client, over any transport. */
export interface SimulatorClient {
  /** What it asked for, with the query. */
  readonly url?: string | undefined
  /** A transport that tells them apart sends a `binary` frame as one. */
  readonly send: (frame: string, binary?: boolean) => void
  /** 1006 drops the connection with no closing handshake. */
  readonly close: (code: number, reason: string) => void
  /** Stops reading, writing and answering pings. */
  readonly stall: () => void
}

/** The caller's end of a call whose audio the vendor has. */
interface VendorCall {
  /** The caller speaks for this long, and then pauses until the vendor ends their turn. */
  readonly speak: (durationMs: number) => Effect.Effect<void>
  readonly press: (keys: string) => Effect.Effect<void>
  readonly hangUp: Effect.Effect<void>
  /** How much of the agent's speech has been played to the caller. */
  readonly heardMs: Effect.Effect<number>
}

/** Leaves out the simulator's own options and those that this wire lacks, so that one object can serve every wire. */
const adapterOptionsIn = ({ wire = "openai-realtime", ...options }: Pick<SimulatorOptions, "wire">): object => {
  const lacks =
    { "openai-realtime": ["resumption"], "openai-live": ["resumption", "turnDetection"] }[wire as string] ?? []
  const others = ["scenario", "connectionLimitMs", "clips", ...lacks]
  return Object.fromEntries(Object.entries(options).filter(([name]) => !others.includes(name)))
}

const junk = [
  '{"type":"response.output_au',
  "[]",
  '{"type":"response.output_audio.delta","delta":7,"serverContent":7}',
  '{"type":"not.a.known.event"}'
]
const kept = 1000

const keep = <A>(items: Array<A>, item: A) => void (items.push(item) > kept && items.shift())

const make = Effect.fnUntraced(function* (options: SimulatorOptions) {
  const given = options.scenario ?? { turns: [] }
  const checked = Predicate.isFunction(given)
    ? undefined
    : Schema.decodeUnknownResult(Scenario, { onExcessProperty: "error" })(given)
  if (checked !== undefined && Result.isFailure(checked)) {
    return yield* new TestkitError({
      reason: { _tag: "InvalidScenario" },
      message: `Invalid scenario: ${oneLine(checked.failure.message)}`
    })
  }
  const clients = new Set<SimulatorClient>()
  const firedFaults = new WeakSet<object>()
  const armed = new Set<Fault>()
  const received: Array<Schema.Json> = []
  const refusals: Array<{ readonly code: string; readonly message: string }> = []
  const conversations: Backstage["conversations"] = new Recent(kept)
  const clock = yield* Clock.Clock
  // A call may go on with another simulator, after a restart, whose ids must differ.
  const run = clock.currentTimeMillisUnsafe().toString(36).replace(/^0$/, "")
  let ids = 0

  const notes: Pick<Backstage, "received" | "refused"> = {
    received: (frame) => keep(received, frame),
    refused: (code, message) => keep(refusals, { code, message })
  }

  const inject = (fault: Fault, targets: Iterable<SimulatorClient>) => {
    if (fault === "failed_response" || fault === "refused_configuration") return void armed.add(fault)
    for (const client of targets) {
      if (fault === "stall") client.stall()
      else if (fault === "junk") junk.forEach((frame) => client.send(frame))
      else client.close(fault === "drop" ? 1006 : 1000, "")
    }
  }

  /** Runs the vendor for a connection. A scenario's faults hit `targets`. */
  const serve = Effect.fnUntraced(function* (client: SimulatorClient, targets: Iterable<SimulatorClient> = [client]) {
    const fork = yield* FiberSet.makeRuntime<never, void, never>()
    // A transport in memory can bring the client's answer while a frame is still being sent, which no network does.
    const outgoing: Array<() => void> = []
    let busy = false
    const exclusively = (work: () => void) => {
      if (busy) return void work()
      busy = true
      try {
        work()
        for (let act = outgoing.shift(); act !== undefined; act = outgoing.shift()) act()
      } finally {
        busy = false
      }
    }
    const inOrder = (act: () => void) => exclusively(() => outgoing.push(act))
    const receive = wires[options.wire ?? "openai-realtime"].vendor({
      send(frame, binary) {
        const text = JSON.stringify(frame)
        inOrder(() => client.send(text, binary))
      },
      close: (code, reason) => inOrder(() => client.close(code, reason)),
      newId: (prefix) => `${prefix}_${run}${++ids}`,
      url: client.url ?? "",
      conversations,
      limit(vendorMs, expire, earlyMs = 0) {
        const ms = options.connectionLimitMs ?? vendorMs
        const leftMs = Math.min(earlyMs, ms / 2)
        fork(Effect.map(Effect.sleep(ms - leftMs), () => expire(leftMs)))
        return (clock.currentTimeMillisUnsafe() + ms) / 1000
      },
      fork,
      actorFor: (tools) =>
        makeActor(Predicate.isFunction(given) ? given(tools) : given, options.clips ?? new Map(), firedFaults),
      inject: (fault) => inject(fault, targets),
      refuses: (actor) => armed.delete("refused_configuration") || actor.refusesConfiguration,
      isArmed: (fault) => armed.delete(fault),
      ...notes
    })
    return (frame: string) => exclusively(() => receive(frame))
  })

  const calls = makeVendorCalls(serve, notes)

  const accept = Effect.fnUntraced(function* (client: SimulatorClient) {
    yield* Effect.acquireRelease(
      Effect.sync(() => clients.add(client)),
      () => Effect.sync(() => clients.delete(client))
    )
    return yield* callIdIn(client.url) === undefined ? serve(client) : calls.attach(client)
  })

  return Simulator.of({
    accept,
    vendorCall: calls.start,
    "~lacksCall": calls.lacks,
    inject: (fault) => Effect.sync(() => inject(fault, clients)),
    received: Effect.sync(() => [...received]),
    refusals: Effect.sync(() => [...refusals])
  })
})

export class Simulator extends Context.Service<
  Simulator,
  {
    /** Serves a client until the scope closes. It gives back what takes the client's frames. */
    readonly accept: (client: SimulatorClient) => Effect.Effect<(frame: string) => void, never, Scope.Scope>
    /** Starts a SIP call on the `openai-realtime` wire, for the scope. A session attaches to it by `vendorCallId`. */
    readonly vendorCall: (id: string) => Effect.Effect<VendorCall, never, Scope.Scope>
    /** Not public: whether this URL names a call that is not under way, so that its handshake is to be refused. */
    readonly "~lacksCall": (url: string) => boolean
    /** Hits every open connection now or, for a failed response or a refused configuration, the next one. */
    readonly inject: (fault: Fault) => Effect.Effect<void>
    /** The last 1,000 frames that clients sent, audio aside. */
    readonly received: Effect.Effect<ReadonlyArray<Schema.Json>>
    /** The last 1,000 requests that it refused. A well-behaved client causes none. */
    readonly refusals: Effect.Effect<ReadonlyArray<{ readonly code: string; readonly message: string }>>
  }
>()("effect-duplex/testkit/Simulator") {
  static readonly layer = (options: SimulatorOptions = {}): Layer.Layer<Simulator, TestkitError> =>
    Layer.effect(Simulator, make(options))

  /** Sockets that lead to the simulator, whatever their URL. They are in memory, and work under `TestClock`. */
  static readonly layerSocket: Layer.Layer<RealtimeSocket, never, Simulator> = Layer.effect(
    RealtimeSocket,
    Effect.map(Effect.service(Simulator), (simulator) => ({
      connect: ({ url }, listener) =>
        Effect.suspend(() =>
          simulator["~lacksCall"](Redacted.value(url))
            ? Effect.fail(noSuchCall())
            : openMemorySocket(listener, (client) => simulator.accept({ ...client, url: Redacted.value(url) }))
        )
    }))
  )

  /** The real adapter, for a simulator at `url`. Its calls are logged with the provider `simulator`. */
  static readonly layerAdapter = <Wire extends SimulatorWire = "openai-realtime">(
    options: AdapterOptions<Wire> & { readonly url: string; readonly model?: string | undefined }
  ): Layer.Layer<VoiceProvider, ProviderError, RealtimeSocket> =>
    Layer.effect(
      VoiceProvider,
      VoiceProvider.useSync((adapter) => ({ ...adapter, id: "simulator" }))
    ).pipe(
      Layer.provide(
        wires[options.wire ?? "openai-realtime"].adapter.layer({
          ...(adapterOptionsIn(options) as { readonly url: string }),
          model: options.model ?? "simulator"
        })
      )
    )

  /** The real adapter and a simulator, joined in memory. */
  static readonly layerProvider = <Wire extends SimulatorWire = "openai-realtime">(
    options?: SimulatorOptions & AdapterOptions<Wire>
  ): Layer.Layer<VoiceProvider | Simulator, TestkitError | ProviderError> =>
    Simulator.layerAdapter<SimulatorWire>({ ...options, url: "ws://simulator.invalid" }).pipe(
      Layer.provide(Simulator.layerSocket),
      Layer.provideMerge(Simulator.layer(options))
    )
}
