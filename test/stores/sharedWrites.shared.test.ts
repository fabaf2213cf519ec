// A busy process writes the batches of many calls in one statement.
import { expect, layer } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Logger, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { SqlStore } from "effect-duplex/stores"
import { SqlClient } from "effect/sql"
import { TestClock } from "effect/testing"
import { sessionOn } from "../support/harness.ts"
import { at, pgClient, postgres, relay, standbyOf } from "../support/postgres.ts"

const Server = Context.Service("Server")

const texts = (events) => events.flatMap((event) => event.text ?? [])
const frameOf = (call, n) => Buffer.alloc(960 * (1 + (call % 3)), `${call}/${n}.`)

const twelveCalls = Effect.gen(function* () {
  const server = yield* Server
  const [url, address] = [yield* server.database, yield* relay(server.port)]
  const beneath = pgClient(at(url, address.port))
  const services = yield* Layer.build(Layer.provideMerge(Layer.fresh(SqlStore.layer), beneath))
  const [store, sql] = [Context.get(services, EventStore), Context.get(services, SqlClient.SqlClient)]
  const calls = yield* Effect.forEach("abcdefghijkl", (id) => sessionOn(services, { id }))
  const all = (act) => Effect.forEach(calls, act, { concurrency: "unbounded" })
  yield* all((call) => call.flush)
  const log = ({ id }) => Stream.runCollect(store.read(id, { pcm: true }))
  const heard = (call) =>
    Effect.map(log(call), (events) => Buffer.concat(events.flatMap((event) => event.chunk?.data ?? [])))
  return { server, url, address, store, sql, calls, all, log, heard }
})

const say = (call, text) => Effect.andThen(call.sendText(text), call.flush)
const quietly = Effect.provide(Logger.layer([]))

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })("shared writes", (it) => {
  it.effect("gives each call its own words and samples back, from shared transactions", () =>
    Effect.gen(function* () {
      const { all, heard, log, sql } = yield* twelveCalls
      const words = (index) => `"Blåbær"\n\\ {${index}}, \0`
      yield* all((call, index) => Effect.andThen(call.sendAudio(frameOf(index, 0)), say(call, words(index))))
      yield* all(
        Effect.fnUntraced(function* (call, index) {
          expect(texts(yield* log(call))).toEqual([words(index)])
          expect((yield* heard(call)).equals(frameOf(index, 0))).toBe(true)
        })
      )
      const [most] = yield* sql.unsafe(
        `SELECT count(DISTINCT session_id)::integer AS calls FROM duplex_events GROUP BY xmin::text ORDER BY 1 DESC LIMIT 1`
      )
      expect(most.calls).toBeGreaterThan(5)
    })
  )

  it.effect("gathers what nobody waits on, and writes at once for a flush", () =>
    Effect.gen(function* () {
      const { calls, log } = yield* twelveCalls
      const [one, other] = calls
      yield* Effect.andThen(one.sendText("Later"), TestClock.withLive(Effect.sleep(200)))
      expect(texts(yield* log(one))).toEqual([])
      yield* say(other, "Now")
      expect([texts(yield* log(one)), texts(yield* log(other))]).toEqual([["Later"], ["Now"]])
    }).pipe(Effect.scoped, Effect.provide(TestClock.layer()))
  )

  it.effect("lets neither a locked log nor one that was taken over hold up the others", () =>
    Effect.gen(function* () {
      const { calls, log, sql, store } = yield* twelveCalls
      const [locked, taken, ...others] = calls
      const [held, released] = [Deferred.makeUnsafe(), Deferred.makeUnsafe()]
      yield* sql`SELECT 1 FROM duplex_sessions WHERE id = 'a' FOR UPDATE`.pipe(
        Effect.andThen(Deferred.succeed(held, true)),
        Effect.andThen(Deferred.await(released)),
        sql.withTransaction,
        Effect.forkChild
      )
      yield* Effect.andThen(Deferred.await(held), store.takeOver(taken.id))
      const waiting = yield* Effect.forkChild(say(locked, "Hi"), { startImmediately: true })
      yield* Effect.forkChild(say(taken, "Hi"), { startImmediately: true })
      yield* Effect.forEach(others, (call) => say(call, "Hi"), { concurrency: "unbounded" })
      yield* Effect.forEach(others, (call) => say(call, "Again"), { concurrency: "unbounded" })
      const [last] = yield* sql.unsafe(
        `SELECT count(DISTINCT session_id)::integer AS calls FROM duplex_events WHERE record
            LIKE '%Again%' GROUP BY xmin::text ORDER BY 1 DESC LIMIT 1`
      )
      expect(last.calls).toBeGreaterThan(4)
      expect([(yield* taken.awaitEnd).reason, texts(yield* log(taken))]).toEqual(["taken_over", []])
      yield* Effect.andThen(Deferred.succeed(released, true), Fiber.join(waiting))
      expect(texts(yield* log(locked))).toEqual(["Hi"])
    }).pipe(quietly)
  )

  it.effect("lets a record that the database refuses fail no other call's", () =>
    Effect.gen(function* () {
      const { all, log, sql } = yield* twelveCalls
      yield* sql`ALTER TABLE duplex_events ADD CHECK (session_id <> 'a') NOT VALID`
      yield* all((call) => (call.id === "a" ? call.sendText("Hi") : say(call, "Hi")))
      expect(yield* all((call) => Effect.map(log(call), texts))).toEqual([[], ...Array(11).fill(["Hi"])])
    }).pipe(quietly)
  )

  it.effect("loses no call when the connections go silent", () =>
    Effect.gen(function* () {
      const { address, all, log } = yield* twelveCalls
      yield* address.silence
      yield* all((call) => say(call, "Hello?"))
      expect(yield* all((call) => Effect.map(log(call), texts))).toEqual(Array(12).fill(["Hello?"]))
    }).pipe(quietly)
  )

  it.effect("gives a standby that was behind the samples that it lacks, also after the kept ones have wrapped", () =>
    Effect.gen(function* () {
      const { address, all, calls, heard, server } = yield* twelveCalls
      const [call, sent] = [calls[0], []]
      const speak = Effect.fnUntraced(function* (batches) {
        for (let n = 0; n < batches; n++) {
          sent.push(Buffer.alloc(90_000, `${sent.length}.`))
          yield* Effect.andThen(call.sendAudio(sent.at(-1)), call.flush)
        }
      })
      yield* speak(15)
      const standby = yield* standbyOf(server.port)
      yield* standby.promote
      yield* speak(21)
      address.target = standby.port
      yield* address.cut
      yield* all((each) => say(each, "After"))
      expect((yield* heard(call)).equals(Buffer.concat(sent))).toBe(true)
    }).pipe(quietly)
  )
})
