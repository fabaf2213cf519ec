import { writeFileSync } from "node:fs"
import { Agent } from "node:http"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { duplex, folderWith } from "../support/files.ts"
import { chunk, said } from "../support/records.ts"
import { dial, http, serve } from "../support/server.ts"
import { speech, storeOf } from "./calls.ts"

it.live("a token with a plus works as printed, a call token can only call, and each console has its own cookie", () =>
  Effect.gen(function* () {
    const flags = ["--token", "abc+def/ghi=", "--call-token", "only+calls", "--origin", "https://shop.test"]
    const { url } = yield* serve(flags, { cwd: yield* folderWith(storeOf({ a: [] })) })
    const [cookie] = (yield* http(`${url}?token=abc+def/ghi=`)).headers["set-cookie"][0].split(";")
    const status = (path, headers?) => Effect.map(http(url + path, { headers }), (response) => response.status)
    expect([cookie.split("=")[0], yield* status("api/calls", { cookie: `duplex_token_1=other; ${cookie}` })]).toEqual([
      `duplex_token_${new URL(url).port}`,
      200
    ])
    for (const path of [
      "",
      "api/calls",
      "api/calls/a",
      "api/calls/a/jsonl",
      "api/live",
      "metrics",
      "voice/../api/calls"
    ]) {
      expect([path, yield* status(`${path}?token=only+calls`)]).toEqual([path, 403])
    }
    const voice = `${url.replace("http", "ws")}voice`
    const client = yield* dial(`${voice}?token=only+calls`, { origin: "https://shop.test" })
    client.send({ type: "start" })
    yield* client.until("started")
    const refused = [dial(voice), dial(`${voice}?token=only+calls`, { origin: "https://other.test" })]
    expect(yield* Effect.forEach(refused, Effect.flip)).toEqual([401, 403])
    expect(yield* status("api/calls", { cookie, origin: "https://shop.test" })).toBe(403)
  })
)

it.live("the overview counts calls and failures by step, with latency and dead air from their logs", () =>
  Effect.gen(function* () {
    const asks = [{ type: "audio.input", chunk: chunk("mic", 20, 0, { audible: true }) }, { type: "speech.stopped" }]
    const answeredAfter = (ms) => [100, ...asks, 100 + ms, speech("a", 100), 9000]
    const cwd = yield* folderWith(
      storeOf({
        a: [{ atMs: 1000 }, ...answeredAfter(500)],
        b: [{ atMs: 2000, reason: "provider_error" }, ...answeredAfter(4000)],
        c: [{ atMs: 3000 }, ...answeredAfter(2000)],
        d: [{ atMs: 9000 }, said("user", "Hello")]
      })
    )
    const { url } = yield* serve([], { cwd })
    const { steps } = (yield* http(`${url}api/overview?edges=0,1500,5000,8000`)).json()
    expect(steps.map(({ calls, deadAirMs, failed, latencyMs }) => [calls, failed, latencyMs, deadAirMs])).toEqual([
      [1, 0, 500, 0],
      [2, 1, 2000, 3000],
      [0, 0, null, null]
    ])
    expect(yield* http(`${url}api/calls?where=clinic`)).toMatchObject({
      status: 400,
      text: expect.stringContaining("KEY=VALUE")
    })
  })
)

it.live("Ctrl-C does not wait for a page that keeps asking", () =>
  Effect.gen(function* () {
    const { child, exit, url } = yield* serve([], { cwd: yield* folderWith() })
    const agent = new Agent({ keepAlive: true })
    // A request that never ends stands for them all, and the test's own timeout is below the 20 s that were waited.
    yield* Effect.forkScoped(
      Effect.exit(http(`${url}api/calls/a`, { agent, method: "POST", headers: { "content-length": 9 } }))
    )
    yield* Effect.sleep(300)
    child.kill("SIGINT")
    expect(yield* Effect.timeout(exit, "15 seconds")).toBe(130)
  })
)

const callWith = Effect.fnUntraced(function* (url, query = "") {
  const client = yield* dial(`${url.replace("http", "ws")}voice${query}`)
  client.send({ type: "start" })
  const first = yield* Effect.raceFirst(client.until("started"), client.until("closed"))
  const about = first.sessionId && (yield* http(`${url}api/calls/${first.sessionId}/events?limit=1`)).json().events[0]
  return { client, about, reason: first.reason }
})

it.live("with --watch a new call gets the changed agent and its imports, and a broken version is passed over", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({
      "s.json": { turns: [{ steps: [{ call: "ask" }] }] },
      "words.mjs": "export default 'first'",
      "agent.mjs": `
        import { Context, Effect, Layer } from "effect"
        import { Tool } from "effect-duplex"
        import words from "./words.mjs"
        const Words = Context.Service("Words")
        const ask = Tool.make("ask", { description: "", handler: () => Effect.service(Words) })
        export default { instructions: words, tools: [ask], layer: Layer.succeed(Words, words) }`
    })
    const { until, url } = yield* serve(["--agent", "agent.mjs", "--watch", "--scenario", "s.json"], { cwd })
    const calls = [yield* callWith(url)]
    for (const text of ["export default 'second'", "export default {"]) {
      writeFileSync(join(cwd, "words.mjs"), text)
      calls.push(yield* callWith(url))
    }
    yield* until(/Cannot load agent.mjs.*Calls go to the version before/)
    const results = yield* Effect.forEach(calls, ({ about, client }) =>
      Effect.gen(function* () {
        client.send({ type: "text", text: "Hi" })
        yield* client.until("tool.completed")
        return [about.instructions, (yield* http(`${url}api/calls/${about.sessionId}`)).json().report.calls[0].result]
      })
    )
    expect(results).toEqual(["first", "second", "second"].map((words) => [words, words]))
  })
)

it.live("an agent chooses its settings for each caller, and one that it throws for leaves the others alone", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({
      "agent.mjs": `
        import { Effect } from "effect"
        import { Tool } from "effect-duplex"
        const vip = Tool.make("vip", { description: "", handler: () => Effect.void })
        export default {
          instructions: "Plain",
          async forCall({ parameters, via }) {
            if (parameters.who === "bad") throw new Error("No such customer")
            if (parameters.who === "odd") return { instruction: "Misspelt" }
            if (via === "command") return { metadata: { via } }
            return parameters.who && { instructions: "For " + parameters.who, tools: [vip], metadata: parameters }
          }
        }`
    })
    const { until, url } = yield* serve(["--agent", "agent.mjs"], { cwd })
    const [bad, odd] = [yield* callWith(url, "?who=bad&attempt=1"), yield* callWith(url, "?who=odd")]
    yield* Effect.all([
      until(/forCall failed: No such customer/),
      until(/forCall failed: .*no option called instruction/)
    ])
    expect([bad.reason, odd.reason, (yield* http(`${url}api/attempts/1`)).text]).toEqual([
      "start_failed",
      "start_failed",
      expect.stringContaining("No such customer")
    ])
    expect([(yield* callWith(url, "?who=Sam&token=secret")).about, (yield* callWith(url)).about]).toMatchObject([
      {
        instructions: "For Sam",
        tools: [{ name: "vip" }],
        metadata: expect.toSatisfy((given) => JSON.stringify(given) === '{"who":"Sam"}')
      },
      { instructions: "Plain", tools: [] }
    ])
    const ran = yield* duplex(
      ["run", "--agent", "agent.mjs", "--text", "Hi", "--metadata", '{"a":1}', "--timeout-ms", "300", "--json"],
      { cwd }
    )
    expect(JSON.parse(ran.stdout).metadata).toEqual({ via: "command", a: 1 })
  })
)
