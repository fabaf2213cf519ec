import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { SqlStore } from "effect-duplex/stores"
import { storeConformance, tone } from "effect-duplex/testkit"
import { SqlClient } from "effect/sql"
import { crashDrill, raceDrill } from "../support/drills.ts"
import { background, cli, duplex, folderWith, tempDirectory } from "../support/files.ts"
import { reasonOf, sessionOn } from "../support/harness.ts"
import { jsonl } from "../support/stores.ts"

describe.concurrent("JSONL", () => {
  it.live("has one winner when two processes race", () => Effect.flatMap(tempDirectory, raceDrill))

  it.live("keeps its promises when its process is killed", () =>
    Effect.flatMap(jsonl(), ({ directory, store }) => crashDrill(directory, store, 4))
  )

  it.live("lets duplex run resume a call whose process was killed in the middle of a task", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      const first = yield* background([cli, "run", "--text", "A table", "--session-id", "a"], { cwd })
      yield* first.until(/runs in the background/)
      first.child.kill("SIGKILL")
      yield* first.exit
      const { code, stdout } = yield* duplex("run --session-id a --resume --quiet-ms 0 --json".split(" "), { cwd })
      expect(JSON.parse(stdout)).toMatchObject({
        end: { reason: "caller_finished" },
        calls: [{}, {}],
        tasks: [{ code: "outcome_unknown" }]
      })
      expect(code).toBe(0)
    })
  )
})

const hasSqlite = process.getBuiltinModule("node:sqlite") !== undefined

it.live.skipIf(hasSqlite)("SQLite says that it needs Node 22", () =>
  Effect.gen(function* () {
    expect((yield* duplex(["sessions", "--store", "sqlite:calls.db"], { cwd: yield* folderWith() })).stderr).toMatch(
      /^duplex: SQLite needs Node 22/
    )
  })
)

describe.runIf(hasSqlite)("SQLite", () => {
  const sqlite = Effect.gen(function* () {
    const { SqliteClient } = yield* Effect.promise(() => import("@effect/sql-sqlite-node"))
    const filename = join(yield* tempDirectory, "calls.db")
    return yield* Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), SqliteClient.layer({ filename })))
  })

  for (const check of storeConformance) {
    it.live(check.name, () => Effect.flatMap(sqlite, (services) => Effect.provideContext(check.run, services)))
  }

  it.live("has one winner when two processes race", () =>
    Effect.flatMap(tempDirectory, (directory) => raceDrill(`sqlite:${directory}/calls.db`))
  )

  it.live("that is full costs a call its audio", () =>
    Effect.gen(function* () {
      const services = yield* sqlite
      yield* Context.get(services, SqlClient.SqlClient)`PRAGMA max_page_count = 34`
      const session = yield* sessionOn(services)
      yield* Effect.all([session.sendAudio(tone(1000)), session.sendText("Still here"), session.close()])
      const events = yield* Stream.runCollect(Context.get(services, EventStore).read("a"))
      expect(events.flatMap(({ chunk, text }) => chunk?.lost ?? text ?? [])).toEqual(["not_stored", "Still here"])
      expect((yield* session.awaitEnd).reason).toBe("closed")
    })
  )

  it.live("that is full ends a session that may not go unrecorded, and leaves a log with no gap", () =>
    Effect.gen(function* () {
      const services = yield* sqlite
      yield* Context.get(services, SqlClient.SqlClient)`PRAGMA max_page_count = 100`
      const session = yield* sessionOn(services, { limits: { persistenceTimeout: "10 seconds" } })
      expect(
        yield* reasonOf(Effect.forever(Effect.andThen(Effect.ignore(session.sendAudio(tone(500))), session.flush)))
      ).toBe("persistence_failed")
      expect((yield* session.awaitEnd).error.message).toMatch(/full/)
      expect(yield* Stream.runCollect(Context.get(services, EventStore).read("a"))).toHaveLength(
        (yield* session.stats).stored
      )
    })
  )
})
