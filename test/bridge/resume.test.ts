import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Latch, Layer, Stream } from "effect"
import { EventStore, Harness, Session, Task, Tool } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { MemoryStore } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { connect, passInSteps, untilReally } from "../support/bridge.ts"
import { settle, types } from "../support/harness.ts"

const booking = (ms) => Effect.as(Effect.sleep(ms), "table 4")
const tool = (handler, settings) => Tool.make("book", { description: "", handler: () => handler, ...settings })

/** A resumable call on the node `home`, and what starts more nodes on the same store. */
const begin = Effect.fnUntraced(function* ({ limits, tools } = {}) {
  const store = Context.get(yield* Layer.build(Layer.fresh(MemoryStore.layer)), EventStore)
  const boot = Effect.fnUntraced(function* ({ around = (resume) => resume, fake } = {}) {
    const node = { reads: 0, resumes: 0, alive: Latch.makeUnsafe(true) }
    const mortal = (writer) => ({
      ...writer,
      append: (batch) => Effect.andThen(node.alive.await, writer.append(batch))
    })
    const own = Layer.succeed(EventStore, {
      ...store,
      create: (id) => Effect.map(store.create(id), mortal),
      read: (...given) => (node.reads++, store.read(...given))
    })
    const services = yield* Layer.build(Layer.merge(FakeProvider.layer(fake), Layer.provide(Harness.layer(), own)))
    const server = yield* Bridge.make({
      limits,
      start: () => Session.start({ id: "a", tools }),
      resume: (id) => around(Session.resume(id, { tools }), ++node.resumes)
    }).pipe(Effect.provideContext(services))
    return Object.assign(node, {
      server,
      harness: Context.get(services, Harness),
      model: Context.get(services, FakeProvider).latest
    })
  })

  const home = yield* boot()
  const client = yield* connect(home.server)
  yield* client.send({ type: "start", resumable: true })
  const { resumeToken, sessionId } = yield* client.until("started")

  /** Asks to resume, and returns once the bridge has hashed the token, which takes real time. */
  const comeBack = Effect.fnUntraced(function* (node, changes) {
    const again = yield* connect(node.server)
    const reads = node.reads
    yield* again.send({ type: "resume", sessionId, resumeToken, ...changes })
    yield* untilReally(() => node.reads > reads || again.frames.length > 0, 200)
    return again
  })
  const logged = (pattern) => Stream.runCollect(Stream.filter(store.read("a"), (event) => pattern.test(event.type)))
  const callTool = Effect.flatMap(home.model, (model) =>
    model.emit({ type: "tool.requested", call: { callId: "c", name: "book", arguments: {} } })
  ).pipe(Effect.andThen(passInSteps(100)))
  return { boot, callTool, client, comeBack, home, logged }
})

const stateOf = (client) => client.closedWith?.[1] ?? (client.of("started").length > 0 ? "live" : "waiting")

describe("while a stored call is being resumed", () => {
  const slowVendor = { fake: { onConnect: () => Effect.sleep(500) } }
  const suspended = Effect.fnUntraced(function* (options) {
    const made = yield* begin()
    yield* made.home.harness.drain(0)
    return { ...made, next: yield* made.boot(options) }
  })

  it.effect.each([
    ["the vendor's handshake, and is back at once", slowVendor, 0],
    ["the vendor's handshake, and is back later", slowVendor, 30_000],
    ["the rest of the host's hook", { around: (resume) => Effect.tap(resume, Effect.sleep(8000)) }, 7000]
  ])("a client that drops during %s keeps it", ([, options, awayMs]) =>
    Effect.gen(function* () {
      const { comeBack, logged, next } = yield* suspended(options)
      yield* Effect.andThen((yield* comeBack(next)).drop, passInSteps(awayMs))
      const client = yield* comeBack(next)
      yield* passInSteps(70_000)
      expect([stateOf(client), next.resumes, yield* logged(/session.ended/)]).toEqual(["live", 1, []])
    })
  )

  it.effect("a client that drops and stays away loses it after the grace period", () =>
    Effect.gen(function* () {
      const { comeBack, logged, next } = yield* suspended(slowVendor)
      yield* Effect.andThen((yield* comeBack(next)).drop, passInSteps(61_000))
      expect(yield* logged(/session.ended/)).toMatchObject([{ reason: "socket_closed" }])
    })
  )

  it.effect("the newest of several connections gets it, and a wrong token is refused at once", () =>
    Effect.gen(function* () {
      const { comeBack, next } = yield* suspended(slowVendor)
      const clients = [yield* comeBack(next), yield* comeBack(next), yield* comeBack(next)]
      expect(stateOf(yield* comeBack(next, { resumeToken: "guess" }))).toBe("resume_refused")
      yield* passInSteps(1000)
      expect([clients.map(stateOf), next.resumes]).toEqual([["replaced", "replaced", "live"], 1])
    })
  )

  it.effect("a hook that hangs does not keep the next try out", () =>
    Effect.gen(function* () {
      const { comeBack, next } = yield* suspended({ around: (resume, nth) => (nth === 1 ? Effect.never : resume) })
      yield* (yield* comeBack(next)).drop
      const client = yield* comeBack(next)
      yield* passInSteps(5100)
      expect(stateOf(client)).toBe("live")
    })
  )

  it.effect("a stop is answered in a second, and ends it", () =>
    Effect.gen(function* () {
      const { comeBack, logged, next } = yield* suspended({ fake: { onConnect: () => Effect.sleep(3000) } })
      const client = yield* comeBack(next)
      yield* Effect.andThen(client.send({ type: "stop", reason: "bye" }), passInSteps(1000))
      expect(stateOf(client)).toBe("bye")
      yield* Effect.andThen(
        untilReally(() => false, 100),
        passInSteps(2100)
      )
      expect(yield* logged(/session.ended/)).toMatchObject([{ reason: "bye", by: "client" }])
    })
  )
})

describe("a client that comes back through another node", () => {
  const outcomes = /^(tool|task)\.(completed|failed)/

  it.effect.each([
    { work: "a tool", handler: booking(20_000), ms: 20_000, drops: true },
    { work: "a tool, where the old node has not seen it go", handler: booking(20_000), ms: 20_000, drops: false },
    { work: "a young task", handler: Task.start(booking(8000)), ms: 8000, drops: true },
    {
      work: "a tool that outlasts the grace period",
      handler: booking(9000),
      ms: 9000,
      drops: true,
      limits: { resumeTimeout: 3000 }
    }
  ])("gets the result of $work", ({ drops, handler, limits, ms }) =>
    Effect.gen(function* () {
      const { boot, callTool, client, comeBack, logged } = yield* begin({ limits, tools: [tool(handler)] })
      const next = yield* boot()
      yield* Effect.andThen(callTool, drops ? client.drop : Effect.void)
      const again = yield* comeBack(next, { afterSequence: client.events().at(-1).sequence })
      yield* passInSteps(ms + 200)
      const { commands, options } = yield* next.model
      expect([stateOf(again), yield* logged(/failed|session.ended/)]).toEqual(["live", []])
      expect(JSON.stringify([options.history, commands]).match(/table 4/g)).toHaveLength(1)
      expect(types(again.events()).join()).toMatch(/completed.*session.resumed/)
    })
  )

  it.effect.each([
    {
      why: "the old node is dead",
      tools: [tool(Effect.never)],
      ms: 2100,
      before: (home) => Effect.acquireRelease(home.alive.close, () => home.alive.open)
    },
    { why: "the old node has drained", tools: [tool(Effect.never)], ms: 0, before: (home) => home.harness.drain(0) },
    { why: "the tool awaits approval", tools: [tool(Effect.never, { needsApproval: true })], ms: 0 },
    { why: "the tool is repeatable", tools: [tool(Effect.never, { repeatable: true })], ms: 0 },
    { why: "the task is repeatable", tools: [tool(Task.start(Effect.never), { repeatable: true })], ms: 0 },
    { why: "the tool has finished", tools: [tool(Effect.void)], ms: 0 },
    { why: "the task is old", tools: [tool(Task.start(Effect.never))], ms: 2100, before: () => passInSteps(16_000) },
    { why: "the limit is 5 s", tools: [tool(Effect.never)], ms: 5100, limits: { handoverTimeout: 5000 } },
    { why: "the limit is 0", tools: [tool(Effect.never)], ms: 0, limits: { handoverTimeout: 0 } }
  ])("waits at most $ms ms if $why", ({ before, limits, ms, tools }) =>
    Effect.gen(function* () {
      const { boot, callTool, client, comeBack, home } = yield* begin({ limits, tools })
      yield* Effect.andThen(callTool, client.drop)
      yield* before?.(home) ?? Effect.void
      const again = yield* comeBack(yield* boot())
      yield* Effect.andThen(passInSteps(ms), settle)
      expect(stateOf(again)).toBe("live")
    })
  )

  it.effect("and drops while it waits leaves the call where it is", () =>
    Effect.gen(function* () {
      const { boot, callTool, client, comeBack, home, logged } = yield* begin({ tools: [tool(booking(5000))] })
      const next = yield* boot()
      yield* Effect.andThen(callTool, client.drop)
      yield* (yield* comeBack(next)).drop
      const again = yield* comeBack(home)
      yield* passInSteps(10_000)
      expect([stateOf(again), next.resumes, types(yield* logged(outcomes))]).toEqual(["live", 0, ["tool.completed"]])
    })
  )

  it.effect("and then through the first is not given the session that was fenced off there", () =>
    Effect.gen(function* () {
      const { boot, client, comeBack, home, logged } = yield* begin()
      yield* client.drop
      yield* (yield* comeBack(yield* boot())).drop
      const again = yield* comeBack(home)
      yield* Effect.andThen(again.send({ type: "text", text: "Hello?" }), passInSteps(200))
      expect([stateOf(again), yield* logged(/message/)]).toMatchObject(["live", [{ text: "Hello?" }]])
    })
  )

  it.effect("is sent on at once by a node that begins to drain", () =>
    Effect.gen(function* () {
      const { boot, callTool, comeBack } = yield* begin({ tools: [tool(booking(20_000))] })
      const next = yield* boot()
      yield* callTool
      const again = yield* comeBack(next)
      yield* Effect.andThen(next.harness.drain(0), passInSteps(200))
      expect(stateOf(again)).toBe("resume_failed")
    })
  )
})
