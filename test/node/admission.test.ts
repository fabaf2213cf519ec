// Whom the routes let in, whose calls they count together, and what they leave in traces and logs.
import { createServer } from "node:http"
import { NodeHttpServer } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Option, Redacted, Result, Tracer } from "effect"
import { Harness, Session } from "effect-duplex"
import { ConsoleRoutes } from "effect-duplex/console"
import { BridgeRoutes } from "effect-duplex/node"
import { AsteriskCarrier, Phone } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import { FetchHttpClient, HttpRouter, HttpServerResponse } from "effect/http"
import { listen } from "../support/ownServer.ts"
import { restMock } from "../support/phoneServer.ts"
import { dial, eventually, http } from "../support/server.ts"

const voice = (options) =>
  BridgeRoutes.voice({ authorize: () => Effect.succeed(true), start: () => Session.start(), ...options })

it.live("authorize admits only with an answer that says so", () =>
  Effect.gen(function* () {
    const no = [
      false,
      undefined,
      null,
      0,
      "",
      [],
      Option.none(),
      Option.some(false),
      Result.fail("no"),
      new Error("no"),
      Promise.resolve(false),
      Effect.fail("no"),
      HttpServerResponse.empty({ status: 401 })
    ]
    const yes = [true, {}, { name: "Sam" }, "sam", Option.some({ name: "Sam" })]
    const answers = [...no, ...yes]
    const { host } = yield* listen(voice({ authorize: ({ headers }) => Effect.succeed(answers[headers.answer]) }))
    const statuses = yield* Effect.forEach(answers, (_, answer) =>
      Effect.match(dial(`ws://${host}/voice`, { headers: { answer } }), {
        onSuccess: () => 101,
        onFailure: (status) => status
      })
    )
    expect(statuses).toEqual([...no.map(() => 401), ...yes.map(() => 101)])
  })
)

const through = (hops) => ({ "x-forwarded-for": hops })

it.live.each([
  ["callers behind a local proxy", undefined, [through("203.0.113.1"), through("203.0.113.2")], "apart"],
  [
    "callers behind two private proxies",
    undefined,
    [through("203.0.113.1, 10.0.0.2"), through("203.0.113.2, 10.0.0.2")],
    "apart"
  ],
  [
    "callers that X-Real-IP names",
    undefined,
    [{ "x-real-ip": "203.0.113.1" }, { "x-real-ip": "203.0.113.2" }],
    "apart"
  ],
  [
    "callers that Forwarded names",
    undefined,
    [{ forwarded: "for=203.0.113.1" }, { forwarded: 'proto=https;for="[2001:db8::1]:80"' }],
    "apart"
  ],
  [
    "callers behind a named proxy",
    ["private", "198.51.100.0/24"],
    [through("203.0.113.1, 198.51.100.7"), through("203.0.113.2, 198.51.100.7")],
    "apart"
  ],
  [
    "a caller's own entries",
    undefined,
    [through("192.0.2.1, 203.0.113.1"), { ...through("junk, 10.0.0.1, 203.0.113.1:4000"), "x-real-ip": "192.0.2.2" }],
    "together"
  ],
  [
    "entries from a peer that is not trusted",
    ["10.0.0.1"],
    [through("203.0.113.1"), through("203.0.113.2")],
    "together"
  ],
  ["entries that are no addresses", undefined, [through("a"), through("b")], "together"],
  ["direct connections", undefined, [{}, {}], "together"]
])("the limit by address, for %s", ([, trustedProxies, requests, expected]) =>
  Effect.gen(function* () {
    const { host } = yield* listen(voice({ trustedProxies, limits: { maxCallsPerAddress: 1 } }))
    const answers = yield* Effect.forEach(requests, (headers) =>
      Effect.flatMap(dial(`ws://${host}/voice`, { headers }), (client) => {
        client.send({ type: "start" })
        return Effect.raceFirst(client.until("started"), client.until("closed"))
      })
    )
    expect(answers.map(({ type }) => type)).toEqual(["started", expected === "apart" ? "started" : "closed"])
  })
)

it.live("a server with Effect's own tracing and request log keeps tokens, numbers and queries out of both", () =>
  Effect.gen(function* () {
    const [spans, lines, server] = [[], [], createServer()]
    const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
    const logger = Logger.map(Logger.formatJson, (line) => lines.push(line))
    const api = yield* restMock(() => [200, {}])
    const routes = Layer.mergeAll(
      voice({ authorize: ({ url }) => Effect.withSpan(Effect.fail(new Error(`Not ${url}`)), "signIn") }),
      ConsoleRoutes.layer({ authorize: () => Effect.succeed({}) }),
      BridgeRoutes.phone()
    )
    yield* HttpRouter.serve(routes).pipe(
      Layer.provide(Phone.layer({ agent: {} })),
      Layer.provide([
        Harness.layer(),
        Simulator.layerProvider(),
        AsteriskCarrier.layer({ url: api.url, password: Redacted.make("a") })
      ]),
      Layer.provide([
        MemoryStore.layer,
        FetchHttpClient.layer,
        NodeHttpServer.layer(() => server, { host: "127.0.0.1", port: 0 })
      ]),
      Layer.provide([Layer.succeed(Tracer.Tracer, tracer), Logger.layer([logger])]),
      Layer.build
    )
    const paths = ["voice?token=sesame", "phone?to=15550123", "api/calls?search=15550123"]
    yield* Effect.forEach(paths, (path) => http(`http://127.0.0.1:${server.address().port}/${path}`))
    yield* eventually(
      () => spans.filter(({ kind, status }) => kind === "server" && status._tag === "Ended").length === 3
    )

    const traced = spans.map(({ attributes, name, status }) => [name, ...attributes, String(status.exit?.cause)]).join()
    expect([traced, lines.join()]).toEqual([
      expect.stringMatching(/http\.route,\/voice.*signIn/),
      expect.stringContaining("/phone")
    ])
    expect(traced + lines.join()).not.toMatch(/sesame|15550123/)
  })
)
