import { describe, expect, it } from "@effect/vitest"
import { Clock, Context, Effect, Fiber, Logger } from "effect"
import { Budget, Guardrail, Harness, Task, Tool } from "effect-duplex"
import { StoreError } from "effect-duplex/protocol"
import { tone } from "effect-duplex/testkit"
import { call, pass, reasonOf, rig, settle, types, watch } from "../support/harness.ts"

const unavailable = (more) => new StoreError({ reason: { _tag: "Unavailable" }, message: "it is away", ...more })
const say = (model, text) => model.emit({ type: "transcript", role: "user", text })
const quietly = Effect.provide(Logger.layer([]))

const outages = {
  hangs: { begin: (store) => store.appends.close, end: (store) => store.appends.open },
  fails: {
    begin: (store) => Effect.sync(() => (store.failWith = Effect.fail(unavailable()))),
    end: (store) => Effect.sync(() => (store.failWith = undefined))
  }
}

describe.each(Object.entries(outages))("while the store %s", (_, outage) => {
  const over = (store) => Effect.andThen(outage.end(store), pass("3 seconds"))

  it.effect("for three minutes, the call goes on, and all of it is logged afterwards", () =>
    Effect.gen(function* () {
      const { model, session, store, stored } = yield* call()
      yield* outage.begin(store)
      for (let second = 0; second < 180; second++) {
        yield* Effect.all([session.sendAudio(tone(1000)), model.emit({ type: "response.working" }), pass(1000)])
      }
      expect([session.control.state.isOpen, model.audio.length]).toEqual([true, 180])
      yield* over(store)
      const log = yield* stored(session.id)
      expect(log.filter(({ chunk }) => chunk?.data?.length === 48_000)).toHaveLength(180)
      expect(log.filter(({ type }) => type === "response.working")).toHaveLength(180)
      expect(Math.max(...store.batches.map((batch) => batch.length))).toBeLessThan(200)
    }).pipe(quietly)
  )

  it.effect("audio past the limit becomes a gap, and no other record is dropped", () =>
    Effect.gen(function* () {
      const { model, session, store, stored } = yield* call({ limits: { maxPendingAudioBytes: 100_000 } })
      yield* Effect.all([outage.begin(store), session.sendAudio(tone(4000)), say(model, "Still here"), pass(1000)])
      yield* Effect.all([over(store), session.sendAudio(tone(1000)), session.flush])
      const log = (yield* stored(session.id)).slice(2)
      expect(log.map(({ chunk, text }) => text ?? chunk.lost ?? chunk.data.length)).toEqual([
        48_000,
        48_000,
        "not_stored",
        "not_stored",
        "Still here",
        48_000
      ])
      expect(yield* session.history({ pcm: true, afterSequence: 2 })).toEqual(log)
    }).pipe(quietly)
  )

  it.effect("a tool is not run, and the model is told why after ten seconds", () =>
    Effect.gen(function* () {
      let runs = 0
      const book = Tool.make("book", { description: "", handler: () => Effect.sync(() => ++runs) })
      const { request, sent, store } = yield* call({ tools: [book] })
      yield* Effect.all([outage.begin(store), request("book"), pass(9900)])
      expect(sent("tool_result")).toEqual([])
      yield* pass(200)
      expect([runs, sent("tool_result")]).toMatchObject([0, [{ answer: { code: "store_unavailable" } }]])
      yield* Effect.andThen(over(store), request("book", {}, "c2"))
      expect([runs, sent("tool_result")[1].answer.result]).toEqual([1, 1])
    }).pipe(quietly)
  )

  it.effect("the result of a tool that has run is still given, and its task is not started", () =>
    Effect.gen(function* () {
      let runs = 0
      const handler = () => Effect.delay(Task.start(Effect.sync(() => ++runs)), "1 second")
      const { request, sent, session, store } = yield* call({
        tools: [Tool.make("slow", { description: "", handler })]
      })
      yield* Effect.all([request("slow"), outage.begin(store), pass("22 seconds")])
      expect([runs, sent("tool_result")[0].answer.type]).toEqual([0, "accepted_task"])
      expect(sent("context").at(-1).text).toContain("store_unavailable")
      yield* Effect.andThen(over(store), session.flush)
    }).pipe(quietly)
  )

  it.effect.each([
    ["guardrail_tripped", (session) => Guardrail.attach(session, { name: "g", check: () => Guardrail.end("no") })],
    ["token_budget_exceeded", (session) => Budget.attach(session, { maxTokens: 1 })]
  ])("a call can still end as %s", ([reason, attach]) =>
    Effect.gen(function* () {
      const { model, session, store } = yield* call()
      const usage = { inputTokens: 5, outputTokens: 5, totalTokens: 10 }
      yield* Effect.all([attach(session), settle, outage.begin(store), say(model, "Hi")])
      yield* Effect.all([model.emit({ type: "usage", source: "response", usage }), settle])
      expect(session.control.state.isOpen).toBe(false)
      yield* over(store)
      expect((yield* session.awaitEnd).reason).toBe(reason)
    }).pipe(quietly)
  )

  it.effect("a call that ends says that its log is not whole yet, and a drain waits until it is", () =>
    Effect.gen(function* () {
      const { model, services, session, store, stored } = yield* call()
      yield* Effect.all([outage.begin(store), model.emit({ type: "response.working" }), pass("11 seconds")])
      expect(yield* reasonOf(session.close("done"))).toBe("persistence_timeout")
      const draining = yield* Effect.forkChild(Context.get(services, Harness).drain("1 hour"))
      yield* pass("10 minutes")
      expect([(yield* session.awaitEnd).reason, model.isReleased(), draining.pollUnsafe()]).toEqual([
        "done",
        true,
        undefined
      ])
      yield* Effect.andThen(over(store), Fiber.join(draining))
      expect(types(yield* stored(session.id)).slice(2)).toEqual([
        "response.working",
        "provider.closed",
        "session.ended"
      ])
      expect(store.open).toBe(0)
    }).pipe(quietly)
  )

  it.effect("new calls are refused at once, and taken again afterwards", () =>
    Effect.gen(function* () {
      const { model, services, start, store } = yield* call()
      const harness = Context.get(services, Harness)
      yield* Effect.all([outage.begin(store), model.emit({ type: "response.working" }), pass("5 seconds")])
      expect([yield* harness.hasRoom, yield* reasonOf(start())]).toEqual([false, "AtCapacity"])
      yield* Effect.andThen(over(store), start())
    }).pipe(quietly)
  )
})

it.effect("a store that is out of room gets the words without the audio", () =>
  Effect.gen(function* () {
    const wrapWriter = (writer) => ({
      ...writer,
      append: (batch) =>
        batch.some(({ chunk }) => chunk?.data) ? Effect.fail(unavailable({ outOfRoom: true })) : writer.append(batch)
    })
    const { model, session, stored } = yield* call({ wrapWriter })
    yield* Effect.all([session.sendAudio(tone(100)), say(model, "Hi"), session.flush])
    expect((yield* stored(session.id)).slice(2)).toMatchObject([{ chunk: { lost: "not_stored" } }, { text: "Hi" }])
    expect(yield* session.stats).toMatchObject({ pendingAppends: 0, pendingAudioBytes: 0 })
  }).pipe(quietly)
)

it.effect("records that cannot be held end the call, since none may be dropped", () =>
  Effect.gen(function* () {
    const { model, session, store } = yield* call({ limits: { maxPendingAppends: 2 } })
    yield* Effect.all([settle, store.appends.close, ...["a", "b", "c"].map((text) => say(model, text))])
    expect(yield* session.awaitEnd).toMatchObject({
      reason: "storage_error",
      error: { code: "pending_appends_exceeded" }
    })
  }).pipe(quietly)
)

it.effect("a reader of unstored records gets each once, before the store has it", () =>
  Effect.gen(function* () {
    const { model, session, store } = yield* call()
    const { items } = yield* watch(session.events({ unstored: true }))
    yield* Effect.all([
      store.appends.close,
      say(model, "a"),
      session.sendAudio(tone(20)),
      settle,
      say(model, "b"),
      settle
    ])
    expect(items.map(({ sequence }) => sequence)).toEqual([1, 2, 3, 5])
    yield* Effect.all([store.appends.open, settle, say(model, "c"), settle])
    expect(items.map(({ sequence }) => sequence)).toEqual([1, 2, 3, 5, 6])
  })
)

it.effect("a harness whose timers keep ringing late has no room, and one long pause does not count", () =>
  Effect.gen(function* () {
    const inner = yield* Clock.Clock
    let lateNanos = 0n
    const clock = { ...inner, monotonicTimeNanosUnsafe: () => inner.monotonicTimeNanosUnsafe() + lateNanos }
    const { services, start } = yield* Effect.provideService(rig(), Clock.Clock, clock)
    const harness = Context.get(services, Harness)
    const lag = (ms) => Effect.suspend(() => ((lateNanos += BigInt(ms * 1e6)), pass(150)))
    yield* Effect.replicateEffect(start(), 10)
    yield* Effect.all([lag(3000), pass(1500)])
    expect(yield* harness.hasRoom).toBe(true)
    yield* Effect.replicateEffect(lag(30), 3)
    expect([yield* harness.hasRoom, yield* harness.isOverloaded]).toEqual([false, true])
    yield* pass(3000)
    expect(yield* harness.hasRoom).toBe(true)
  })
)
