import { expect, layer } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Logger, Scope, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { SqlStore } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { duplex } from "../support/files.ts"
import { reasonOf, sessionOn } from "../support/harness.ts"
import { at, pgbouncer, pgClient, postgres, relay, standbyOf } from "../support/postgres.ts"
import { eventually } from "../support/server.ts"

const Server = Context.Service("Server")

const open = Effect.fnUntraced(function* (url, options) {
  const services = yield* Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), pgClient(url, options)))
  const [store, sql] = [Context.get(services, EventStore), Context.get(services, SqlClient.SqlClient)]
  const log = (id = "a") => Stream.runCollect(store.read(id))
  const fillPool = Effect.replicateEffect(sql`SELECT 1 FROM pg_sleep(0.2)`, 10, { concurrency: 10 })
  return { services, store, sql, log, fillPool }
})

/** A store on an empty database, behind a relay. */
const setUp = Effect.gen(function* () {
  const server = yield* Server
  const url = yield* server.database
  const address = yield* relay(server.port)
  const psql = (...statements) => server.psql(url, ...statements)
  const name = new URL(url).pathname.slice(1)
  return { server, url, name, address, psql, ...(yield* open(at(url, address.port))) }
})

const said = (sessionId, sequence, text = "Hi") => ({
  id: `${sessionId}:${sequence}`,
  sessionId,
  sequence,
  recordedAtMs: 1,
  sessionTimeMs: sequence,
  type: "transcript",
  role: "user",
  text
})

const texts = (events) => events.flatMap((event) => event.text ?? [])
const quietly = Effect.provide(Logger.layer([]))

/** Runs the test on a clock that `fastForward` moves, slowly enough for the database to answer. */
const inVirtualTime = (test) =>
  Effect.gen(function* () {
    const breathe = Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 10)))
    const fastForward = (ms) =>
      Effect.replicateEffect(Effect.andThen(TestClock.adjust(250), breathe), ms / 250, { discard: true })
    const until = Effect.fnUntraced(function* (effect) {
      const fiber = yield* Effect.forkChild(effect)
      while (fiber.pollUnsafe() === undefined) yield* fastForward(250)
      return yield* Fiber.join(fiber)
    })
    yield* Effect.scoped(Effect.gen(() => test({ fastForward, until })))
  }).pipe(Effect.provide(TestClock.layer()), quietly)

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })("PostgreSQL", (it) => {
  it.effect.each([undefined, "10 minutes"])(
    "that is away for 3 minutes costs no call or reader, with a timeout of %s",
    (persistenceTimeout) =>
      inVirtualTime(function* ({ fastForward, until }) {
        const { address, log, server, services, store } = yield* setUp
        const limits = { persistenceTimeout, answerTimeout: Infinity, maxReplayEvents: 0 }
        const session = yield* until(sessionOn(services, { limits }))
        yield* session.flush
        address.target = 1
        yield* address.cut
        // By default, a flush and a start give up after ten seconds.
        const patient = persistenceTimeout ? [session.flush, sessionOn(services, { id: "b", limits })] : []
        const waiting = [session.history(), ...patient]
        yield* Effect.forkChild(session.sendText("During"), { startImmediately: true })
        const all = yield* Effect.forkChild(Effect.all(waiting, { concurrency: 3 }))
        expect(yield* until(reasonOf(log("other")))).toBe("Unavailable")
        expect(yield* until(reasonOf(Stream.runCollect(store.list)))).toBe("Unavailable")
        const second = tone(1000, { sampleRate: 8000 })
        const speak = session.sendAudio({ data: second, sampleRate: 8000 })
        yield* Effect.replicateEffect(Effect.andThen(speak, fastForward(1000)), 180)
        address.target = server.port
        yield* until(Effect.all([Fiber.join(all), session.flush, session.close()]))
        expect([(yield* session.awaitEnd).reason, texts(yield* log())]).toEqual(["closed", ["During"]])
        const heard = (yield* log()).flatMap((event) => (event.syntheticSilence ? [] : (event.chunk?.data ?? [])))
        expect(Buffer.concat(heard).equals(Buffer.concat(Array(180).fill(second)))).toBe(true)
      })
  )

  it.effect("whose connections all go silent costs no call, and they leave the pool", () =>
    Effect.gen(function* () {
      const { address, fillPool, log, services } = yield* setUp
      const session = yield* sessionOn(services, { limits: { persistenceTimeout: 4500 } })
      yield* Effect.all([fillPool, address.silence, session.sendText("Hello?"), session.close()])
      expect([(yield* session.awaitEnd).reason, texts(yield* log())]).toEqual(["closed", ["Hello?"]])
      yield* eventually(() => address.silent() === 0)
    }).pipe(quietly)
  )

  it.effect("keeps a quiet call's claim through silence, and lets no claim lapse just after an outage", () =>
    inVirtualTime(function* ({ fastForward, until }) {
      const { address, psql, server, store, url } = yield* setUp
      const other = yield* relay(server.port)
      const sweeper = (yield* open(at(url, other.port))).store
      const sweep = sweeper.takeOver("a", { unlessAlive: true })
      yield* store.create("a")
      yield* address.silence
      yield* until(eventually(Effect.map(psql("SELECT writer_seen_at_ms FROM duplex_sessions"), (ms) => ms > 10_000)))

      address.target = other.target = 1
      yield* Effect.all([address.cut, other.cut, fastForward(35_000)])
      other.target = server.port
      expect(yield* until(reasonOf(sweep))).toBe("WriterAlive")
      expect((yield* until(eventually(Effect.orElseSucceed(sweep, () => undefined)))).epoch).toBe(2)
    })
  )

  it.effect("at its connection limit costs no call, and a busy process leaves connections for others", () =>
    Effect.gen(function* () {
      const server = yield* Server
      const url = yield* server.database
      yield* server.psql(url, "CREATE ROLE few LOGIN CONNECTION LIMIT 5", "GRANT ALL ON SCHEMA public TO few")
      const { services } = yield* open(url.replace("duplex@", "few@"))
      const call = Effect.fnUntraced(function* (id) {
        const session = yield* sessionOn(services, { id })
        yield* Effect.replicateEffect(Effect.andThen(session.sendText("Hi"), session.flush), 3)
        yield* session.close()
      })
      yield* Effect.forEach("abcdefghijklmnop", call, { concurrency: 16 })
      const connections = server.psql(url, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'few'")
      yield* Effect.timeout(eventually(Effect.map(connections, (count) => Number(count) <= 4)), "3 seconds")
    }).pipe(quietly)
  )

  it.effect("that has become read-only is left for the new primary, which gets the commits that it lacks", () =>
    Effect.gen(function* () {
      const { address, fillPool, log, name, psql, server, services, sql, store, url } = yield* setUp
      const [busy, long] = [yield* sessionOn(services), yield* sessionOn(services, { id: "long" })]
      const resumed = yield* Scope.make()
      yield* Effect.scoped(Effect.flatMap(store.create("resumed"), (first) => first.append([said("resumed", 1)])))
      yield* Effect.all([busy.flush, long.flush])
      const standby = yield* standbyOf(server.port)
      yield* standby.promote

      const fresh = yield* sessionOn(services, { id: "fresh" })
      const second = yield* Scope.provide(store.takeOver("resumed"), resumed)
      yield* second.append([said("resumed", 2)])
      for (const session of [busy, fresh]) yield* Effect.andThen(session.sendText("Before"), session.flush)
      for (let n = 0; n < 8; n++) yield* Effect.andThen(long.sendText("x".repeat(300_000)), long.flush)
      yield* psql(`ALTER DATABASE ${name} SET default_transaction_read_only = on`)
      yield* Effect.all([address.cut, Effect.eventually(fillPool)])
      expect(yield* sql`SHOW transaction_read_only`).toEqual([{ transaction_read_only: "on" }])
      address.target = standby.port

      for (const session of [busy, fresh]) {
        yield* Effect.andThen(session.sendText("After"), session.close())
        expect(texts(yield* log(session.id))).toEqual(["Before", "After"])
      }
      yield* Effect.andThen(second.append([said("resumed", 3)]), Scope.close(resumed, Exit.void))
      expect(yield* standby.psql(url, "SELECT epoch, last_sequence FROM duplex_sessions WHERE id = 'resumed'")).toBe(
        "2|3"
      )
      // More was lost than a writer keeps.
      yield* Effect.ignore(long.close())
      expect((yield* long.awaitEnd).error.message).toMatch(/has lost records \d+ to \d+ of the session long/)
      expect(texts(yield* log("long"))).toEqual([])
    }).pipe(quietly)
  )

  it.effect("gets back what it lost of calls that are quiet or over, but not a log that was deleted", () =>
    inVirtualTime(function* ({ fastForward, until }) {
      const { log, psql, store } = yield* setUp
      const write = (id) => Effect.tap(store.create(id), (writer) => writer.append([said(id, 1), said(id, 2)]))
      const [deleted] = yield* Effect.forEach(["deleted", "quiet", "read"], write)
      const claim = psql("SELECT writer FROM duplex_sessions WHERE id = 'over'")
      const writer = yield* Effect.scoped(Effect.andThen(write("over"), claim))
      yield* psql(
        "DELETE FROM duplex_events WHERE sequence = 2 OR session_id = 'deleted'",
        "DELETE FROM duplex_sessions WHERE id = 'deleted'",
        `UPDATE duplex_sessions SET last_sequence = 1, writer = COALESCE(writer, '${writer}')`
      )
      expect(yield* log("read")).toHaveLength(2)
      yield* fastForward(10_000)
      const stored = psql(
        "SELECT string_agg(session_id, ' ' ORDER BY session_id) FROM duplex_events WHERE sequence = 2"
      )
      yield* until(eventually(Effect.map(stored, (ids) => ids === "over quiet read")))
      expect(yield* reasonOf(deleted.append([said("deleted", 3)]))).toBe("TakenOver")
    })
  )

  it.effect("finishes a statement that is slower than a first try may be, and fails at once on a lasting error", () =>
    Effect.gen(function* () {
      const { log, psql, services, store } = yield* setUp
      yield* Effect.scoped(store.create("slow"))
      yield* psql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2.3); RETURN OLD; END'",
        "CREATE TRIGGER slow BEFORE DELETE ON duplex_sessions FOR EACH ROW EXECUTE FUNCTION slow()"
      )
      yield* store.remove("slow")
      expect(yield* reasonOf(log("slow"))).toBe("NotFound")
      const session = yield* sessionOn(services, { limits: { persistenceTimeout: "10 minutes" } })
      yield* Effect.all([session.flush, psql("DROP TABLE duplex_events"), Effect.ignore(session.sendText("Hi"))])
      expect((yield* session.awaitEnd).error.message).toMatch(/duplex_events.* does not exist/)
    }).pipe(quietly)
  )

  it.effect("gets back the last 15 seconds of a call, and no more", () =>
    Effect.gen(function* () {
      const { log, psql, store } = yield* setUp
      const writer = yield* store.create("a")
      const append = (second) =>
        writer.append([{ ...said("a", second, `${second}.`.repeat(3000)), sessionTimeMs: 1000 * second }])
      const loseAfter = (second) =>
        psql(
          `DELETE FROM duplex_events WHERE sequence > ${second}`,
          `UPDATE duplex_sessions SET last_sequence = ${second}`
        )
      for (let second = 1; second <= 60; second++) yield* append(second)
      const before = texts(yield* log())
      yield* Effect.andThen(loseAfter(45), append(61))
      expect(texts(yield* log()).slice(0, 60)).toEqual(before)
      expect(yield* reasonOf(Effect.andThen(loseAfter(40), append(62)))).toBe("Damaged")
    }).pipe(quietly)
  )

  it.effect("that has no room for audio costs a call only that audio", () =>
    Effect.gen(function* () {
      const { log, psql, services } = yield* setUp
      const session = yield* sessionOn(services)
      const speak = Effect.andThen(session.sendAudio(tone(20)), session.flush)
      yield* speak
      yield* psql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$",
        "CREATE TRIGGER no_room BEFORE INSERT ON duplex_events FOR EACH ROW WHEN (NEW.pcm IS NOT NULL) EXECUTE FUNCTION no_room()"
      )
      yield* Effect.all([speak, psql("DROP TRIGGER no_room ON duplex_events"), speak])
      const audio = (yield* log()).flatMap(({ chunk }) => (chunk ? [chunk.lost ?? chunk.data.length] : []))
      expect(audio).toEqual([960, "not_stored", 960])
    }).pipe(quietly)
  )

  it.effect("gives back large records and pages, and the records before damage", () =>
    Effect.gen(function* () {
      const { log, psql, store } = yield* setUp
      const data = Buffer.alloc(17e6, tone(7))
      const chunk = { streamId: "s", sequence: 0, encoding: "pcm_s16le", sampleRate: 8000, channels: 1, startSample: 0 }
      const audio = {
        ...said("a", 7),
        text: undefined,
        role: undefined,
        type: "audio.input",
        chunk: { ...chunk, byteLength: data.length }
      }
      const words = ["é€🎉\0\ud800".repeat(850_000), ...Array(4).fill("x".repeat(3e6)), "\0"]
      const writer = yield* store.create("a")
      yield* writer.append(words.map((text, index) => said("a", index + 1, text)))
      yield* writer.append([{ ...audio, chunk: { ...audio.chunk, data: data.toString("base64") } }])
      const events = yield* log()
      expect(texts(events).map((text, index) => text === words[index])).toEqual(Array(6).fill(true))
      expect(data.equals(events[6].chunk.data)).toBe(true)

      yield* (yield* store.create("b")).append([1, 2, 3, 4].map((sequence) => said("b", sequence)))
      for (const [damage, count] of [
        ["DELETE FROM duplex_events WHERE sequence = 4", 3],
        ["UPDATE duplex_events SET record = '{' WHERE sequence = 3", 2]
      ]) {
        const seen = []
        yield* psql(damage)
        const reading = Stream.runForEach(store.read("b"), (event) => Effect.sync(() => seen.push(event)))
        expect([yield* reasonOf(reading), seen.length]).toEqual(["Damaged", count])
      }
    })
  )

  it.effect("fails its check while it is down, silent, read-only or full, and keeps nothing of it", () =>
    Effect.gen(function* () {
      const { address, name, psql, server, store } = yield* setUp
      const failure = Effect.map(Effect.flip(store.check), ({ message }) => message)
      const recovers = Effect.eventually(store.check)
      yield* store.check

      address.isSilent = true
      expect(yield* Effect.andThen(address.silence, failure)).toMatch(/no answer/)
      Object.assign(address, { isSilent: false, target: 1 })
      expect(yield* Effect.andThen(address.cut, failure)).toMatch(/^The database failed/)
      address.target = server.port
      yield* recovers

      const setReadOnly = (value) =>
        psql(
          "SET default_transaction_read_only = off",
          `ALTER DATABASE ${name} SET default_transaction_read_only = ${value}`
        )
      expect((yield* Effect.all([setReadOnly("on"), address.cut, failure]))[2]).toMatch(/read-only/)
      yield* Effect.andThen(setReadOnly("off"), recovers)
      yield* psql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$",
        "CREATE TRIGGER no_room BEFORE INSERT ON duplex_events FOR EACH ROW EXECUTE FUNCTION no_room()"
      )
      expect(yield* failure).toMatch(/disk_full/)
      expect(yield* psql("SELECT count(*) FROM duplex_sessions", "SELECT count(*) FROM duplex_events")).toBe("0\n0")
    })
  )

  it.effect("serves the library and the commands through PgBouncer in transaction mode", () =>
    Effect.gen(function* () {
      const server = yield* Server
      const url = at(yield* server.database, yield* pgbouncer(server.port))
      const { fillPool, log, services, store } = yield* open(url)
      yield* fillPool
      for (const id of "abc") {
        const session = yield* sessionOn(services, { id })
        yield* Effect.all([session.sendText("Hi"), session.close(), store.check, store.strip(id)])
        expect(texts(yield* log(id))).toEqual(["Hi"])
      }
      expect((yield* duplex(["delete", "a", "--store", url])).code).toBe(0)
      expect(yield* reasonOf(log())).toBe("NotFound")
    })
  )
})
