import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Logger, Option } from "effect"
import { Agent, Budget, Guardrail, HoldSound, IdlePolicy, Plugin } from "effect-duplex"
import { logged, pass, reasonOf, rig, settle } from "../support/harness.ts"

/** Lets promises and fibers run. */
const flush = Effect.replicateEffect(
  Effect.andThen(
    Effect.promise(async () => {}),
    settle
  ),
  5
)

const host = Effect.gen(function* () {
  const made = yield* rig()
  const lines = []
  const logger = Logger.layer([Logger.make(({ message }) => lines.push(String(message)))])
  const answer = (...given) => Agent.answer(...given).pipe(Effect.provideContext(made.services), Effect.provide(logger))
  return { ...made, lines, answer }
})

const boom = new Error("The CRM is down")

/** Each fails at the typed message, or before it. */
const failures = {
  "a forked Effect": {
    attach: (session, { fork }) =>
      fork(
        Effect.andThen(
          session.control.waitFor(({ isAnswerOwed }) => isAnswerOwed),
          Effect.fail(boom)
        )
      )
  },
  "a forked async function": {
    attach: (session, { fork, run }) =>
      fork(async () => {
        await run(session.control.waitFor(({ isAnswerOwed }) => isAnswerOwed))
        throw boom
      })
  },
  "a forked promise": {
    attach: (session, { fork, run }) =>
      fork(run(session.control.waitFor(({ isAnswerOwed }) => isAnswerOwed)).then(() => Promise.reject(boom)))
  },
  "an async onEvent": {
    async onEvent({ type }) {
      if (type === "message.input") throw boom
    }
  }
}

describe.each(Object.entries(failures))("a plugin that fails in %s", (_, definition) => {
  it.effect("ends its own call and no other, and says why", () =>
    Effect.gen(function* () {
      const { answer } = yield* host
      const agent = yield* Effect.succeed(Agent.make({ plugins: [Plugin.make("crm", definition)] }))
      const [session, other] = [yield* answer(agent), yield* answer(agent)]
      yield* session.sendText("Hello")
      yield* flush
      expect(yield* session.awaitEnd).toMatchObject({
        reason: "plugin_failed",
        error: { reason: { _tag: "PluginFailed" }, message: "The plugin crm failed: The CRM is down" }
      })
      expect(yield* logged(session, "plugin")).toMatchObject([{ name: "crm", action: "end", error: boom.message }])
      expect(other.control.state.isOpen).toBe(true)
    })
  )

  it.effect("is skipped if it declares so, with a record and a line in the server's log", () =>
    Effect.gen(function* () {
      const { answer, lines } = yield* host
      const session = yield* answer({ plugins: [Plugin.make("crm", { ...definition, onFailure: "skip" })] })
      yield* Effect.andThen(session.sendText("Hello"), flush)
      yield* Effect.andThen(session.sendText("Hello again"), flush)
      expect(session.control.state.isOpen).toBe(true)
      expect(yield* logged(session, "plugin")).toMatchObject([{ name: "crm", action: "skip" }])
      expect(lines).toEqual([`In the call ${session.id}: The plugin crm failed: The CRM is down`])
    })
  )
})

const throwing = (more?) =>
  Plugin.make("crm", {
    async attach() {
      throw boom
    },
    ...more
  })

it.effect("a set-up that fails refuses the call, whose log says why, and the caller is not greeted", () =>
  Effect.gen(function* () {
    const { answer, stored } = yield* host
    const greeted = []
    const agent = { plugins: [throwing()], onStarted: () => greeted.push(1) }
    expect(yield* reasonOf(answer(agent, undefined, { id: "a" }))).toBe("PluginFailed")
    expect((yield* stored("a")).at(-1)).toMatchObject({ type: "session.ended", reason: "plugin_failed" })
    expect(greeted).toEqual([])

    yield* Effect.andThen(answer({ ...agent, plugins: [throwing({ onFailure: "skip" })] }), flush)
    expect(greeted).toEqual([1])
  })
)

it.effect("a set-up that hangs is given up after 30 seconds, and its signal aborts", () =>
  Effect.gen(function* () {
    const { answer } = yield* host
    const signals = []
    const hangs = Plugin.make("crm", { attach: (_, { signal }) => new Promise(() => signals.push(signal)) })
    const failed = []
    yield* Effect.forkChild(Effect.catch(answer({ plugins: [hangs] }), (error) => Effect.succeed(failed.push(error))))
    yield* pass("29 seconds")
    expect([failed, signals[0].aborted]).toEqual([[], false])
    yield* Effect.andThen(pass("1 second"), flush)
    expect([failed[0].message, signals[0].aborted]).toEqual([expect.stringMatching(/crm.*over 30 seconds/), true])
  })
)

it.effect("a set-up that fails on a resume leaves the call for another try", () =>
  Effect.gen(function* () {
    const { answer } = yield* host
    const first = yield* answer({})
    first.control.suspend()
    yield* first.awaitEnd
    const resume = (agent) => answer(agent, undefined, { id: first.id, resume: true })
    expect(yield* reasonOf(resume({ plugins: [throwing()] }))).toBe("PluginFailed")
    expect((yield* resume({})).control.state.isOpen).toBe(true)
  })
)

it.effect("a plugin is attached again after a resume, and finds its own record; onStarted runs once", () =>
  Effect.gen(function* () {
    const { answer } = yield* host
    const [seen, greeted] = [[], []]
    const counter = Plugin.make("counter", {
      attach({ control }) {
        seen.push(control.state.recorded("count"))
        control.record({ type: "plugin.recorded", name: "count", data: seen.length })
      }
    })
    const agent = { plugins: [counter], onStarted: () => greeted.push(1) }
    const first = yield* Effect.tap(answer(agent), flush)
    first.control.suspend()
    yield* first.awaitEnd
    yield* Effect.tap(answer(agent, undefined, { id: first.id, resume: true }), flush)
    expect([seen, greeted]).toEqual([[undefined, 1], [1]])
  })
)

it.effect("onEvent sees the call's last record, and attach's signal aborts with the call's scope", () =>
  Effect.gen(function* () {
    const { answer } = yield* host
    const [types, signals] = [[], []]
    const plugin = Plugin.make("audit", {
      attach: (_, { signal }) => signals.push(signal),
      onEvent: async ({ type }) => types.push(type)
    })
    yield* Effect.scoped(
      Effect.gen(function* () {
        const session = yield* answer({ plugins: [plugin] })
        yield* session.sendText("Hello")
        expect(signals[0].aborted).toBe(false)
        yield* session.close()
      })
    )
    expect(types).toEqual(expect.arrayContaining(["message.input", "session.ended"]))
    expect(signals[0].aborted).toBe(true)
  })
)

it.effect("a plugin gets the services of the agent's layer, which is built once for an opened agent", () =>
  Effect.gen(function* () {
    const { answer, services } = yield* host
    const Crm = Context.Service("Crm")
    const [built, seen] = [[], []]
    const agent = yield* Effect.provideContext(
      Agent.open({
        layer: Layer.sync(Crm, () => built.push(1)),
        plugins: [Plugin.make("crm", { attach: () => Effect.map(Effect.serviceOption(Crm), (crm) => seen.push(crm)) })]
      }),
      services
    )
    yield* Effect.andThen(answer(agent), answer(agent))
    expect([built, seen]).toEqual([[1], [Option.some(1), Option.some(1)]])
  })
)

it.effect("a guardrail whose check throws ends its call, and says so in the server's log", () =>
  Effect.gen(function* () {
    const { answer, lines } = yield* host
    const session = yield* answer({ plugins: [Guardrail.make({ name: "tone", check: () => Promise.reject(boom) })] })
    yield* Effect.andThen(session.sendText("Hello"), flush)
    expect((yield* session.awaitEnd).reason).toBe("guardrail_tripped")
    expect(lines).toEqual([expect.stringMatching(/guardrail tone failed: The CRM is down/)])
  })
)

it.each([
  [Plugin.make("crm", { atach() {} }), /plugin crm.*no setting called atach/],
  [Plugin.make("crm", {}), /plugin crm.*attach or onEvent/],
  [Plugin.make("crm", { attach() {}, onFailure: "ignore" }), /plugin crm.*end or skip/],
  [Plugin.make("crm", { *attach() {} }), /plugin crm.*generator/],
  [Plugin.make("crm", { attach() {}, sideEffects: "false" }), /plugin crm.*sideEffects/],
  [Plugin.make("crm", { attach() {}, check() {} }), /plugin crm.*check must be an Effect/],
  [() => {}, /Plugin\.make/],
  [Budget.make({ maxCost: 1 }), /budget.*maxCost/],
  [Budget.make({ maxCostUsd: NaN }), /budget.*maxCostUsd/],
  [Guardrail.make({ name: "promises" }), /guardrail promises.*check/],
  [HoldSound.make({ after: "2 seconds" }), /hold sound.*a sound, a filler/],
  [IdlePolicy.make({ after: "soon" }), /idle policy.*after/]
])("a plugin that cannot work is refused as the agent is made: %#", (plugin, message) =>
  expect(() => Agent.make({ plugins: [plugin] })).toThrow(message)
)
