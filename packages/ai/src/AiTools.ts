/**
 * Tools from `effect/ai` and from MCP servers, under a session's policy, timeout and log. Like those modules of Effect,
 * this one is unstable.
 */
import { Effect, Option, Schema, Stream } from "effect"
import { Tool } from "effect-duplex"
import { Tool as AiTool, type McpClient, type McpClientError, type McpSchema, type Toolkit } from "effect/ai"
import { distinctNames } from "#common/names"

export interface Options {
  /** Settings for a tool, by its own name. */
  readonly settings?: ((name: string) => Tool.Settings<Schema.JsonObject> | undefined) | undefined
}

const convert = (
  toolkit: Toolkit.WithHandler<Record<string, AiTool.Any>>,
  key: string,
  tool: AiTool.Any,
  options: Options | undefined
): Tool.Tool<unknown> => {
  const run = Effect.fnUntraced(function* (args: Schema.JsonObject) {
    const results = yield* toolkit.handle(key, args, (yield* Tool.Call).callId)
    const last = yield* Stream.runLast(
      Stream.tap(results, ({ encodedResult, preliminary }) =>
        preliminary ? Tool.progress(encodedResult) : Effect.void
      )
    )
    const { encodedResult, isFailure } = Option.getOrElse(last, () => ({ encodedResult: null, isFailure: false }))
    return isFailure ? yield* Effect.fail(JSON.stringify(encodedResult)) : encodedResult
  })
  const spec = {
    name: tool.name,
    description: AiTool.getDescription(tool) ?? "",
    parameters: AiTool.getJsonSchema(tool) as Schema.JsonObject
  }
  const base = Tool.fromSpec(spec, run, { ...options?.settings?.(tool.name), checkArguments: false })
  const decode = Schema.decodeUnknownEffect(Schema.toCodecJson(tool.parametersSchema), { errors: "all" })
  return {
    ...base,
    prepare: Effect.fnUntraced(function* (args) {
      const parameters = yield* Effect.mapError(decode(args), ({ message }) => Tool.invalidArguments(message))
      const prepared = yield* base.prepare(args)
      const { needsApproval = false } = tool
      const asked =
        typeof needsApproval === "function"
          ? needsApproval(parameters, { toolCallId: (yield* Tool.Call).callId, messages: [] })
          : needsApproval
      return { ...prepared, needsApproval: prepared.needsApproval || (Effect.isEffect(asked) ? yield* asked : asked) }
    })
  }
}

/** The tools of a toolkit that has its handlers. A preliminary result is progress, and `needsApproval` is kept. */
export const fromToolkit = <Tools extends Record<string, AiTool.Any>>(
  toolkit: Toolkit.WithHandler<Tools>,
  options?: Options
): ReadonlyArray<Tool.Tool<AiTool.HandlerServices<Tools[keyof Tools]>>> =>
  Object.entries(toolkit.tools)
    // Provider-defined tools run at a text model's vendor, so a session cannot offer them.
    .filter(([, tool]) => !AiTool.isProviderDefined(tool))
    // The signature names the services of all the handlers, which the compiler cannot follow through the entries.
    .map(([key, tool]) => convert(toolkit as never, key, tool, options) as Tool.Tool)

type Part = McpSchema.CallToolResult["content"][number]

/** A model is given only text, so other data is named and left out. */
const textOf = (part: Part): string => {
  if (part.type === "text") return part.text
  if (part.type === "resource_link") {
    return `[resource_link ${part.name}: ${part.uri}]${part.description ? ` ${part.description}` : ""}`
  }
  if (part.type !== "resource") return `[${part.type}]`
  const { resource } = part
  return `[resource ${resource.uri}]${"text" in resource ? `\n${resource.text}` : ""}`
}

const resultOf = ({ content, isError, structuredContent }: McpSchema.CallToolResult) => {
  const text = content.map(textOf).join("\n")
  if (isError === true) return Effect.fail(text)
  // Text only repeats a structured result, but a resource adds to it.
  const resources = content.filter((part) => part.type === "resource" || part.type === "resource_link").map(textOf)
  const hasBoth = structuredContent !== undefined && resources.length > 0
  return Effect.succeed(hasBoth ? { result: structuredContent, resources } : (structuredContent ?? text))
}

/** The tools that an MCP server lists now. If the server goes away, their calls fail, and the session goes on. */
export const fromMcp = (
  client: McpClient.McpClient,
  options?: Options & { readonly prefix?: string | undefined }
): Effect.Effect<ReadonlyArray<Tool.Tool>, McpClientError.McpClientError> =>
  Effect.map(client.listTools(), (listed) => {
    const prefixed = ({ name }: McpSchema.Tool) => `${options?.prefix ?? ""}${name}`
    // MCP allows longer names than the vendors do, and more characters in them.
    const names = distinctNames(listed.map(prefixed), (name) => name.replace(/[^\w-]/g, "_"))
    return listed.map((tool) => {
      const spec = {
        name: names.get(prefixed(tool)) ?? tool.name,
        description: tool.description ?? "",
        parameters: tool.inputSchema as Schema.JsonObject
      }
      // The session's timeout is the one that counts.
      const run = (args: Schema.JsonObject) =>
        Effect.flatMap(client.callTool({ tool, arguments: args }, { timeout: Infinity }), resultOf)
      return Tool.fromSpec(spec, run, { ...options?.settings?.(tool.name), checkArguments: false })
    })
  })
