// Records what the format tests open. It needs Node 22, PostgreSQL and sqlite3, and refuses a folder that exists:
// npx tsx --conditions effect-duplex-source test/formats/pin.ts test/formats/v2
// A folder named like index2 gets a version of the tables for search and notes, and one like dense2 of the dense layout.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { Effect, Layer, Record } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore, SqlStore } from "effect-duplex/stores"
import { root } from "../support/files.ts"
import { calls, model } from "./calls.ts"
import { dumpDatabases } from "./dump.ts"
import { folderBucket } from "./folderBucket.ts"
import { writeIndexedCalls } from "./indexedCalls.ts"

const directory = process.argv[2]
const pathOf = (id) => join(directory, `${id}.jsonl`)
mkdirSync(directory)

const copyLogs = (folder, ids = Object.keys(calls)) =>
  Effect.forEach(ids, (id) =>
    Effect.flatMap(
      EventStore.use((store) => store.create(id)),
      (writer) =>
        writer.append(
          readFileSync(join(folder, `${id}.jsonl`), "utf8")
            .trim()
            .split("\n")
            .map((line) => JSON.parse(line))
        )
    )
  )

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
  yield* dumpDatabases(directory, copyLogs(directory))
})

/** The calls of the first format and one of unbroken audio, packed. Those that have ended get the time to move their audio. */
const pinDense = Effect.gen(function* () {
  const objects = join(directory, "objects")
  mkdirSync(objects)
  const layout = SqlStore.layerDense({ bucket: yield* folderBucket(objects), moveAfter: 100 })
  const copies = [copyLogs(join(root, "test/formats/v1")), copyLogs(join(root, "test/formats/added"), ["frames"])]
  const write = Effect.andThen(Effect.scoped(Effect.all(copies)), Effect.sleep("3 seconds"))
  yield* dumpDatabases(directory, write, layout)
})

const kind = basename(directory).replace(/\d+$/, "")
const chosen = { v: pin, index: dumpDatabases(directory, writeIndexedCalls), dense: pinDense }[kind]

await Effect.runPromise(chosen.pipe(Effect.scoped, Effect.provide(NodePlatform.layer)))
