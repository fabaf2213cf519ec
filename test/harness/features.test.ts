import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Schema, Stream } from "effect"
import { Budget, EventStore, Guardrail, Harness, Policy, Session, Task, Tool } from "effect-duplex"
import { Cost } from "effect-duplex/history"
import { MemoryStore, Redaction } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { call, logged, pass, reasonOf, settle, types } from "../support/harness.ts"
import { reportOf } from "../support/recordings.ts"

const dropped = { type: "provider.closed", reason: "gone", kind: "retryable" }
const reportOn = (session) => Effect.map(session.history(), reportOf)
const Amount = Schema.Struct({ euros: Schema.Finite })

describe("approval", () => {
  const refund = Tool.make("refund", {
    description: "",
    parameters: Amount,
    needsApproval: ({ euros }) => euros > 20,
    handler: () => Effect.succeed("done")
  })

  it.effect("is asked for as the tool says, outlasts a reconnection, and is no if no one answers", () =>
    Effect.gen(function* () {
      const policy = ({ arguments: args }) => Effect.succeed(args.euros > 500 ? Policy.deny("Too much") : Policy.allow)
      const { model, request, sent, session } = yield* call({
        tools: [refund],
        policy,
        limits: { answerTimeout: Infinity }
      })
      yield* Effect.forEach([5, 50, 60, 900], (euros) => request("refund", { euros }, `c${euros}`))
      yield* session.sendText("Meanwhile")
      expect([
        sent("message").length,
        sent("context").filter(({ text }) => text.includes("awaiting_approval")).length
      ]).toEqual([1, 2])
      yield* Effect.all([model.emit(dropped), pass(200), session.decide("c50", Policy.allow), pass("2 minutes")])
      expect(
        (yield* reportOn(session)).calls.map((each) => [each.error ?? each.result, each.askedAtMs, each.delivered])
      ).toEqual([
        ["done", undefined, true],
        ["done", 0, true],
        ["No one approved the call in time", 0, true],
        ["Too much", undefined, true]
      ])
    })
  )
})

describe("a repeat of a call that is at work", () => {
  it.effect.each([
    ["allow", 4, "paid"],
    ["join", 3, "paid"],
    [undefined, 3, "paid"],
    ["refuse", 3, "denied"]
  ])("with %s runs the tool %i times in all, and both ids get an answer", ([onRepeat, expected, answer]) =>
    Effect.gen(function* () {
      let runs = 0
      const handler = () =>
        Effect.as(
          Effect.andThen(
            Effect.sync(() => runs++),
            Effect.sleep(1000)
          ),
          "paid"
        )
      const { request, sent, session } = yield* call({
        tools: [Tool.make("pay", { description: "", onRepeat, handler })]
      })
      yield* Effect.all([
        request("pay", { a: 1, b: 2 }, "c1"),
        request("pay", { b: 2, a: 1 }, "c2"),
        request("pay", { a: 2 }, "other"),
        pass(1000)
      ])
      yield* Effect.andThen(request("pay", { a: 1, b: 2 }, "later"), pass(1000))
      const answers = Object.fromEntries(
        sent("tool_result").map((each) => [each.callId, each.answer.result ?? each.answer.type])
      )
      expect([runs, answers]).toEqual([expected, { c1: "paid", c2: answer, other: "paid", later: "paid" }])
      expect((yield* reportOn(session)).calls[1].repeats).toBe(onRepeat === "allow" ? undefined : "c1")
    })
  )

  it.effect("joins one whose outcome the model has not had yet", () =>
    Effect.gen(function* () {
      let runs = 0
      const handler = () =>
        Effect.delay(
          Effect.sync(() => ++runs),
          100
        )
      const { request, sent, store } = yield* call({ tools: [Tool.make("pay", { description: "", handler })] })
      yield* Effect.all([request("pay", {}, "c1"), store.flushes.close, pass(200), request("pay", {}, "c2")])
      yield* Effect.andThen(store.flushes.open, pass(1000))
      expect(sent("tool_result").map(({ answer }) => answer.result)).toEqual([1, 1])
    })
  )

  it.effect("joins a task too, across a reconnection, and fails if the first call is withdrawn", () =>
    Effect.gen(function* () {
      const tool = (name, handler) => Tool.make(name, { description: "", handler })
      const { fake, model, request, session } = yield* call({
        tools: [tool("ship", () => Task.start(Effect.never)), tool("wait", () => Effect.never)]
      })
      yield* Effect.all([
        request("ship", {}, "c1"),
        request("wait", {}, "c2"),
        request("wait", {}, "c3"),
        model.emit({ type: "tool.withdrawn", callId: "c2" }, dropped),
        pass(200)
      ])
      yield* Effect.andThen(
        (yield* fake.latest).emit({ type: "tool.requested", call: { callId: "c4", name: "ship", arguments: {} } }),
        settle
      )
      expect(yield* reportOn(session)).toMatchObject({
        tasks: [{}],
        calls: [{}, {}, { code: "outcome_unknown" }, { result: { status: "joined" } }]
      })
    })
  )
})

it.effect("a tool from a JSON Schema runs only for arguments that fit it", () =>
  Effect.gen(function* () {
    const parameters = Object.freeze({
      type: "object",
      properties: { euros: { $ref: "#/definitions/amount" }, iban: { type: "string", pattern: "^[A-Z]{2}" } },
      required: ["euros"],
      definitions: { amount: { type: "number", minimum: 0 } }
    })
    const pay = Tool.fromSpec({ name: "pay", description: "", parameters }, ({ euros }) => Effect.succeed(euros))
    const { request, sent } = yield* call({ tools: [pay] })
    const asked = [{ euros: 5 }, { euros: -5 }, { euros: "5" }, {}, { euros: 5, iban: "12" }]
    yield* Effect.forEach(asked, (args, index) => request("pay", args, `c${index}`))
    expect(sent("tool_result").map(({ answer }) => answer.result ?? answer.error)).toEqual([
      5,
      ...[/less than 0/, /"string" is invalid/, /required property "euros"/, /"iban".*pattern/].map((each) =>
        expect.stringMatching(each)
      )
    ])
  })
)

describe("a guardrail", () => {
  const delta = (text, streamId = "a", role = "assistant") => ({
    type: "transcript.delta",
    role,
    delta: text,
    streamId
  })
  const forbid =
    (verdict) =>
    ({ text }) =>
      Effect.succeed(text.includes("secret") ? verdict : Guardrail.pass)

  it.effect("sees words across deltas, interrupts and steers once, and still does after a reconnection", () =>
    Effect.gen(function* () {
      const { fake, model, session } = yield* call()
      yield* Guardrail.attach(session, { name: "hush", role: "assistant", check: forbid(Guardrail.steer("Apologise")) })
      yield* Effect.all([
        model.speak("a", 5000),
        model.emit(delta("secret", "u", "user"), delta("The sec")),
        pass(300),
        model.emit(delta("ret")),
        settle,
        model.emit(delta(" is")),
        settle
      ])
      expect(model.commands).toMatchObject([
        { type: "interrupt" },
        { heardThroughSample: 7200 },
        { guidance: "Apologise" }
      ])
      yield* Effect.andThen(model.emit(dropped), pass(200))
      yield* Effect.andThen(
        (yield* fake.latest).emit(
          ...["a sec", "ret"].map((text) => ({ type: "transcript.fragment", role: "assistant", text }))
        ),
        settle
      )
      expect(types((yield* reportOn(session)).milestones)).toEqual([
        "guardrail.tripped",
        "provider.reconnecting",
        "guardrail.tripped"
      ])
    })
  )

  it.effect.each([
    ["says so", forbid(Guardrail.end("Abuse")), "Abuse"],
    ["fails", () => Effect.die("broken"), "The check failed: broken"],
    ["hangs", () => Effect.never, expect.stringContaining("The check failed")]
  ])("ends the call if its check %s", ([, check, reason]) =>
    Effect.gen(function* () {
      const { session } = yield* call()
      yield* Effect.all([
        Guardrail.attach(session, { name: "hush", check }),
        session.sendText("A secret"),
        pass(10_000)
      ])
      expect(yield* logged(session, "guardrail|session.ended")).toMatchObject([
        { role: "user", reason },
        { reason: "guardrail_tripped" }
      ])
    })
  )
})

describe("a budget", () => {
  const used = (model) => ({
    type: "usage",
    source: "response",
    model,
    usage: { inputTokens: 600, outputTokens: 0, totalTokens: 600 }
  })
  const prices = Cost.table({ m: { inputText: 1000 } })

  it.effect.each([
    [{ maxTokens: 1000 }, "m", "token_budget_exceeded"],
    [{ maxCostUsd: 1, prices }, "m", "cost_budget_exceeded"],
    [{ maxCostUsd: 1, prices }, "other", "cost_unknown"]
  ])("counts across connections, and is a typed end: %#", ([budget, second, reason]) =>
    Effect.gen(function* () {
      const { fake, model, session } = yield* call()
      yield* Effect.all([Budget.attach(session, budget), model.emit(used("m"), dropped), pass(200)])
      expect(yield* logged(session, "session.ended")).toEqual([])
      yield* (yield* fake.latest).emit(used(second))
      expect(yield* session.awaitEnd).toMatchObject({ reason, error: { reason: { _tag: "LimitExceeded" } } })
    })
  )

  it.effect("of idle time counts from when speech has played and work is done", () =>
    Effect.gen(function* () {
      const { model, request, session } = yield* call({
        tools: [Tool.make("slow", { description: "", handler: () => Effect.sleep(25_000) })]
      })
      expect(yield* reasonOf(Budget.attach(session, { maxCostUsd: -1 }))).toBe("InvalidInput")
      yield* Effect.all([
        Budget.attach(session, { idleTimeout: 10_000 }),
        request("slow"),
        pass(25_000),
        model.speak("a", 20_000),
        pass(40_000)
      ])
      expect(yield* logged(session, "session.ended")).toMatchObject([{ reason: "idle_timeout", sessionTimeMs: 55_000 }])
    })
  )
})

describe("redaction", () => {
  const redacting = Effect.fnUntraced(function* (redact) {
    const store = Layer.provide(Redaction.layer(redact), Layer.fresh(MemoryStore.layer))
    const services = yield* Layer.build(Layer.merge(FakeProvider.layer(), Layer.provideMerge(Harness.layer(), store)))
    return {
      run: Effect.provideContext(services),
      model: Context.get(services, FakeProvider).latest,
      stored: Stream.runCollect(Context.get(services, EventStore).read("a"))
    }
  })

  it.effect("keeps a secret from the store wherever it turns up, and a resume never runs a tool on what is left", () =>
    Effect.gen(function* () {
      const { model, run, stored } = yield* redacting(Redaction.text((text) => text.replaceAll("4111", "[card]")))
      const given = []
      const pay = (name, more) =>
        Tool.make(name, {
          description: "",
          parameters: Schema.Struct({ card: Schema.Json }),
          repeatable: true,
          ...more
        })
      const handler = ({ card }) =>
        Effect.as(
          Effect.sync(() => given.push(card)),
          { card }
        )
      const tools = [pay("now", { handler }), pay("later", { handler, needsApproval: true })]
      const session = yield* run(Session.start({ id: "a", tools, metadata: { card: "4111" } }))
      yield* session.sendText("It is 4111")
      yield* (yield* model).emit(
        { type: "transcript.delta", role: "user", delta: "41" },
        ...tools.map(({ name }) => ({
          type: "tool.requested",
          call: { callId: name, name, arguments: { card: 4111 } }
        }))
      )
      yield* Effect.all([
        settle,
        run(
          Effect.flatMap(Layer.build(Harness.layer()), (next) =>
            Effect.provideContext(Session.resume("a", { tools }), next)
          )
        ),
        settle
      ])
      const events = yield* stored
      expect(JSON.stringify(events)).not.toMatch(/4111|"41"/)
      expect([given, reportOf(events).calls[1].code, reportOf(events).messages[0].text]).toEqual([
        [4111],
        "arguments_redacted",
        "It is [card]"
      ])
      expect(reportOf(events).redactedRecords).toBeGreaterThan(5)
    })
  )

  it.effect.each([(event) => JSON.parse(event.text), (event) => ({ ...event, text: 7 })])(
    "that is faulty ends the session, and writes nothing: %#",
    (faulty) =>
      Effect.gen(function* () {
        const { run, stored } = yield* redacting((event) => (event.type === "message.input" ? faulty(event) : event))
        const session = yield* run(Session.start({ id: "a" }))
        yield* session.sendText("hush")
        const end = yield* session.awaitEnd
        expect([end.reason, `${JSON.stringify(yield* stored)}${end.error.message}`.includes("hush")]).toEqual([
          "storage_error",
          false
        ])
      })
  )
})
