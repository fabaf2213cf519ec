import { join } from "node:path"
import { NodeServices } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Policy } from "effect-duplex"
import { AiTools } from "effect-duplex/ai"
import { waitForEvent } from "effect-duplex/testkit"
import { McpClient, McpProtocol, Tool, Toolkit } from "effect/ai"
import { ChildProcess } from "effect/process"
import { root } from "../support/files.ts"
import { call, logged, pass } from "../support/harness.ts"
import { reportOf } from "../support/recordings.ts"

it.effect("a toolkit's tools run under the session's checks, approval, timeout and log", () =>
  Effect.gen(function* () {
    const kit = Toolkit.make(
      Tool.make("double", {
        description: "Doubles",
        parameters: Schema.Struct({ n: Schema.Finite }),
        success: Schema.Finite,
        needsApproval: ({ n }) => n > 9
      }),
      Tool.make("hang", { description: "Hangs" })
    )
    const handlers = kit.toLayer({
      double: ({ n }, { preliminary }) => Effect.as(preliminary(n), 2 * n),
      hang: () => Effect.never
    })
    const tools = AiTools.fromToolkit(yield* Effect.provide(kit, handlers), { settings: () => ({ timeout: 1000 }) })
    const { model, request, session } = yield* call({ tools })
    yield* Effect.all([...[2, "x", 10].map((n) => request("double", { n }, `c${n}`)), request("hang"), pass(1000)])
    expect(model.options.tools[0]).toMatchObject({
      description: "Doubles",
      parameters: { type: "object", required: ["n"] }
    })
    expect(reportOf(yield* session.history()).calls).toMatchObject([
      { update: 2, result: 4 },
      { code: "invalid_arguments" },
      { status: "awaiting_approval" },
      { code: "timeout" }
    ])
  })
)

const kitchen = Effect.gen(function* () {
  const command = ChildProcess.make(process.execPath, [join(root, "test/ai/mcpServer.mjs")])
  const transport = yield* McpClient.stdio({ command, protocol: McpProtocol.v2025_11_25 })
  return yield* Effect.provideService(McpClient.make({ name: "test", version: "1" }), McpClient.Transport, transport)
})

const resultsOf = Effect.fnUntraced(function* (names) {
  const { request, session } = yield* call({ tools: yield* AiTools.fromMcp(yield* kitchen) })
  for (const name of names) {
    yield* request(name, {}, name)
    yield* waitForEvent(session, "tool.delivered", { predicate: ({ callId }) => callId === name })
  }
  return reportOf(yield* session.history()).calls.map((each) => each.result)
}, Effect.provide(NodeServices.layer))

it.live("MCP names that would be the same get a number, and each reaches its own tool", () =>
  Effect.gen(function* () {
    const long = "x".repeat(64)
    expect(yield* resultsOf(["a_b", "a_b_2", "a_b_3", long, `${long.slice(2)}_2`])).toEqual([
      "a_b",
      "a_b.2",
      "a.b",
      `${long}1`,
      `${long}2`
    ])
  })
)

it.live("the resources and links in an MCP result reach the model", () =>
  Effect.gen(function* () {
    const menu = "[resource file:///menu.txt]\nSoup"
    expect(yield* resultsOf(["menu", "count", "both"])).toEqual([
      `Found\n${menu}\n[resource file:///menu.pdf]\n[resource_link wine: file:///wine.txt] The wine list\n[image]`,
      { dishes: 1 },
      { result: { dishes: 1 }, resources: [menu] }
    ])
  })
)

it.live("a real MCP server serves calls over stdio, and its death fails calls, not the session", () =>
  Effect.gen(function* () {
    const client = yield* kitchen
    const policy = ({ arguments: args }) => Effect.succeed(args.dish === "secret" ? Policy.deny("No") : Policy.allow)
    const { model, request, session } = yield* call({ tools: yield* AiTools.fromMcp(client), policy })
    expect(model.options.tools[0]).toMatchObject({
      name: "menu_price",
      parameters: { properties: { dish: { type: "string" } } }
    })
    for (const [index, dish] of ["soup", "stone", "secret", undefined, "soup"].entries()) {
      yield* request(dish === undefined ? "die" : "menu_price", dish && { dish }, `c${index}`)
      yield* waitForEvent(session, "tool.delivered", { predicate: ({ callId }) => callId === `c${index}` })
    }
    expect(reportOf(yield* session.history()).calls).toMatchObject([
      { result: "7 euros" },
      { error: expect.stringContaining("No such dish") },
      { status: "denied" },
      { status: "failed" },
      { status: "failed" }
    ])
    expect(yield* logged(session, "session.ended")).toEqual([])
  }).pipe(Effect.provide(NodeServices.layer))
)
