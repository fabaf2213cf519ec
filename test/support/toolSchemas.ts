/**
 * Tools whose schemas come from Effect Schema, zod and an MCP server, each with arguments that it takes.
 */
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { Effect, Schema } from "effect"
import { Tool } from "effect-duplex"
import { z } from "zod"
import { z as z3 } from "zod/v3"

export const echo = (name, parameters) =>
  Schema.isSchema(parameters)
    ? Tool.make(name, { description: name, parameters, handler: () => Effect.succeed("ok") })
    : Tool.fromSpec({ name, description: name, parameters }, () => Effect.succeed("ok"))

const Tree = Schema.Struct({ name: Schema.String, kids: Schema.Array(Schema.suspend(() => Tree)) }).annotate({
  identifier: "Family/Tree of life"
})
const Card = Schema.Struct({ kind: Schema.Literal("card"), number: Schema.String, amount: Schema.Finite })
const Cash = Schema.Struct({
  kind: Schema.Literal("cash"),
  note: Schema.optionalKey(Schema.String),
  amount: Schema.Finite
})
export const Payment = Schema.Union([Card, Cash])
class Address extends Schema.Class("Address")({ city: Schema.String }) {}

const Filter = z.union([
  z.object({ field: z.string(), is: z.string().nullable() }),
  z.object({
    get all() {
      return z.array(Filter)
    }
  })
])
const point = z3.object({ x: z3.number(), y: z3.number() })
const Comment = z3.object({ text: z3.string(), replies: z3.lazy(() => z3.array(Comment)).optional() })

const deep = (levels) => ({ name: "n", kids: levels === 0 ? [] : [deep(levels - 1)] })

const listedBy = async (inputs) => {
  const server = new McpServer({ name: "s", version: "1" })
  for (const [name, inputSchema] of Object.entries(inputs)) server.registerTool(name, { inputSchema }, () => ({}))
  const client = new Client({ name: "c", version: "1" })
  const [near, far] = InMemoryTransport.createLinkedPair()
  await Promise.all([server.connect(far), client.connect(near)])
  const { tools } = await client.listTools()
  await client.close()
  return Object.fromEntries(tools.map((tool) => [tool.name, tool.inputSchema]))
}

const mcp = await listedBy({
  none: undefined,
  line: { from: point, to: point, span: z3.tuple([z3.string(), z3.number()]), size: z3.number().positive() },
  thread: { top: Comment },
  request: {
    "Content-Type": z.enum(["text", ""]),
    Content_Type: z.boolean(),
    "2fa": z.literal([1, 2]),
    名前: z.emoji(),
    headers: z.record(z.string(), z.string()).describe("To send"),
    body: z.any()
  }
})

/** `[name, parameters, arguments, and those as Google's own form has the model write them, if that differs]` */
export const samples = [
  ["an Effect union", Payment, { kind: "cash", amount: 2 }],
  [
    "an Effect union of named unions",
    Schema.Union([Payment.annotate({ identifier: "Payment" }), Address, Schema.Struct({})]),
    { city: "Oslo" }
  ],
  [
    "Effect's optional, nullable and numeric fields",
    Schema.Struct({
      a: Schema.optional(Schema.String),
      b: Schema.NullOr(Address),
      c: Schema.Number,
      d: Schema.Int.check(Schema.isGreaterThan(0)),
      e: Schema.Tuple([Schema.String, Schema.Finite]),
      f: Schema.NonEmptyArray(Payment),
      g: Schema.optionalKey(Schema.Never),
      h: Schema.Union([Schema.String, Schema.Array(Schema.String), Schema.Null])
    }),
    { a: null, b: { city: "Oslo" }, c: 1.5, d: 1, e: ["x", 1], f: [{ kind: "card", number: "4", amount: 1 }], h: ["7"] }
  ],
  [
    "Effect's recursion",
    Tree,
    deep(6),
    { name: "n", kids: [{ name: "n", kids: [{ name: "n", kids: [{ name: "n", kids: [JSON.stringify(deep(2))] }] }] }] }
  ],
  ["an Effect record", Schema.Record(Schema.String, Schema.Finite), { a: 1 }, { arguments: '{"a":1}' }],
  ["zod's recursive union", z.toJSONSchema(Filter), { all: [{ all: [{ field: "a", is: null }] }] }],
  [
    "zod's tagged union",
    z.toJSONSchema(
      z.discriminatedUnion("by", [
        z.object({ by: z.literal("mail"), to: z.email() }),
        z.object({ by: z.literal("phone"), to: z.int() })
      ])
    ),
    { by: "phone", to: 5 }
  ],
  [
    "zod's intersection",
    z.toJSONSchema(z.intersection(z.looseObject({ a: z.string() }), z.looseObject({ b: z.int() }).meta({ id: "B" }))),
    { a: "x", b: 1 }
  ],
  ...["draft-4", "draft-7", "openapi-3.0"].map((target) => [
    `zod's ${target}`,
    z.toJSONSchema(z.object({ n: z.number().gt(0), t: z.tuple([z.string()], z.int()), s: z.string().nullable() }), {
      target
    }),
    { n: 1, t: ["a", 1], s: null }
  ]),
  ["an MCP tool with no arguments", mcp.none, {}],
  ["an object with no properties", { type: "object" }, {}],
  ["MCP's references to properties", mcp.line, { from: { x: 1, y: 2 }, to: { x: 3, y: 4 }, span: ["a", 1], size: 1 }],
  ["MCP's recursion", mcp.thread, { top: { text: "a", replies: [{ text: "b" }] } }],
  [
    "MCP's odd names and open values",
    mcp.request,
    { "Content-Type": "", Content_Type: true, "2fa": 2, 名前: "🙂", headers: { a: "b" }, body: [1] },
    { Content_Type_2: "", Content_Type: true, _2fa: 2, __: "🙂", headers: '{"a":"b"}', body: "[1]" }
  ],
  [
    "a choice of required fields, and a named reference",
    {
      properties: { id: { $id: "Id", type: "string" }, parent: { $ref: "Id" }, tags: { type: "array" } },
      oneOf: [{ required: ["id"] }, { required: ["parent"] }],
      not: { required: ["id", "parent"] }
    },
    { parent: "1", tags: ["x", 1] },
    { parent: "1", tags: ["x", "1"] }
  ]
]
