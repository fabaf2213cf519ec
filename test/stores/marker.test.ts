import { readFileSync } from "node:fs"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Harness } from "effect-duplex"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore, SqlStore } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { tempDirectory } from "../support/files.ts"
import { checkErasing } from "../support/marker.ts"
import { filesIn } from "../support/stores.ts"

const erasesFrom = (storeIn) => () =>
  Effect.flatMap(tempDirectory, (directory) => {
    const textOf = (name) => name + readFileSync(join(directory, name), "latin1")
    const harness = Layer.provideMerge(Harness.layer(), storeIn(directory))
    const dump = Effect.sync(() => filesIn(directory).map(textOf).join())
    return Effect.provide(checkErasing(dump), [harness, FakeProvider.layer()])
  })

it.live(
  "an erased person is in no file of a JSONL store",
  erasesFrom((directory) => Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer))
)

it.live.runIf(process.getBuiltinModule("node:sqlite"))(
  "an erased person is in no file of a SQLite store",
  erasesFrom((directory) => {
    const driver = Effect.promise(() => import("@effect/sql-sqlite-node"))
    const client = Effect.map(driver, ({ SqliteClient }) => SqliteClient.layer({ filename: join(directory, "a.db") }))
    return Layer.provide(SqlStore.layer, Layer.unwrap(client))
  })
)
