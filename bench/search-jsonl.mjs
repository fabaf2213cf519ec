// node bench/search-jsonl.mjs [logs], after a build
// How long a folder of JSONL logs takes to index, and a page of 25 to find: in a process that has searched before, in
// one whose folder has just changed, and as the first search of a new process.
import { execFileSync } from "node:child_process"
import { appendFileSync, readdirSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { Layer, ManagedRuntime } from "effect"
import { NodePlatform } from "../dist/node/src/index.js"
import { JsonlStore, Search } from "../dist/stores/src/index.js"
import { capabilities, median, printTable, tempFolder } from "./rig.mjs"

const firstAtMs = Date.UTC(2026, 0, 1)
const words = "a table for two at eight tonight please we have one by the window could you spell your name".split(" ")
const sentence = (seed) => Array.from({ length: 16 }, (_, at) => words[(seed * 7 + at * at) % words.length]).join(" ")
const chunk = { streamId: "microphone", sequence: 0, encoding: "pcm_s16le", sampleRate: 24_000, channels: 1 }
const audio = { type: "audio.input", chunk: { ...chunk, startSample: 0, byteLength: 960, data: "A".repeat(1280) } }

const line = (sessionId, sequence, atMs, body) =>
  `${JSON.stringify({ id: `${sessionId}:${sequence}`, sessionId, sequence, recordedAtMs: atMs, sessionTimeMs: sequence, ...body })}\n`

/** A call of 20 messages and a tool, with a token of audio. One in two has a note. */
function writeCall(directory, n, ends = true) {
  const [id, atMs] = [crypto.randomUUID(), firstAtMs + n * 60_000]
  const metadata = { customer: { id: n }, campaign: `c${n % 20}` }
  const bodies = [
    { type: "session.started", formatVersion: 1, provider: "fake", capabilities, tools: [], metadata },
    ...Array.from({ length: 20 }, (_, turn) => [
      audio,
      { type: "transcript", role: turn % 2 ? "assistant" : "user", text: `${sentence(n + turn)} Ref ${n}x${turn}` }
    ]).flat(),
    { type: "tool.requested", call: { callId: "c", name: n % 500 ? "book" : "refund", arguments: {} } },
    ...(ends ? [{ type: "session.ended", reason: n % 100 ? "closed" : "provider_error", by: "host" }] : [])
  ]
  const path = join(directory, `${id}.jsonl`)
  writeFileSync(path, bodies.map((body, at) => line(id, at + 1, atMs, body)).join(""))
  if (n % 2 === 1) {
    const notes = [{ name: "crm", version: 1, attempts: 1, value: { ticket: n, summary: sentence(n) } }]
    writeFileSync(join(directory, `${id}.notes.json`), JSON.stringify({ formatVersion: 1, startedAtMs: atMs, notes }))
  }
  let sequence = bodies.length
  return () => appendFileSync(path, line(id, ++sequence, atMs, audio))
}

/** Most match few calls or none, so the whole index is gone through. */
const filters = {
  none: {},
  time: { sinceMs: firstAtMs, untilMs: firstAtMs + 3_600_000 },
  failed: { failed: true },
  tool: { tool: "refund" },
  metadata: { metadata: { "customer.id": 7 } },
  notes: { notes: { "crm.ticket": 7 } },
  "words, in one call": { text: "ref 7x3" },
  "words, in none": { text: "a table for nobody" }
}

const open = (directory) => {
  const runtime = ManagedRuntime.make(Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer))
  return async (filter) => {
    const from = performance.now()
    await runtime.runPromise(Search.page(filter))
    return performance.now() - from
  }
}

if (process.argv[2] === "--once") {
  console.log(await open(process.argv[3])(JSON.parse(process.argv[4])))
} else {
  const count = Number(process.argv[2] ?? 10_000)
  const directory = tempFolder()
  for (let n = 0; n < count; n++) writeCall(directory, n)
  const live = Array.from({ length: 10 }, (_, n) => writeCall(directory, count + 2 * n, false))
  const search = open(directory)
  const indexingMs = await search({})
  await search({})
  const index = join(directory, ".index")
  const bytes = readdirSync(index).reduce((sum, name) => sum + statSync(join(index, name)).size, 0)
  console.log(`${count} logs: indexed in ${(indexingMs / 1000).toFixed(1)} s, into ${(bytes / 1e6).toFixed(0)} MB\n`)

  const sample = async (times, measure) => {
    const ms = []
    while (ms.length < times) ms.push(await measure())
    return `${median(ms).toFixed(0)} / ${Math.max(...ms).toFixed(0)}`
  }
  let added = count + 20
  const afterChange = (filter) => {
    for (const append of live) append()
    writeCall(directory, added++)
    return search(filter)
  }
  const inNewProcess = (filter) =>
    Number(
      execFileSync(process.execPath, [fileURLToPath(import.meta.url), "--once", directory, JSON.stringify(filter)])
    )
  const rows = []
  for (const [name, filter] of Object.entries(filters)) {
    rows.push([
      name,
      await sample(15, () => search(filter)),
      await sample(15, () => afterChange(filter)),
      await sample(3, () => inNewProcess(filter))
    ])
  }
  printTable(["filter (median / worst, ms)", "nothing new", "a new call, and 10 live ones", "a new process"], rows)
}
