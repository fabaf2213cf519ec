import { Bytes, Clock, Context, Effect, Layer } from "effect"
import { Harness, type Session } from "effect-duplex"
import { G711, Pcm } from "effect-duplex/audio"
import type { ClientSocket } from "effect-duplex/bridge"
import { type Carrier, Phone, type PhoneCall } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { HttpClient, HttpClientResponse, HttpServerRequest, HttpServerResponse } from "effect/http"
import { until } from "#audio/time"
import { FakeProvider } from "./FakeProvider.ts"
import { type ConformanceCheck, same } from "./internal/conformance.ts"
import { tone } from "./internal/tone.ts"

type Rig = Effect.Success<ReturnType<typeof setUp>>
type Frame = string | Uint8Array
type Numbers = Pick<PhoneCall, "carrierCallId" | "from" | "to">

/** The carrier's own side of a call, as its documentation describes it. */
export interface CarrierMock {
  /** The carrier under test, with `secret` as what it checks requests by. Its `HttpClient` leads to `api`. */
  readonly layer: (secret: string) => Layer.Layer<Carrier, unknown, HttpClient.HttpClient>
  /** The signed request that tells of a new call, if there is one. */
  readonly webhook?: (call: Numbers, secret: string) => Request
  /** Answers a request to the REST API. It sets `call.isLive` to false for one that hangs up. */
  readonly api: (request: { method: string; url: string; body: string }, call: { isLive: boolean }) => Response
  /** Missing if the vendor has the audio. */
  readonly stream?: {
    /** The socket's request and its first frames. `answer` is the body that a webhook got, or empty. */
    readonly open: (call: Numbers, secret: string, answer: string) => readonly [Request, ...Array<Frame>]
    readonly audio: (mulaw: Uint8Array) => Frame
    readonly key: (key: string) => Frame
    readonly played: (mark: string) => Frame
    /** What a frame of the server's asks for. */
    readonly read: (frame: Frame) => { audio?: Uint8Array; mark?: string; clear?: boolean }
  }
}

const secret = "the-right-secret"
const call = { carrierCallId: "call-1", from: "+15550123", to: "+15550100" }
const speech = G711.encode("mulaw", tone(400, { sampleRate: 8000 }))

const expect = <E>(what: string, holds: Effect.Effect<boolean, E> | (() => boolean)) =>
  until(Effect.isEffect(holds) ? holds : Effect.sync(holds)).pipe(
    Effect.timeoutOrElse({ duration: "3 seconds", orElse: () => same(what, "nothing in 3 seconds", "it to happen") })
  )

/** A phone on the carrier, with its network in memory. */
const setUp = Effect.fnUntraced(function* (mock: CarrierMock) {
  const [state, errors] = [{ isLive: true }, [] as Array<unknown>]
  const client = HttpClient.make((request, { href: url }) => {
    const body = request.body._tag === "Uint8Array" ? new TextDecoder().decode(request.body.body) : ""
    return Effect.succeed(HttpClientResponse.fromWeb(request, mock.api({ method: request.method, url, body }, state)))
  })
  const onError = (error: unknown) => Effect.sync(() => errors.push(error))
  const services = yield* Phone.layer({ agent: { onStarted() {} }, onError }).pipe(
    Layer.provideMerge([mock.layer(secret), Harness.layer()]),
    Layer.provideMerge(FakeProvider.layer({ inputSampleRate: 8000, capabilities: { attaches: true } })),
    Layer.provide([MemoryStore.layer, Layer.succeed(HttpClient.HttpClient, client)]),
    Layer.fresh,
    Layer.build
  )
  const [{ route }, { sessions }] = [Context.get(services, Phone), Context.get(services, Harness)]
  const scope = yield* Effect.scope

  /** Makes a request, and sends `frames` if it becomes a socket. */
  const request = Effect.fnUntraced(function* (web: Request, ...frames: Array<Frame>) {
    const got: Array<Frame> = []
    let listener: Parameters<ClientSocket["listen"]>[0] | undefined
    let isOpen = false
    const send = (...more: Array<Frame>) => more.forEach((frame) => listener?.onMessage(frame))
    const socket: ClientSocket = {
      listen: (given) => void (listener = given),
      send: (frame) => void got.push(frame),
      close: () => void (isOpen = false),
      unsentBytes: () => 0
    }
    const response = yield* route.handle(HttpServerRequest.fromWeb(web), (serve) =>
      Effect.as(Effect.forkIn(((isOpen = true), serve(socket)), scope), HttpServerResponse.empty())
    )
    yield* expect("the socket being read", () => !isOpen || listener !== undefined)
    send(...frames)
    const body = yield* Effect.promise(() => HttpServerResponse.toWeb(response).text())
    return { body, got, send, status: response.status, isOpen: () => isOpen, close: () => listener?.onClose() }
  })
  const announce = mock.webhook && Effect.suspend(() => request(mock.webhook?.(call, secret) as Request))

  const ring = Effect.gen(function* () {
    const answer = (yield* announce ?? Effect.undefined)?.body ?? ""
    const connect = Effect.suspend(() =>
      mock.stream ? request(...mock.stream.open(call, secret, answer)) : Effect.undefined
    )
    const socket = yield* connect
    const hasSession = Effect.map(sessions, ({ length }) => length === 1)
    yield* expect("a session for the call", hasSession)
    const [session] = (yield* sessions) as [Session.Session]
    const logs = (wanted: object, times = 1) => {
      const fits = (event: object) => Object.entries(wanted).every(([key, value]) => Reflect.get(event, key) === value)
      const isLogged = Effect.map(session.history(), (events) => events.filter(fits).length >= times)
      return expect(`a record ${JSON.stringify(wanted)}`, isLogged)
    }
    yield* logs({ type: "phone.connected" })
    const model = yield* Context.get(services, FakeProvider).latest
    const asked = () => socket?.got.flatMap((frame) => mock.stream?.read(frame) ?? []) ?? []
    return { ...(socket as NonNullable<typeof socket>), asked, connect, logs, model, session }
  })
  return { announce, errors, request, ring, sessions, state }
})

/**
 * What a `Carrier` must do. Each check holds a call in memory with `mock` as the other side, with any test runner. They
 * run on the real clock.
 */
export const carrierConformance = (mock: CarrierMock): ReadonlyArray<ConformanceCheck<never, unknown>> => {
  const { stream, webhook } = mock
  const checks: Array<ConformanceCheck<never, unknown>> = []
  const add = (name: string, body: (rig: Rig) => Effect.fn.Return<void, unknown>) => {
    const run = Effect.scoped(Effect.flatMap(setUp(mock), Effect.fnUntraced(body)))
    checks.push({ name, run: Effect.provideService(run, Clock.Clock, Clock.Clock.defaultValue()) })
  }

  add("says who called, and hangs up when the session ends", function* ({ errors, ring, state }) {
    const { logs, session } = yield* ring
    yield* Effect.andThen(logs({ type: "phone.connected", ...call, direction: "inbound" }), session.close())
    yield* expect("a request to hang up", () => !state.isLive)
    yield* same("the errors", errors, [])
  })

  add("refuses what is forged or unsigned", function* ({ announce, request, sessions }) {
    const signed = webhook?.(call, secret)
    const unsigned =
      signed && new Request(signed, { headers: { "content-type": signed.headers.get("content-type") ?? "" } })
    for (const forged of webhook && unsigned ? [webhook(call, "a-wrong-secret"), unsigned] : []) {
      yield* same("a forged webhook being refused", (yield* request(forged)).status >= 400, true)
    }
    const streams = stream ? [stream.open(call, "a-wrong-secret", ""), stream.open(call, "", "")] : []
    // What one call's stream was given must not open another's.
    if (stream && announce) {
      streams.push(stream.open({ ...call, carrierCallId: "call-2" }, secret, (yield* announce).body))
    }
    for (const forged of streams) {
      const { isOpen } = yield* request(...forged)
      yield* expect("a forged stream being closed", () => !isOpen())
    }
    yield* same("the sessions", (yield* sessions).length, 0)
  })
  if (stream === undefined) return checks

  add("passes on the caller's audio and keys, after bad frames too", function* ({ errors, ring }) {
    const { logs, model, send } = yield* ring
    send("{", "null", '{"event":"of the future"}')
    for (let at = 0; at < speech.length; at += 160) send(stream.audio(speech.subarray(at, at + 160)))
    const said = G711.decode("mulaw", speech.subarray(0, 2400))
    yield* expect("the caller's audio", () => Bytes.concat(model.audio).length >= said.length)
    yield* same("what the model hears", [...Bytes.concat(model.audio).subarray(0, said.length)], [...said])
    send(stream.key("#"))
    yield* logs({ type: "key.pressed", key: "#" })
    yield* expect("a report of the frame that is not JSON", () => errors.length > 0)
  })

  add("plays the agent, says what was heard, and clears the rest at an interruption", function* ({ ring }) {
    const { asked, logs, model, send, session } = yield* ring
    const marks = () => asked().flatMap(({ mark }) => mark ?? [])
    yield* model.speak("a", 3000)
    yield* expect("a mark for each 100 ms", () => marks().length === 30)
    const played = G711.decode("mulaw", Bytes.concat(asked().flatMap(({ audio }) => audio ?? [])))
    const [seconds, level] = [played.length / 16_000, Pcm.rms(played) / Pcm.rms(tone(100))]
    yield* same("the length and level of the audio", [seconds.toFixed(1), level.toFixed(1)], ["3.0", "1.0"])
    send(...marks().slice(0, 10).map(stream.played))
    yield* Effect.andThen(logs({ type: "playout.progress", playedThroughSample: 24_000 }), session.interrupt)
    yield* expect("a frame that clears the audio", () => asked().some(({ clear }) => clear === true))
  })

  add("keeps a call whose stream is lost, and ends one whose caller has hung up", function* ({ ring, state }) {
    const { close, connect, logs } = yield* ring
    const again = yield* Effect.andThen(Effect.andThen(Effect.sync(close), Effect.sleep(100)), connect)
    yield* logs({ type: "phone.connected" }, 2)
    state.isLive = false
    again?.close()
    yield* logs({ type: "session.ended", reason: "caller_hung_up" })
  })
  return checks
}
