import { expect, it } from "@effect/vitest"
import { Context, Effect, Latch } from "effect"
import { Task, Tool } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { call, logged, pass, reasonOf, settle, types } from "../support/harness.ts"

const withHandler = (handler, fake, limits) =>
  call({ tools: [Tool.make("t", { description: "", handler })], limits }, { fake })
const refused = Effect.fail(new ProviderError({ reason: { _tag: "Refused" }, message: "refused" }))
const news = (sent) =>
  sent("context")
    .map(({ kind, text }) => ({ kind, ...JSON.parse(text) }))
    .filter(({ type }) => type !== "tool.status")

it.effect("a task starts only once its answer is delivered, and its news is durable before the model gets it", () =>
  Effect.gen(function* () {
    class Kitchen extends Context.Service()("Kitchen") {}
    const delivery = Latch.makeUnsafe()
    const durable = []
    const onCommand = (command) =>
      command.type === "tool_result"
        ? delivery.await
        : Effect.sync(() => command.text.startsWith('{"type":"task') && durable.push(made.store.durable.at(-1)))
    const work = Effect.all([Tool.progress("half"), Effect.sleep(1000)]).pipe(Effect.andThen(Effect.service(Kitchen)))
    const made = yield* withHandler(() => Effect.provideService(Task.start(work), Kitchen, "soup"), { onCommand })
    const { request, sent, session } = made
    yield* request("t")
    expect(yield* session.tasks).toEqual([{ taskId: "task-1", callId: "c1", status: "accepted" }])
    yield* Effect.andThen(delivery.open, pass(1000))
    expect(types(yield* logged(session, "task|tool.(completed|delivered)"))).toEqual([
      "task.accepted",
      "tool.completed",
      "tool.delivered",
      "task.started",
      "task.progress",
      "task.completed"
    ])
    expect(sent("tool_result")[0].answer).toEqual({ type: "accepted_task", taskId: "task-1" })
    expect(news(sent)).toMatchObject([
      { kind: "background", update: "half" },
      { kind: "say", result: "soup", callId: "c1" }
    ])
    expect(durable).toEqual(["task.progress", "task.completed"])
    expect(sent("context").flatMap(({ text }) => JSON.parse(text).status ?? [])).toEqual([
      "running",
      "background",
      "completed"
    ])
  })
)

it.effect.each([
  ["tool_failed", (accepted) => Effect.andThen(accepted, Effect.fail("oops")), {}],
  ["tool_answered_otherwise", (accepted) => Effect.as(accepted, "something else"), {}],
  [
    "tool_result_delivery_failed",
    (accepted) => accepted,
    { onCommand: (command) => (command.type === "tool_result" ? refused : Effect.void) }
  ]
])("a task that the model never learns of is cancelled as %s, and never runs", ([reason, answer, fake]) =>
  Effect.gen(function* () {
    let ran = false
    const { request, session } = yield* withHandler(() => answer(Task.start(Effect.sync(() => (ran = true)))), fake)
    yield* request("t")
    expect([ran, yield* logged(session, "task")]).toMatchObject([
      false,
      [{ type: "task.accepted" }, { type: "task.cancelled", reason }]
    ])
  })
)

it.effect("a running task is cancelled if the vendor refuses its answer afterwards", () =>
  Effect.gen(function* () {
    const { model, request, session } = yield* withHandler(() => Task.start(Effect.never))
    yield* Effect.all([
      request("t"),
      model.emit({ type: "tool.delivery_failed", callId: "c1", error: "no such call" }),
      settle
    ])
    expect(yield* logged(session, "tool.deliver|task.cancelled")).toMatchObject([
      { type: "tool.delivered" },
      { source: "provider" },
      { reason: "tool_result_delivery_failed" }
    ])
  })
)

it.effect("an unknown task id fails to activate, and the model is told", () =>
  Effect.gen(function* () {
    const { request, sent, session } = yield* withHandler(() =>
      Effect.succeed(new Task.Accepted({ taskId: "made-up" }))
    )
    yield* request("t")
    expect(yield* logged(session, "task")).toMatchObject([
      { type: "task.failed", taskId: "made-up", code: "activation_failed" }
    ])
    expect(news(sent)).toMatchObject([{ type: "task.failed" }])
  })
)

it.effect.each([
  ["failed", Effect.fail("kitchen closed")],
  ["defect", Effect.die(new Error("secret"))],
  ["timeout", Effect.never],
  ["invalid_result", Effect.succeed(() => {})]
])("a task's end as %s is told once, without the host's detail", ([code, work]) =>
  Effect.gen(function* () {
    const { request, sent, session } = yield* withHandler(() => Task.start(work, { timeout: "5 seconds" }))
    yield* Effect.andThen(request("t"), pass(5000))
    expect([news(sent), yield* logged(session, "task.(failed|c)")]).toMatchObject([[{ kind: "say", code }], [{ code }]])
    expect(JSON.stringify(news(sent))).not.toMatch(/secret|detail/)
  })
)

it.effect("news that cannot be delivered is logged, and does not fail the task", () =>
  Effect.gen(function* () {
    const onCommand = (command) => (command.text?.includes("task.progress") ? refused : Effect.void)
    const { model, request, sent, session } = yield* withHandler(
      () => Task.start(Effect.as(Tool.progress(1), "done")),
      { onCommand }
    )
    yield* request("t")
    yield* model.emit({
      type: "context.delivery",
      contextId: sent("context").at(-1).contextId,
      status: "failed",
      error: "too late"
    })
    expect(yield* logged(session, "task.(delivery|completed|failed)")).toMatchObject([
      { phase: "progress" },
      { result: "done" },
      { phase: "terminal", error: "too late" }
    ])
  })
)

it.effect("tasks can be listed and cancelled by id, and are limited in number; a barge-in cancels nothing", () =>
  Effect.gen(function* () {
    let stopped = 0
    const work = Effect.onInterrupt(Effect.never, () => Effect.sync(() => stopped++))
    const { model, request, sent, session } = yield* withHandler(
      () => Effect.delay(Task.start(work), 100),
      {},
      { maxLiveTasks: 2 }
    )
    yield* Effect.all([
      request("t"),
      pass(100),
      request("t", { n: 2 }, "c2"),
      request("t", { n: 3 }, "c3"),
      model.speak("a", 1000),
      model.emit({ type: "barge_in" }),
      pass(100)
    ])
    expect((yield* session.tasks).map((task) => task.status)).toEqual(["running", "running"])
    expect(sent("tool_result").at(-1).answer.error).toMatch(/maxLiveTasks/)
    yield* Effect.andThen(session.cancelTask("task-1", "changed my mind"), settle)
    expect([stopped, yield* session.tasks, news(sent)]).toMatchObject([
      1,
      [{ taskId: "task-2" }],
      [{ type: "task.cancelled", reason: "changed my mind" }]
    ])
    expect(yield* reasonOf(session.cancelTask("task-1"))).toBe("NotFound")
  })
)
