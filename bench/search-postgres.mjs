// node bench/search-postgres.mjs [--calls 100000] [--runs 15] [--url postgres://…]
// How long a filtered page of 25 takes on PostgreSQL, and how long it takes to index calls that were stored before the
// index. It starts a server of its own unless --url names an empty database. Calls already there are used as they are.
import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { chmodSync, readdirSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { load } from "./project.mjs"
import { capabilities, printTable, tempFolder } from "./rig.mjs"

const { Effect, Layer, Redacted } = await load("effect")
const { SqlClient } = await load("effect/sql")
const { PgClient } = await load("@effect/sql-pg")
const { Search, SqlStore } = await load("effect-duplex/stores")

const text = { type: "string" }
const { values } = parseArgs({ options: { calls: text, runs: text, url: text } })
const [calls, runs] = [Number(values.calls ?? 100_000), Number(values.runs ?? 15)]
if (![calls, runs].every((count) => Number.isInteger(count) && count > 0)) {
  throw new Error("--calls and --runs take a whole number above 0")
}

const ownServer = Effect.gen(function* () {
  const bin = process.env.POSTGRES_BIN ?? join("/usr/lib/postgresql", readdirSync("/usr/lib/postgresql").at(-1), "bin")
  // PostgreSQL refuses to run as root.
  const asUser = process.getuid() === 0 ? ["runuser", "-u", "postgres", "--"] : []
  const run = (program, ...args) => {
    const [command, ...rest] = [...asUser, join(bin, program), ...args]
    execFileSync(command, rest, { cwd: "/", stdio: "ignore" })
  }
  const probe = createServer().listen(0, "127.0.0.1")
  yield* Effect.promise(() => once(probe, "listening"))
  const { port } = probe.address()
  yield* Effect.promise(() => once(probe.close(), "close"))
  const folder = tempFolder()
  chmodSync(folder, 0o777)
  const data = join(folder, "data")
  run("initdb", "-D", data, "-U", "duplex", "-A", "trust", "-E", "UTF8", "--no-sync")
  run("pg_ctl", "start", "-w", "-D", data, "-o", `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`)
  yield* Effect.addFinalizer(() => Effect.sync(() => run("pg_ctl", "stop", "-w", "-D", data, "-m", "immediate")))
  return `postgres://duplex@127.0.0.1:${port}/postgres`
})

// Made-up words, drawn by Zipf's law as those of a language are. The same calls come out on every run.
let state = 1
const random = () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32
const pick = (items) => items[Math.floor(random() * items.length)]
const syllable = () => pick("ttnnsshrrdlcmwfgypbvk") + pick("eeeaaooiiu") + pick(["", "", "", "n", "r", "s", "t"])
const vocabulary = Array.from({ length: 20_000 }, (_, rank) =>
  Array.from({ length: rank < 50 ? 1 : rank < 1000 ? 2 : 3 }, syllable).join("")
)
const sentence = () =>
  Array.from({ length: 10 }, () => vocabulary[Math.floor(vocabulary.length ** random()) - 1]).join(" ")

const firstMs = Date.UTC(2026, 0, 1)
const startOf = (n) => firstMs + n * 60_000
const idOf = (n) => `call-${n}`
const live = Math.min(200, Math.floor(calls / 10))

/** Twenty messages of ten words. The newest calls have not ended. */
const recordsOf = (n) => {
  const metadata = { customer: { id: n % 20_011 }, plan: n < calls / 2 ? "legacy" : "current" }
  const said = (words, turn = 0) => ({ type: "transcript", role: turn % 2 === 0 ? "user" : "assistant", text: words })
  const tool = { type: "tool.requested", call: { callId: "c", name: n % 997 === 0 ? "refund" : "book", arguments: {} } }
  return [
    {
      type: "session.started",
      formatVersion: 1,
      provider: "bench",
      tools: [],
      capabilities,
      metadata: n % 1000 === 1 ? { ...metadata, replayOf: idOf(n - 1) } : metadata
    },
    ...Array.from({ length: 20 }, (_, turn) => said(sentence(), turn)),
    ...(n % 5003 === 7 ? [said("Привет, 予約したいです, 100%")] : []),
    tool,
    ...(n < calls - live
      ? [{ type: "session.ended", reason: n % 100 === 0 ? "provider_error" : "closed", by: "host" }]
      : [])
  ].map((body, at) => ({
    id: `${idOf(n)}:${at + 1}`,
    sessionId: idOf(n),
    sequence: at + 1,
    recordedAtMs: startOf(n) + at,
    sessionTimeMs: at,
    ...body
  }))
}

/** Straight into the tables, so that all of them wait to be indexed. */
const fill = Effect.fnUntraced(function* (sql) {
  for (let from = 0; from < calls; from += 500) {
    const logs = Array.from({ length: Math.min(500, calls - from) }, (_, at) => recordsOf(from + at))
    const sessions = logs.map((log) => ({
      id: log[0].sessionId,
      epoch: 1,
      writer_seen_at_ms: 0,
      last_sequence: log.length,
      provider: "bench",
      started_at_ms: log[0].recordedAtMs,
      duration_ms: log.length - 1,
      end_reason: log.at(-1).reason ?? null
    }))
    const events = logs.flat()
    const column = (of) => events.map(of)
    yield* sql`INSERT INTO duplex_sessions ${sql.insert(sessions)}`
    yield* sql`INSERT INTO duplex_events (session_id, sequence, type, record)
      SELECT * FROM unnest(${column((e) => e.sessionId)}::text[], ${column((e) => e.sequence)}::integer[],
        ${column((e) => e.type)}::text[], ${column((e) => JSON.stringify(e))}::text[])`
  }
  yield* sql`DELETE FROM duplex_events WHERE sequence = 5 AND session_id LIKE '%0003'`
  // All but one call in a thousand have had their summary.
  yield* sql`INSERT INTO duplex_notes SELECT id, '"summary"', 1,
      '{"note":{"name":"summary","version":1,"attempts":1,"value":{"outcome":"' || right(id, 2) || '"}}}'
    FROM duplex_sessions WHERE end_reason IS NOT NULL AND id NOT LIKE '%500'`
  yield* sql`ANALYZE duplex_sessions, duplex_events, duplex_notes`
})

const deep = { startedAtMs: startOf(Math.floor(calls / 10)), sessionId: "" }
const filters = {
  "no filter": {},
  "a deep page": { after: deep },
  "one day": { sinceMs: deep.startedAtMs, untilMs: deep.startedAtMs + 86_400_000 },
  "a common tool": { tool: "book" },
  "a rare tool": { tool: "refund" },
  "one customer": { metadata: { "customer.id": 77 } },
  "a value of the older half": { metadata: { plan: "legacy" } },
  failed: { failed: true },
  "not failed": { failed: false },
  damaged: { damaged: true },
  "copies of a call": { copyOf: idOf(1000) },
  "a note's value": { notes: { "summary.outcome": "42" } },
  "awaiting a note that few lack": { awaitsNote: "summary" },
  "awaiting a note that all lack": { awaitsNote: "crm" },
  "a common word": { text: vocabulary[60] },
  "a rare word": { text: vocabulary[19_000] },
  "a rare word, on a deep page": { text: vocabulary[19_000], after: deep },
  "a rare phrase of common words": { text: `${vocabulary[20]} ${vocabulary[9]} ${vocabulary[30]}` },
  "a word that nobody said": { text: "terrace" },
  Cyrillic: { text: "пРИВЕТ" },
  "one Han character": { text: "約" },
  "a word, failed, and a tool": { text: vocabulary[200], failed: true, tool: "book" }
}

const timed = Effect.fnUntraced(function* (effect) {
  const since = performance.now()
  return [yield* effect, performance.now() - since]
})

const measure = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  if ((yield* sql`SELECT 1 FROM duplex_sessions LIMIT 1`).length === 0) yield* fill(sql)
  const [, firstPageMs] = yield* timed(Search.page())
  const [, indexMs] = yield* timed(Search.page({ tool: "none" }))
  // What autovacuum does within a minute of so many changes.
  yield* sql`VACUUM ANALYZE duplex_index`
  const [{ bytes }] = yield* sql`SELECT pg_total_relation_size('duplex_index')::float8 AS bytes`
  console.log(`${calls} calls, ${live} of them live. The first page took ${(firstPageMs / 1000).toFixed(1)} s.`)
  console.log(
    `Indexing the rest took ${(indexMs / 1000).toFixed(1)} s, and the index is ${Math.round(bytes / 1e6)} MB.`
  )
  const rows = []
  for (const [name, filter] of Object.entries(filters)) {
    const results = yield* Effect.replicateEffect(timed(Search.page(filter)), runs)
    const times = results.map(([, ms]) => ms).toSorted((a, b) => a - b)
    rows.push([name, results[0][0].sessions.length, times[runs >> 1].toFixed(1), times.at(-1).toFixed(1)])
  }
  printTable(["filter", "calls on the page", "median ms", "worst ms"], rows)
})

await Effect.runPromise(
  Effect.scoped(
    Effect.flatMap(values.url === undefined ? ownServer : Effect.succeed(values.url), (url) =>
      Effect.provide(measure, Layer.provideMerge(SqlStore.layer, PgClient.layer({ url: Redacted.make(url) })))
    )
  )
)
