import { expect, layer } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Stream } from "effect"
import { EventStore, Harness, Session, Switchboard, Tool } from "effect-duplex"
import { Fleet } from "effect-duplex/cluster"
import { ClusterSocket } from "effect-duplex/node"
import { SqlStore } from "effect-duplex/stores"
import { FakeProvider, waitForEvent } from "effect-duplex/testkit"
import { closedUrl } from "../node/loopback.ts"
import { background, cli, folderWith } from "../support/files.ts"
import { reasonOf } from "../support/harness.ts"
import { pgClient, postgres } from "../support/postgres.ts"
import { eventually, http, serve } from "../support/server.ts"

const Server = Context.Service("Server")
const database = Effect.flatMap(Effect.service(Server), (server) => server.database)

const join = Effect.fnUntraced(function* (url, node, options) {
  const cluster = ClusterSocket.layer({ host: "127.0.0.1", port: Number(new URL(yield* closedUrl).port) })
  const services = yield* Layer.build(
    Layer.fresh(
      Layer.merge(Fleet.layer({ node, ...options }), FakeProvider.layer()).pipe(
        Layer.provide(cluster),
        Layer.provide(pgClient(url))
      )
    )
  )
  return {
    get: (key) => Context.get(services, key),
    start: (given) => Effect.provideContext(Session.start(given), services)
  }
})

layer(Layer.effect(Server, postgres), { excludeTestServices: true, timeout: "1 minute" })("a fleet", (it) => {
  it.effect("refuses a retention that is not valid before it starts", () =>
    Effect.gen(function* () {
      const url = yield* database
      for (const olderThan of [Number.NaN, -1, "soon"]) {
        expect(yield* reasonOf(join(url, "here", { retention: { olderThan } }))).toBe("InvalidInput")
      }
    })
  )

  it.effect("lists, follows, writes to, approves and closes a call from another node", () =>
    Effect.gen(function* () {
      const url = yield* database
      const [here, there] = [yield* join(url, "here"), yield* join(url, "there")]
      const session = yield* there.start({
        id: "a",
        tools: [Tool.make("refund", { description: "", needsApproval: true, handler: () => Effect.void })]
      })
      const model = yield* there.get(FakeProvider).latest
      const { events, send, sessions } = here.get(Switchboard)
      expect(yield* sessions).toEqual([{ sessionId: "a", provider: "fake", node: "there" }])
      const following = yield* Effect.forkChild(Stream.runCollect(events("a")))
      yield* Effect.all([
        send("a", { type: "text", text: "Hi" }),
        send("a", { type: "context", kind: "say", text: "News" })
      ])
      expect(model.commands.map(({ text }) => text)).toEqual(["Hi", "News"])
      const approve = send("a", { type: "decide", callId: "c", allow: true })
      expect([yield* reasonOf(approve), yield* reasonOf(send("b", { type: "close" }))]).toEqual([
        "NotFound",
        "NotFound"
      ])
      yield* model.emit({ type: "tool.requested", call: { callId: "c", name: "refund", arguments: {} } })
      yield* Effect.all([
        waitForEvent(session, "tool.approval_requested"),
        approve,
        waitForEvent(session, "tool.delivered"),
        send("a", { type: "close", reason: "done" })
      ])
      expect([yield* Fiber.join(following), yield* sessions]).toEqual([yield* session.history(), []])
    })
  )

  it.effect("ends an abandoned session, and then prunes it", () =>
    Effect.gen(function* () {
      const url = yield* database
      const options = { abandonAfter: 200, sweepEvery: 100, retention: { olderThan: 0, action: "strip" } }
      const [one, other] = [yield* join(url, "one", options), yield* join(url, "other", options)]
      yield* Effect.all([one.start({ id: "left" }), other.start({ id: "live" }), one.get(Harness).drain(0)])
      const listed = Stream.runCollect(one.get(EventStore).list)
      yield* eventually(Effect.map(listed, (logs) => logs.some((log) => log.audioRetention === "metadata")))
      expect((yield* listed).map((log) => [log.sessionId, log.endReason, log.audioRetention])).toEqual([
        ["live", undefined, "full"],
        ["left", "abandoned", "metadata"]
      ])
    })
  )

  it.effect(
    "spreads a batch of shadow runs over its runners, and finishes it after one is killed",
    () =>
      Effect.gen(function* () {
        const url = yield* database
        const cwd = yield* folderWith({ "s.json": { turns: [{ steps: [{ say: "Hello", durationMs: 100 }] }] } })
        const common = ["--store", url, "--scenario", "s.json"]
        const [doomed] = yield* Effect.all(
          [1, 2].map(() => serve(["--cluster", ...common], { cwd })),
          { concurrency: 2 }
        )
        const recorder = yield* Layer.build(
          Layer.provide(
            Layer.merge(Harness.layer(), FakeProvider.layer()),
            Layer.provide(SqlStore.layer, pgClient(url))
          )
        )
        const ids = Array.from({ length: 12 }, (_, index) => `call-${index}`)
        yield* Effect.forEach(ids, (id) =>
          Effect.scoped(
            Effect.flatMap(Effect.provideContext(Session.start({ id }), recorder), (session) => session.sendText("Hi"))
          )
        )
        yield* Effect.sleep(2000)

        const batch = yield* background([cli, "shadow", ...ids, "--cluster", "--store", url], { cwd })
        yield* eventually(
          Effect.map(
            http(`${doomed.url}api/live`),
            (response) => new Set(response.json().map((call) => call.node)).size === 2
          )
        )
        doomed.child.kill("SIGKILL")
        expect([yield* batch.exit, batch.output()]).toEqual([
          0,
          expect.stringContaining("12 passed, 0 different, 0 failed")
        ])
      }),
    120_000
  )
})
