import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { SimulatorServer } from "effect-duplex/node"
import { Simulator } from "effect-duplex/testkit"
import { background, folderWith, root } from "../support/files.ts"
import { dial } from "../support/server.ts"
import { today, worker } from "../workers/workerd.ts"

const isGreeted = Effect.fnUntraced(function* (client, provider = "any") {
  client.send({ type: "start", provider })
  const { text } = yield* client.until("transcript")
  client.send({ type: "stop" })
  expect([text, (yield* client.until("audio")).sampleRate, (yield* client.until("closed")).reason]).toEqual([
    "Noted.",
    24_000,
    "client_stopped"
  ])
})

it.live("the bridge holds a call in a Durable Object", () =>
  Effect.gen(function* () {
    const env = { CALL_TOKEN: "open", OPENAI_REALTIME_URL: yield* SimulatorServer.serve() }
    const { logged, url } = yield* worker("examples/durable-object/index.ts", today, env, {
      durableObjects: { CALLS: "Call" }
    })
    expect(yield* Effect.flip(dial(url))).toBe(401)
    yield* isGreeted(yield* dial(`${url}?token=open`))
    expect(logged()).toBe("")
  }).pipe(Effect.provide(Simulator.layer()))
)

it.live("the bridge holds a call in a server of one's own, for a user whom its hook knows", () =>
  Effect.gen(function* () {
    const server = yield* background(["--import", import.meta.resolve("tsx"), join(root, "examples/server.ts")], {
      cwd: yield* folderWith(),
      env: { PORT: "0" }
    })
    const url = `${(yield* server.until(/http:\/\/[\d.:]+/))[0]}/voice`
    const headers = { cookie: "session=a-session-cookie" }
    expect([
      yield* Effect.flip(dial(url)),
      yield* Effect.flip(dial(url, { headers, origin: "https://elsewhere.example" }))
    ]).toEqual([401, 403])
    yield* isGreeted(yield* dial(url, { headers }), "simulator")
  })
)
