import { describe, expect, it } from "@effect/vitest"
import { type } from "arktype"
import { Effect, Schema } from "effect"
import { Policy, Task, Tool } from "effect-duplex"
import { waitForEvent } from "effect-duplex/testkit"
import { z } from "zod"
import { call, logged, pass } from "../support/harness.ts"

const outcomeOf = Effect.fnUntraced(function* (definition, args = {}, options = {}) {
  const made = yield* call({ tools: [Tool.make("find", { description: "Finds", ...definition })], ...options })
  yield* made.request("find", args)
  yield* waitForEvent(made.session, "tool.delivered")
  return made.sent("tool_result")[0].answer
})

describe.each([
  ["zod", z.object({ order: z.string().min(4), count: z.number().default(1) })],
  ["ArkType", type({ order: "string >= 4", count: "number = 1" })]
])("a schema of %s", (_, parameters) => {
  it.effect("is the model's JSON Schema", () =>
    Effect.map(Tool.describe([Tool.make("find", { description: "", parameters, handler() {} })]), ([spec]) =>
      expect(spec.parameters).toEqual({
        type: "object",
        properties: { order: { type: "string", minLength: 4 }, count: { type: "number", default: 1 } },
        required: ["order"]
      })
    )
  )

  it.effect("gives the handler its output", () =>
    Effect.map(outcomeOf({ parameters, handler: async (args) => args }, { order: "1042" }), ({ result }) =>
      expect(result).toEqual({ order: "1042", count: 1 })
    )
  )

  it.effect("keeps arguments that do not fit from the handler, and names them for the model", () =>
    Effect.map(outcomeOf({ parameters, handler: () => expect.unreachable() }, { order: "1" }), (outcome) =>
      expect(outcome).toMatchObject({ code: "invalid_arguments", error: expect.stringContaining("order") })
    )
  )
})

it.effect("an async refinement is waited for", () =>
  Effect.gen(function* () {
    const parameters = z.object({ order: z.string().refine(async (order) => order === "1042", "No such order") })
    expect(yield* outcomeOf({ parameters, handler() {} }, { order: "1" })).toMatchObject({
      error: expect.stringContaining("order: No such order")
    })
  })
)

class SoldOut extends Schema.TaggedError<SoldOut>()("SoldOut", { nextFree: Schema.String }) {}

it.effect.each([
  ["a plain value", () => 3, { result: 3 }],
  ["nothing", async () => {}, { type: "completed", result: null }],
  ["a promise of an Effect", async () => Effect.succeed(3), { result: 3 }],
  [
    "a thrown Failure",
    () => Promise.reject(new Tool.Failure({ message: "Closed" })),
    { code: "failed", error: "Closed" }
  ],
  [
    "a thrown tagged error",
    () => Promise.reject(new SoldOut({ nextFree: "21:30" })),
    { error: expect.stringContaining("21:30") }
  ],
  [
    "an exception",
    () => Promise.reject(new Error("key sk-1")),
    { code: "defect", error: expect.not.stringContaining("sk-1") }
  ],
  ["a Failure made of words", () => new Tool.Failure("Closed"), { code: "failed", error: "Closed" }],
  ["an Error", () => new Error("Closed"), { code: "invalid_result" }],
  ["a function", () => () => 3, { code: "invalid_result" }],
  ["a Map", () => new Map([[1, 2]]), { code: "invalid_result" }],
  ["a Response", async () => new Response("{}"), { code: "invalid_result" }],
  ["a promise inside its result", () => ({ status: Promise.resolve(1) }), { code: "invalid_result" }],
  ["an Effect inside its result", () => ({ status: Effect.succeed(1) }), { code: "invalid_result" }]
])("a handler that gives %s", ([, handler, expected]) =>
  Effect.map(outcomeOf({ handler }), (outcome) => expect(outcome).toMatchObject(expected))
)

it.effect("an async handler's signal aborts at its timeout, and at the call's end", () =>
  Effect.gen(function* () {
    const signals = []
    const handler = (_, { signal }) => new Promise(() => signals.push(signal))
    const tools = [Tool.make("find", { description: "Finds", timeout: "5 seconds", handler })]
    const { request, session } = yield* call({ tools })
    yield* request("find")
    expect(signals[0].aborted).toBe(false)
    yield* pass("5 seconds")
    yield* request("find", {}, "c2")
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false])
    yield* session.close()
    expect(signals[1].aborted).toBe(true)
  })
)

it.effect("an async handler can use the call's Effects, and start an async task", () =>
  Effect.gen(function* () {
    const handler = async (_, { run }) => {
      await run(Tool.progress("asking"))
      return Task.start(async () => "Friday")
    }
    const { request, session } = yield* call({ tools: [Tool.make("ask", { description: "Asks", handler })] })
    yield* request("ask")
    expect((yield* waitForEvent(session, "task.completed")).result).toBe("Friday")
    expect(yield* logged(session, "tool.progress")).toHaveLength(1)
  })
)

it.effect.each([
  ["denies", async () => Policy.deny("Not today"), "denied"],
  ["allows", async () => Policy.allow, "completed"],
  ["gives true", async () => true, "denied"],
  ["gives nothing", async () => {}, "denied"]
])("an async policy that %s", ([, policy, expected]) =>
  Effect.map(outcomeOf({ handler() {} }, {}, { policy }), (outcome) => expect(outcome.type).toBe(expected))
)
