import { describe, expect, it } from "@effect/vitest"
import { Context, Data, Effect, Latch, Schema } from "effect"
import { Policy, Tool } from "effect-duplex"
import { call, logged, pass, reasonOf, rig, settle, silence, types } from "../support/harness.ts"

const tool = (handler, more) => Tool.make("t", { description: "A tool", handler, ...more })
const answers = (sent) => sent("tool_result").map((command) => command.answer)

describe("definitions", () => {
  const advertised = (parameters) =>
    Effect.map(
      call({ tools: [tool(() => Effect.void, { parameters })] }),
      ({ model }) => model.options.tools[0].parameters
    )

  it.effect("always advertise an object at the root", () =>
    Effect.gen(function* () {
      class Named extends Schema.Class("Named")({ name: Schema.String }) {}
      expect(yield* advertised(undefined)).toEqual({ type: "object", properties: {} })
      expect(yield* advertised(Schema.Struct({}))).toEqual({ type: "object", properties: {} })
      expect(yield* advertised(Named)).toMatchObject({ type: "object", required: ["name"] })
      expect(Object.keys((yield* advertised(Schema.Struct({ who: Named }))).$defs)).toHaveLength(1)
      expect((yield* Effect.flip(advertised(Schema.String))).message).toMatch(/tool t .* must describe an object/)
    })
  )

  it.effect("decode whatever they advertise, and get the services of whoever started the session", () =>
    Effect.gen(function* () {
      class Greeting extends Context.Service()("Greeting") {}
      const parameters = Schema.Struct({ on: Schema.Date, note: Schema.optional(Schema.String) })
      const handler = ({ note, on }) =>
        Greeting.useSync((greeting) => [greeting, on.getUTCFullYear(), note === undefined])
      const { request, sent } = yield* Effect.provideService(
        call({ tools: [tool(handler, { parameters })] }),
        Greeting,
        "hello"
      )
      yield* request("t", { on: "2030-01-02", note: null })
      expect(answers(sent)).toEqual([{ type: "completed", result: ["hello", 2030, true] }])
    })
  )

  it.effect("with the same name, or a name that vendors refuse, stop the start", () =>
    Effect.gen(function* () {
      const { start } = yield* rig()
      expect((yield* Effect.flip(start({ tools: [tool(() => Effect.void), tool(() => Effect.void)] }))).message).toBe(
        "Two tools are called t"
      )
      expect(
        yield* reasonOf(start({ tools: [Tool.make("a b", { description: "", handler: () => Effect.void })] }))
      ).toBe("InvalidInput")
    })
  )
})

describe("calls", () => {
  it.effect("run at most once for an id, however often it is sent", () =>
    Effect.gen(function* () {
      let runs = 0
      const { request, sent, session } = yield* call({
        tools: [
          tool(() =>
            Effect.delay(
              Effect.sync(() => ++runs),
              100
            )
          )
        ]
      })
      yield* Effect.all([request("t"), request("t"), pass(100), request("t", { changed: true }), pass(100)])
      expect([runs, answers(sent).length, (yield* logged(session, "tool.requested")).length]).toEqual([1, 1, 1])
    })
  )

  it.effect("run side by side up to a limit, and never hold up audio", () =>
    Effect.gen(function* () {
      const { model, request, sent, session } = yield* call({
        tools: [tool(() => Effect.sleep(1000))],
        limits: { maxConcurrentCalls: 2, maxPendingCalls: 3 }
      })
      for (const id of ["a", "b", "c", "d"]) yield* request("t", { id }, id)
      yield* session.sendAudio(silence(20))
      expect([model.audio.length, answers(sent)]).toMatchObject([1, [{ code: "too_many_calls" }]])
      yield* Effect.andThen(pass(1000), pass(1000))
      expect((yield* logged(session, "tool.completed")).map((event) => event.sessionTimeMs)).toEqual([1000, 1000, 2000])
    })
  )

  it.effect("are durable as started before they run, and as settled before the model is told", () =>
    Effect.gen(function* () {
      const durable = {}
      const onCommand = (command) => Effect.sync(() => void (durable[command.type] = made.store.durable))
      const handler = () =>
        Effect.andThen(
          Effect.sync(() => (durable.handler = made.store.durable)),
          Tool.progress({ half: true })
        )
      const made = yield* call({ tools: [tool(handler)] }, { fake: { onCommand } })
      yield* made.store.flushes.close
      yield* made.request("t")
      expect(durable).toEqual({})
      yield* Effect.andThen(made.store.flushes.open, settle)
      expect([durable.handler.at(-1), durable.tool_result.at(-1)]).toEqual(["tool.started", "tool.completed"])
      const events = yield* logged(made.session, "tool")
      expect(types(events)).toEqual([
        "tool.requested",
        "tool.started",
        "tool.progress",
        "tool.completed",
        "tool.delivered"
      ])
      expect(events.map((event) => [event.correlationId, event.causationId])).toEqual(
        [undefined, 0, 1, 1, 3].map((cause) => ["c1", events[cause]?.id])
      )
    })
  )

  it.effect("that the vendor withdraws are stopped, and get no answer", () =>
    Effect.gen(function* () {
      let stopped = false
      const { model, request, sent, session } = yield* call({
        tools: [tool(() => Effect.onInterrupt(Effect.never, () => Effect.sync(() => (stopped = true))))]
      })
      yield* Effect.all([request("t"), model.emit({ type: "tool.withdrawn", callId: "c1" }), pass("5 minutes")])
      expect([stopped, answers(sent), (yield* logged(session, "tool")).at(-1)]).toMatchObject([
        true,
        [],
        { type: "tool.cancelled", reason: "withdrawn" }
      ])
    })
  )

  class SoldOut extends Data.TaggedError("SoldOut") {}
  const cyclic = {}
  cyclic.self = cyclic
  const deep = Array.from({ length: 5000 }).reduce((inner) => [inner], [])
  const parameters = Schema.Struct({ n: Schema.Int })

  it.effect.each([
    { what: "an unknown tool", name: "other", code: "unknown_tool", error: /no tool called other/ },
    { what: "arguments that are not JSON", args: '{"n":', code: "invalid_arguments", error: /not a JSON object/ },
    { what: "arguments that miss the schema", args: { n: "one" }, code: "invalid_arguments", error: /"n"/ },
    { what: "arguments that are nested too deep", args: { n: 1, deep }, code: "invalid_arguments", error: /nested/ },
    { what: "a failure", run: () => Effect.fail(new Error("no such city")), code: "failed", error: /^no such city$/ },
    { what: "a failure with only a tag", run: () => Effect.fail(new SoldOut()), code: "failed", error: /^SoldOut$/ },
    { what: "a handler that interrupts itself", run: () => Effect.interrupt, code: "defect", error: /unexpectedly/ },
    { what: "a timeout", run: () => Effect.never, code: "timeout", error: /60000 ms/ },
    { what: "a BigInt", run: () => Effect.succeed({ n: 1n }), code: "invalid_result", error: /BigInt/ },
    { what: "a Map", run: () => Effect.succeed(new Map()), code: "invalid_result", error: /Map/ },
    { what: "a cycle", run: () => Effect.succeed(cyclic), code: "invalid_result", error: /circular/ },
    {
      what: "a result that is too large",
      run: () => Effect.succeed("é".repeat(140_000)),
      code: "result_too_large",
      error: /262144/
    }
  ])(
    "answer $what with a failure that the model can read, and the session goes on",
    ({ args = { n: 1 }, code, error, name = "t", run = () => expect.unreachable() }) =>
      Effect.gen(function* () {
        const { request, sent, session } = yield* call({ tools: [tool(run, { parameters })] })
        yield* Effect.andThen(request(name, args), pass("1 minute"))
        expect(answers(sent)).toEqual([{ type: "failed", code, error: expect.stringMatching(error) }])
        expect(types(yield* logged(session, "tool.(completed|failed|denied|cancelled|delivered)"))).toEqual([
          "tool.failed",
          "tool.delivered"
        ])
        yield* session.sendText("still here")
      })
  )

  it.effect("keep a defect's stack for the log, and from the model", () =>
    Effect.gen(function* () {
      const handler = () => {
        throw new Error("password is hunter2")
      }
      const { model, request, session } = yield* call({ tools: [tool(handler)] })
      yield* request("t")
      expect((yield* logged(session, "tool.failed"))[0].detail).toMatch(/hunter2\n\s+at /)
      expect(JSON.stringify(model.commands)).not.toContain("hunter2")
    })
  )

  it.effect("time out even if the handler will not stop, and its late progress and result add nothing", () =>
    Effect.gen(function* () {
      const gate = Latch.makeUnsafe()
      const handler = () =>
        gate.await.pipe(Effect.andThen(Tool.progress("late")), Effect.as("late"), Effect.uninterruptible)
      const { request, sent, session } = yield* call({ tools: [tool(handler, { timeout: "2 seconds" })] })
      yield* Effect.all([request("t"), pass(2000)])
      expect(answers(sent)).toMatchObject([{ code: "timeout" }])
      yield* Effect.andThen(gate.open, settle)
      expect([answers(sent).length, JSON.stringify(yield* session.history()).includes('"late"')]).toEqual([1, false])
    })
  )
})

describe("a policy", () => {
  const guarded = Effect.fnUntraced(function* (policy) {
    const made = yield* call({ tools: [tool(() => Effect.succeed("ran"))], policy })
    yield* made.request("t", { amount: 5 })
    return made
  })

  it.effect("sees the call, and allows it or denies it with a reason that the model is told", () =>
    Effect.gen(function* () {
      const { request, sent } = yield* guarded((seen) =>
        Effect.succeed(seen.arguments.amount > 9 ? Policy.deny("too much") : Policy.allow)
      )
      yield* request("t", { amount: 10 }, "c2")
      expect(answers(sent)).toEqual([
        { type: "completed", result: "ran" },
        { type: "denied", reason: "too much" }
      ])
    })
  )

  it.effect.each([Effect.fail("down"), Effect.die("bug"), Effect.never, Effect.succeed(true), Effect.void])(
    "that fails, hangs or answers nonsense denies (%#)",
    (outcome) =>
      Effect.gen(function* () {
        const { sent, session } = yield* guarded(() => outcome)
        yield* pass("1 minute")
        expect([types(answers(sent)), yield* logged(session, "tool.started")]).toEqual([["denied"], []])
      })
  )

  it.effect("can wait for a person, and no answer in time is a no", () =>
    Effect.gen(function* () {
      const { request, sent, session } = yield* guarded(() => Effect.succeed(Policy.ask({ timeout: "30 seconds" })))
      yield* Effect.all([request("t", { amount: 6 }, "c2"), request("t", {}, "c3")])
      expect([(yield* logged(session, "tool.approval_requested")).length, answers(sent)]).toEqual([3, []])
      yield* Effect.all([
        session.decide("c1", Policy.allow),
        settle,
        session.decide("c2", Policy.deny("not today")),
        pass("30 seconds")
      ])
      expect(answers(sent)).toMatchObject([
        { result: "ran" },
        { reason: "not today" },
        { reason: "No one approved the call in time" }
      ])
      expect(yield* reasonOf(session.decide("c3", Policy.allow))).toBe("NotFound")
    })
  )
})

describe("status notes", () => {
  it.effect("follow a call silently, with an excerpt that is cut between characters", () =>
    Effect.gen(function* () {
      const { model, request, sent, session } = yield* call({
        instructions: "Be brief.",
        tools: [tool(() => Effect.void)]
      })
      yield* request("t", { text: "🎉".repeat(200) })
      const [started, completed] = yield* logged(session, "tool.(started|completed)")
      const common = {
        type: "tool.status",
        callId: "c1",
        name: "t",
        argumentsExcerpt: `{"text":"${"🎉".repeat(93)}`,
        argumentsTruncated: true
      }
      expect(sent("context").map(({ kind, text }) => [kind, JSON.parse(text)])).toEqual([
        ["background", { ...common, status: "running", sourceSequence: started.sequence }],
        ["background", { ...common, status: "completed", sourceSequence: completed.sequence }]
      ])
      expect(model.options.instructions).toMatch(/^Be brief\.\n\n# Tool status[^#]*highest sourceSequence[^#]*$/)
    })
  )

  it.effect("are neither sent nor explained to a provider that takes no context", () =>
    Effect.gen(function* () {
      const { model, request } = yield* call(
        { tools: [tool(() => Effect.void)] },
        { fake: { capabilities: { supportsAsyncContext: false } } }
      )
      yield* request("t")
      expect([types(model.commands), model.options.instructions]).toEqual([["tool_result"], undefined])
    })
  )
})
