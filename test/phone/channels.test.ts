import { expect, it } from "@effect/vitest"
import { ConfigProvider, Context, Effect, Layer, Redacted } from "effect"
import { Agent, Harness, Tool } from "effect-duplex"
import { AsteriskCarrier, Line, OpenAiCarrier, Phone, TelnyxCarrier, TwilioCarrier } from "effect-duplex/phone"
import { Server } from "effect-duplex/server"
import { MemoryStore } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { HttpClient, HttpClientResponse } from "effect/http"
import { PlivoCarrier } from "../../examples/plivo/carrier.ts"
import { plivo, publicUrl } from "../../examples/plivo/mock.ts"
import { reasonOf } from "../support/harness.ts"
import { dial, eventually, http } from "../support/server.ts"

/** A server whose carriers' REST APIs are in memory, and whose environment is `env`. */
const serve = Effect.fnUntraced(function* (agent, channels, env = {}) {
  const requests = []
  const client = HttpClient.make((request, url) => {
    requests.push(`${request.method} ${url.href}`)
    return Effect.succeed(HttpClientResponse.fromWeb(request, Response.json({ sid: "CA1", status: "busy" })))
  })
  const provider = FakeProvider.layer({ capabilities: { attaches: true } })
  const services = yield* Server.layer(agent, {
    channels,
    provider,
    store: MemoryStore.layer,
    port: 0,
    drainTimeout: 0
  }).pipe(
    Layer.provide([
      Layer.succeed(HttpClient.HttpClient, client),
      ConfigProvider.layer(ConfigProvider.fromUnknown(env))
    ]),
    Layer.build
  )
  return { requests, url: Context.get(services, Server.Server).url, get: (key) => Context.get(services, key) }
})

it.live("the example's carrier answers a call through a server, with the agent's forCall and tools", () =>
  Effect.gen(function* () {
    const press = Tool.make("press", {
      description: "Presses 1",
      handler: () => Line.use((line) => line.sendKeys("1"))
    })
    const agent = Agent.make({ tools: [press], forCall: ({ from }) => ({ instructions: `Talk to ${from}` }) })
    const channel = PlivoCarrier.channel({ authId: "MA1", authToken: Redacted.make("token"), publicUrl })
    const { get, requests, url } = yield* serve(agent, [channel])

    const call = { carrierCallId: "c-1", from: "+15550123", to: "+15550100" }
    const webhook = plivo.webhook(call, "token")
    const [headers, body] = [Object.fromEntries(webhook.headers), yield* Effect.promise(() => webhook.text())]
    const answer = yield* http(`${url}phone`, { method: "POST", headers, body })
    const [request, start] = plivo.stream.open(call, "token", answer.text)
    const socket = yield* dial(`${url.replace("http", "ws")}phone${new URL(request.url).search}`)
    socket.socket.send(start)

    const model = yield* eventually(() => get(FakeProvider).connections.find(({ commands }) => commands.length > 0))
    expect([model.options.instructions.split("\n")[0], model.commands[0].type]).toEqual(["Talk to +15550123", "turn"])
    yield* Effect.andThen(model.speak("a", 100), socket.until("playAudio"))
    socket.socket.send(plivo.stream.played((yield* socket.until("checkpoint")).name))
    yield* model.emit({ type: "tool.requested", call: { callId: "t1", name: "press", arguments: {} } })
    yield* eventually(() => requests.length > 0)
    const [session] = yield* get(Harness).sessions
    yield* Effect.andThen(session.close(), socket.until("hung up"))
    const path = "https://api.plivo.com/v1/Account/MA1/Call/c-1/"
    expect([session.id, ...requests]).toEqual(["plivo-c-1", `POST ${path}DTMF/`, `DELETE ${path}`])
  })
)

const env = {
  TWILIO_ACCOUNT_SID: "AC1",
  TWILIO_AUTH_TOKEN: "token",
  TWILIO_PUBLIC_URL: publicUrl,
  TWILIO_FROM: "+1 555 0100",
  TELNYX_API_KEY: "key",
  TELNYX_STREAM_TOKEN: "token",
  ASTERISK_URL: "https://pbx.example.com/ari",
  ASTERISK_PASSWORD: "password",
  OPENAI_API_KEY: "key"
}

it.live("each carrier is a channel that reads its settings from the environment, and checks its own requests", () =>
  Effect.gen(function* () {
    const carriers = Object.entries({ TwilioCarrier, TelnyxCarrier, AsteriskCarrier, OpenAiCarrier })
    const channels = carriers.map(([name, carrier]) => carrier.channelConfig({ path: `/${name}` }))
    const { url } = yield* serve({}, channels, env)
    const answers = yield* Effect.forEach(carriers, ([name]) => http(url + name, { method: "POST", body: "{}" }))
    expect(answers.map(({ status }) => status)).toEqual([403, 405, 401, 403])
  })
)

it.live.each([
  [{}, ["busy", "NotAllowed", "LimitExceeded"]],
  [{ allow: ["+15550102"] }, ["NotAllowed", "busy", "NotAllowed"]]
])("a channel has the agent's phone settings, unless it has its own: %j", ([options, expected]) =>
  Effect.gen(function* () {
    const agent = Agent.make({ phone: { allow: ["+15550101"], limits: { maxDialsPerMinute: 1 } } })
    const { get } = yield* serve(agent, [TwilioCarrier.channelConfig(options)], env)
    const ring = (to) =>
      Effect.match(get(Phone).dial(to), { onSuccess: ({ outcome }) => outcome, onFailure: ({ reason }) => reason._tag })
    expect(yield* Effect.forEach(["+15550101", "+15550102", "+15550101"], ring)).toEqual(expected)
  })
)

it.live.each([
  ["TELNYX_API_KEY", {}, TelnyxCarrier.channelConfig()],
  ["streamToken", {}, TelnyxCarrier.channel({ apiKey: Redacted.make("key") })],
  ["apiKey must be a Redacted", {}, OpenAiCarrier.channel({ apiKey: "key" })],
  ["maxDials", { phone: { limits: { maxDials: 1 } } }, OpenAiCarrier.channel({ apiKey: Redacted.make("key") })]
])("a server does not start, and names %s", ([name, agent, channel]) =>
  Effect.gen(function* () {
    expect(yield* reasonOf(serve(agent, [channel]))).toBe("StartFailed")
    expect((yield* Effect.flip(serve(agent, [channel]))).message).toContain(name)
  })
)
