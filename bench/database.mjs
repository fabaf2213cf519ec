// node bench/database.mjs POSTGRES_URL, with DUPLEX_BUCKET_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY set.
// What calls leave in PostgreSQL, in each layout. It makes databases of its own, and drops them and their audio.
import { setTimeout as sleep } from "node:timers/promises"
import pg from "pg"
import { load } from "./project.mjs"
import { measure, printTable } from "./rig.mjs"

const { Effect, Layer, Redacted, Stream } = await load("effect")
const { EventStore } = await load("effect-duplex")
const { SqlStore } = await load("effect-duplex/stores")
const { PgClient } = await load("@effect/sql-pg")

const [sessions, warmup, seconds] = [20, 25, 5]
const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secret, DUPLEX_BUCKET_URL: bucketUrl } = process.env
const bucket = { url: bucketUrl, accessKeyId, secretAccessKey: Redacted.make(secret) }
const admin = new pg.Pool({ connectionString: process.argv[2] })
const lines = []

for (const layout of ["rows", "dense"]) {
  const name = `duplex_bench_${layout}_${process.pid}`
  const store = Object.assign(new URL(process.argv[2]), { pathname: name }).href
  await admin.query(`CREATE DATABASE ${name}`)
  const { cpuMs, latencyP99Ms, logged } = measure("effect-duplex", { store, layout, sessions, warmup, seconds })
  if (!logged) throw new Error("A frame is missing from the log")
  const database = new pg.Pool({ connectionString: store })
  const number = async (query) => Number(Object.values((await database.query(query)).rows[0])[0])
  const tables = ["duplex_events", ...(layout === "dense" ? ["duplex_packs"] : [])]
  const callSeconds = sessions * (warmup + seconds)

  const stored = async () => {
    await database.query("VACUUM FULL")
    const rows = await number(`SELECT ${tables.map((table) => `(SELECT count(*) FROM ${table})`).join(" + ")}`)
    const bytes = await number(`SELECT ${tables.map((table) => `pg_total_relation_size('${table}')`).join(" + ")}`)
    return [(rows / callSeconds).toFixed(1), ((bytes * 3600) / callSeconds / 1e6).toFixed(1)]
  }
  lines.push([layout, ...(await stored()), cpuMs, latencyP99Ms])

  if (layout === "dense") {
    const beneath = [PgClient.layer({ url: Redacted.make(store) }), SqlStore.layerDense({ bucket, moveAfter: 100 })]
    await EventStore.use((logs) =>
      Effect.promise(async () => {
        while ((await number("SELECT count(*) FROM duplex_packs WHERE pcm IS NOT NULL")) > 0) await sleep(200)
        lines.push(["dense, with the audio in a bucket", ...(await stored()), "", ""])
      }).pipe(Effect.andThen(Stream.runForEach(logs.list, ({ sessionId }) => logs.remove(sessionId))))
    ).pipe(Effect.provide(Layer.provide(SqlStore.layer, beneath)), Effect.runPromise)
  }
  await database.end()
  await admin.query(`DROP DATABASE ${name} WITH (FORCE)`)
}
await admin.end()
printTable(["layout", "rows per call-second", "MB per call-hour", "CPU ms per call-second", "output p99, ms"], lines)
