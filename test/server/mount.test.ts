import { createServer } from "node:http"
import { serve } from "@hono/node-server"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { TwilioCarrier } from "effect-duplex/phone"
import { Browser, Server } from "effect-duplex/server"
import { MemoryStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import express from "express"
import { Hono } from "hono"
import twilio from "twilio"
import { WebSocketServer } from "ws"
import { dial, http } from "../support/server.ts"

/** Each answers `POST /echo` with the form's `name`, and reads every body that it sees. */
const apps = {
  Express: () =>
    express()
      .use(express.urlencoded(), express.json())
      .post("/echo", (request, response) => response.send(request.body.name))
      .listen(0, "127.0.0.1"),
  Hono: () =>
    serve({
      fetch: new Hono()
        .use(async (context, next) => (await context.req.parseBody(), next()))
        .post("/echo", async (context) => context.text((await context.req.parseBody()).name)).fetch,
      port: 0,
      hostname: "127.0.0.1",
      overrideGlobalObjects: false
    }),
  "node:http": () =>
    createServer((request, response) =>
      request.on("data", (body) => response.end(new URLSearchParams(String(body)).get("name")))
    ).listen(0, "127.0.0.1")
}

const [publicUrl, authToken] = ["https://shop.example.com/duplex/phone", "an-auth-token"]
const form = { "content-type": "application/x-www-form-urlencoded" }

const mount = Effect.fnUntraced(function* (makeApp, options = {}) {
  const app = yield* Effect.acquireRelease(Effect.sync(makeApp), (each) =>
    Effect.sync(() => each.close().closeAllConnections())
  )
  const carrier = TwilioCarrier.channel({ accountSid: "AC1", authToken: Redacted.make(authToken), publicUrl })
  const server = yield* Effect.acquireRelease(
    Effect.promise(() =>
      Server.start(
        { onStarted: (session) => session.requestTurn() },
        {
          app,
          provider: Simulator.layerProvider({ scenario: { turns: [{ steps: [{ say: "Hello." }] }] } }),
          store: MemoryStore.layer,
          channels: [Browser.channel(), carrier],
          drainTimeout: 0,
          ...options
        }
      )
    ),
    ({ close }) => Effect.promise(close)
  )
  const echo = http(new URL("/echo", server.url), { method: "POST", headers: form, body: "name=Sam" })
  return { app, server, url: server.url, echo: Effect.map(echo, ({ text }) => text) }
})

describe.each(Object.entries(apps))("in an app of %s", (_, makeApp) => {
  it.live("a browser holds a call, the console lists it, and the app's own routes work before and after", () =>
    Effect.gen(function* () {
      const { echo, server, url } = yield* mount(makeApp)
      expect(url).toMatch(/^http:\/\/127.0.0.1:\d+\/duplex\/$/)
      const client = yield* dial(`${url}voice`)
      client.send({ type: "start" })
      const { sessionId } = yield* client.until("started")
      expect((yield* client.until("transcript")).text).toBe("Hello.")
      expect((yield* http(url)).text).toContain("<html")
      expect((yield* http(`${url}api/calls`)).text).toContain(sessionId)
      expect(yield* echo).toBe("Sam")
      yield* Effect.promise(server.close)
      yield* client.until("hung up")
      expect(yield* echo).toBe("Sam")
    })
  )

  it.live("Twilio's webhook is judged by its signature, whatever parses bodies", () =>
    Effect.gen(function* () {
      const { url } = yield* mount(makeApp)
      const fields = { AccountSid: "AC1", CallSid: `CA${"1".repeat(32)}`, From: "+15550123", To: "+15550100" }
      const post = (token) =>
        http(`${url}phone`, {
          method: "POST",
          headers: { ...form, "x-twilio-signature": twilio.getExpectedTwilioSignature(token, publicUrl, fields) },
          body: String(new URLSearchParams(fields))
        })
      expect(yield* post(authToken)).toMatchObject({ status: 200, text: expect.stringContaining("<Stream") })
      expect((yield* post("another")).status).toBe(403)
    })
  )
})

it.live("the app keeps its own sockets, and an upgrade that nobody takes is a plain request", () =>
  Effect.gen(function* () {
    const { app, url } = yield* mount(apps.Express)
    expect(yield* Effect.flip(dial(new URL("/chat", url)))).toBe(404)
    const headers = { ...form, connection: "Upgrade", upgrade: "h2c" }
    expect((yield* http(new URL("/echo", url), { method: "POST", headers, body: "name=Sam" })).text).toBe("Sam")
    new WebSocketServer({ server: app, path: "/chat" }).on("connection", (socket) => socket.send('{"type":"chat"}'))
    yield* (yield* dial(new URL("/chat", url))).until("chat")
    const client = yield* dial(`${url}voice`)
    client.send({ type: "start" })
    yield* client.until("started")
  })
)

it.live("two servers share an app only under paths of their own", () =>
  Effect.gen(function* () {
    const { app, url } = yield* mount(apps.Express)
    const second = (path) =>
      Layer.build(Server.layer({}, { app, path, provider: Simulator.layerProvider(), store: MemoryStore.layer }))
    expect((yield* Effect.flip(second(undefined))).message).toMatch(/Another server.*\/duplex\//)
    yield* second("/other")
    for (const path of ["/duplex/voice", "/other/voice"]) yield* dial(new URL(path, url))
    expect(yield* Effect.flip(dial(new URL("/chat", url)))).toBe(404)
  })
)

it.live("in an app, recordings and calls are closed to a request that came by a proxy, or lacks the token", () =>
  Effect.gen(function* () {
    const statuses = ({ url }, headers) =>
      Effect.forEach(["", "api/calls", "metrics", "voice", "healthz"], (path) =>
        Effect.map(http(url + path, { headers }), ({ status }) => status)
      )
    expect(yield* statuses(yield* mount(apps.Express), { "x-forwarded-for": "203.0.113.9" })).toEqual([
      403, 403, 403, 403, 200
    ])
    const guarded = yield* mount(apps.Express, { token: "a-long-secret" })
    expect(yield* statuses(guarded, {})).toEqual([401, 401, 401, 401, 200])
    expect(yield* statuses(guarded, { authorization: "Bearer a-long-secret" })).toEqual([200, 200, 200, 426, 200])
  })
)
