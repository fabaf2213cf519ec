// node bench/database.mjs POSTGRES_URL, with DUPLEX_BUCKET_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY set.
// What bridged calls cost PostgreSQL, in each layout. It makes databases of its own, and drops them and their audio.
// It reads the server's CPU time from /proc, so it needs a superuser of an otherwise idle server on Linux.
import { setTimeout as sleep } from "node:timers/promises"
import pg from "pg"
import { load } from "./project.mjs"
import { measure, printTable, serveFlag } from "./rig.mjs"

const { Effect, Layer, Redacted, Stream } = await load("effect")
const { EventStore } = await load("effect-duplex")
const { SqlStore } = await load("effect-duplex/stores")
const { PgClient } = await load("@effect/sql-pg")

const [sessions, warmup, seconds] = [40, 25, 35]
const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secret, DUPLEX_BUCKET_URL: bucketUrl } = process.env
const bucket = { url: bucketUrl, accessKeyId, secretAccessKey: Redacted.make(secret) }
const admin = new pg.Pool({ connectionString: process.argv[2] })
const lines = []
const callSeconds = sessions * (warmup + seconds)
const perSecond = (count) => (count / callSeconds).toFixed(1)
const mbPerHour = (bytes) => perSecond((bytes * 3600) / 1e6)

/** The server's totals so far. Its first process has the CPU time of those that have ended. */
async function totals() {
  await sleep(3000) // A process that is ending is in neither count.
  const { rows } = await admin.query(`
    WITH processes AS (
      SELECT pid FROM pg_stat_activity UNION SELECT split_part(pg_read_file('/proc/self/stat'), ' ', 4)::int
    )
    SELECT pg_current_wal_lsn() - '0/0' AS wal, txid_current() AS commits, sum(ticks::int) * 10 AS cpu
    FROM processes, unnest((string_to_array(pg_read_file('/proc/' || pid || '/stat', 0, 1000, true), ' '))[14:17]) AS ticks`)
  return rows[0]
}

for (const layout of ["rows", "dense"]) {
  const name = `duplex_bench_${layout}_${process.pid}`
  const store = Object.assign(new URL(process.argv[2]), { pathname: name }).href
  await admin.query(`CREATE DATABASE ${name}`)
  const before = await totals()
  const calls = { path: "bridge", node: serveFlag, sessions, warmup, seconds }
  const { cpuMs, logged } = measure("effect-duplex", { ...calls, store, layout })
  const after = await totals()
  const spent = (name) => after[name] - before[name]
  if (!logged) throw new Error("A frame is missing from the log")
  const database = new pg.Pool({ connectionString: store })
  const number = async (query) => Number(Object.values((await database.query(query)).rows[0])[0])
  const tables = ["duplex_events", ...(layout === "dense" ? ["duplex_packs"] : [])]

  const stored = async () => {
    await database.query("VACUUM FULL")
    const rows = await number(`SELECT ${tables.map((table) => `(SELECT count(*) FROM ${table})`).join(" + ")}`)
    const bytes = await number(`SELECT ${tables.map((table) => `pg_total_relation_size('${table}')`).join(" + ")}`)
    return [perSecond(rows), mbPerHour(bytes)]
  }
  const work = [mbPerHour(spent("wal")), perSecond(spent("commits")), perSecond(spent("cpu")), cpuMs]
  lines.push([layout, ...(await stored()), ...work])

  if (layout === "dense") {
    const beneath = [PgClient.layer({ url: Redacted.make(store) }), SqlStore.layerDense({ bucket, moveAfter: 100 })]
    await EventStore.use((logs) =>
      Effect.promise(async () => {
        while ((await number("SELECT count(*) FROM duplex_packs WHERE pcm IS NOT NULL")) > 0) await sleep(200)
        lines.push(["dense, with the audio in a bucket", ...(await stored())])
      }).pipe(Effect.andThen(Stream.runForEach(logs.list, ({ sessionId }) => logs.remove(sessionId))))
    ).pipe(Effect.provide(Layer.provide(SqlStore.layer, beneath)), Effect.runPromise)
  }
  await database.end()
  await admin.query(`DROP DATABASE ${name} WITH (FORCE)`)
}
await admin.end()
printTable(
  ["for one call", "rows a second", "MB an hour", "WAL MB an hour", "commits a second", "its CPU, ms a second", "ours"],
  lines
)
