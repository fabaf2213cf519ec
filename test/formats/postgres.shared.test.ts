import { join } from "node:path"
import { it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { SqlStore } from "effect-duplex/stores"
import { chmodSync } from "node:fs"
import { folderWith } from "../support/files.ts"
import { pgClient, postgres } from "../support/postgres.ts"
import { dumps, pinned } from "./pinned.ts"

it.live.each(dumps)("what format %s stored opens whole from PostgreSQL", ([version, check, bucket]) =>
  Effect.gen(function* () {
    const server = yield* postgres
    const url = yield* server.database
    // PostgreSQL's programs may run as another user.
    const folder = yield* folderWith({ "dump.sql": pinned(version, "postgres.sql") })
    chmodSync(folder, 0o755)
    yield* server.run("psql", "--set=ON_ERROR_STOP=1", "--file", join(folder, "dump.sql"), url)
    yield* Effect.provideContext(check, yield* Layer.build(Layer.provideMerge(SqlStore.layer, [pgClient(url), bucket])))
  })
)
