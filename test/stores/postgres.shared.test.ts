import { once } from "node:events"
import { connect, createServer } from "node:net"
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { SqlStore } from "effect-duplex/stores"
import { storeConformance, tone } from "effect-duplex/testkit"
import { SqlClient } from "effect/sql"
import { crashDrill, raceDrill } from "../support/drills.ts"
import { duplex } from "../support/files.ts"
import { reasonOf, sessionOn } from "../support/harness.ts"
import { pgClient, postgres } from "../support/postgres.ts"
import { jsonl } from "../support/stores.ts"

const Server = Context.Service("Server")
const kills = Number(process.env.KILLS ?? 16)

const database = Effect.flatMap(Effect.service(Server), (server) => server.database)
const open = (url) => Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), pgClient(url)))
const logOf = (services) => Stream.runCollect(Context.get(services, EventStore).read("a"))

/** Passes a database's traffic on. Once `armed`, one answer to a write is dropped, and its connection with it. */
const lossyProxy = Effect.fnUntraced(function* (url) {
  const proxy = { lost: 0, armed: false }
  const server = createServer((client) => {
    const upstream = connect(Number(new URL(url).port), "127.0.0.1")
    for (const socket of [client, upstream]) {
      socket.on("error", () => {}).on("close", () => [client, upstream].forEach((each) => each.destroy()))
    }
    client.pipe(upstream)
    upstream.on("data", (data) => {
      if (!proxy.armed || !data.includes("SELECT 1")) return void client.write(data)
      Object.assign(proxy, { armed: false, lost: proxy.lost + 1 })
      client.destroy()
    })
  })
  yield* Effect.acquireRelease(
    Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
    () => Effect.sync(() => server.close())
  )
  return Object.assign(proxy, { url: url.replace(/:\d+\//, `:${server.address().port}/`) })
})

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })("PostgreSQL", (it) => {
  for (const check of storeConformance) {
    it.effect(check.name, () =>
      Effect.flatMap(Effect.flatMap(database, open), (services) => Effect.provideContext(check.run, services))
    )
  }

  it.effect("has one winner when two processes race, from the migration on", () => Effect.flatMap(database, raceDrill))

  it.effect("refuses tables of a later release", () =>
    Effect.gen(function* () {
      const url = yield* database
      yield* Context.get(yield* open(url), SqlClient.SqlClient)`INSERT INTO duplex_migrations VALUES (999)`
      expect(yield* reasonOf(open(url))).toBe("NewerFormat")
    })
  )

  it.effect("lists more sessions than fit in a page", () =>
    Effect.gen(function* () {
      const store = Context.get(yield* open(yield* database), EventStore)
      yield* Effect.forEach(Array(510).keys(), (n) => Effect.scoped(store.create(`s${n}`)), { concurrency: 8 })
      expect(new Set((yield* Stream.runCollect(store.list)).map((each) => each.sessionId)).size).toBe(510)
    })
  )

  it.effect("writes a batch once when the answer to its commit is lost", () =>
    Effect.gen(function* () {
      const proxy = yield* lossyProxy(yield* database)
      const services = yield* open(proxy.url)
      const session = yield* sessionOn(services)
      yield* session.flush
      proxy.armed = true
      yield* Effect.andThen(session.sendText("Once"), session.close())
      expect([proxy.lost, (yield* logOf(services)).filter((event) => event.text === "Once").length]).toEqual([1, 1])
    })
  )

  for (const [mode, persistenceTimeout, reason] of [
    ["fast", 30_000, "closed"],
    ["immediate", 30_000, "closed"],
    ["fast", 300, "storage_error"]
  ]) {
    it.effect(`a ${mode} restart, with ${persistenceTimeout} ms of patience, ends as ${reason} with no gap`, () =>
      Effect.gen(function* () {
        const server = yield* Server
        const services = yield* open(yield* database)
        const session = yield* sessionOn(services, { limits: { persistenceTimeout } })
        yield* Effect.forkScoped(Effect.ignore(Effect.forever(Effect.delay(session.sendAudio(tone(20)), 20))))
        yield* Effect.all([
          Effect.sleep(300),
          server.stop(mode),
          // Audio alone is written once a second, which could miss so short an outage.
          Effect.forkScoped(Effect.ignore(session.flush)),
          reason === "closed" ? Effect.sleep(700) : Effect.timeoutOption(session.awaitEnd, "20 seconds"),
          server.start,
          Effect.sleep(500),
          Effect.ignore(session.close())
        ])
        const [events, stats] = [yield* logOf(services), yield* session.stats]
        expect((yield* session.awaitEnd).reason).toBe(reason)
        expect(events.length).toBeGreaterThanOrEqual(reason === "closed" ? stats.recorded : stats.stored)
      })
    )
  }

  it.effect("is a store for the commands, whose errors do not show its password", () =>
    Effect.gen(function* () {
      const url = yield* database
      expect(
        (yield* duplex([
          "run",
          "--store",
          url,
          ..."--text hi --session-id a --quiet-ms 0 --agent examples/agent.mjs".split(" ")
        ])).code
      ).toBe(0)
      expect((yield* duplex(["export", "a", "--store", url])).stdout).toMatch(/caller: hi/)
      const { stderr } = yield* duplex(["sessions", "--store", url.replace("duplex@", "nobody:hunter2@")])
      expect([/^duplex: .*nobody.*\n$/.test(stderr), stderr.includes("hunter2")], stderr).toEqual([true, false])
    })
  )

  it.effect(
    `keeps its promises through ${kills} kills, and so does JSONL`,
    () =>
      Effect.gen(function* () {
        const [url, files] = [yield* database, yield* jsonl()]
        console.table({
          JSONL: yield* crashDrill(files.directory, files.store, kills),
          PostgreSQL: yield* crashDrill(url, Context.get(yield* open(url), EventStore), kills)
        })
      }),
    60_000 + 10_000 * kills
  )
})
