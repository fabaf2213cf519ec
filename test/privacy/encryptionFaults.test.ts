// Encryption when a key service, a store or a record is at fault, and beside other work on the same calls.
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { LogFormat, StoreError } from "effect-duplex/protocol"
import { Encryption, Retention, Search } from "effect-duplex/stores"
import { makeMemoryStore } from "../../packages/stores/src/internal/memory.ts"
import { duplex, tempDirectory } from "../support/files.ts"
import { pass, reasonOf } from "../support/harness.ts"
import { writeLog } from "../support/search.ts"
import { newKey } from "./encryptionChecks.ts"
import { heardIn, host } from "./talk.ts"

const keys = Encryption.keys(newKey())
const unavailable = (message) => new StoreError({ reason: { _tag: "Unavailable" }, message })
const note = (value) => ({ name: "crm", version: 1, attempts: 1, value })

/** The store as a process of its own sees it. */
const open = (plain, service = keys) =>
  Layer.build(
    Layer.provide(Layer.fresh(Encryption.layer), [Layer.succeed(EventStore, plain), Encryption.layerKeys(service)])
  ).pipe(Effect.map(Context.get(EventStore)))

const on = (store, effect) => Effect.provideService(effect, EventStore, store)
const encrypt = (plain, service) => Effect.flatMap(open(plain, service), (store) => on(store, Encryption.encryptAll))
const erase = (store) => on(store, Retention.erase({ metadata: { who: "ada" } }))
const idsIn = (list) => list.map(({ sessionId }) => sessionId).toSorted()
const stored = (store) => Effect.map(Stream.runCollect(store.list), idsIn)
const heard = (store, id = "a") => Effect.map(Stream.runCollect(store.read(id)), heardIn)

const holdCall = Effect.fnUntraced(function* (store, id = "a") {
  const { say, session } = yield* (yield* host({ store })).start({ id, metadata: { who: "ada" } })
  yield* Effect.all([say("I am Quill", "Quill"), session.close()])
}, Effect.scoped)

const withCall = Effect.suspend(() => Effect.tap(Effect.succeed(makeMemoryStore()), (plain) => holdCall(plain)))

const withEncryptedCall = Effect.tap(withCall, (plain) => encrypt(plain))

describe("a key service", () => {
  const faults = {
    "nothing that it can unwrap": () => "north:undefined",
    "another key": () => keys.wrap(new Uint8Array(32))
  }
  for (const [what, wrong] of Object.entries(faults)) {
    it.effect(`that wraps to ${what} costs no call and no store`, () =>
      Effect.gen(function* () {
        const plain = yield* withEncryptedCall
        const forCalls = { unwrap: keys.unwrap, wrap: (key, { sessionId }) => (sessionId ? wrong() : keys.wrap(key)) }
        const forAll = { unwrap: keys.unwrap, wrap: wrong }
        expect((yield* encrypt(plain, forCalls)).failures).toEqual([
          { sessionId: "a", message: expect.stringMatching(/cannot be unwrapped/) }
        ])
        expect(yield* reasonOf(encrypt(plain, forAll))).toBe("Unavailable")
        expect(yield* heard(yield* open(plain))).toEqual(["Quill"])

        const fresh = makeMemoryStore()
        const begin = (service) =>
          Effect.flatMap(open(fresh, service), (store) => reasonOf(on(store, writeLog("a", {}))))
        expect(yield* begin(forAll)).toBe("Unavailable")
        expect(yield* fresh.marks.names).toEqual([])
        expect(yield* begin(forCalls)).toBe("Unavailable")
      })
    )
  }

  it.effect("that is down hides no call from a search, and one that is slow is Unavailable", () =>
    Effect.gen(function* () {
      const plain = yield* withEncryptedCall
      const mark = yield* plain.marks.read("encryption")
      const failing = (how) => open(plain, { ...keys, unwrap: (text) => (text === mark ? keys.unwrap(text) : how) })
      for (const filter of [{ text: "Quill" }, { notes: { crm: "x" } }]) {
        expect(yield* on(yield* failing(Effect.fail("down")), Stream.runCollect(Search.all(filter)))).toMatchObject([
          { sessionId: "a", locked: expect.stringMatching(/down/) }
        ])
      }
      const reading = yield* Effect.forkChild(reasonOf(heard(yield* failing(Effect.never))))
      yield* pass("11 seconds")
      expect(yield* Fiber.join(reading)).toBe("Unavailable")
    })
  )

  it.live("whose variable is empty is refused", () =>
    Effect.gen(function* () {
      const command = "run --text Quill --quiet-ms 0 --pace instant --store calls".split(" ")
      const { code, stderr } = yield* duplex(command, { cwd: yield* tempDirectory, env: { DUPLEX_KEY_SERVICE: "" } })
      expect([code, stderr]).toEqual([1, expect.stringMatching(/DUPLEX_KEY_SERVICE is empty/)])
    })
  )
})

describe("while a call is being encrypted", () => {
  /** Runs `other` when the copy is whole (`copied`), or when the call is gone and not yet back (`between`). */
  const meanwhile = Effect.fnUntraced(function* (plain, moment, other) {
    const [store, results] = [yield* open(plain), []]
    const act = Effect.map(other(store), (result) => results.push(result))
    const flushing = (writer) => ({ ...writer, flush: Effect.andThen(writer.flush, act) })
    const create = (id) => {
      if (id === "a") return Effect.andThen(moment === "between" ? act : Effect.void, plain.create(id))
      return moment === "copied" ? Effect.map(plain.create(id), flushing) : plain.create(id)
    }
    expect((yield* encrypt({ ...plain, create })).failures).toEqual([])
    return { store, result: results[0] }
  })

  for (const moment of ["copied", "between"]) {
    for (const action of ["remove", "strip"]) {
      it.effect(`a ${action} is refused (${moment})`, () =>
        Effect.gen(function* () {
          const { result, store } = yield* meanwhile(yield* withCall, moment, (other) => reasonOf(other[action]("a")))
          expect([result, yield* heard(store)]).toEqual(["WriterAlive", ["Quill"]])
        })
      )
    }

    it.effect(`an erase fails, and is finished later (${moment})`, () =>
      Effect.gen(function* () {
        const { result, store } = yield* meanwhile(yield* withCall, moment, erase)
        expect([result.sessionIds, idsIn(result.failures)]).toEqual([[], expect.arrayContaining(["a"])])
        yield* on(store, Retention.finishErasures)
        expect(yield* stored(store)).toEqual([])
      })
    )
  }

  it.effect("a note that is written is kept", () =>
    Effect.gen(function* () {
      const { store } = yield* meanwhile(yield* withCall, "copied", (other) => other.notes.write("a", note("late")))
      expect(yield* store.notes.read("a")).toEqual([note("late")])
    })
  )

  it.effect("another call can be deleted", () =>
    Effect.gen(function* () {
      const plain = yield* withCall
      const { store } = yield* meanwhile(plain, "copied", (other) =>
        Effect.andThen(Effect.scoped(other.create("b")), other.remove("b"))
      )
      expect(yield* stored(store)).toEqual(["a"])
    })
  )
})

describe("encrypting", () => {
  for (const step of ["remove", "create"]) {
    for (const action of ["remove", "strip"]) {
      it.effect(`does not undo a ${action} from the copy of a run that died at its ${step}`, () =>
        Effect.gen(function* () {
          const plain = yield* withCall
          yield* encrypt({ ...plain, [step]: (id) => (id === "a" ? unavailable("killed") : plain[step](id)) })
          const store = yield* open(plain)
          yield* Effect.andThen(store[action]("a"), encrypt(plain))
          expect(yield* stored(store)).toEqual(action === "strip" ? ["a"] : [])
          if (action === "strip") expect(yield* heard(store)).toEqual([])
        })
      )
    }
  }

  it.effect("keeps calls that are named like its copies and its lock", () =>
    Effect.gen(function* () {
      const [plain, ids] = [makeMemoryStore(), ["encrypting-lock", "encrypting-mine"]]
      for (const id of ids) yield* holdCall(plain, id)
      const { failures, sessionIds } = yield* encrypt(plain)
      expect([sessionIds.toSorted(), failures, yield* stored(plain)]).toEqual([ids, [], ids])
      for (const id of ids) expect(yield* heard(yield* open(plain), id)).toEqual(["Quill"])
    })
  )

  it.effect("puts a call back, and names it, if what follows a deletion fails", () =>
    Effect.gen(function* () {
      const plain = yield* withCall
      const { failures } = yield* encrypt({
        ...plain,
        remove: (id) => Effect.andThen(plain.remove(id), unavailable("busy")),
        purge: () => unavailable("no purge")
      })
      expect(failures).toEqual([{ sessionId: "a", message: expect.stringMatching(/It is encrypted.*busy/) }])
      expect([yield* stored(plain), yield* heard(yield* open(plain))]).toEqual([["a"], ["Quill"]])
      expect(yield* reasonOf(encrypt({ ...plain, purge: () => unavailable("no purge") }))).toBe("Unavailable")
    })
  )
})

describe("an erase", () => {
  it.effect("fails for a call whose encrypted metadata is damaged", () =>
    Effect.gen(function* () {
      const plain = yield* withEncryptedCall
      const first = LogFormat.encode((yield* Stream.runCollect(plain.read("a")))[0])
      yield* plain.amend("a", [{ ...first, metadata: { "~sealed": { ...first.metadata["~sealed"], about: "AAAA" } } }])
      const store = yield* open(plain)
      expect((yield* erase(store)).failures).toEqual([{ sessionId: "a", message: expect.stringMatching(/altered/) }])
      yield* store.remove("a")
    })
  )

  it.effect("takes a call with a damaged note", () =>
    Effect.gen(function* () {
      const plain = yield* withEncryptedCall
      yield* plain.notes.write("a", note("~sealed AAAA"))
      expect(yield* erase(yield* open({ ...plain, isIndexed: true }))).toMatchObject({
        sessionIds: ["a"],
        failures: []
      })
    })
  )
})

it.effect("metadata with the key that marks an encrypted call is refused", () =>
  Effect.gen(function* () {
    const { start, store } = yield* host()
    const { message } = yield* Effect.flip(start({ metadata: { "~sealed": 1 } }))
    expect([message, yield* stored(store)]).toEqual([expect.stringMatching(/~sealed/), []])
  })
)
