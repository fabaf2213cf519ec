import { it } from "@effect/vitest"
import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { jsonl } from "../support/stores.ts"
import { noteChecks, searchChecks } from "./searchChecks.ts"

for (const { name, run } of [...searchChecks, ...noteChecks]) {
  it.live(name, () => Effect.flatMap(jsonl(), ({ store }) => Effect.provideService(run, EventStore, store)))
}
