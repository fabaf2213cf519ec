import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { SqlStore } from "effect-duplex/stores"
import { background, cli, folderWith, root } from "../support/files.ts"
import { at, pgbouncer, pgClient, postgres, relay, standbyOf } from "../support/postgres.ts"
import { dial, eventually, serve } from "../support/server.ts"

const callCount = 20
const frameBytes = 4800

const exchange = [
  { on: "caller", steps: [{ call: "charge" }] },
  { on: "tool_result", steps: [{ say: "Done.", durationMs: 500 }] }
]
const scenario = { latencyMs: 20, turns: Array(200).fill(exchange).flat() }

const stored = "SELECT sum(last_sequence) FROM duplex_sessions"

/** It outlasts the wait of a tool for its start to be durable. */
const longOutage = "away for three minutes"

/** Each is given the database before the calls start, and gives what to do to it while they run. */
const troubles = {
  restart: ({ server }) => Effect.succeed(Effect.all([server.stop("fast"), Effect.sleep(3000), server.start])),
  crash: ({ server }) => Effect.succeed(Effect.all([server.stop("immediate"), Effect.sleep(3000), server.start])),

  [longOutage]: ({ server }) =>
    Effect.succeed(Effect.all([server.stop("fast"), Effect.sleep("3 minutes"), server.start])),

  failover: ({ address, server }) =>
    Effect.map(standbyOf(server.port), (standby) =>
      Effect.gen(function* () {
        yield* Effect.all([server.stop("immediate"), Effect.sleep(2000), standby.promote])
        address.target = standby.port
      })
    ),

  "failover to a standby that is behind": ({ address, server, url }) =>
    Effect.map(standbyOf(server.port), (standby) =>
      Effect.gen(function* () {
        yield* Effect.andThen(standby.promote, Effect.sleep(3000))
        const lacks = (yield* server.psql(url, stored)) - (yield* standby.psql(url, stored))
        expect(lacks).toBeGreaterThan(0)
        yield* server.stop("immediate")
        address.target = standby.port
        return `it lacked ${lacks} records`
      })
    ),

  switchover: ({ address, server, url }) =>
    Effect.map(standbyOf(server.port), (standby) =>
      Effect.gen(function* () {
        // The old primary stays up, and keeps its connections.
        yield* server.psql(url, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
        yield* Effect.andThen(Effect.sleep(2000), standby.promote)
        address.target = standby.port
      })
    ),

  "connection limit": ({ address, server, url }) =>
    Effect.succeed(
      Effect.gen(function* () {
        const limit = (count) => server.psql(url, `ALTER ROLE app CONNECTION LIMIT ${count}`)
        yield* Effect.all([limit(0), address.cut, Effect.sleep(2000), limit(6), Effect.sleep(15_000)])
        return "0 for 2 s, then 6"
      })
    ),

  "PgBouncer in transaction mode": ({ address, server }) =>
    Effect.map(pgbouncer(server.port), (port) => {
      address.target = port
      const restart = Effect.all([Effect.sleep(3000), server.stop("fast"), Effect.sleep(2000), server.start])
      return Effect.as(restart, "with a restart behind it")
    }),

  "silent connections": ({ address }) =>
    Effect.succeed(
      Effect.gen(function* () {
        yield* address.silence
        const count = address.silent()
        yield* Effect.sleep(6000)
        return `${count} of them`
      })
    ),

  "silent network": ({ address }) =>
    Effect.succeed(
      Effect.gen(function* () {
        address.isSilent = true
        yield* Effect.andThen(address.silence, Effect.sleep(5000))
        address.isSilent = false
        return "5 s"
      })
    )
}

/** A caller who sends audio all the time, and types again after each answer. */
const call = Effect.fnUntraced(function* (node) {
  const client = yield* dial(`${node.url}voice`)
  client.send({ type: "start" })
  // On a machine that is busy with other work, the server may refuse a caller.
  const first = yield* eventually(() => client.frames[0])
  expect(first).toMatchObject({ type: "started" })
  const { sessionId } = first
  const events = () => client.frames.flatMap((frame) => (frame.type === "event" ? [frame.event] : []))
  const answers = () => events().filter(({ type }) => type === "tool.completed" || type === "tool.failed").length
  const caller = { ...client, sessionId, events, answers, sentBytes: 0, typed: 0, isTalking: true }
  let ticks = 0
  const tick = Effect.sync(() => {
    if (!caller.isTalking) return
    client.send(new Uint8Array(frameBytes))
    caller.sentBytes += frameBytes
    if (ticks++ % 15 === 0 && caller.typed === answers()) {
      client.send({ type: "text", text: `Charge ${++caller.typed}` })
    }
  })
  yield* Effect.forkScoped(Effect.forever(Effect.delay(tick, 100)))
  return caller
})

const drill = Effect.fnUntraced(function* (name, nodeCount, env) {
  const server = yield* postgres
  const url = yield* server.database
  yield* server.psql(url, "CREATE ROLE app LOGIN", "GRANT ALL ON SCHEMA public TO app")
  const address = yield* relay(server.port)
  const trouble = yield* troubles[name]({ server, url, address })
  const cwd = yield* folderWith({ "s.json": scenario, effects: "" })
  const simulator = yield* background([cli, "simulate", "--port", "0", "--scenario", "s.json"], { cwd })
  const [vendor] = yield* simulator.until(/ws:\S+/)
  const store = at(url, address.port).replace("duplex@", "app@")
  const flags = [
    "--store",
    store,
    "--url",
    vendor,
    "--max-calls-per-address",
    `${callCount}`,
    "--agent",
    join(root, "test/stores/drillAgent.mjs")
  ]
  const nodes = yield* Effect.replicateEffect(
    serve(nodeCount > 1 ? [...flags, "--cluster"] : flags, { cwd, env }),
    nodeCount
  )
  const callers = yield* Effect.forEach(Array(callCount).keys(), (n) => call(nodes[n % nodeCount]))

  const within = (what, check) =>
    Effect.timeoutOrElse(eventually(check), {
      duration: "40 seconds",
      orElse: () => Effect.die(`Not so: ${what}\n${nodes.map((node) => node.output().slice(-3000)).join("\n")}`)
    })
  const allAnswered = Effect.suspend(() => {
    const before = callers.map((caller) => caller.typed)
    return within("every call is answered", () => callers.every((caller, index) => caller.answers() > before[index]))
  })
  yield* allAnswered
  const note = yield* trouble
  yield* allAnswered
  for (const caller of callers) caller.isTalking = false
  yield* within("every tool has answered", () => callers.every((caller) => caller.answers() === caller.typed))
  for (const caller of callers) caller.send({ type: "stop" })
  yield* within("every call is closed", () =>
    callers.every(({ frames }) => frames.some(({ type }) => type === "closed"))
  )

  const reader = Layer.provide(Layer.fresh(SqlStore.layer), pgClient(at(url, address.target)))
  const logs = Context.get(yield* Layer.build(reader), EventStore)
  const charges = readFileSync(join(cwd, "effects"), "utf8").trim().split("\n")
  let [records, tools] = [0, 0]
  for (const caller of callers) {
    const log = yield* Stream.runCollect(logs.read(caller.sessionId))
    const of = (type) => log.filter((event) => event.type === type)
    const heard = of("audio.input").filter((event) => !event.syntheticSilence)
    expect(log.at(-1)).toMatchObject({ type: "session.ended", sequence: log.length })
    expect(log.at(-1).error).toBeUndefined()
    expect(caller.events().map(({ sequence }) => log[sequence - 1].type)).toEqual(
      caller.events().map(({ type }) => type)
    )
    expect(heard.reduce((sum, { chunk }) => sum + chunk.data.length, 0)).toBe(caller.sentBytes)
    expect(of("audio.output").length).toBeGreaterThan(0)
    const refused = name === longOutage ? of("tool.failed").length : 0
    expect(charges.filter((id) => id === caller.sessionId)).toHaveLength(caller.typed - refused)
    expect(of("tool.delivered")).toHaveLength(caller.typed)
    records += log.length
    tools += caller.typed - refused
  }
  expect(nodes.map(({ child }) => child.exitCode)).toEqual(nodes.map(() => null))
  return `${callCount} of ${callCount} calls kept, ${records} records read back, ${tools} tool runs${typeof note === "string" ? ` (${note})` : ""}`
})

// It takes minutes, so only `npm run drill:database` runs it.
for (const [setting, nodeCount, names, env] of [
  ["one process", 1, Object.keys(troubles)],
  ["a fleet of two", 2, Object.keys(troubles)],
  ["a persistenceTimeout of 10 s", 1, ["restart", "failover", "silent connections"], { DRILL_TIMEOUT: "10 seconds" }]
]) {
  for (const name of names) {
    it.live.runIf(process.env.DATABASE_DRILL)(
      `${setting}, ${name}`,
      () =>
        Effect.map(drill(name, nodeCount, env), (line) => void process.stdout.write(`${setting}, ${name}: ${line}\n`)),
      420_000
    )
  }
}
