import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Type } from "@google/genai"
import { Context, Effect, Layer, Schema } from "effect"
import { VoiceProvider } from "effect-duplex"
import { FakeProvider } from "effect-duplex/testkit"
import { z } from "zod"
import { withFittedTools } from "#providers/tools/fittedTools"
import { cascadeCall } from "../support/cascade.ts"
import { root } from "../support/files.ts"
import { call, logged, rig, settle } from "../support/harness.ts"
import { echo, Payment, samples } from "../support/toolSchemas.ts"

const forms = ["openai", "gemini", "gemini-openapi"]

const fitting = (form, change = (provider) => provider) =>
  Layer.effectContext(
    Effect.map(Layer.build(Layer.fresh(FakeProvider.layer())), (services) =>
      Context.add(services, VoiceProvider, withFittedTools(change(Context.get(services, VoiceProvider)), form))
    )
  )

const sentFor = (form, parameters) =>
  Effect.map(
    call({ tools: [echo("t", parameters)] }, { provider: fitting(form) }),
    ({ model }) => model.options.tools[0].parameters
  )

const schemasIn = (node) => [
  node,
  ...[
    ...Object.values({ ...node.properties }),
    ...Object.values({ ...node.$defs }),
    ...["items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"].flatMap((key) => node[key] ?? [])
  ].flatMap(schemasIn)
]

/** The fields of the SDK's `Schema`, and the type that it declares for each. */
const googleFields = Object.fromEntries(
  Array.from(
    /^export declare interface Schema \{[^]*?^\}/m
      .exec(readFileSync(join(root, "node_modules/@google/genai/dist/genai.d.ts"), "utf8"))[0]
      .matchAll(/^ +(\w+)\?: (.*);$/gm),
    ([, name, type]) => [name, type]
  )
)
const GoogleSchema = z.lazy(() => {
  const types = {
    string: z.string(),
    number: z.number(),
    boolean: z.boolean(),
    unknown: z.unknown(),
    "string[]": z.array(z.string().min(1)),
    Type: z.enum(Type),
    Schema: GoogleSchema,
    "Schema[]": z.array(GoogleSchema),
    "Record<string, Schema>": z.record(z.string().regex(/^[A-Za-z_]\w{0,63}$/), GoogleSchema)
  }
  return z.strictObject(
    Object.fromEntries(Object.entries(googleFields).map(([name, type]) => [name, types[type].optional()]))
  )
})

const fromGoogle = ({ anyOf, enum: values, items, nullable, properties, required, type }) => {
  const plain = anyOf
    ? { anyOf: anyOf.map(fromGoogle) }
    : {
        type: type.toLowerCase(),
        ...(values && { enum: values }),
        ...(items && { items: fromGoogle(items) }),
        ...(properties && {
          properties: Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, fromGoogle(each)])),
          required,
          additionalProperties: false
        })
      }
  return nullable ? { anyOf: [plain, { type: "null" }] } : plain
}

const rules = {
  openai(schema) {
    for (const node of schemasIn(schema)) {
      if (node.$ref) expect(schema.$defs).toHaveProperty([/^#\/\$defs\/([\w.-]+)$/.exec(node.$ref)[1]])
      if ([node.type].flat().includes("array")) {
        expect(node.items).toSatisfy((items) => items !== undefined && !Array.isArray(items))
      }
      expect(node.pattern ?? "").not.toMatch(/\\p\{/)
      expect(node.exclusiveMinimum).not.toBeTypeOf("boolean")
    }
  },
  gemini(schema) {
    rules.openai(schema)
    expect(schemasIn(schema).flatMap(Object.keys).join()).not.toMatch(/\$|const|definitions/)
  },
  "gemini-openapi"(schema) {
    GoogleSchema.parse(schema)
    for (const node of schemasIn(schema)) {
      if (node.anyOf) expect(Object.keys(node)).toEqual(["anyOf"])
      if (node.enum) expect(node.type).toBe("STRING")
      expect([node.items !== undefined, node.properties !== undefined]).toEqual([
        node.type === "ARRAY",
        node.type === "OBJECT"
      ])
      if (node.properties && node !== schema) expect(node.properties).not.toEqual({})
      expect(Object.keys({ ...node.properties })).toEqual(expect.arrayContaining(node.required ?? []))
    }
  }
}

describe.each(forms)("in the form %s", (form) => {
  it.effect.each(samples)("%s is fitted, and its arguments reach the tool", ([, parameters, args, asGoogle = args]) =>
    Effect.gen(function* () {
      const { model, request, sent, session } = yield* call(
        { tools: [echo("t", parameters)] },
        { provider: fitting(form) }
      )
      const schema = model.options.tools[0].parameters
      expect(schema).toMatchObject({ type: expect.stringMatching(/^object$/i), properties: expect.any(Object) })
      expect(Object.keys(schema).join()).not.toMatch(/Of|enum|not|\$ref|\$schema/)
      rules[form](schema)

      const [written, plain] = form === "gemini-openapi" ? [asGoogle, fromGoogle(schema)] : [args, schema]
      z.fromJSONSchema(JSON.parse(JSON.stringify(plain), (key, value) => (key === "not" ? undefined : value))).parse(
        written
      )
      yield* request("t", written)
      expect((yield* logged(session, "tool.requested"))[0].call.arguments).toEqual(args)
      expect(sent("tool_result")[0].answer).toEqual({ type: "completed", result: "ok" })
    })
  )

  it.effect.each([
    [{ properties: { a: { $ref: "#/$defs/Gone" } } }, "refer to #/$defs/Gone, which is not"],
    [{ properties: { a: { $ref: "#/constructor" } } }, "refer to #/constructor"],
    [{ $ref: "https://me:secret@example.com/a.json?key=secret" }, "refer to https://example.com/a.json, which"],
    [{ anyOf: [{ $ref: "#" }] }, "only by a reference to themselves"],
    [{ type: "string" }, "do not describe an object"],
    [{ anyOf: [{ type: "string" }, { type: "null" }] }, "do not describe an object"],
    [Array.from({ length: 60 }).reduce((a) => ({ properties: { a } }), {}), "nested more than 48 deep"],
    [{ description: "x".repeat(300_000) }, "over 256 KiB"]
  ])("a tool that cannot be fitted stops the start, though it is not on offer (%#)", ([parameters, reason]) =>
    Effect.gen(function* () {
      const { fake, start } = yield* rig({ provider: fitting(form) })
      const error = yield* Effect.flip(start({ tools: [echo("odd_one", parameters)], activeTools: [] }))
      expect(error).toMatchObject({ _tag: "ProviderError", reason: { _tag: "Unsupported" } })
      expect(error.message).toMatch("cannot take the tool odd_one")
      expect(error.message).toMatch(reason)
      expect(fake.connections).toEqual([])
    })
  )
})

it.effect("a plain schema reaches OpenAI as it is", () =>
  Effect.gen(function* () {
    const plain = {
      type: "object",
      properties: { a: { $ref: "#/$defs/A" }, pattern: { const: "x" }, $id: { default: { $ref: "data" } } },
      required: ["a"],
      additionalProperties: false,
      $defs: { A: { type: "string", pattern: "^a" } }
    }
    expect(yield* sentFor("openai", plain)).toEqual(plain)
  })
)

it.effect("a union becomes one object that says which fields go together, and the tool still checks them", () =>
  Effect.gen(function* () {
    const { model, request, sent } = yield* call({ tools: [echo("t", Payment)] }, { provider: fitting("openai") })
    expect(model.options.tools[0].parameters).toMatchObject({
      properties: {
        kind: { type: "string", enum: ["card", "cash"] },
        amount: { type: "number" },
        number: {},
        note: {}
      },
      required: ["kind", "amount"],
      description: expect.stringContaining('- kind = "card", number, amount\n- kind = "cash", note?, amount')
    })
    yield* request("t", { kind: "card", amount: 1 })
    expect(sent("tool_result")[0].answer.code).toBe("invalid_arguments")
  })
)

it.effect("Google's form keeps what it can of a schema, and says the rest in words", () =>
  Effect.gen(function* () {
    const parameters = Schema.Struct({
      n: Schema.Number,
      size: Schema.Literals([1, 2]),
      tags: Schema.optional(Schema.NonEmptyArray(Schema.String).annotate({ description: "Tags" })),
      "max-age": Schema.Int.check(Schema.isGreaterThanOrEqualTo(0))
    })
    expect(yield* sentFor("gemini-openapi", parameters)).toEqual({
      type: "OBJECT",
      properties: {
        n: { type: "NUMBER" },
        size: { type: "NUMBER", description: "One of: 1, 2." },
        tags: { type: "ARRAY", description: "Tags", items: { type: "STRING" }, minItems: "1", nullable: true },
        max_age: { type: "INTEGER", description: "Also called max-age.", minimum: 0 }
      },
      required: ["n", "size", "max_age"]
    })
  })
)

it.effect("arguments that do not fit Google's form reach the session as they were written", () =>
  Effect.gen(function* () {
    const tools = [echo("t", Schema.Struct({ map: Schema.Record(Schema.String, Schema.Finite) }))]
    const { request, session } = yield* call({ tools }, { provider: fitting("gemini-openapi") })
    const given = ["{", { map: "{" }, { map: "7" }, { map: { a: 1 }, constructor: "x" }]
    yield* Effect.forEach(given, (args, index) => request("t", args, `c${index}`))
    expect((yield* logged(session, "tool.requested")).map((event) => event.call.arguments)).toEqual(given)
  })
)

describe("references that double at every level", () => {
  const bomb = (twice) => ({
    $defs: Object.fromEntries(
      Array.from({ length: 41 }, (_, at) => [`d${at}`, at === 40 ? {} : twice({ $ref: `#/$defs/d${at + 1}` })])
    ),
    $ref: "#/$defs/d0"
  })
  const inFields = bomb((next) => ({ properties: { a: next, b: next } }))

  it.effect.each(forms)("are refused at once where they have to be written out (%s)", (form) =>
    Effect.gen(function* () {
      const startedAt = performance.now()
      const inUnions = bomb((next) => ({ anyOf: [next, next] }))
      for (const parameters of form === "openai" ? [inUnions] : [inUnions, inFields]) {
        expect((yield* Effect.flip(sentFor(form, parameters))).message).toMatch(/tool t: .* over 256 KiB/)
      }
      expect(performance.now() - startedAt).toBeLessThan(3000)
    })
  )

  it.effect("stay references where the vendor takes those", () =>
    Effect.map(sentFor("openai", inFields), (schema) => expect(JSON.stringify(schema).length).toBeLessThan(5000))
  )

  it.effect("stop the start if only a fallback cannot take them", () =>
    Effect.gen(function* () {
      const { start } = yield* rig({ provider: VoiceProvider.layerFailover(fitting("openai"), fitting("gemini")) })
      expect((yield* Effect.flip(start({ tools: [echo("t", inFields)] }))).reason._tag).toBe("Unsupported")
    })
  )
})

it.effect("a schema with many recursive fields is written out fewer times, and not refused", () =>
  Effect.gen(function* () {
    const properties = Object.fromEntries(Array.from({ length: 40 }, (_, at) => [`f${at}`, { $ref: "#" }]))
    expect((yield* sentFor("gemini", { properties })).properties.f0).toEqual({
      type: "object",
      description: "It has the same form as the parameters that it is a part of."
    })
  })
)

describe("names", () => {
  const long = "7".repeat(63)
  const names = ["3d-view", "_3d-view", "-x", `${long}a`, `${long}b`]
  const tools = names.map((name) => echo(name, { type: "object" }))

  it.effect.each([
    ["openai", names],
    ["gemini", ["_3d-view_2", "_3d-view", "_-x", `_${long}`, `_${long.slice(2)}_2`]]
  ])("are what %s takes on the wire, and the user's own in the log", ([form, onWire]) =>
    Effect.gen(function* () {
      const { model, request, sent, session } = yield* call({ tools }, { provider: fitting(form) })
      expect(model.options.tools.map((tool) => tool.name)).toEqual(onWire)
      yield* Effect.forEach([...onWire, "made_up"], (name) => request(name, {}, name))
      expect((yield* logged(session, "tool.requested")).map((event) => event.call.name)).toEqual([...names, "made_up"])
      expect(sent("tool_result").map((result) => result.name)).toEqual([...onWire, "made_up"])
    })
  )

  it.effect("hold across a handoff, whose tools are fitted too", () =>
    Effect.gen(function* () {
      const { request, sent, session } = yield* call(
        { tools: [echo("3d", Payment), echo("_3d", Payment)], activeTools: ["3d"] },
        { provider: fitting("gemini", (provider) => ({ ...provider, reconfigures: true })) }
      )
      yield* Effect.all([session.handOff({ tools: ["_3d", "3d"] }), settle])
      const offered = sent("configure")[0].tools
      expect(offered.map(({ name, parameters }) => [name, parameters.anyOf])).toEqual([
        ["_3d", undefined],
        ["_3d_2", undefined]
      ])
      yield* Effect.forEach(offered, ({ name }) => request(name, {}, name))
      expect((yield* logged(session, "tool.requested")).map((event) => event.call.name)).toEqual(["3d", "_3d"])
    })
  )
})

it.effect("audio goes straight between the session and a connection, also one that is an instance of a class", () =>
  Effect.gen(function* () {
    class Connection {
      heard = []
      sendAudio(pcm) {
        this.heard.push(pcm)
      }
      close() {
        return Effect.sync(() => this.heard.push("closed"))
      }
    }
    const [inner, listener] = [new Connection(), { emit: () => {}, emitAudio: () => {} }]
    const connect = (_, { emitAudio }) => Effect.sync(() => (expect(emitAudio).toBe(listener.emitAudio), inner))
    const connection = yield* withFittedTools({ connect }, "gemini").connect({ tools: [] }, listener)
    connection.sendAudio("frame")
    yield* connection.close()
    expect(inner.heard).toEqual(["frame", "closed"])
  })
)

it.effect("a cascade's text model gets fitted tools", () =>
  Effect.gen(function* () {
    const { quiet, seen, session } = yield* cascadeCall({}, { tools: [echo("pay", Payment)] })
    yield* Effect.all([session.sendText("Hi"), quiet(1000)])
    expect(Object.keys(seen.requests[0].tools[0].jsonSchema.properties)).toEqual(["kind", "number", "amount", "note"])
  })
)
