import { randomBytes } from "node:crypto"
import { expect } from "@effect/vitest"
import { ConfigProvider, Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { Encryption, Retention, Search } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { reasonOf } from "../support/harness.ts"
import { plant, spellingsOf } from "../support/marker.ts"

export const newKey = () => randomBytes(32).toString("base64")

export const withKey = (key, old) =>
  ConfigProvider.layer(ConfigProvider.fromUnknown({ DUPLEX_ENCRYPTION_KEY: key, DUPLEX_ENCRYPTION_OLD_KEYS: old }))

/** Runs `use` as a process of its own would, with these keys. */
export const runningOn = (storeLayer) => (keys, use) =>
  Effect.scoped(
    Effect.flatMap(Layer.build(Layer.provide(Layer.fresh(storeLayer), keys)), (store) =>
      Effect.provide(use(Context.get(store, EventStore)), [
        Layer.provideMerge(Harness.layer(), Layer.succeedContext(store)),
        FakeProvider.layer()
      ])
    )
  )

const idsOf = (filter) =>
  Effect.map(Stream.runCollect(Search.all(filter)), (all) => all.map(({ sessionId }) => sessionId).toSorted())

const everything = (store) =>
  Effect.flatMap(Stream.runCollect(store.list), (all) =>
    Effect.forEach(all, ({ metadata, notes, sessionId }) =>
      Effect.map(Stream.runCollect(store.read(sessionId)), (events) => ({ metadata, notes, events }))
    )
  )

/** `dump` gives all the bytes that the store has, as text. `settle` runs after calls have been stored. */
export const checkEncryption = Effect.fnUntraced(function* (storeLayer, dump, settle = () => Effect.void) {
  const [run, first, second] = [runningOn(storeLayer), newKey(), newKey()]
  const found = (name) =>
    Effect.map(dump, (all) => spellingsOf(name).filter((text) => all.toLowerCase().includes(text.toLowerCase())))
  const planted = (name) => (store) => Effect.tap(plant(name), settle(store))

  const bob = yield* run(withKey(), planted("bobkahn"))
  const ada = yield* run(withKey(first), planted("adalovelace"))
  expect([yield* found("adalovelace"), (yield* found("bobkahn")).length > 1]).toEqual([[], true])
  const before = yield* run(withKey(first), everything)
  const sound = before
    .flatMap(({ events }) => events)
    .filter(({ sessionId, type }) => sessionId === ada.ids[0] && type === "audio.input")
  expect(Buffer.from(sound[0].chunk.data).toString()).toMatch(/^adalovelace-audio/)

  const searches = Effect.forEach(
    [
      { metadata: { customer: "adalovelace-metadata" } },
      { metadata: { customer: "bobkahn-metadata" } },
      { text: "ADALOVELACE-typed" },
      { notes: { crm: "adalovelace-note" } },
      { text: "nobody" }
    ],
    idsOf
  )
  const expected = [ada.ids.toSorted(), bob.ids.toSorted(), ada.ids.toSorted(), [ada.ids[0]], []]
  expect(yield* run(withKey(first), () => searches)).toEqual(expected)

  for (const [keys, reason] of [
    [withKey(), "MissingKey"],
    [withKey(second), "WrongKey"],
    [withKey("short"), "InvalidKey"]
  ]) {
    const reasons = yield* run(keys, (store) =>
      Effect.forEach(
        [
          Stream.runDrain(store.read(ada.ids[0])),
          Stream.runDrain(store.list),
          Search.page(),
          Effect.scoped(store.create("new")),
          store.remove(ada.ids[0]),
          store.strip(ada.ids[0]),
          store.check,
          Retention.prune({ olderThan: 0 }),
          Retention.erase({ metadata: { customer: "bobkahn-metadata" } }),
          Encryption.encryptAll
        ],
        reasonOf
      )
    )
    expect(reasons).toEqual(Array(10).fill(reason))
  }

  const renewed = yield* run(withKey(second, first), (store) => Effect.tap(Encryption.encryptAll, settle(store)))
  expect([renewed.sessionIds.toSorted(), renewed.failures]).toEqual([ada.ids.concat(bob.ids).toSorted(), []])
  expect([yield* found("adalovelace"), yield* found("bobkahn")]).toEqual([[], []])
  expect(yield* run(withKey(second), everything)).toEqual(before)
  expect(yield* run(withKey(second), () => searches)).toEqual(expected)
  expect(yield* run(withKey(second), () => Encryption.encryptAll)).toEqual({ sessionIds: [], failures: [] })
  expect(yield* run(withKey(first), (store) => reasonOf(Stream.runDrain(store.read(ada.ids[0]))))).toBe("WrongKey")

  const erased = yield* run(withKey(second), () => Retention.erase({ metadata: { customer: "adalovelace-metadata" } }))
  expect([erased.sessionIds.toSorted(), yield* run(withKey(second), () => idsOf({}))]).toEqual([
    ada.ids.toSorted(),
    bob.ids.toSorted()
  ])
})
