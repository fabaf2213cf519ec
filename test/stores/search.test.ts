import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { MemoryStore, Search } from "effect-duplex/stores"
import { noteChecks, searchChecks } from "./searchChecks.ts"

describe("a store with no query of its own", () => {
  for (const { name, run } of [...searchChecks, ...noteChecks]) {
    it.effect(name, () => Effect.provide(run, MemoryStore.layer))
  }
})

it.effect.each([
  [{ sinceMs: Number.NaN }, "sinceMs"],
  [{ since: 5 }, "since"],
  [{ metadata: { customer: undefined } }, "customer"],
  [{ metadata: { customer: { id: 1 } } }, "customer"],
  [{ text: "x".repeat(1001) }, "text"],
  [{ limit: 0 }, "limit"]
])("a malformed filter is refused by name: %#", ([filter, name]) =>
  Effect.gen(function* () {
    for (const search of [Search.page(filter), Stream.runDrain(Search.all(filter))]) {
      const refusal = { reason: { _tag: "InvalidInput" }, message: expect.stringContaining(name) }
      expect(yield* Effect.flip(search)).toMatchObject(refusal)
    }
  }).pipe(Effect.provide(MemoryStore.layer))
)
