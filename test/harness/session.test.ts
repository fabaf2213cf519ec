import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Latch, Layer, Logger, Scope, Stream } from "effect"
import { Harness, Session, Task, Tool } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { FakeProvider } from "effect-duplex/testkit"
import { call, logged, pass, reasonOf, rig, settle, silence, types, watch, watchedStore } from "../support/harness.ts"

const unreachable = new ProviderError({ reason: { _tag: "ConnectFailed" }, message: "no route" })

describe("starting", () => {
  it.effect("logs the session's setup, durably, before the provider is contacted", () =>
    Effect.gen(function* () {
      let durableAtConnect
      const made = yield* rig({
        fake: { onConnect: () => Effect.sync(() => void (durableAtConnect = made.store.durable)) }
      })
      const options = { instructions: "Be brief.", voice: "sage", outputModalities: ["text"], metadata: { tenant: 7 } }
      const session = yield* made.start({ id: "mine", ...options })
      expect(durableAtConnect).toEqual(["session.started"])
      expect((yield* session.history())[0]).toMatchObject({
        sessionId: "mine",
        formatVersion: 2,
        provider: "fake",
        tools: [],
        ...options
      })
      expect((yield* made.fake.latest).options).toMatchObject({
        instructions: "Be brief.",
        voice: "sage",
        connection: 1
      })
    })
  )

  it.effect("refuses an id that is taken or not valid, and leaves the first log alone", () =>
    Effect.gen(function* () {
      const { session, start, stored } = yield* call({ id: "a" })
      expect(yield* reasonOf(start({ id: "a" }))).toBe("AlreadyExists")
      yield* session.close()
      expect(yield* reasonOf(start({ id: "a" }))).toBe("AlreadyExists")
      expect(yield* stored("a")).toHaveLength(4)
      for (const id of ["", "../a", "a".repeat(129)]) expect(yield* reasonOf(start({ id }))).toBe("InvalidInput")
    })
  )

  it.effect("that fails still ends the log, and fails with the first cause", () =>
    Effect.gen(function* () {
      const { fake, start, stored } = yield* rig({ fake: { onConnect: () => Effect.fail(unreachable) } })
      expect(yield* Effect.flip(start({ id: "a" }))).toBe(unreachable)
      expect((yield* stored("a")).slice(1)).toMatchObject([
        { type: "provider.error", message: "no route", recoverable: true },
        { type: "provider.reconnecting" },
        { type: "provider.error", message: "no route", recoverable: false },
        { reason: "provider_create_failed" }
      ])
      expect((yield* fake.latest).isReleased()).toBe(true)
    })
  )

  it.effect("that is interrupted still ends the log, and releases a connection that arrives late", () =>
    Effect.gen(function* () {
      let late = "not yet"
      const acquire = Effect.acquireRelease(Effect.sleep("1 minute"), () => Effect.sync(() => (late = "released")))
      const { start, stored } = yield* rig({ fake: { onConnect: () => acquire } })
      const starting = yield* Effect.forkChild(start({ id: "a" }))
      yield* Effect.andThen(settle, Fiber.interrupt(starting))
      expect((yield* stored("a")).at(-1)).toMatchObject({ type: "session.ended", reason: "owner_revoked" })
      yield* pass("1 minute")
      expect(late).toBe("released")
    })
  )

  it.effect("gives up on a provider that never connects", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* rig({ fake: { onConnect: () => Effect.never } })
      const starting = yield* Effect.forkChild(reasonOf(start({ id: "a" })))
      yield* pass("15 seconds")
      expect([yield* Fiber.join(starting), (yield* stored("a")).at(-1).reason]).toEqual([
        "Timeout",
        "provider_create_failed"
      ])
    })
  )
})

describe("ready", () => {
  it.effect.each([
    [
      "Closed",
      ({ model }) => model.emit({ type: "provider.closed", reason: "bye", kind: "retryable" }),
      "provider_closed"
    ],
    ["Timeout", () => pass("15 seconds"), "provider_error"]
  ])("fails as %s if the provider does not get there", ([reason, provoke, endReason]) =>
    Effect.gen(function* () {
      const made = yield* call({ limits: { maxReconnectAttempts: 0 } }, { fake: { autoReady: false } })
      const waiting = yield* Effect.forkChild(reasonOf(made.session.ready))
      yield* provoke(made)
      expect([yield* Fiber.join(waiting), (yield* made.session.awaitEnd).reason]).toEqual([reason, endReason])
    })
  )

  it.effect("is what a requested turn waits for; it adds no message, and its guidance is never logged", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call({}, { fake: { autoReady: false } })
      const requesting = yield* Effect.forkChild(session.requestTurn({ guidance: "Greet Ada" }))
      yield* settle
      expect(model.commands).toEqual([])
      yield* Effect.andThen(model.emit({ type: "provider.ready" }), Fiber.join(requesting))
      expect(model.commands).toEqual([{ type: "turn", guidance: "Greet Ada" }])
      const history = yield* session.history()
      expect([history.at(-1).type, JSON.stringify(history).includes("Ada")]).toEqual([
        "assistant.turn.requested",
        false
      ])
      for (const guidance of ["", "x".repeat(4001)]) {
        expect(yield* reasonOf(session.requestTurn({ guidance }))).toBe("InvalidInput")
      }
      yield* session.requestTurn({ guidance: "🎉".repeat(4000) })
    })
  )
})

describe("operations", () => {
  it.effect("a message is logged whole, with the text that stands for it", () =>
    Effect.gen(function* () {
      const { session } = yield* call({ limits: { maxMessageBytes: 500 } })
      const parts = [
        { type: "text", text: "See this" },
        { type: "file", name: "menu.pdf", mediaType: "application/pdf", data: "AAAA" }
      ]
      yield* session.sendMessage(parts)
      expect(yield* logged(session, "message")).toMatchObject([
        { parts, text: "See this\n[file: menu.pdf (application/pdf)]" }
      ])
      expect(yield* reasonOf(session.sendText("x".repeat(500)))).toBe("LimitExceeded")
      for (const bad of [[], [{ type: "text", text: " " }], [{ ...parts[1], data: "not base64" }]]) {
        expect(yield* reasonOf(session.sendMessage(bad))).toBe("InvalidInput")
      }
    })
  )

  it.effect("asking a provider for what it lacks is a typed error", () =>
    Effect.gen(function* () {
      const { session, start } = yield* call(
        {},
        { fake: { capabilities: { supportsAsyncContext: false, supportsToolCalls: false } } }
      )
      expect(yield* reasonOf(session.appendContext({ kind: "say", text: "hi" }))).toBe("Unsupported")
      expect(yield* reasonOf(start({ tools: [Tool.make("t", { description: "", handler: () => Effect.void })] }))).toBe(
        "Unsupported"
      )
    })
  )

  it.effect("after the end, those that send fail, and reading still works", () =>
    Effect.gen(function* () {
      const { session } = yield* call()
      yield* session.close()
      const sends = [
        session.sendAudio(silence(20)),
        session.sendText("hi"),
        session.requestTurn(),
        session.appendContext({ kind: "say", text: "hi" }),
        session.reportPlayout({ streamId: "a", playedThroughSample: 0 }),
        session.interrupt
      ]
      for (const send of sends) expect(yield* reasonOf(send)).toBe("Ended")
      yield* session.flush
      expect(yield* Stream.runCollect(session.events())).toEqual(yield* session.history())
      expect((yield* session.stats).stored).toBe(4)
    })
  )
})

describe("closing", () => {
  const hang = Tool.make("hang", { description: "", handler: () => Effect.never })
  const later = Tool.make("later", { description: "", handler: () => Task.start(Effect.never) })

  it.effect("settles tools and tasks, takes in what trails, and ends the log once, last and flushed", () =>
    Effect.gen(function* () {
      const onClose = (model) => model.emit({ type: "transcript", role: "user", text: "bye" })
      const { request, session, store } = yield* call({ tools: [hang, later] }, { fake: { onClose } })
      yield* Effect.andThen(request("hang"), request("later", {}, "c2"))
      const ends = yield* Effect.all([session.close("first", { by: "client" }), session.close("second")], {
        concurrency: 2
      })
      expect([...ends, yield* session.close()]).toEqual(Array(3).fill({ reason: "first", by: "client" }))
      expect(store.durable.slice(-5)).toEqual([
        "tool.cancelled",
        "task.cancelled",
        "transcript",
        "provider.closed",
        "session.ended"
      ])
    })
  )

  it.effect.each(["tool", "provider", "player", "store"])("ends in bounded time with a stuck %s", (stuck) =>
    Effect.gen(function* () {
      const gate = Latch.makeUnsafe()
      const forever = Effect.uninterruptible(gate.await)
      const tool = Tool.make("stuck", { description: "", handler: () => (stuck === "tool" ? forever : Effect.never) })
      const made = yield* call(
        { tools: [tool] },
        { fake: { onClose: () => (stuck === "provider" ? forever : Effect.void) } }
      )
      const { model, session, store } = made
      yield* watch(Stream.tap(session.output, () => (stuck === "player" ? Effect.never : Effect.void)))
      yield* Effect.andThen(model.speak("a", 5000), made.request("stuck"))
      if (stuck === "store") yield* store.appends.close
      const closing = yield* Effect.forkChild(Effect.ignore(session.close()))
      yield* pass(stuck === "store" ? "10 seconds" : "6 seconds")
      expect(closing.pollUnsafe()).toBeDefined()
      expect([(yield* session.awaitEnd).reason, model.isReleased(), store.open]).toEqual([
        "closed",
        true,
        stuck === "store" ? 1 : 0
      ])
      yield* Effect.andThen(gate.open, settle)
      const terminals = types(yield* made.stored(session.id)).filter((type) =>
        /tool.c|provider.closed|session.ended/.test(type)
      )
      expect(terminals).toEqual(stuck === "store" ? [] : ["tool.cancelled", "provider.closed", "session.ended"])
    }).pipe(Effect.provide(Logger.layer([])))
  )

  it.effect("can be asked for from inside a tool", () =>
    Effect.gen(function* () {
      const made = yield* call({
        tools: [Tool.make("hang_up", { description: "", handler: () => made.session.close("goodbye") })]
      })
      yield* made.request("hang_up")
      expect((yield* made.session.awaitEnd).reason).toBe("goodbye")
    })
  )

  it.effect("follows the scope, as owner_revoked", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* rig()
      yield* Effect.scoped(start({ id: "scoped" }))
      const fiber = yield* Effect.forkChild(Effect.scoped(Effect.andThen(start({ id: "forked" }), Effect.never)))
      yield* Effect.andThen(settle, Fiber.interrupt(fiber))
      for (const id of ["scoped", "forked"]) {
        expect((yield* stored(id)).at(-1)).toMatchObject({ reason: "owner_revoked", by: "harness" })
      }
    })
  )

  it.effect("comes at the maximum duration", () =>
    Effect.gen(function* () {
      const { session } = yield* call({ limits: { maxDuration: "1 hour" } })
      yield* pass("2 hours")
      expect((yield* session.history()).at(-1)).toMatchObject({
        reason: "max_duration_reached",
        sessionTimeMs: 3_600_000
      })
    })
  )

  it.effect.each([
    ["final", "provider_closed", false],
    ["retryable", "provider_closed", true],
    ["fatal", "provider_error", true]
  ])("by the provider, as %s, is %s", ([kind, reason, isError]) =>
    Effect.gen(function* () {
      const { model, session } = yield* call({ limits: { maxReconnectAttempts: 0 } })
      yield* model.emit(
        { type: "provider.closed", reason: "gone", kind },
        { type: "provider.closed", reason: "again", kind }
      )
      const end = yield* session.awaitEnd
      expect([
        end.reason,
        end.error !== undefined,
        Exit.isFailure(yield* Effect.exit(Stream.runDrain(session.output)))
      ]).toEqual([reason, isError, isError])
      expect(yield* logged(session, "provider.closed")).toMatchObject([{ reason: "gone" }])
    })
  )
})

describe("the harness", () => {
  it.effect("goes on after a recoverable error, and keeps one session's defect from another", () =>
    Effect.gen(function* () {
      const onAudio = (pcm) => {
        if (pcm.length === 2) throw new Error("a bug")
      }
      const { model, session, start } = yield* call({}, { fake: { onAudio } })
      const other = yield* start()
      yield* model.emit({ type: "provider.error", message: "hiccup", recoverable: true })
      yield* Effect.ignore(other.sendAudio(new Uint8Array(2)))
      expect(yield* other.awaitEnd).toMatchObject({ reason: "provider_error", error: { code: "defect" } })
      yield* session.sendText("still here")
      expect(types(yield* session.history()).slice(2)).toEqual(["provider.error", "message.input"])
    })
  )

  it.effect("lists live sessions and caps their number", () =>
    Effect.gen(function* () {
      const { services, start } = yield* rig({ harness: { maxSessions: 2 } })
      const results = yield* Effect.forEach(["a", "b", "c"], (id) => Effect.result(start({ id })), { concurrency: 3 })
      expect(results.map((result) => result.success?.id ?? result.failure.reason._tag)).toEqual([
        "a",
        "b",
        "AtCapacity"
      ])
      yield* Effect.andThen(results[0].success.close(), start({ id: "c" }))
      expect((yield* Context.get(services, Harness).sessions).map((session) => session.id)).toEqual(["b", "c"])
    })
  )

  it.effect("closes its sessions when it is released, and starts no more", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      const { layer } = yield* watchedStore
      const services = yield* Layer.buildWithScope(
        Layer.merge(FakeProvider.layer(), Layer.provide(Harness.layer(), layer)),
        scope
      )
      const session = yield* Effect.provideContext(Session.start(), services)
      yield* Scope.close(scope, Exit.void)
      expect((yield* session.awaitEnd).reason).toBe("owner_revoked")
      expect(yield* reasonOf(Effect.provideContext(Session.start(), services))).toBe("Ended")
    })
  )

  it.effect("gives a session that is started inside a tool nothing of its parent's", () =>
    Effect.gen(function* () {
      const handler = () => Effect.flatMap(Session.start({ id: "inner" }), (inner) => inner.sendText("inside"))
      const { request, session, stored } = yield* call({ tools: [Tool.make("consult", { description: "", handler })] })
      yield* request("consult")
      expect(types(yield* stored("inner"))).toEqual([
        "session.started",
        "provider.ready",
        "message.input",
        "provider.closed",
        "session.ended"
      ])
      expect(types(yield* logged(session, "message|tool.completed|session"))).toEqual([
        "session.started",
        "tool.completed"
      ])
    })
  )
})
