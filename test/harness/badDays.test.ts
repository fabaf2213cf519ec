import { describe, expect, it } from "@effect/vitest"
import { Clock, Data, Effect, Fiber, Redacted, Stream } from "effect"
import { Budget, Guardrail, Session, Task, Tool } from "effect-duplex"
import { passInSteps as wait } from "../support/bridge.ts"
import { call, diskFull, logged, pass, reasonOf, settle, types } from "../support/harness.ts"
import { fleet } from "../support/nodes.ts"

const tool = (name, handler) => Tool.make(name, { description: name, handler: () => handler })
const spent = { type: "usage", source: "response", usage: { inputTokens: 2000, outputTokens: 0, totalTokens: 2000 } }

/** The session `a`, suspended after `before`, and the process that is to resume it. */
const suspended = Effect.fnUntraced(function* (options, before, next?) {
  const { boot, read } = yield* fleet
  const old = yield* boot()
  const session = yield* old.run(Session.start({ id: "a", ...options }))
  yield* Effect.all([before(session, yield* old.model), settle, old.harness.drain(0)])
  return { boot, read, ...(yield* boot(undefined, next)) }
})

describe("a resume", () => {
  const tools = ["look", "refund"].map((name) => tool(name, Effect.void))
  const handOff = (session) => session.handOff({ instructions: "Billing", tools: ["refund"] })
  const setUpAs = ({ options }) => [options.instructions.split("\n")[0], options.tools.map(({ name }) => name)]

  it.effect.each([
    [{ instructions: "Second", activeTools: ["look"] }, ["Second", ["look"]]],
    [{ instructions: "First" }, ["Billing", ["refund"]]],
    [{}, ["Billing", ["refund"]]]
  ])("after a handoff, given %j, sets the model up as %j", ([given, expected]) =>
    Effect.gen(function* () {
      const { boot, harness, model, run } = yield* suspended({ instructions: "First", tools }, handOff)
      yield* run(Session.resume("a", { tools, ...given }))
      expect(setUpAs(yield* model)).toEqual(expected)
      const last = yield* Effect.andThen(harness.drain(0), boot())
      yield* last.run(Session.resume("a", { tools }))
      expect(setUpAs(yield* last.model)).toEqual(expected)
    })
  )

  it.effect("with the options of the resume before it does not undo a handoff since", () =>
    Effect.gen(function* () {
      const { boot, harness, run } = yield* suspended({ instructions: "First", tools }, () => Effect.void)
      const resume = Session.resume("a", { tools, instructions: "Second" })
      const last = yield* Effect.flatMap(run(resume), handOff).pipe(
        Effect.andThen(harness.drain(0)),
        Effect.andThen(boot())
      )
      yield* last.run(resume)
      expect(setUpAs(yield* last.model)).toEqual(["Billing", ["refund"]])
    })
  )

  it.effect("does not run a tool that its activeTools leave out", () =>
    Effect.gen(function* () {
      const { model, run } = yield* suspended({}, () => Effect.void)
      const session = yield* run(Session.resume("a", { tools, activeTools: ["look"] }))
      yield* (yield* model).emit({ type: "tool.requested", call: { callId: "c", name: "refund", arguments: {} } })
      yield* settle
      expect(yield* logged(session, "tool.(started|failed)")).toMatchObject([{ code: "unknown_tool" }])
    })
  )

  it.effect("asks for the turn that was owed, with its guidance", () =>
    Effect.gen(function* () {
      const { model, run } = yield* suspended({}, (session) => session.requestTurn({ guidance: "Read the terms" }))
      yield* Effect.andThen(run(Session.resume("a")), settle)
      expect((yield* model).commands).toEqual([{ type: "turn", guidance: "Read the terms" }])
    })
  )

  it.effect("tells, once, a task's result that was waiting for a connection", () =>
    Effect.gen(function* () {
      const shipping = [tool("ship", Task.start(Effect.as(Effect.sleep(50), "parcel 7")))]
      const asked = { type: "tool.requested", call: { callId: "c", name: "ship", arguments: {} } }
      const { model, run } = yield* suspended({ tools: shipping }, (_, old) =>
        Effect.all([
          old.emit(asked),
          settle,
          old.emit({ type: "provider.closed", reason: "", kind: "retryable" }),
          pass(60)
        ])
      )
      yield* Effect.andThen(run(Session.resume("a", { tools: shipping })), pass(100))
      const { commands, options } = yield* model
      expect([options.history[0].text, commands.filter(({ kind, type }) => kind === "say" || type === "turn")]).toEqual(
        [expect.stringContaining("under way"), [expect.objectContaining({ text: expect.stringContaining("parcel 7") })]]
      )
    })
  )

  it.effect("that is interrupted while it connects leaves the call to be resumed", () =>
    Effect.gen(function* () {
      const { read, run } = yield* suspended({}, () => Effect.void, { fake: { onConnect: () => Effect.never } })
      const resuming = yield* Effect.forkChild(run(Session.resume("a")))
      yield* Effect.andThen(settle, Fiber.interrupt(resuming))
      expect(types(yield* read).slice(-2)).toEqual(["session.resumed", "session.suspended"])
    })
  )

  it.effect("that is still reading its log does not hold up a drain", () =>
    Effect.gen(function* () {
      const around = (store) => ({ ...store, read: () => Stream.never })
      const { harness, read, run } = yield* suspended({}, () => Effect.void, { around })
      const resuming = yield* Effect.forkChild(reasonOf(run(Session.resume("a"))))
      const draining = yield* Effect.andThen(settle, Effect.forkChild(harness.drain(1000)))
      yield* pass(1000)
      expect([draining.pollUnsafe()?.value, yield* Fiber.join(resuming)]).toEqual([["a"], "Ended"])
      expect((yield* read).at(-1).type).toBe("session.suspended")
    })
  )
})

describe("when reads of the store fail", () => {
  const failing = (times) => {
    const state = { left: 0, arm: Effect.sync(() => (state.left = times)) }
    const around = (store) => ({
      ...store,
      read: (...given) => (state.left-- > 0 ? Stream.fail(diskFull) : store.read(...given))
    })
    return { arm: state.arm, around }
  }

  it.effect.each([
    [3, "token_budget_exceeded"],
    [Infinity, "budget_failed"]
  ])("%d times, a budget ends the call as %s", ([times, reason]) =>
    Effect.gen(function* () {
      const { arm, around } = failing(times)
      const { run } = yield* suspended({}, (_, model) => model.emit(spent), { around })
      const session = yield* run(Session.resume("a"))
      yield* Effect.all([arm, Budget.attach(session, { maxTokens: 1000 }), wait(7000)])
      expect((yield* session.awaitEnd).reason).toBe(reason)
    })
  )

  it.effect("a guardrail that has fallen behind still sees every utterance", () =>
    Effect.gen(function* () {
      const { arm, around } = failing(2)
      const { boot } = yield* fleet
      const { run } = yield* boot({ limits: { maxReplayEvents: 4 } }, { around })
      const session = yield* run(Session.start({ limits: { answerTimeout: Infinity } }))
      const seen = []
      const check = ({ text }) =>
        Effect.as(
          Effect.delay(
            Effect.sync(() => seen.push(text)),
            100
          ),
          Guardrail.pass
        )
      const texts = Array.from({ length: 40 }, (_, index) => `Line ${index}`)
      yield* Effect.all([arm, Guardrail.attach(session, { name: "g", check })])
      for (const text of texts) yield* Effect.andThen(session.sendText(text), settle)
      yield* wait(6000)
      expect([seen, yield* logged(session, "session.ended")]).toEqual([texts, []])
    })
  )
})

it.effect("a pause of the process is not a failure of the store, and a stuck store still is", () =>
  Effect.gen(function* () {
    const inner = yield* Clock.Clock
    let pausedNanos = 0n
    const monotonicTimeNanosUnsafe = () => inner.monotonicTimeNanosUnsafe() + pausedNanos
    const { session, store } = yield* Effect.provideService(
      call({ limits: { persistenceTimeout: "10 seconds" } }),
      Clock.Clock,
      { ...inner, monotonicTimeNanosUnsafe }
    )
    yield* Effect.all([store.appends.close, session.record({ type: "key.pressed", key: "1" }), settle])
    pausedNanos = 60_000_000_000n
    yield* Effect.all([wait(3000), store.appends.open, session.flush])
    yield* Effect.all([store.appends.close, session.record({ type: "key.pressed", key: "2" }), wait(10_000)])
    expect((yield* session.awaitEnd).error.code).toBe("persistence_timeout")
  })
)

describe("typed text", () => {
  const long = "word ".repeat(100_000)

  it.effect("is refused while too much of it waits for the store, and the call goes on", () =>
    Effect.gen(function* () {
      const { session, store } = yield* call({ limits: { maxPendingTextBytes: 1_500_000 } })
      yield* Effect.all([store.appends.close, session.sendText(long), session.sendText(long)])
      expect((yield* Effect.flip(session.sendText("Hi"))).message).toContain("maxPendingTextBytes")
      yield* Effect.all([store.appends.open, session.flush, session.sendText("Hi")])
    })
  )

  it.effect("is read back whole from the store, and not kept in memory", () =>
    Effect.gen(function* () {
      const { session, store } = yield* call()
      yield* Effect.all([session.sendText(long), session.sendText(long), session.sendText("Hi")])
      expect((yield* logged(session, "message.input")).map(({ text }) => text.length)).toEqual([500_000, 500_000, 2])
      expect(store.reads).toBe(1)
    })
  )
})

describe("what a handler fails with", () => {
  class SoldOut extends Data.TaggedError("SoldOut") {}
  const unprintable = Object.assign(Object.create(null), { id: 1n })
  const secrets = {
    cause: new Error("secret"),
    key: Redacted.make("secret"),
    request: new URL("http://a.invalid/secret")
  }
  const unexpected = { code: "defect", error: expect.stringContaining("It failed unexpectedly") }

  it.effect.each([
    [
      "a tagged error",
      Effect.fail(new SoldOut({ nextFree: ["20:30"], ...secrets })),
      { error: 'SoldOut {"nextFree":["20:30"]}' }
    ],
    ["an exception in a promise", Effect.tryPromise(() => Promise.reject(new Error("secret"))), unexpected],
    ["a value that cannot be printed", Effect.die(unprintable), unexpected],
    [
      "a getter that throws",
      Effect.fail({
        get message() {
          throw new Error("secret")
        }
      }),
      unexpected
    ],
    [
      "a result that throws when it is looked at",
      Effect.succeed({
        get _tag() {
          throw new Error("secret")
        }
      }),
      unexpected
    ]
  ])("gives the call one outcome, with nothing secret: %s", ([, handler, answer]) =>
    Effect.gen(function* () {
      const { model, request, sent } = yield* call({ tools: [tool("book", handler)] })
      yield* Effect.all([request("book"), Effect.promise(() => new Promise(setImmediate)), settle])
      expect(sent("tool_result")).toMatchObject([{ answer }])
      expect(JSON.stringify(model.commands)).not.toContain("secret")
    })
  )

  it.effect("gives a task one outcome too", () =>
    Effect.gen(function* () {
      const { request, session } = yield* call({ tools: [tool("ship", Task.start(Effect.die(unprintable)))] })
      yield* Effect.andThen(request("ship"), settle)
      expect(yield* logged(session, "task.(failed|completed)")).toMatchObject([unexpected])
    })
  )
})
