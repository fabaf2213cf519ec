// Encryption, amendments and erasure on PostgreSQL, with SeaweedFS as the bucket.
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { Encryption, Redaction, Retention, SqlStore } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { SqlClient } from "effect/sql"
import { sessionOn } from "../support/harness.ts"
import { pgClient, postgres } from "../support/postgres.ts"
import { ended, found, said, writeLog } from "../support/search.ts"
import { seaweed } from "../support/seaweed.ts"
import { eventually } from "../support/server.ts"
import { checkEncryption, newKey, withKey } from "./encryptionChecks.ts"

const Servers = Context.Service("PrivacyServers")

const open = Effect.fnUntraced(function* (moves = {}, given?) {
  const url = given ?? (yield* (yield* Servers).pg.database)
  const store = Layer.provide(Layer.fresh(SqlStore.layer), [pgClient(url), SqlStore.layerDense(moves)])
  const services = yield* Layer.build(Layer.merge(store, pgClient(url)))
  return { url, services, sql: Context.get(services, SqlClient.SqlClient), use: Effect.provideContext(services) }
})

const textAt = Effect.fnUntraced(function* (url) {
  const response = yield* (yield* Servers).s3.ask(url)
  return Buffer.from(yield* Effect.promise(() => response.arrayBuffer())).toString("latin1")
})

const hasMoved = (sql) =>
  eventually(Effect.map(sql`SELECT 1 FROM duplex_events WHERE pcm IS NOT NULL`, ({ length }) => length === 0))

layer(Layer.effect(Servers, Effect.all({ pg: postgres, s3: seaweed }, { concurrency: 2 })), {
  excludeTestServices: true,
  timeout: "2 minutes"
})("on PostgreSQL", (it) => {
  for (const hasBucket of [false, true]) {
    it.effect(`no word, metadata or sound is in an encrypted database${hasBucket ? " or its bucket" : ""}`, () =>
      Effect.gen(function* () {
        const [{ sql, url }, { objects, options }, servers] = [
          yield* open(),
          (yield* Servers).s3.folder(),
          yield* Servers
        ]
        const dump = Effect.gen(function* () {
          const tables = yield* sql`SELECT tablename FROM pg_tables WHERE schemaname = 'public'`
          const rows = yield* Effect.forEach(tables, ({ tablename }) => sql`SELECT t::text FROM ${sql(tablename)} t`)
          const files = yield* Effect.forEach(yield* objects, (object) => textAt(object.url))
          expect(files.length > 0).toBe(hasBucket)
          return JSON.stringify(rows) + files.join()
        }).pipe(Effect.provideService(Servers, servers))
        const store = Layer.provide(SqlStore.layer, [
          pgClient(url),
          SqlStore.layerDense(hasBucket ? { bucket: options, moveAfter: 20 } : {})
        ])
        yield* checkEncryption(store, dump, () => (hasBucket ? hasMoved(sql) : Effect.void))
      })
    )
  }

  it.effect("a card leaves no row with its words or sound, and a failover does not bring it back", () =>
    Effect.gen(function* () {
      const { services, sql } = yield* open()
      const session = yield* sessionOn(services)
      for (const key of "4539148803436467") {
        yield* Effect.all([session.sendAudio(tone(20)), session.record({ type: "key.pressed", key }), session.flush])
      }
      yield* Effect.all([
        sql`DELETE FROM duplex_events WHERE sequence > 2`,
        sql`UPDATE duplex_sessions SET last_sequence = 2`
      ])
      yield* session.close()
      const events = yield* Stream.runCollect(Context.get(services, EventStore).read("a"))
      expect([
        events.map(({ key }) => key ?? "").join(""),
        events.filter(({ chunk }) => chunk?.lost === "redacted").length
      ]).toEqual(["[card]", 16])
      expect(yield* sql`SELECT 1 FROM duplex_events WHERE pcm IS NOT NULL`).toEqual([])
    })
  )

  it.effect("an erase takes every version of an object, also at a second try with no call left", () =>
    Effect.gen(function* () {
      const { s3 } = yield* Servers
      const root = `http://127.0.0.1:${s3.port}/versioned`
      yield* s3.ask(root, { method: "PUT" })
      yield* s3.ask(`${root}?versioning`, {
        method: "PUT",
        body: "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
      })
      const bucket = { ...s3.folder().options, url: `${root}/audio` }
      const versions = Effect.map(textAt(`${root}?versions`), (xml) => xml.match(/<Key>[^<]*\.wav/g)?.length ?? 0)
      const { sql, url } = yield* open()
      yield* Effect.scoped(
        Effect.gen(function* () {
          const session = yield* sessionOn((yield* open({ bucket, moveAfter: 20 }, url)).services, {
            metadata: { who: "ada" }
          })
          yield* Effect.all([session.sendAudio(tone(500)), session.close(), hasMoved(sql)])
        })
      )
      const erase = (moves) =>
        Effect.flatMap(open(moves, url), ({ use }) => use(Retention.erase({ metadata: { who: "ada" } })))
      expect([(yield* Effect.flip(erase({}))).message, yield* versions]).toEqual([expect.stringMatching(/bucket/), 1])
      expect([
        (yield* erase({ bucket })).failures,
        yield* versions,
        yield* sql`SELECT 1 FROM duplex_marks WHERE name <> 'bucket'`
      ]).toEqual([[], 0, []])
    })
  )

  const withMovedCalls = Effect.fnUntraced(function* (...ids) {
    const [{ sql, url }, { objects, options }] = [yield* open(), (yield* Servers).s3.folder()]
    const bucket = { ...options, url: `${options.url}/one` }
    yield* Effect.scoped(
      Effect.gen(function* () {
        const { services } = yield* open({ bucket, moveAfter: 20 }, url)
        for (const id of ids) {
          const session = yield* sessionOn(services, { id, metadata: { who: id } })
          yield* Effect.all([session.sendAudio(tone(500)), session.close(), hasMoved(sql)])
        }
      })
    )
    const at = (place, effect) => Effect.flatMap(open({ bucket: place }, url), ({ use }) => use(effect))
    return { sql, objects, right: (effect) => at(bucket, effect), wrong: (effect) => at(options, effect) }
  })

  it.effect("encrypting leaves a call as it is if its audio is not found in the bucket", () =>
    Effect.gen(function* () {
      const { right, wrong } = yield* withMovedCalls("a")
      const keyed = Effect.provide(withKey(newKey()))
      const read = keyed(right(EventStore.use((store) => Stream.runCollect(store.read("a")))))
      const before = yield* read
      expect(yield* keyed(wrong(Encryption.encryptAll))).toEqual({
        sessionIds: [],
        failures: [{ sessionId: "a", message: expect.stringMatching(/not in the bucket/) }]
      })
      expect([(yield* keyed(right(Encryption.encryptAll))).sessionIds, yield* read]).toEqual([["a"], before])
    })
  )

  for (const hasMark of [true, false]) {
    it.effect(`an erase fails under the wrong URL of a bucket${hasMark ? "" : ", also in a store of 0.2.0"}`, () =>
      Effect.gen(function* () {
        const { objects, right, sql, wrong } = yield* withMovedCalls("ada", ...(hasMark ? [] : ["bob"]))
        if (!hasMark) yield* sql`DELETE FROM duplex_marks`
        const erase = Retention.erase({ metadata: { who: "ada" } })
        const left = Effect.map(objects, (all) => all.filter(({ url }) => url.includes("/ada.")).length)
        for (let tries = 0; tries < 2; tries++) {
          expect([(yield* Effect.flip(wrong(erase))).message, yield* left]).toEqual([
            expect.stringMatching(/is not at/),
            1
          ])
        }
        expect([(yield* right(erase)).failures, yield* left]).toEqual([[], 0])
      })
    )
  }

  it.effect("an erase works in a bucket that has moved, also for a call whose audio has expired", () =>
    Effect.gen(function* () {
      const { objects, right, sql } = yield* withMovedCalls("ada", "bob")
      yield* sql`UPDATE duplex_marks SET text = 'https://earlier.example.com/audio' WHERE name = 'bucket'`
      yield* (yield* Servers).s3.ask((yield* objects)[0].url, { method: "DELETE" })
      for (const who of ["ada", "bob"]) {
        const { failures, sessionIds } = yield* right(Retention.erase({ metadata: { who } }))
        expect([sessionIds, failures]).toEqual([[who], []])
      }
      expect(yield* objects).toEqual([])
    })
  )

  it.effect("an erase that empties the tables leaves no id in pg_stats", () =>
    Effect.gen(function* () {
      const { sql, use } = yield* open()
      for (let n = 0; n < 3; n++) yield* use(writeLog(`Quill${n}`, { metadata: { who: "ada" } }, said("Hi"), ended()))
      yield* Effect.andThen(use(found({})), sql`ANALYZE`)
      const sampled = sql`SELECT attname FROM pg_stats WHERE concat(histogram_bounds, most_common_vals) LIKE '%Quill%'`
      const columns = sql`SELECT attname, atttypid, attcollation::text, attstorage::text FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE relname LIKE 'duplex%' AND relkind = 'r' ORDER BY relname, attnum`
      const before = yield* columns
      expect((yield* sampled).length).toBeGreaterThan(0)
      yield* use(Retention.erase({ metadata: { who: "ada" } }))
      expect([yield* sampled, yield* columns]).toEqual([[], before])
    })
  )

  it.effect("an erase leaves no sample in pg_stats, and names what it cannot reach", () =>
    Effect.gen(function* () {
      const { sql, use } = yield* open()
      for (let n = 0; n < 6; n++) {
        yield* use(
          writeLog(
            n < 3 ? `Quill${n}` : `other${n}`,
            { metadata: { who: n < 3 ? "ada" : "bob" } },
            said("Quill"),
            ended()
          )
        )
      }
      yield* Effect.all([sql`ALTER TABLE duplex_events ALTER record SET STATISTICS 100`, sql`ANALYZE`])
      const sampled = Effect.map(
        sql`SELECT attname FROM pg_stats WHERE concat(histogram_bounds, most_common_vals) LIKE '%Quill%'`,
        (rows) => rows.map(({ attname }) => attname)
      )
      expect(yield* sampled).toEqual(expect.arrayContaining(["record", "id", "session_id"]))
      expect((yield* use(Retention.erase({ metadata: { who: "ada" } }))).remains).toMatch(/VACUUM FULL/)
      expect(yield* sampled).toEqual([])
    })
  )

  it.effect("an erase looks only at the calls that may be the person's, and misses none of those", () =>
    Effect.gen(function* () {
      const { services, use } = yield* open()
      const phone = (party) => ({ metadata: { phone: { party, carrierCallId: "c" } } })
      const hiding = yield* Layer.build(
        Layer.provide(
          Redaction.layer(Redaction.text((text) => text.replace(/\d{7,}/g, "[number]"))),
          Layer.succeedContext(services)
        )
      )
      for (let n = 0; n < 50; n++) yield* use(writeLog(`other${n}`, phone(`+1555000${n}`), ended()))
      yield* use(
        Effect.all([
          writeLog("plain", phone("+15550123"), ended()),
          writeLog("sip", phone("sip:+15550123@example.com"), ended()),
          writeLog("similar", phone("15550123"), ended())
        ])
      )
      yield* Effect.provideContext(
        Effect.all([
          writeLog("hidden", phone("+15550123"), ended()),
          writeLog("account", { metadata: { id: 12345678 } }, ended())
        ]),
        hiding
      )
      yield* use(writeLog("old", { redacted: true, metadata: { id: "[number]" } }, ended()))
      const [store, seen] = [Context.get(services, EventStore), new Set()]
      const watched = {
        ...store,
        list: Stream.die("listed"),
        query: (query) =>
          Effect.tap(store.query(query), ({ sessions }) =>
            Effect.sync(() => sessions.forEach(({ sessionId }) => seen.add(sessionId)))
          )
      }
      const erase = (metadata) =>
        Effect.map(
          Effect.provideService(Retention.erase({ metadata }), EventStore, watched),
          ({ failures, sessionIds }) => [sessionIds.toSorted(), failures.map(({ sessionId }) => sessionId).toSorted()]
        )
      expect(yield* erase({ "phone.party": "+1 555 0123" })).toEqual([["hidden", "plain", "sip"], ["similar"]])
      expect(yield* erase({ id: 12345678 })).toEqual([[], ["account", "old"]])
      expect([seen.size, (yield* use(found({}))).length]).toEqual([6, 53])
    })
  )
})
