// Records what the format tests open. It needs Node 22, PostgreSQL and sqlite3, and refuses a folder that exists:
// npx tsx --conditions effect-duplex-source test/formats/pin.ts test/formats/v3
// A folder named like index2 gets a version of the tables for search and notes.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { Effect, Layer, Record, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { NodePlatform } from "effect-duplex/node"
import { LogFormat } from "effect-duplex/protocol"
import { JsonlStore, SqlStore } from "effect-duplex/stores"
import { root } from "../support/files.ts"
import { calls, model } from "./calls.ts"
import { dumpDatabases } from "./dump.ts"
import { folderBucket } from "./folderBucket.ts"
import { writeIndexedCalls } from "./indexedCalls.ts"

const directory = process.argv[2]
const pathOf = (id) => join(directory, `${id}.jsonl`)
mkdirSync(directory)

/** Each log as one file with its samples, which is also what its readers must give. */
const exportLog = Effect.fnUntraced(function* (id) {
  const records = (yield* Stream.runCollect(JsonlStore.readFile(pathOf(id)))).map(LogFormat.encode)
  writeFileSync(join(directory, "exported", `${id}.jsonl`), records.map((each) => `${JSON.stringify(each)}\n`).join(""))
  return records
})

/** The calls that have ended get the time to move their audio. */
const copyLogs = (logs) =>
  Effect.forEach(Object.entries(logs), ([id, records]) =>
    Effect.flatMap(
      EventStore.use((store) => store.create(id)),
      (writer) => writer.append(records)
    )
  ).pipe(Effect.scoped, Effect.andThen(Effect.sleep("3 seconds")))

const pin = Effect.gen(function* () {
  const inProcess = (effect) =>
    Effect.provide(Effect.scoped(effect), [Layer.provide(Harness.layer(), JsonlStore.layer({ directory })), model], {
      local: true
    })
  for (const [id, lives] of Object.entries(calls)) {
    for (const [index, [options, hold]] of lives.entries()) {
      yield* inProcess(
        Effect.flatMap(index === 0 ? Session.start({ ...options, id }) : Session.resume(id, options), hold)
      )
    }
  }
  // A failure's stack names this checkout.
  for (const path of Object.keys(calls).map(pathOf)) {
    writeFileSync(path, readFileSync(path, "utf8").replaceAll(root, ""))
  }
  const reports = yield* Effect.all(
    Record.map(calls, (_, id) => Fold.run(Report.make, JsonlStore.readFile(pathOf(id))))
  )
  writeFileSync(join(directory, "reports.json"), `${JSON.stringify(reports)}\n`)
  for (const name of ["exported", "objects"]) mkdirSync(join(directory, name))
  const logs = yield* Effect.all(Record.map(calls, (_, id) => exportLog(id)))
  const moves = SqlStore.layerDense({ bucket: yield* folderBucket(join(directory, "objects")), moveAfter: 100 })
  yield* dumpDatabases(directory, copyLogs(logs), moves)
})

const kind = basename(directory).replace(/\d+$/, "")
const chosen = { v: pin, index: dumpDatabases(directory, writeIndexedCalls) }[kind]

await Effect.runPromise(chosen.pipe(Effect.scoped, Effect.provide(NodePlatform.layer)))
