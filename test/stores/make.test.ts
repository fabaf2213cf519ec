import { expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { MemoryStore, Retention, Search } from "effect-duplex/stores"
import { ended, found, said, writeLog } from "../support/search.ts"

/** Only what a store must have. It lists the oldest first, and its methods need their `this`. */
class Bare {
  #inner
  constructor(inner) {
    this.#inner = inner
    this.list = Stream.fromArrayEffect(Effect.map(Stream.runCollect(inner.list), (all) => all.toReversed()))
  }
  create(id) {
    return this.#inner.create(id)
  }
  takeOver(id) {
    return this.#inner.takeOver(id)
  }
  read(id, options) {
    return this.#inner.read(id, options)
  }
  remove(id) {
    return this.#inner.remove(id)
  }
  strip(id) {
    return this.#inner.strip(id)
  }
}

it.effect.each(["make", "of"])("EventStore.%s gives a store of primitives every other member", (name) =>
  Effect.gen(function* () {
    const store = EventStore[name](new Bare(yield* EventStore))
    yield* Effect.gen(function* () {
      for (const id of ["a", "b", "c"]) yield* writeLog(id, { metadata: { id } }, said("one"), ended())
      yield* writeLog("open", {}, said("two"))
      const { next, sessions } = yield* Search.page({ text: "one", limit: 2 })
      const rest = yield* Search.page({ text: "one", after: next })
      expect([...sessions, ...rest.sessions].map(({ sessionId }) => sessionId)).toEqual(["c", "b", "a"])
      expect(yield* Stream.runCollect(store.unended)).toMatchObject([{ sessionId: "open" }])
      yield* Effect.andThen(store.check, Retention.erase({ metadata: { id: "b" } }))
      expect(yield* found({})).toEqual(["open", "c", "a"])
      expect([store.keepsNotes, store.isExclusive, yield* store.notes.read("a")]).toEqual([false, false, []])
      const refusal = yield* Effect.flip(store.notes.write("a", { name: "crm", version: 1, attempts: 1 }))
      expect(refusal.message).toMatch(/keeps no notes/)
    }).pipe(Effect.provideService(EventStore, store))
  }).pipe(Effect.provide(MemoryStore.layer))
)
