import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { SqlStore } from "effect-duplex/stores"
import { background, cli, folderWith, root } from "../support/files.ts"
import { pgClient, postgres } from "../support/postgres.ts"
import { eventually, http, serve } from "../support/server.ts"
import { openCaller } from "./callers.ts"

const say = { say: "Done.", durationMs: 100 }
const exchange = (call) => [
  { on: "caller", steps: [{ call }] },
  { on: "tool_result", steps: [say] }
]
const scenario = { latencyMs: 20, turns: [...exchange("ship"), ...Array(200).fill(exchange("charge")).flat()] }

it.live(
  "a fleet keeps 30 calls through a new node, a drain, a kill and a freeze",
  () =>
    Effect.gen(function* () {
      const url = yield* (yield* postgres).database
      const cwd = yield* folderWith({ "s.json": scenario, effects: "" })
      const [vendor] = yield* (yield* background([cli, "simulate", "--port", "0", "--scenario", "s.json"], {
        cwd
      })).until(/ws:\S+/)
      const flags = [
        "--cluster",
        "--store",
        url,
        "--url",
        vendor,
        "--max-calls-per-address",
        "100",
        "--drain-ms",
        "500",
        "--agent",
        join(root, "test/cluster/agent.mjs")
      ]
      const nodes = []
      let turn = 0
      const addNode = Effect.tap(serve(flags, { cwd }), (node) => Effect.sync(() => nodes.push(node)))
      const balancer = {
        next: () => nodes.filter((node) => !node.frozen)[turn++ % nodes.filter((node) => !node.frozen).length]
      }
      const effects = (what) =>
        readFileSync(join(cwd, "effects"), "utf8")
          .split("\n")
          .map((line) => line.split(" "))
          .filter(([kind]) => kind === what)
      const within = (what, check) =>
        Effect.timeoutOrElse(eventually(check), {
          duration: "60 seconds",
          orElse: () => Effect.die(`${what}\n${nodes.map((node) => node.output().slice(-1500)).join("\n")}`)
        })
      const figures = {}

      const [a, b] = yield* Effect.all([addNode, addNode], { concurrency: 2 })
      let talking = true
      const callers = yield* Effect.replicateEffect(
        openCaller(balancer, () => talking),
        30
      )
      const allAnswered = Effect.suspend(() => {
        const before = callers.map((caller) => caller.answers)
        return within("every call is answered", () => callers.every((caller, index) => caller.answers > before[index]))
      })
      /** Does something to a node, and gives the time until all its calls have a model again elsewhere. */
      const hit = Effect.fnUntraced(function* (name, node, signal) {
        const [its, since] = [callers.filter((caller) => caller.node === node), Date.now()]
        node.child.kill(signal)
        yield* within(`calls move after ${signal}`, () =>
          its.every((caller) => caller.node !== node && caller.readyAt > since)
        )
        figures[name] = {
          calls: its.length,
          "all back after, ms": Math.max(...its.map((caller) => caller.readyAt)) - since
        }
        expect(its.length).toBeGreaterThan(0)
        yield* allAnswered
        return its
      })
      yield* within("every task runs", () => new Set(effects("waiting").map(([, id]) => id)).size === 30)

      const c = yield* addNode
      yield* Effect.all([Effect.sleep(3000), allAnswered])
      expect(callers.filter((caller) => caller.moves > 0 || caller.left.length > 0)).toEqual([])
      expect(new Set((yield* http(`${c.url}api/live`)).json().map((call) => call.node)).size).toBe(2)

      yield* hit("drain", a, "SIGTERM")
      yield* a.exit
      nodes.splice(nodes.indexOf(a), 1)
      yield* Effect.andThen(addNode, Effect.sleep(3000))
      const lastRunners = new Map(effects("waiting").map(([, id, pid]) => [id, Number(pid)]))
      const orphans = [...lastRunners].filter(([, pid]) => pid === b.child.pid).map(([id]) => id)
      yield* hit("kill -9", b, "SIGKILL")
      nodes.splice(nodes.indexOf(b), 1)

      talking = false
      yield* Effect.andThen(addNode, Effect.sleep(1000))
      c.frozen = true
      yield* Effect.forkChild(
        Effect.delay(
          Effect.sync(() => (talking = true)),
          500
        )
      )
      const frozen = yield* hit("freeze (2 s to notice)", c, "SIGSTOP")
      for (const caller of frozen) caller.left.at(-1).send('{"type":"text","text":"zombie"}')
      const wokenAt = Date.now()
      c.child.kill("SIGCONT")
      yield* within(
        "the woken node gives its calls up",
        Effect.map(http(`${c.url}metrics`), ({ text }) => /^duplex_sessions_active 0$/m.test(text))
      )

      talking = false
      writeFileSync(join(cwd, "release"), "")
      const view = (caller) => Effect.map(http(`${c.url}api/calls/${caller.sessionId}`), (response) => response.json())
      for (const caller of callers) {
        yield* within(
          "its task reports",
          Effect.map(Effect.delay(view(caller), 50), ({ report }) => report.tasks[0].settledAtMs)
        )
      }
      // The woken node has none of these calls, so each command goes to another.
      const closes = yield* Effect.forEach(
        callers,
        ({ sessionId }) => http(`${c.url}api/calls/${sessionId}`, { method: "POST", body: '{"type":"close"}' }),
        { concurrency: 10 }
      )
      expect([...new Set(closes.map(({ status }) => status))]).toEqual([204])
      yield* within("every caller is told", () => callers.every((caller) => caller.closed === "closed"))

      const store = Context.get(yield* Layer.build(Layer.provide(SqlStore.layer, pgClient(url))), EventStore)
      let records = 0
      for (const { sessionId } of callers) {
        const events = yield* Stream.runCollect(store.read(sessionId))
        const of = (pattern) => events.filter((event) => pattern.test(event.type))
        records += events.length
        expect(events.map((event) => event.sequence)).toEqual(events.map((_, index) => index + 1))
        expect(of(/^session.ended/)).toEqual([events.at(-1)])
        expect(of(/^task.(completed|failed|cancelled)/)).toMatchObject([{ result: "shipped" }])
        expect(events.filter((event) => event.text === "zombie")).toEqual([])
      }
      const charges = effects("charged")
      expect(new Set(charges.map(([, id]) => id)).size).toBe(charges.length)
      expect(charges.filter(([, , pid, at]) => Number(pid) === c.child.pid && Number(at) >= wokenAt)).toEqual([])
      const [packed, waiting] = [effects("packed"), effects("waiting")]
      expect([orphans.length > 0, new Set(packed.map(([, id]) => id)).size]).toEqual([true, 30])
      // A step may run again until its result is stored, and never once its task has got past it.
      const pastAt = (id) => Number(waiting.find(([, each]) => each === id)[3])
      expect(packed.filter(([, id, , at]) => Number(at) > pastAt(id))).toEqual([])
      console.table(figures)
      console.log(
        `30 whole logs of ${records} records, ${charges.length} tool runs and none twice, ${orphans.length} durable tasks whose runner was killed`
      )
    }),
  300_000
)
