// Audio that moves from PostgreSQL to SeaweedFS.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Random, Redacted, References, Schedule, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { G711 } from "effect-duplex/audio"
import { LogFormat } from "effect-duplex/protocol"
import { SqlStore } from "effect-duplex/stores"
import { storeConformance } from "effect-duplex/testkit"
import { SqlClient } from "effect/sql"
import wavefile from "wavefile"
import { background, duplex, tempDirectory } from "../support/files.ts"
import { reasonOf } from "../support/harness.ts"
import { at, pgClient, postgres, relay } from "../support/postgres.ts"
import { chunk, ended, log, said, started } from "../support/records.ts"
import { seaweed } from "../support/seaweed.ts"

const Servers = Context.Service("Servers")
const servers = Effect.all({ pg: postgres, s3: seaweed }, { concurrency: 2 })

const database = Effect.flatMap(Effect.service(Servers), ({ pg }) => pg.database)
const folder = Effect.map(Effect.service(Servers), ({ s3 }) => s3.folder())

const open = Effect.fnUntraced(function* (url, moves) {
  const services = yield* Layer.build(
    Layer.provideMerge(Layer.fresh(SqlStore.layer), [pgClient(url), SqlStore.layerDense(moves)])
  ).pipe(Effect.provideService(References.MinimumLogLevel, "Error"))
  const [store, sql] = [Context.get(services, EventStore), Context.get(services, SqlClient.SqlClient)]
  const count = (from) => Effect.map(sql.unsafe(`SELECT count(*)::integer FROM ${from}`), ([row]) => row.count)
  return { services, store, sql, count, read: (options, id = "a") => Stream.runCollect(store.read(id, options)) }
})

const until = (effect, holds) =>
  Effect.timeout(Effect.repeat(effect, { until: holds, schedule: Schedule.spaced(20) }), "30 seconds")

const inDatabase = "duplex_events WHERE pcm IS NOT NULL"
const moved = (opened) => until(opened.count(inDatabase), (left) => left === 0)

/** A call whose caller is in µ-law, with pieces of odd sizes and some without samples. */
const callOf = Effect.fnUntraced(function* (frames) {
  const steps = [started]
  for (let n = 0; n < frames; n++) {
    for (const type of ["audio.input", "audio.output"]) {
      const odd = yield* Random.nextIntBetween(0, 60)
      const samples = Int16Array.from({ length: odd === 1 ? 7 : 480 }, (_, i) => 9000 * Math.sin((n * 480 + i) / 40))
      if (odd === 2) samples.set([32_767, -32_768, 32_767, 0, -32_768])
      const [pcm, law] = [new Uint8Array(samples.buffer), type === "audio.input" ? "mulaw" : undefined]
      const more = {
        law,
        sequence: n,
        byteLength: samples.byteLength,
        audible: odd === 3 ? undefined : odd % 7 !== 0,
        data: odd === 4 ? undefined : Buffer.from(law ? G711.encode(law, pcm) : pcm).toString("base64")
      }
      steps.push(n * 20 + (odd === 5 ? 0.1 : 0), {
        type,
        chunk: chunk(odd === 6 ? "other" : type, 20, n * 20, more),
        ...(odd === 8 && { correlationId: "c" }),
        ...(odd === 9 && type === "audio.input" && { syntheticSilence: true })
      })
    }
    if (n % 50 === 0) steps.push(said("user", `Blåbær \0 ${n}`))
  }
  const later = { type: "of.a.later.release", chunk: { data: true } }
  return JSON.parse(JSON.stringify(log(...steps, later, said("user", "x".repeat(1_100_000)), ended)))
}, Random.withSeed(1))

const write = (writer, records) =>
  Effect.forEach(
    Array.from({ length: Math.ceil(records.length / 100) }, (_, n) => records.slice(100 * n, 100 * n + 100)),
    writer.append
  )

const record = (store, records) => Effect.scoped(Effect.flatMap(store.create("a"), (writer) => write(writer, records)))

/** As text, since comparing so many bytes one by one is slow. */
const textOf = (events) =>
  events.map((event) => {
    const data = event.chunk?.data && Buffer.from(event.chunk.data).toString("base64")
    return [event.chunk ? { ...event, chunk: { ...event.chunk, data: undefined } } : event, data]
  })
const bytesOf = Effect.fnUntraced(function* ({ url }) {
  const response = yield* (yield* Servers).s3.ask(url)
  return new Uint8Array(yield* Effect.promise(() => response.arrayBuffer()))
})
const expected = (records) => textOf(records.map((each) => LogFormat.decode(each).success))

layer(Layer.effect(Servers, servers), { excludeTestServices: true, timeout: "2 minutes" })("a bucket", (it) => {
  for (const check of storeConformance) {
    it.effect(check.name, () =>
      Effect.gen(function* () {
        const { services } = yield* open(yield* database, { bucket: (yield* folder).options, moveAfter: 5 })
        yield* Effect.provideContext(check.run, services)
      })
    )
  }

  it.effect("gets each side as a WAV file that another program reads, in the form that it came in", () =>
    Effect.gen(function* () {
      const [url, records, { objects, options }] = [yield* database, yield* callOf(100), yield* folder]
      const opened = yield* open(url, { bucket: options, moveAfter: 20 })
      yield* Effect.andThen(record(opened.store, records), moved(opened))
      const [agent, caller] = yield* objects
      expect(caller.url).toMatch(/\/a\.caller\.2\.\w+\.wav$/)
      for (const [object, type, bitDepth] of [
        [caller, "audio.input", "8m"],
        [agent, "audio.output", "16"]
      ]) {
        const wav = new wavefile.WaveFile(yield* bytesOf(object))
        const chunks = records.filter((each) => each.type === type).map((each) => each.chunk)
        const sent = Buffer.concat(chunks.map(({ data = "" }) => Buffer.from(data, "base64")))
        expect([wav.bitDepth, wav.fmt.sampleRate, sent.equals(wav.data.samples)]).toEqual([
          bitDepth,
          chunks[0].sampleRate,
          true
        ])
      }
    })
  )

  for (const name of ["strip", "remove"]) {
    it.effect(`moves audio, reads it back, and takes it out of the bucket at a ${name}`, () =>
      Effect.gen(function* () {
        const [url, records, { objects, options }] = [yield* database, yield* callOf(1000), yield* folder]
        const plain = yield* open(url)
        yield* record(plain.store, records)
        const opened = yield* open(url, { bucket: options, moveAfter: 20 })
        yield* moved(opened)
        expect(textOf(yield* opened.read())).toEqual(expected(records))
        expect(textOf(yield* opened.read({ afterSequence: 1500 }))).toEqual(expected(records.slice(1500)))
        expect(yield* objects).toHaveLength(2)

        expect(yield* plain.read({ pcm: false })).toHaveLength(records.length)
        expect((yield* Effect.flip(plain.read())).message).toMatch(/in a bucket, and this store was not given one/)

        yield* opened.store[name]("a")
        expect([yield* objects, yield* opened.count("duplex_unused_objects")]).toEqual([[], 0])
        if (name === "remove") expect(yield* opened.count("duplex_events")).toBe(0)
        else expect(textOf(yield* plain.read()).map(([, data]) => data)).toEqual(records.map(() => undefined))
      })
    )
  }

  it.effect("goes on while the bucket is down, and moves and deletes once it is back", () =>
    Effect.gen(function* () {
      const [url, records, { objects, options }] = [yield* database, yield* callOf(100), yield* folder]
      const { port } = (yield* Servers).s3
      const way = yield* relay(1)
      const { count, read, store } = yield* open(url, {
        bucket: { ...options, url: at(options.url, way.port) },
        moveAfter: 20
      })
      way.isSilent = true
      yield* record(store, records)
      yield* until(count("duplex_unused_objects"), (tries) => tries > 0)
      expect(textOf(yield* read())).toEqual(expected(records))
      Object.assign(way, { target: port, isSilent: false })
      yield* until(
        Effect.andThen(
          Effect.when(
            way.cut,
            Effect.sync(() => way.silent() > 0)
          ),
          count(inDatabase)
        ),
        (left) => left === 0
      )
      expect(textOf(yield* read())).toEqual(expected(records))

      const plain = yield* open(url)
      expect((yield* Effect.flip(plain.store.remove("a"))).message).toMatch(/but its bucket does/)
      yield* until(objects, (left) => left.length === 0)
      expect(yield* reasonOf(store.remove("a"))).toBe("NotFound")
    })
  )

  it.effect("names a wrong key without showing it, and loses only the audio that an object has lost", () =>
    Effect.gen(function* () {
      const [url, { objects, options }, { s3 }] = [yield* database, yield* folder, yield* Servers]
      const opened = yield* open(url, { bucket: options, moveAfter: 20 })
      yield* record(opened.store, yield* callOf(100))
      yield* moved(opened)
      const wrong = yield* open(url, { bucket: { ...options, secretAccessKey: Redacted.make("wrong") } })
      expect((yield* Effect.flip(wrong.read())).message).toBe(
        "The audio's bucket failed: it answered 403 SignatureDoesNotMatch"
      )

      const [[agent], whole] = [yield* objects, textOf(yield* opened.read())]
      const pieces = whole.filter(([{ type }, data]) => type === "audio.output" && data)
      const losses = Effect.map(opened.read(), (events) => {
        const isKept = (_, index) => events[index].chunk?.lost === undefined
        expect(textOf(events).filter(isKept)).toEqual(whole.filter(isKept))
        return events.flatMap((event) => event.chunk?.lost ?? [])
      })
      const body = yield* bytesOf(agent)
      body[body.length >> 1] ^= 1
      yield* s3.ask(agent.url, { method: "PUT", body })
      expect(yield* losses).toEqual(["damaged"])
      yield* s3.ask(agent.url, { method: "PUT", body: body.subarray(0, -2) })
      expect(yield* losses).toEqual(["damaged", "damaged"])
      yield* s3.ask(agent.url, { method: "PUT", body: body.subarray(0, 10) })
      expect(yield* losses).toEqual(pieces.map(() => "damaged"))
      yield* s3.ask(agent.url, { method: "DELETE" })
      expect(yield* losses).toEqual(pieces.map(() => "missing"))
    })
  )

  it.effect("loses nothing and leaves no object behind when a server is killed in the middle of a move", () =>
    Effect.gen(function* () {
      const [url, records, { objects, options }] = [yield* database, yield* callOf(200), yield* folder]
      const opened = yield* open(url)
      yield* record(opened.store, records)
      const script = `import { Effect, Layer, Redacted } from "effect"
        import { PgClient } from "@effect/sql-pg"
        import { SqlStore } from "effect-duplex/stores"
        const bucket = { ...${JSON.stringify(options)}, secretAccessKey: Redacted.make("${Redacted.value(options.secretAccessKey)}") }
        const beneath = [PgClient.layer({ url: Redacted.make("${url}") }), SqlStore.layerDense({ bucket, moveAfter: 10 })]
        Effect.runFork(Layer.launch(Layer.provide(SqlStore.layer, beneath)))`
      // The lock holds the mover between its object and its commit.
      yield* Effect.gen(function* () {
        yield* opened.sql`SELECT 1 FROM duplex_events WHERE sequence > 200 FOR UPDATE`
        const mover = yield* background(["--input-type=module", "-e", script])
        yield* until(opened.count("pg_locks WHERE NOT granted"), (waiting) => waiting > 0)
        mover.child.kill("SIGKILL")
        yield* mover.exit
      }).pipe(opened.sql.withTransaction)
      const left = yield* objects
      expect([left.length, textOf(yield* opened.read())]).toEqual([1, expected(records)])

      // As it would be six minutes later.
      yield* opened.sql`UPDATE duplex_moves SET held_until_ms = held_until_ms - 360000`
      yield* opened.sql`UPDATE duplex_unused_objects SET due_at_ms = due_at_ms - 360000`
      const next = yield* open(url, { bucket: options, moveAfter: 20 })
      yield* moved(next)
      expect(textOf(yield* next.read())).toEqual(expected(records))
      expect((yield* objects).map((object) => object.url === left[0].url)).toEqual([false, false])
    })
  )

  it.effect("serves the command line from the environment", () =>
    Effect.gen(function* () {
      const [url, { objects, options }, cwd] = [yield* database, yield* folder, yield* tempDirectory]
      const env = {
        DUPLEX_BUCKET_URL: options.url,
        AWS_ACCESS_KEY_ID: options.accessKeyId,
        AWS_SECRET_ACCESS_KEY: Redacted.value(options.secretAccessKey)
      }
      const run = (...args) =>
        Effect.tap(duplex([...args, "--store", url], { cwd, env }), ({ code, stderr }) =>
          Effect.sync(() => expect(code, stderr).toBe(0))
        )
      yield* run("run", "--text", "Hello", "--quiet-ms", "200", "--session-id", "a", "--metadata", '{"who":"x"}')
      yield* run("export", "a", "--wav", "before.wav")
      const opened = yield* open(url, { bucket: options, moveAfter: 20 })
      yield* moved(opened)
      yield* run("export", "a", "--wav", "after.wav")
      const [before, after] = ["before.wav", "after.wav"].map((name) => readFileSync(join(cwd, name)))
      expect([before.length > 10_000, before.equals(after), (yield* objects).length > 0]).toEqual([true, true, true])
      yield* run("erase", "--where", "who=x", "--yes")
      expect(yield* objects).toEqual([])
    })
  )
})
