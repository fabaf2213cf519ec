import { expect, it } from "@effect/vitest"
import { Effect, Fiber, FiberDiagnostics, Logger, Random, Supervisor } from "effect"
import { Policy, Task, Tool } from "effect-duplex"
import { StoreError, ProviderError } from "effect-duplex/protocol"
import { TestClock } from "effect/testing"
import { call, diskFull, pass, settle, silence } from "../support/harness.ts"

const behaviours = {
  quick: () => Effect.succeed("done"),
  slow: () => Effect.all([Effect.sleep(300), Tool.progress(1), Effect.sleep(300)]),
  fails: () => Effect.delay(Effect.fail("no"), 50),
  hangs: () => Effect.never,
  stubborn: () => Effect.uninterruptible(Effect.andThen(Effect.sleep(3000), Tool.progress("late"))),
  task: () => Task.start(Effect.all([Tool.progress(1), Effect.sleep(400)])),
  endless: () => Task.start(Effect.never),
  abandons: () => Effect.andThen(Task.start(Effect.void), Effect.sleep(100)),
  guarded: () => Effect.void
}

/** One call, made of random steps. It gives the stored log and what was seen from outside. */
const randomCall = Effect.gen(function* () {
  const runs = []
  const tools = Object.entries(behaviours).map(([name, run]) =>
    Tool.make(name, {
      description: name,
      timeout: 1000,
      handler: () => Effect.flatMap(Effect.service(Tool.Call), ({ callId }) => (runs.push(callId), run()))
    })
  )
  let refusing = false
  const onCommand = () =>
    refusing ? Effect.fail(new ProviderError({ reason: { _tag: "Refused" }, message: "no" })) : Effect.yieldNow
  const policy = ({ name }) => Effect.succeed(name === "guarded" ? Policy.ask({ timeout: 500 }) : Policy.allow)
  const made = yield* call(
    { tools, policy, limits: { maxConcurrentCalls: 3, persistenceTimeout: 2000 } },
    { fake: { onCommand } }
  )
  const { fake, session, store } = made
  const emit = (event) => Effect.flatMap(fake.latest, (model) => model.emit(event))

  const anyId = (prefix, count) => Effect.map(Random.nextIntBetween(1, count), (n) => `${prefix}${n}`)
  const request = Effect.gen(function* () {
    const name = yield* Random.choice([...Object.keys(behaviours), "unknown"])
    yield* emit({ type: "tool.requested", call: { callId: yield* anyId("c", 12), name, arguments: {} } })
  })
  const broken = new StoreError({ reason: { _tag: "Damaged" }, message: "It is broken" })
  const passing = Effect.fail(diskFull)
  const comeBack = Effect.sync(() => store.failWith === passing && (store.failWith = undefined))
  const weighted = [
    [20, request],
    [14, Effect.flatMap(Random.nextIntBetween(0, 400), TestClock.adjust)],
    [14, Effect.flatMap(Random.nextIntBetween(1, 6), (count) => Effect.replicateEffect(Effect.yieldNow, count))],
    [4, Effect.flatMap(anyId("s", 20), (id) => Effect.flatMap(fake.latest, (model) => model.speak(id, 200)))],
    [4, session.sendAudio(silence(20))],
    [3, emit({ type: "barge_in" })],
    [2, emit({ type: "provider.closed", reason: "drop", kind: "retryable" })],
    [2, Effect.forkChild(Effect.ignore(session.interrupt))],
    [3, Effect.flatMap(anyId("c", 12), (callId) => emit({ type: "tool.withdrawn", callId }))],
    [2, Effect.flatMap(anyId("c", 12), (callId) => emit({ type: "tool.delivery_failed", callId, error: "no" }))],
    [3, Effect.flatMap(anyId("c", 12), (callId) => session.decide(callId, Policy.allow))],
    [3, Effect.flatMap(anyId("task-", 3), (taskId) => session.cancelTask(taskId))],
    [2, Effect.sync(() => (refusing = !refusing))],
    [2, Effect.flatMap(Random.choice([store.appends, store.flushes]), (latch) => latch.close)],
    [1, Effect.sync(() => (store.failWith ??= passing))],
    [6, Effect.all([store.appends.open, store.flushes.open, comeBack])]
  ].flatMap(([weight, step]) => Array(weight).fill(step))
  const ending = [
    Effect.forkChild(Effect.ignore(session.close())),
    Effect.forkChild(Effect.ignore(session.close())),
    emit({ type: "provider.closed", reason: "over", kind: "final" }),
    Effect.sync(() => (store.failWith = Effect.fail(broken)))
  ]

  const endsAt = yield* Random.nextIntBetween(5, 70)
  for (let step = 0; step < 70; step++) yield* Effect.ignore(yield* Random.choice(step === endsAt ? ending : weighted))
  yield* Effect.all([
    store.appends.open,
    store.flushes.open,
    comeBack,
    Effect.forkChild(Effect.ignore(session.close())),
    pass("30 seconds")
  ])
  return { runs, fake, store, end: yield* session.awaitEnd, log: yield* made.stored(session.id) }
})

const countBy = (log, pattern, key) => {
  const counts = {}
  for (const event of log) if (pattern.test(event.type)) counts[key(event)] = (counts[key(event)] ?? 0) + 1
  return counts
}

it.effect(
  "random interleavings of calls, barge-ins, store faults and closes keep the log whole, and leave nothing running",
  () =>
    Effect.gen(function* () {
      const seen = new Set()
      for (let seed = 1; seed <= 300; seed++) {
        const fibers = FiberDiagnostics.makeUnsafe()
        const { end, log, fake, runs, store } = yield* randomCall.pipe(
          Effect.scoped,
          Random.withSeed(seed),
          Effect.forkChild,
          Effect.provideService(Supervisor.Supervisor, fibers),
          Effect.flatMap((fiber) => Fiber.join(fiber))
        )
        yield* settle
        const check = (actual, what) => expect(actual, `seed ${seed}: ${what}`)
        const whole = end.reason !== "storage_error"
        for (const name of [end.reason, ...log.map((event) => event.type)]) seen.add(name)

        check(
          log.map((event) => event.sequence),
          "no gap"
        ).toEqual(log.map((_, index) => index + 1))
        check([...new Set(runs)], "no handler runs twice").toEqual(runs)
        check(Object.keys(countBy(log, /^tool.started/, (event) => event.callId)), "what ran is logged").toEqual(
          expect.arrayContaining(runs)
        )

        const opened = [
          countBy(log, /^tool.requested/, (event) => event.call.callId),
          countBy(log, /^task.accepted/, (event) => event.taskId),
          { session: 1 }
        ]
        const settled = [
          countBy(log, /^tool.(completed|failed|denied|cancelled)/, (event) => event.callId),
          countBy(log, /^task.(completed|failed|cancelled)/, (event) => event.taskId),
          countBy(log, /^session.ended/, () => "session")
        ]
        // A log whose store failed stops where it failed, so there a terminal may be missing, but never doubled.
        if (whole) check([settled, log.at(-1).type], "one terminal each").toEqual([opened, "session.ended"])
        check(
          [...opened, ...settled].flatMap(Object.values).filter((count) => count !== 1),
          "nothing twice"
        ).toEqual([])

        const over = new Set()
        for (const event of log) {
          const key = event.taskId ?? event.callId
          if (/(started|progress)$/.test(event.type)) {
            check(over.has(key), `${event.type} after the terminal`).toBe(false)
          }
          if (/^(tool|task)\.(completed|failed|denied|cancelled)/.test(event.type)) over.add(key)
        }
        const told = fake.connections
          .flatMap((model) => model.commands)
          .flatMap((command) => (command.type === "tool_result" ? [command.callId] : []))
        check(
          told.filter((id, index) => settled[0][id] !== 1 || told.indexOf(id) !== index),
          "told once, and only what is logged"
        ).toEqual([])
        check(
          [
            FiberDiagnostics.snapshotUnsafe(fibers).length,
            store.open,
            fake.connections.every((model) => model.isReleased())
          ],
          "nothing left"
        ).toEqual([0, 0, true])
        check(FiberDiagnostics.unjoinedDefectsUnsafe(fibers), "no defect").toEqual([])
      }
      // The steps really do reach the cases that matter.
      expect([...seen]).toEqual(
        expect.arrayContaining([
          "closed",
          "provider_closed",
          "storage_error",
          "audio.interrupted",
          "tool.denied",
          "tool.cancelled",
          "tool.delivery_failed",
          "task.completed",
          "task.cancelled"
        ])
      )
    }).pipe(Effect.provide(Logger.layer([])))
)
