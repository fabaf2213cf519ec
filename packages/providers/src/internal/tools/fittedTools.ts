import { Effect } from "effect"
import type { Provider, ProviderCommand, ProviderEvent } from "effect-duplex"
import type { ToolSpec } from "effect-duplex/protocol"
import { distinctNames } from "#common/names"
import { messageOf } from "#common/text"
import { providerError } from "#protocol/checks"
import { fitSchema, type ToolForm } from "./fitSchema.ts"
import type { Fitted } from "./googleSchema.ts"

/** A session takes the names that OpenAI does. Gemini also wants a letter or an underscore first. */
const spell = (name: string, form: ToolForm) => (form === "openai" || /^[A-Za-z_]/.test(name) ? name : `_${name}`)

/** A name holds for the whole connection, as a call may be answered after a handoff has taken its tool away. */
interface Names {
  readonly vendorNames: Map<string, string>
  readonly offered: Map<string, { readonly name: string; readonly restore: Fitted["restore"] }>
}

/**
 * Gives a provider its tools in the form that its vendor takes, and gives the session their calls under its own names
 * and in its own shapes. Audio does not pass through it.
 */
export const withFittedTools = (provider: Provider, form: ToolForm): Provider => {
  /** A session's tools are fitted when it starts, and not again for each connection. */
  const known = new WeakMap<ToolSpec, Fitted>()

  const fit = (tool: ToolSpec) =>
    Effect.try({
      try() {
        const fitted = known.get(tool) ?? fitSchema(tool.parameters, form)
        known.set(tool, fitted)
        return { tool, ...fitted }
      },
      catch: (error) =>
        providerError(
          "Unsupported",
          `The provider ${provider.id} cannot take the tool ${tool.name}: ${messageOf(error)}`
        )
    })

  const offer = Effect.fnUntraced(function* ({ offered, vendorNames }: Names, tools: ReadonlyArray<ToolSpec>) {
    const fitted = yield* Effect.forEach(tools, fit)
    const unnamed = tools.map((tool) => tool.name).filter((name) => !vendorNames.has(name))
    const named = distinctNames(unnamed, (name) => spell(name, form), new Set(offered.keys()))
    return fitted.map(({ restore, schema, tool }) => {
      const name = vendorNames.get(tool.name) ?? named.get(tool.name) ?? tool.name
      vendorNames.set(tool.name, name)
      offered.set(name, { name: tool.name, restore })
      return { ...tool, name, parameters: schema }
    })
  })

  const connect: Provider["connect"] = Effect.fnUntraced(function* (options, listener) {
    const names: Names = { vendorNames: new Map(), offered: new Map() }
    const { offered, vendorNames } = names

    const emit = (event: ProviderEvent) => {
      if (event.type !== "tool.requested") return listener.emit(event)
      const { call } = event
      const tool = offered.get(call.name)
      if (tool === undefined) return listener.emit(event)
      return listener.emit({ ...event, call: { ...call, name: tool.name, arguments: tool.restore(call.arguments) } })
    }

    const connection = yield* provider.connect(
      { ...options, tools: yield* offer(names, options.tools) },
      { ...listener, emit }
    )

    const send = (command: ProviderCommand) => {
      if (command.type === "configure") {
        return Effect.flatMap(offer(names, command.tools), (tools) => connection.send({ ...command, tools }))
      }
      if (command.type !== "tool_result") return connection.send(command)
      return connection.send({ ...command, name: vendorNames.get(command.name) ?? command.name })
    }
    // A connection may be an instance of a class, whose methods a spread leaves behind.
    const [sendAudio, close] = [connection.sendAudio.bind(connection), connection.close.bind(connection)]
    const { g711, ignoresPlayout } = connection
    return { g711, ignoresPlayout, sendAudio, send, close, sendFrame: connection.sendFrame?.bind(connection) }
  })

  return {
    ...provider,
    connect,
    checkTools: (tools) =>
      Effect.andThen(Effect.forEach(tools, fit, { discard: true }), provider.checkTools?.(tools) ?? Effect.void)
  }
}
