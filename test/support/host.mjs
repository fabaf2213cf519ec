// A process that tests kill or race. Usage: node host.mjs STORE race | STORE call ID EFFECTS_FILE [finish]
import { appendFileSync, writeSync } from "node:fs"
import { Effect, Layer, Redacted, Stream } from "effect"
import { EventStore, Harness, Session, Task, Tool } from "effect-duplex"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore, SqlStore } from "effect-duplex/stores"
import { FakeProvider, tone } from "effect-duplex/testkit"

const [location, job, id, effects, finish] = process.argv.slice(2)
const print = (value) => Effect.sync(() => writeSync(1, `${JSON.stringify(value)}\n`))

const store = location.startsWith("postgres:")
  ? Layer.provide(SqlStore.layer, (await import("@effect/sql-pg")).PgClient.layer({ url: Redacted.make(location) }))
  : location.startsWith("sqlite:")
    ? Layer.provide(
        SqlStore.layer,
        (await import("@effect/sql-sqlite-node")).SqliteClient.layer({ filename: location.slice(7) })
      )
    : Layer.provide(JsonlStore.layer({ directory: location }), NodePlatform.layer)

const signal = Effect.andThen(
  print("waiting"),
  Effect.callback((resume) => void process.stdin.once("data", () => resume(Effect.void)))
)

const ids = Array.from({ length: 10 }, (_, index) => `s${index}`)

/** Migrates, creates and takes over at the same moment as another process, and says what it could then write. */
const race = Effect.gen(function* () {
  const logs = yield* EventStore
  const all = (each) => Effect.forEach(ids, (name) => Effect.result(each(name)), { concurrency: "unbounded" })
  const created = yield* Effect.scoped(
    Effect.tap(
      all((name) => logs.create(name)),
      signal
    )
  )
  yield* signal
  const taken = yield* all((name) => logs.takeOver(name))
  yield* signal
  const record = (name) => ({
    id: `${name}:1`,
    sessionId: name,
    sequence: 1,
    recordedAtMs: 1,
    sessionTimeMs: 0,
    type: "assistant.turn.requested"
  })
  const written = yield* all((name) =>
    Effect.flatMap(Effect.fromResult(taken[ids.indexOf(name)]), (writer) => writer.append([record(name)]))
  )
  yield* print([created, written].map((results) => results.map((result) => result.failure?.reason._tag ?? "won")))
  yield* Effect.never
})

const effect = (name) =>
  Tool.Call.use(({ callId }) =>
    Effect.sleep(4).pipe(
      Effect.map(() => appendFileSync(effects, `${name} ${callId}\n`)),
      Effect.andThen(Effect.sleep(8))
    )
  )

const tools = [
  Tool.make("charge", { description: "", handler: () => effect("once") }),
  Tool.make("look", { description: "", repeatable: true, handler: () => effect("any") }),
  Tool.make("ship", { description: "", handler: () => Task.start(effect("once")) }),
  Tool.make("track", { description: "", repeatable: true, handler: () => Task.start(effect("any")) })
]

/** The model counts its calls from 0 each time, so it asks again for all that earlier processes were asked. */
const call = Effect.gen(function* () {
  yield* print("begun")
  const session = yield* Effect.catch(Session.resume(id, { tools }), (error) =>
    error.reason?._tag === "NotFound" ? Session.start({ id, tools }) : Effect.fail(error)
  )
  const model = yield* (yield* FakeProvider).latest
  const { recorded } = yield* session.stats
  yield* Effect.forkScoped(
    Stream.runForEach(session.events(), (event) => print([event.id, event.type, event.recordedAtMs]))
  )
  for (let turn = 0; finish === undefined; turn++) {
    const ask = (n) => ({ type: "tool.requested", call: { callId: `c${n}`, name: tools[n % 4].name, arguments: {} } })
    yield* Effect.all([session.sendAudio(tone(20)), model.emit(ask(turn), ask(recorded + turn)), Effect.sleep(15)])
  }
  yield* Effect.repeat(Effect.delay(session.stats, 50), {
    until: (stats) => stats.pendingCalls + stats.liveTasks === 0
  })
  yield* session.close()
})

const program =
  job === "race"
    ? Effect.andThen(signal, Effect.provide(race, store))
    : Effect.provide(call, [Layer.provide(Harness.layer(), store), FakeProvider.layer({ echo: true })])
await Effect.runPromise(Effect.scoped(program))
