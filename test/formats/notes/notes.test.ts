import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { reasonOf } from "../../support/harness.ts"
import { ended, writeLog } from "../../support/search.ts"
import { jsonl } from "../../support/stores.ts"

const pinned = readFileSync(new URL("a.notes.json", import.meta.url), "utf8")
const crm = { name: "crm", version: 2, attempts: 1, value: { outcome: "booked", text: "Één 🎉" } }
const mail = { name: "mail", version: 3, attempts: 2, dueAtMs: 9000, error: "The server is away" }

it.live("a JSONL store reads the pinned notes, writes the same, and refuses a newer format", () =>
  Effect.gen(function* () {
    const { directory, store } = yield* jsonl()
    const path = join(directory, "a.notes.json")
    yield* Effect.provideService(writeLog("a", {}, ended()), EventStore, store)
    writeFileSync(path, pinned)
    expect(yield* store.notes.read("a")).toEqual([crm, mail])

    rmSync(path)
    for (const note of [crm, mail]) {
      for (let version = 1; version <= note.version; version++) yield* store.notes.write("a", { ...note, version })
    }
    expect(JSON.parse(readFileSync(path, "utf8"))).toEqual(JSON.parse(pinned))

    writeFileSync(path, '{"formatVersion":2}')
    const uses = [store.notes.read("a"), store.notes.write("a", { ...crm, version: 1 })]
    expect(yield* Effect.forEach(uses, reasonOf)).toEqual(["NewerFormat", "NewerFormat"])
  })
)
