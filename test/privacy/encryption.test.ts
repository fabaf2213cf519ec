import { cpSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness } from "effect-duplex"
import { NodePlatform } from "effect-duplex/node"
import { StoreError } from "effect-duplex/protocol"
import { Encryption, JsonlStore, MemoryStore, Retention, Search, SqlStore } from "effect-duplex/stores"
import { storeConformance } from "effect-duplex/testkit"
import { makeMemoryStore } from "../../packages/stores/src/internal/memory.ts"
import { duplex, folderWith, root, tempDirectory } from "../support/files.ts"
import { reasonOf, sessionOn } from "../support/harness.ts"
import { filesIn, filesWith } from "../support/stores.ts"
import { checkEncryption, newKey, runningOn, withKey } from "./encryptionChecks.ts"
import { heardIn, host, textsIn } from "./talk.ts"

const folder = (directory) => Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer)
const open = (layer, keys) => Effect.map(Layer.build(Layer.provide(Layer.fresh(layer), keys)), Context.get(EventStore))
const bytesIn = (directory) =>
  Effect.sync(() =>
    filesIn(directory)
      .map((name) => name + readFileSync(join(directory, name), "latin1"))
      .join()
  )

/** A store of the user's own: it keeps what it is given, and knows nothing of keys. */
const ownStore = Layer.sync(EventStore, makeMemoryStore)
const [key, other] = [newKey(), newKey()]

const holdCall = Effect.fnUntraced(function* (store, options) {
  const { say, session } = yield* (yield* host({ store })).start(options)
  yield* Effect.all([say("I am Quill", "Quill"), session.close()])
}, Effect.scoped)

it.live("no word, metadata or sound is in an encrypted folder, and all is found, rotated and erased", () =>
  Effect.flatMap(tempDirectory, (directory) => checkEncryption(folder(directory), bytesIn(directory)))
)

it.live.runIf(process.getBuiltinModule("node:sqlite"))("the same holds for SQLite", () =>
  Effect.gen(function* () {
    const [directory, { SqliteClient }] = [
      yield* tempDirectory,
      yield* Effect.promise(() => import("@effect/sql-sqlite-node"))
    ]
    yield* checkEncryption(
      Layer.provide(SqlStore.layer, SqliteClient.layer({ filename: join(directory, "a.db") })),
      bytesIn(directory)
    )
  })
)

describe("an encrypted store", () => {
  for (const check of storeConformance) {
    it.effect(check.name, () => Effect.provide(check.run, Layer.provide(MemoryStore.layer, withKey(key))))
  }

  it.effect("keeps G.711 of any length to the byte, and still hides a card", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host({ store: yield* open(folder(yield* tempDirectory), withKey(key)) })
      const { say, session, wait } = yield* start()
      yield* session.sendAudio({
        data: Uint8Array.from({ length: 255 }, (_, code) => code),
        encoding: "mulaw",
        streamId: "line"
      })
      yield* Effect.all([wait(5000), say("4539 1488", "card"), say("0343 6467", "card"), say("Bye", "after")])
      const sound = (events) => events.find(({ type }) => type === "audio.input").chunk
      const plain = yield* host()
      const same = yield* plain.start()
      yield* Effect.andThen(
        same.session.sendAudio({
          data: Uint8Array.from({ length: 255 }, (_, code) => code),
          encoding: "mulaw",
          streamId: "line"
        }),
        same.session.flush
      )
      expect(sound(yield* stored())).toEqual(sound(yield* plain.stored()))
      expect([textsIn(yield* stored()).join(""), heardIn(yield* stored())]).toEqual(["[card][card]ByeBye", ["after"]])
    })
  )

  it.effect("detects words that were altered, moved or put in, and audio that was", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      const store = yield* open(folder(directory), withKey(key))
      yield* holdCall(store)
      const path = join(directory, "a.jsonl")
      const records = readFileSync(path, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
      const [delta, said] = ["transcript.delta", "transcript"].map((type) =>
        records.find((record) => record.type === type)
      )
      const rewrite = (change) =>
        writeFileSync(path, records.map((record) => `${JSON.stringify(change(record))}\n`).join(""))
      const flipped = (text) => text.slice(0, 5) + (text[5] === "A" ? "B" : "A") + text.slice(6)
      for (const change of [
        { sealed: flipped(said.sealed) },
        { sealed: delta.sealed },
        { sealed: undefined, text: "Forged" }
      ]) {
        rewrite((record) => (record === said ? { ...record, ...change } : record))
        const { message, reason } = yield* Effect.flip(Stream.runDrain(store.read("a")))
        expect([reason._tag, message]).toEqual([
          "Damaged",
          `Session a, record ${said.sequence}, was altered: it is not what was encrypted`
        ])
      }
      rewrite((record) =>
        record.chunk
          ? {
              ...record,
              chunk: { ...record.chunk, sealed: { ...record.chunk.sealed, seal: flipped(record.chunk.sealed.seal) } }
            }
          : record
      )
      const chunks = (yield* Stream.runCollect(store.read("a"))).flatMap(({ chunk }) =>
        chunk ? [[chunk.lost, chunk.data]] : []
      )
      expect(chunks).toEqual([
        ["damaged", undefined],
        ["damaged", undefined]
      ])
    })
  )

  it.effect("goes on encrypted with a call that began without a key", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      const before = yield* host({ store: yield* open(folder(directory), withKey()) })
      const first = yield* before.start({ metadata: { who: "Ada" } })
      yield* first.say("Early", "Early")
      first.session.control.suspend()
      yield* first.session.awaitEnd
      const after = yield* host({ store: yield* open(folder(directory), withKey(key)) })
      const second = yield* after.resume()
      yield* Effect.all([second.say("Quill", "Quill"), second.session.close()])
      expect([
        heardIn(yield* after.stored()),
        filesWith(directory, "Quill"),
        filesWith(directory, "Early").length
      ]).toEqual([["Early", "Quill"], [], 2])
      expect((yield* after.use(Encryption.encryptAll)).sessionIds).toEqual(["a"])
      expect([
        heardIn(yield* after.stored()),
        filesWith(directory, "Early"),
        (yield* after.stored())[0].metadata
      ]).toEqual([["Early", "Quill"], [], { who: "Ada" }])
    })
  )

  it.effect("loses nothing if encrypting a call is killed at any step", () =>
    Effect.gen(function* () {
      for (let steps = 0, wasKilled = true; wasKilled; steps++) {
        const plain = yield* open(ownStore, withKey())
        yield* holdCall(plain, { metadata: { who: "Quill" } })
        yield* plain.notes.write("a", { name: "crm", version: 1, attempts: 1, value: "Quill" })
        const before = [yield* Stream.runCollect(plain.read("a")), yield* plain.notes.read("a")]
        let left = steps
        const mortal =
          (act) =>
          (...given) =>
            Effect.suspend(() =>
              left-- > 0 ? act(...given) : new StoreError({ reason: { _tag: "Unavailable" }, message: "killed" })
            )
        const dying = {
          ...plain,
          remove: mortal(plain.remove),
          create: mortal((id) =>
            Effect.map(plain.create(id), (writer) => ({ ...writer, append: mortal(writer.append) }))
          )
        }
        const wrapped = (store) => open(Layer.provide(Encryption.layer, Layer.succeed(EventStore, store)), withKey(key))
        yield* Effect.ignore(Effect.provideService(Encryption.encryptAll, EventStore, yield* wrapped(dying)))
        wasKilled = left < 0
        const store = yield* wrapped(plain)
        const { failures } = yield* Effect.andThen(
          (yield* host({ store })).sweep,
          Effect.provideService(Encryption.encryptAll, EventStore, store)
        )
        expect(
          [failures, yield* Stream.runCollect(store.read("a")), yield* store.notes.read("a")],
          `${steps} steps`
        ).toEqual([[], ...before])
        expect((yield* Stream.runCollect(store.list)).map(({ sessionId }) => sessionId)).toEqual(["a"])
      }
    })
  )

  it.effect("opens what the releases stored, encrypted", () =>
    Effect.gen(function* () {
      const directory = yield* tempDirectory
      cpSync(join(root, "test/formats/v1"), directory, { recursive: true })
      const run = runningOn(folder(directory))
      const all = (store) =>
        Effect.flatMap(
          Stream.runCollect(store.list),
          Effect.forEach(({ sessionId }) =>
            Stream.runCollect(
              Stream.map(store.read(sessionId), (event) =>
                event.chunk ? { ...event, chunk: { ...event.chunk, audible: true } } : event
              )
            )
          )
        )
      const before = yield* run(withKey(), all)
      expect((yield* run(withKey(key), () => Encryption.encryptAll)).sessionIds.length).toBeGreaterThan(0)
      expect(yield* run(withKey(key), all)).toEqual(before)
    })
  )

  it.effect("takes a key service, which chooses a key for each tenant", () =>
    Effect.gen(function* () {
      const tenants = { north: Encryption.keys(key), south: Encryption.keys(other), store: Encryption.keys(newKey()) }
      const service = (known) => ({
        wrap: async (dataKey, { metadata }) =>
          `${metadata?.tenant ?? "store"}:${tenants[metadata?.tenant ?? "store"].wrap(dataKey)}`,
        unwrap(wrapped) {
          const [tenant, rest] = wrapped.split(":")
          return known.includes(tenant) ? tenants[tenant].unwrap(rest) : Effect.fail(`${tenant} has revoked its key`)
        }
      })
      const layer = folder(yield* tempDirectory)
      const whole = yield* open(layer, Encryption.layerKeys(service(["north", "south", "store"])))
      for (const tenant of ["north", "south"]) yield* holdCall(whole, { id: tenant, metadata: { tenant } })

      const store = yield* open(layer, Encryption.layerKeys(service(["north", "store"])))
      const use = Effect.provideService(EventStore, store)
      const { sessions } = yield* use(Search.page())
      expect(sessions.map(({ locked, metadata, problem }) => [metadata, problem, locked])).toEqual([
        [undefined, undefined, "The call south cannot be decrypted. The key service failed: south has revoked its key"],
        [{ tenant: "north" }, undefined, undefined]
      ])
      expect([yield* reasonOf(Stream.runDrain(store.read("south"))), yield* reasonOf(store.remove("south"))]).toEqual([
        "WrongKey",
        "WrongKey"
      ])
      const { failures, sessionIds } = yield* use(Retention.erase({ metadata: { tenant: "north" } }))
      expect([sessionIds, failures.map(({ sessionId }) => sessionId)]).toEqual([["north"], ["south"]])
    })
  )

  it.effect("is refused by a harness if it is the user's own, and would ignore the key", () =>
    Effect.gen(function* () {
      const own = Layer.succeed(EventStore, makeMemoryStore())
      const { message } = yield* Effect.flip(Layer.build(Layer.provide(Harness.layer(), [own, withKey(key)])))
      expect(message).toMatch(/wrap it in Encryption.layer/)
      yield* sessionOn(yield* Layer.build(Layer.provide(Encryption.layer, [own, withKey(key)])))
    })
  )
})

it.live("the commands encrypt, rotate without touching audio, and say what is wrong with a key", () =>
  Effect.gen(function* () {
    const service = `import { Encryption } from "effect-duplex/stores"\nexport default Encryption.keys(${JSON.stringify(other)})`
    const cwd = yield* folderWith({ "keys.mjs": service })
    const run = (command, env) => duplex([...command.split(" "), "--store", "calls"], { cwd, env })
    expect((yield* run("run --text Quill --session-id a --quiet-ms 0 --pace instant")).code).toBe(0)
    expect((yield* run("encrypt", { DUPLEX_ENCRYPTION_KEY: key })).stdout).toBe("a\n")
    const track = () => statSync(join(cwd, "calls/a.agent.audio")).mtimeMs
    const written = track()
    expect((yield* run("encrypt", { DUPLEX_ENCRYPTION_KEY: other, DUPLEX_ENCRYPTION_OLD_KEYS: key })).stdout).toBe(
      "a\n"
    )
    expect([track(), filesWith(join(cwd, "calls"), "Quill")]).toEqual([written, []])
    expect((yield* run("export calls/a.jsonl", { DUPLEX_KEY_SERVICE: "keys.mjs" })).stdout).toMatch(/caller: Quill/)
    for (const [given, why] of [
      [undefined, /no key was given/],
      ["", /not a valid key/],
      [key, /is not the key/]
    ]) {
      for (const command of ["report a", "serve --port 0"]) {
        const { code, stderr } = yield* run(command, { DUPLEX_ENCRYPTION_KEY: given })
        expect([code, why.test(stderr), /damaged/i.test(stderr) || stderr.includes(key)], stderr).toEqual([
          1,
          true,
          false
        ])
      }
    }
  })
)
