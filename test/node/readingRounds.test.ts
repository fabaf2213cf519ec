// The sockets of silent callers are read in rounds, and not as their frames come.
import { createServer } from "node:http"
import { createServer as createTlsServer } from "node:https"
import { expect, it } from "@effect/vitest"
import { Context, Effect } from "effect"
import { Session } from "effect-duplex"
import { BridgeRoutes } from "effect-duplex/node"
import { FakeProvider, tone } from "effect-duplex/testkit"
import { silence } from "../support/harness.ts"
import { listen } from "../support/ownServer.ts"
import { dial } from "../support/server.ts"

const voice = BridgeRoutes.voice({ authorize: () => Effect.succeed(true), start: () => Session.start() })

/** TLS with a shared key, which needs no certificate. */
const psk = Buffer.alloc(32, 1)
const tls = { ciphers: "PSK+HIGH", maxVersion: "TLSv1.2" }
const ways = {
  ws: { make: createServer },
  wss: {
    make: () => createTlsServer({ ...tls, pskCallback: () => psk }),
    client: { ...tls, pskCallback: () => ({ psk, identity: "caller" }), checkServerIdentity: () => undefined }
  }
}

const callers = Effect.fnUntraced(function* (count, scheme = "ws") {
  const { client: options, make } = ways[scheme]
  const { harness, host, services } = yield* listen(voice, undefined, FakeProvider.layer(), make())
  const clients = []
  for (let made = 0; made < count; made++) {
    const client = yield* dial(`${scheme}://${host}/voice`, options)
    client.send({ type: "start" })
    yield* client.until("provider.ready")
    clients.push(client)
  }
  const say = (frames) =>
    Effect.forEach(frames, (frame) =>
      Effect.delay(
        Effect.sync(() => clients.forEach(({ send }) => send(frame))),
        3
      )
    )
  return { clients, say, sessions: yield* harness.sessions, models: Context.get(services, FakeProvider).connections }
})

const quiet = Array(130).fill(silence(20))

it.live.each([
  { count: 1, scheme: "ws", busyMs: 0 },
  { count: 1, scheme: "wss", busyMs: 0 },
  { count: 10, scheme: "ws", busyMs: 8 }
])(
  "silence, the sound after it and a hang-up all arrive from $count on $scheme, in a loop held up for $busyMs ms",
  ({ busyMs, count, scheme }) =>
    Effect.gen(function* () {
      const { clients, models, say, sessions } = yield* callers(count, scheme)
      const frames = [...quiet, tone(20), ...quiet]
      const holdUp = Effect.sync(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, busyMs))
      yield* Effect.forkScoped(Effect.forever(Effect.delay(holdUp, 1)))
      yield* say(frames)
      for (const client of clients) client.send({ type: "stop" })
      yield* Effect.forEach(sessions, ({ awaitEnd }) => awaitEnd)

      for (const { audio } of models) {
        expect(Buffer.concat(audio).equals(Buffer.concat(frames))).toBe(true)
        expect(audio.length).toBeLessThan(frames.length - 10)
      }
    }),
  20_000
)

it.live.each(["end", "resetAndDestroy"])("a silent caller who leaves by %s is missed", (leave) =>
  Effect.gen(function* () {
    const { clients, say, sessions } = yield* callers(1)
    yield* say(quiet)
    clients[0].socket._socket[leave]()
    expect(yield* sessions[0].awaitEnd).toMatchObject({ reason: "socket_closed" })
  })
)
