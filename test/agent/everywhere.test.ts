import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness, Plugin } from "effect-duplex"
import { Caller, Eval, Expect } from "effect-duplex/evals"
import { NodePlatform } from "effect-duplex/node"
import { Phone } from "effect-duplex/phone"
import { Server } from "effect-duplex/server"
import { JsonlStore, MemoryStore } from "effect-duplex/stores"
import { advanceUntilDone, FakeCarrier, Simulator, waitForEvent } from "effect-duplex/testkit"
import { duplex, folderWith, root } from "../support/files.ts"
import { dial } from "../support/server.ts"
import agent from "./shop.mjs"

const question = "Where is order 1042?"
const lastWords = "It should come today."
const scenario = {
  turns: [
    { on: "caller", steps: [{ call: "find_order", arguments: { order: "1042" } }] },
    { on: "tool_result", steps: [{ say: "I guarantee that it comes today." }] },
    { on: "request", steps: [{ say: lastWords }] }
  ]
}
const isLast = ({ text }) => text === lastWords
const provider = Simulator.layerProvider({ scenario })
const storeIn = (directory) => Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer)
const platformIn = (directory) => Layer.provideMerge(Layer.merge(Harness.layer(), provider), storeIn(directory))

const connect = Effect.fnUntraced(function* (directory, frame) {
  const services = yield* Layer.build(
    Server.layer(agent, { port: 0, provider, store: storeIn(directory), drainTimeout: 0 })
  )
  const client = yield* dial(`${Context.get(services, Server.Server).url}voice`)
  client.send(frame)
  return { client, harness: Context.get(services, Harness), ...(yield* client.until("started")) }
})

const ask = Effect.fnUntraced(function* ({ client, sessionId }) {
  client.send({ type: "text", text: question })
  yield* client.until("transcript", isLast)
  return sessionId
})

/** Each holds the call, with its log in the folder, and gives its id. */
const ways = {
  browser: (directory) => Effect.flatMap(connect(directory, { type: "start" }), ask),

  phone: (directory) =>
    Effect.gen(function* () {
      const { session } = yield* (yield* FakeCarrier).ring({ from: "+15550123" })
      yield* session.sendText(question)
      yield* waitForEvent(session, "transcript", { predicate: isLast, timeout: "20 seconds" })
      return session.id
    }).pipe(
      Effect.provide(
        Phone.layer({ agent }).pipe(Layer.provideMerge(FakeCarrier.layer()), Layer.provide(platformIn(directory)))
      )
    ),

  command: Effect.fnUntraced(function* (directory) {
    const file = join(root, "test/agent/shop.mjs")
    const flags = ["--scenario", "scenario.json", "--store", ".", "--session-id", "run", "--quiet-ms", "500"]
    expect(yield* duplex(["run", "--agent", file, "--text", question, ...flags], { cwd: directory })).toMatchObject({
      code: 0
    })
    return "run"
  }),

  eval: (directory) =>
    Eval.check(Eval.make("asks", { caller: Caller.turns([question]), expect: [Expect.called("find_order")] }), {
      agent
    }).pipe(
      Effect.map(([{ runs }]) => runs[0].sessionId),
      Effect.provide(platformIn(directory))
    ),

  resume: Effect.fnUntraced(function* (directory) {
    const { resumeToken, sessionId } = yield* Effect.scoped(
      Effect.tap(connect(directory, { type: "start", resumable: true }), ({ harness }) => harness.drain(0))
    )
    return yield* ask(yield* connect(directory, { type: "resume", sessionId, resumeToken, afterSequence: 0 }))
  })
}

const behaviourIn = Effect.fnUntraced(function* (way) {
  const directory = yield* folderWith({ "scenario.json": scenario })
  const id = yield* Effect.scoped(ways[way](directory))
  const log = yield* Effect.provide(
    EventStore.use((store) => Stream.runCollect(store.read(id))),
    storeIn(directory)
  )
  const all = (type) => log.filter((event) => event.type === type)
  const [{ instructions, metadata, tools, voice }] = all("session.started")
  return {
    settings: [instructions, voice, metadata.shop, tools.map(({ name }) => name)],
    keepsAudio: [...new Set(all("audio.output").map(({ chunk }) => chunk.data !== undefined))],
    results: all("tool.completed").map(({ outcome }) => outcome.result),
    tripped: all("guardrail.tripped").map(({ action, name }) => [name, action]),
    lastWords: all("transcript").at(-1).text,
    resumes: all("session.resumed").length
  }
})

it.live.each(Object.keys(ways))(
  "one agent has its forCall, its guardrail and its zod tool in a call by %s",
  (way) =>
    Effect.map(behaviourIn(way), (behaviour) =>
      expect(behaviour).toEqual({
        settings: ["Chosen for this call.", "cedar", "north", ["find_order"]],
        keepsAudio: [false],
        results: [{ next: 1043 }],
        tripped: [["promises", "steer"]],
        lastWords,
        resumes: way === "resume" ? 1 : 0
      })
    ),
  60_000
)

it.effect(
  "without live tools, an eval keeps forCall and the guardrail, and runs no plugin or hook that may have effects",
  () =>
    Effect.gen(function* () {
      const ran = []
      const plugins = [...agent.plugins, Plugin.make("crm", { attach: () => ran.push("plugin") })]
      const asks = Eval.make("asks", {
        caller: Caller.turns([question]),
        standIns: [{ tool: "find_order", result: {} }],
        expect: [Expect.called("find_order"), Expect.heard(lastWords)]
      })
      yield* Eval.check(asks, { agent: { ...agent, plugins, onSession: () => ran.push("hook") }, liveTools: false })
      expect(ran).toEqual([])
    }).pipe(Effect.provide(Layer.provide(Layer.merge(Harness.layer(), provider), MemoryStore.layer)), advanceUntilDone)
)
