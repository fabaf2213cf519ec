import { NodeHttpServer } from "@effect/platform-node"
import { createServer } from "node:http"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Redacted } from "effect"
import { Harness } from "effect-duplex"
import { BridgeRoutes, NodePlatform, SimulatorServer } from "effect-duplex/node"
import { Line, OpenAiCarrier, Phone } from "effect-duplex/phone"
import { OpenAiRealtime } from "effect-duplex/providers"
import { MemoryStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import { FetchHttpClient, HttpRouter, HttpServer } from "effect/http"
import { OpenAI } from "openai"
import { httpServer } from "../speech/engines.ts"
import { reasonOf } from "../support/harness.ts"
import { apiKey, incoming, secrets, signed, webhookSecret } from "../support/openAiCalls.ts"
import { eventually, http } from "../support/server.ts"

const nowSeconds = () => Math.floor(Date.now() / 1000)

/** A phone on real sockets, with the simulator and a REST API that notes its requests, all on loopback. */
const served = Effect.fnUntraced(function* (options = {}, carrier = {}) {
  const vendor = yield* Layer.build(Simulator.layer())
  const socketUrl = yield* Effect.provideContext(SimulatorServer.serve(), vendor)
  const api = yield* httpServer((response) => response.end())
  const [url, requests] = [new URL("/v1", api.url).href, []]
  yield* Effect.forkScoped(Effect.forever(Effect.map(api.request, (request) => requests.push(request))))
  const app = HttpRouter.serve(BridgeRoutes.phone(), { disableLogger: true, disableListenLog: true }).pipe(
    Layer.provide(Phone.layer({ agent: { instructions: "Be brief." }, ...options })),
    Layer.provide([
      OpenAiCarrier.layer({ ...secrets, url, ...carrier }),
      OpenAiRealtime.layer({ url: socketUrl, model: "gpt-realtime" }),
      Harness.layer({ maxSessions: 1 })
    ]),
    Layer.provide([MemoryStore.layer, NodePlatform.layer, FetchHttpClient.layer]),
    Layer.provideMerge(NodeHttpServer.layer(createServer, { port: 0, host: "127.0.0.1" }))
  )
  const { port } = Context.get(yield* Layer.build(app), HttpServer.HttpServer).address
  const post = (body, headers) =>
    Effect.map(http(`http://127.0.0.1:${port}/phone`, { method: "POST", headers, body }), ({ status }) => status)
  return { post, requests, simulator: Context.get(vendor, Simulator), sdk: new OpenAI({ apiKey, baseURL: url }) }
})

it.live("takes the webhooks that the official SDK takes, and no others", () =>
  Effect.gen(function* () {
    const { post, sdk } = yield* served()
    const body = JSON.stringify({ type: "batch.completed", note: "Zürich ☎" })
    const right = signed(body, "wh_1", nowSeconds())
    const signature = right["webhook-signature"]
    const other = signed(body, "wh_2", nowSeconds())["webhook-signature"]
    const { "webhook-id": _, ...unnamed } = right
    const cases = [
      [true, body, right],
      [true, body, { ...right, "webhook-signature": `${other} !! ${signature}` }],
      [true, body, { ...right, "webhook-signature": signature.slice(3) }],
      [true, body, signed(body, "wh_1", nowSeconds() - 280)],
      [true, body, signed(body, "wh_1", nowSeconds() + 280)],
      [false, body, signed(body, "wh_1", nowSeconds() - 320)],
      [false, body, signed(body, "wh_1", nowSeconds() + 320)],
      [false, body, signed(body, "wh_1", "soon")],
      [false, `${body} `, right],
      [false, body, { ...right, "webhook-id": "wh_2" }],
      [false, body, { ...right, "webhook-signature": other }],
      [false, body, { ...right, "webhook-signature": signature.replace("v1", "v2") }],
      [false, body, { ...right, "webhook-signature": "v1," }],
      [false, body, unnamed],
      [false, body, {}]
    ]
    for (const [isRight, text, headers] of cases) {
      const bySdk = yield* Effect.isSuccess(
        Effect.tryPromise(() => sdk.webhooks.verifySignature(text, headers, webhookSecret))
      )
      expect([bySdk, yield* post(text, headers), headers]).toEqual([isRight, isRight ? 200 : 403, headers])
    }
  })
)

it.live("refuses a webhook that is too large, all of them without a secret, and a secret that is not one", () =>
  Effect.gen(function* () {
    const [{ post, requests }, without] = [yield* served(), yield* served({}, { webhookSecret: undefined })]
    const [body, large] = [incoming("rtc_1"), incoming("rtc_1") + " ".repeat(300_000)]
    const status = yield* post(large, signed(large, "wh_1", nowSeconds()))
    expect([status, yield* without.post(body, signed(body, "wh_1", nowSeconds())), requests]).toEqual([413, 403, []])
    expect(yield* reasonOf(served({}, { webhookSecret: Redacted.make("whsec_") }))).toBe("InvalidConfig")
  })
)

it.live("accepts, rejects, transfers and hangs up as the official SDK does", () =>
  Effect.gen(function* () {
    const lines = []
    const onStarted = (session) => Line.useSync((line) => lines.push({ line, session }))
    const { post, requests, sdk, simulator } = yield* served({ onStarted })
    const ring = (id, count) =>
      Effect.andThen(
        post(incoming(id), signed(incoming(id), id, nowSeconds())),
        eventually(() => requests.length === count)
      )
    const started = (at) => eventually(() => lines[at])

    // The call is not found until OpenAI has accepted it.
    yield* Effect.all([ring("rtc_1", 1), Effect.sleep(100), simulator.vendorCall("rtc_1"), ring("rtc_2", 2)])
    yield* Effect.andThen(
      (yield* started(0)).session.close(),
      eventually(() => requests.length === 3)
    )
    yield* Effect.all([simulator.vendorCall("rtc_3"), ring("rtc_3", 4)])
    yield* (yield* started(1)).line.transfer("+15550123", { anywhere: true })
    yield* eventually(() => requests.length === 5)

    const input = {
      turn_detection: { type: "server_vad", create_response: true, interrupt_response: true },
      transcription: { model: "gpt-transcribe" }
    }
    const settings = { model: "gpt-realtime", type: "realtime", instructions: "Be brief.", tools: [] }
    const accepted = { ...settings, output_modalities: ["audio"], audio: { input, output: {} } }
    const ours = requests.splice(0)
    const { calls } = sdk.realtime
    yield* Effect.promise(async () => {
      await calls.accept("rtc_1", accepted)
      await calls.reject("rtc_2", { status_code: 486 })
      await calls.hangup("rtc_1")
      await calls.accept("rtc_3", accepted)
      await calls.refer("rtc_3", { target_uri: "tel:+15550123" })
    })
    yield* eventually(() => requests.length === 5)
    const view = ({ body, headers, method, url }) => [
      `${method} ${url} ${headers.authorization} ${headers["content-type"]}`,
      body.length === 0 ? undefined : JSON.parse(body)
    ]
    expect(ours.map(view)).toEqual(requests.map(view))
  })
)
