import { expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Logger, Scope } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { AfterCall, MemoryStore, Redaction, Search } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { diskFull, pass, settle } from "../support/harness.ts"
import { ended, found, openLog, said, writeLog } from "../support/search.ts"

/** A process with the hook, on the test's store. `changes` replaces members of that store. */
const node = Effect.fnUntraced(function* (options, changes = {}) {
  const store = Layer.succeed(EventStore, EventStore.make({ ...(yield* EventStore), ...changes }))
  const scope = yield* Scope.fork(yield* Effect.scope)
  const harness = Layer.provide(Harness.layer(), store)
  const services = yield* Layer.buildWithScope(
    Layer.merge(Layer.provideMerge(AfterCall.layer({ name: "crm", ...options }), harness), FakeProvider.layer()),
    scope
  )
  yield* settle
  return {
    start: (given) => Effect.provideContext(Session.start(given), services),
    harness: Context.get(services, Harness),
    stop: Scope.close(scope, Exit.void)
  }
})

/** A hook that keeps what it was called with. */
const recording = (result = () => Effect.void) => {
  const calls = []
  return { calls, run: (call) => Effect.suspend(() => (calls.push(call), result(call))) }
}

const test = (name, body) =>
  it.effect(name, () => Effect.provide(Effect.scoped(Effect.gen(body)), [MemoryStore.layer, Logger.layer([])]))

const noteOf = (id) => EventStore.use((store) => Effect.map(store.notes.read(id), ([note]) => note))

test("a hook runs as the call ends, once, and what it returns can be searched", function* () {
  const hook = recording(({ report }) => Effect.succeed({ topic: `Asked: ${report.messages[0].text}` }))
  const session = yield* (yield* node(hook)).start({ id: "a", metadata: { customer: 42 } })
  expect(session.metadata).toEqual({ customer: 42 })
  yield* Effect.andThen(session.sendText("a table"), settle)
  expect(hook.calls).toEqual([])
  yield* Effect.andThen(session.close("done"), settle)
  expect(hook.calls).toMatchObject([
    { sessionId: "a", attempt: 1, report: { metadata: { customer: 42 }, end: { reason: "done" } } }
  ])
  yield* Effect.andThen(node(hook), pass("1 hour"))
  expect(hook.calls).toHaveLength(1)
  expect((yield* Search.page({ text: "ASKED" })).sessions).toMatchObject([
    { notes: { crm: { topic: "Asked: a table" } } }
  ])
})

test("with sinceMs it runs for calls that ended before, and abandoned ones, but not for copies or before sinceMs", function* () {
  yield* writeLog("too-old", { atMs: -5 }, ended())
  for (let i = 0; i < 70; i++) yield* writeLog(`earlier-${i}`, {}, ended())
  yield* writeLog("shadow", { metadata: { shadowOf: "earlier-0" } }, ended())
  yield* writeLog("orphan", {}, said("hello?"))
  const hook = recording()
  yield* Effect.andThen(node({ ...hook, sinceMs: 0, pollEvery: "1 day" }), pass("1 second"))
  expect(new Set(hook.calls.map((call) => call.sessionId)).size).toBe(70)
  yield* pass("12 minutes")
  expect(hook.calls.slice(70)).toMatchObject([{ sessionId: "orphan", report: { end: { reason: "abandoned" } } }])
})

test("a failure, a defect and a timeout are each tried again, later and with the same key", function* () {
  const results = [Effect.fail(new Error("CRM is down")), Effect.die("oops"), Effect.never, Effect.succeed(1)]
  const hook = recording(({ attempt }) => results[attempt - 1])
  yield* writeLog("a", {}, ended())
  yield* node({ ...hook, timeout: "3 seconds" })
  expect(yield* noteOf("a")).toMatchObject({ attempts: 1, error: "CRM is down" })
  for (const waitMs of [5000, 10_000, 23_000]) {
    const before = hook.calls.length
    yield* pass(waitMs - 1)
    expect(hook.calls).toHaveLength(before)
    yield* pass(1)
    expect(hook.calls).toHaveLength(before + 1)
  }
  expect(new Set(hook.calls.map((call) => call.idempotencyKey)).size).toBe(1)
  expect(yield* noteOf("a")).toEqual({ name: "crm", version: 8, attempts: 4, value: 1 })
})

test("a result that cannot be kept is noted, and the hook does not run again", function* () {
  const hook = recording(() => Effect.succeed("x".repeat(300_000)))
  yield* writeLog("a", {}, ended())
  yield* Effect.andThen(node(hook), pass("2 hours"))
  expect([hook.calls.length, (yield* noteOf("a")).error]).toEqual([1, expect.stringContaining("the limit is 262144")])
})

test("nodes share the work, within their concurrency, and do none of it twice", function* () {
  for (let i = 0; i < 20; i++) yield* writeLog(`call-${i}`, {}, ended())
  const hooks = [1, 2, 3].map(() => recording(() => Effect.sleep("1 second")))
  yield* Effect.forEach(hooks, (hook) => node({ ...hook, concurrency: 2 }), { concurrency: "unbounded" })
  expect(hooks.map((hook) => hook.calls.length)).toEqual([2, 2, 2])
  for (let i = 0; i < 5; i++) yield* pass("1 second")
  const ids = hooks.flatMap((hook) => hook.calls.map((call) => call.sessionId))
  expect([ids.length, new Set(ids).size, yield* found({ awaitsNote: "crm" })]).toEqual([20, 20, []])
})

test("a try whose process died, or lost the store, is repeated by another once its claim lapses", function* () {
  const { notes } = yield* EventStore
  yield* writeLog("a", {}, ended())
  const [dying, next] = [recording(), recording()]
  const write = (id, note) => (dying.calls.length > 0 ? Effect.fail(diskFull) : notes.write(id, note))
  yield* node(dying, { notes: { ...notes, write } })
  yield* Effect.andThen(node(next), pass("74 seconds"))
  expect(next.calls).toEqual([])
  yield* pass("1 second")
  expect(next.calls).toMatchObject([{ attempt: 2, idempotencyKey: dying.calls[0].idempotencyKey }])
})

test("a process that stops finishes what is quick, and hands the rest back at once", function* () {
  const slow = recording(({ sessionId }) => (sessionId === "quick" ? Effect.sleep("1 second") : Effect.never))
  const first = yield* node(slow)
  for (const id of ["quick", "slow"]) yield* writeLog(id, {}, ended())
  const stopping = yield* Effect.forkChild(first.stop)
  yield* Effect.andThen(pass("10 seconds"), Fiber.join(stopping))
  const next = recording()
  yield* node(next)
  expect(next.calls).toMatchObject([{ sessionId: "slow", attempt: 2 }])
})

test("a call that is deleted while its hook runs gets no note", function* () {
  const store = yield* EventStore
  yield* writeLog("a", {}, ended())
  const hook = recording(() => Effect.as(store.remove("a"), "private"))
  yield* Effect.andThen(node(hook), pass("1 hour"))
  expect([hook.calls.length, yield* found({})]).toEqual([1, []])
})

test("it never runs for an eval or a copy, however they are redacted, but does for a call with its own `eval`", function* () {
  const calls = {
    eval: { eval: { name: "books", run: 1 } },
    replay: { replayOf: "a" },
    own: { eval: { name: "Ada", run: 1, score: 5 } },
    flag: { eval: true }
  }
  const redactions = [(event) => event, Redaction.text(() => "x"), (event) => ({ ...event, metadata: undefined })]
  for (const [index, redact] of redactions.entries()) {
    for (const [id, metadata] of Object.entries(calls)) {
      yield* Effect.provide(writeLog(`${id}${index}`, { metadata }, ended()), Redaction.layer(redact))
    }
  }
  const hook = recording()
  yield* node(hook)
  expect(hook.calls.map((call) => call.sessionId).toSorted((a, b) => a.localeCompare(b))).toEqual([
    "flag0",
    "flag1",
    "flag2",
    "own0",
    "own1",
    "own2"
  ])
})

test("a call that was live when the hook was first seen gets it when it ends", function* () {
  yield* writeLog("over", { atMs: 0 }, ended())
  const add = yield* openLog("live", { atMs: 0 })
  yield* pass("5 minutes")
  const hook = recording()
  yield* Effect.andThen(node(hook), pass("1 minute"))
  yield* add({ ...ended(), sessionTimeMs: 360_000 })
  yield* pass("1 minute")
  expect(hook.calls.map((call) => call.sessionId)).toEqual(["live"])
})

test("a store that cannot keep the hook's start is told it by the notes", function* () {
  const { notes } = yield* EventStore
  for (const [id, atMs] of Object.entries({ old: 1000, done: 2000, owed: 3000 })) yield* writeLog(id, { atMs }, ended())
  yield* notes.write("done", { name: "crm", version: 1, attempts: 1 })
  yield* pass("1 day")
  const hook = recording()
  yield* node(hook, { notes: { read: notes.read, write: notes.write } })
  expect(hook.calls.map((call) => call.sessionId)).toEqual(["owed"])
})

test("its tries end, and then it shows as failed until it is run again", function* () {
  const lines = []
  const logger = Logger.layer([Logger.make(({ logLevel, message }) => lines.push(`${logLevel} ${message}`))])
  const hook = recording(() => Effect.fail("CRM is down"))
  yield* writeLog("a", {}, ended())
  yield* Effect.provide(node({ ...hook, pollEvery: "1 day" }), logger)
  for (let hour = 0; hour < 20; hour++) yield* pass("1 hour")
  expect([hook.calls.length, lines.at(-1)]).toEqual([12, expect.stringMatching(/^Error .*duplex retry/)])
  expect(yield* noteOf("a")).toMatchObject({ failed: true, error: "It failed after 12 tries: CRM is down" })
  expect((yield* Search.page({ failed: true })).sessions).toMatchObject([{ sessionId: "a", failedNotes: ["crm"] }])

  expect((yield* AfterCall.retry({ name: "crm", run: hook.run })).failures).toMatchObject([
    { message: expect.stringContaining("13 tries") }
  ])
  const works = { name: "crm", run: (call) => call.idempotencyKey }
  expect(yield* AfterCall.retry(works)).toEqual({ sessionIds: ["a"], failures: [] })
  expect([(yield* noteOf("a")).value, yield* found({ failed: true })]).toEqual([hook.calls[0].idempotencyKey, []])
  expect((yield* AfterCall.retry(works, ["a"])).failures).toEqual([{ sessionId: "a", message: "The hook crm is done" }])
})

test("a hook that kills its process on every try has failed after the last", function* () {
  yield* writeLog("a", {}, ended())
  yield* (yield* EventStore).notes.write("a", { name: "crm", version: 1, attempts: 12, dueAtMs: 0 })
  const hook = recording()
  yield* node(hook)
  expect([hook.calls, (yield* noteOf("a")).failed]).toEqual([[], true])
})

test("a hook may be async, give a plain value or throw, and its signal is aborted at the timeout", function* () {
  const signals = {}
  const results = {
    async: async () => ({ sent: true }),
    plain: () => 7,
    rejects: () => Promise.reject(new Error("refused")),
    throws: () => JSON.parse("{"),
    hangs: () => new Promise(() => {})
  }
  for (const id of Object.keys(results)) yield* writeLog(id, {}, ended())
  const run = ({ sessionId, signal }) => ((signals[sessionId] = signal), results[sessionId]())
  yield* Effect.andThen(node({ run, timeout: "1 second", concurrency: 5 }), pass("1 second"))
  expect(yield* Effect.forEach(Object.keys(results), noteOf)).toMatchObject([
    { value: { sent: true } },
    { value: 7 },
    { error: "refused" },
    { error: expect.stringContaining("JSON") },
    { error: expect.stringContaining("timeout") }
  ])
  expect(Object.keys(signals).filter((id) => signals[id].aborted)).toEqual(["hangs"])
})

test("bad options, and a store with no notes, are refused at the start", function* () {
  for (const [options, changes, message] of [
    [{ name: "a b" }, {}, /name/],
    [{ timeout: Infinity }, {}, /timeout/],
    [{ concurrency: 0 }, {}, /concurrency/],
    [{ maxAttempts: Number.NaN }, {}, /maxAttempts/],
    [{ sinceMs: null }, {}, /sinceMs/],
    [{ since: 0 }, {}, /no option called since/],
    [{ run: undefined }, {}, /run must be/],
    [{ prices: {} }, {}, /prices/],
    [{}, { notes: undefined, keepsNotes: undefined }, /keeps notes/]
  ]) {
    expect((yield* Effect.flip(node({ ...recording(), ...options }, changes))).message).toMatch(message)
  }
})
