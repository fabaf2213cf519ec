import { Effect, Option, Schema } from "effect"
import type { ToolSpec } from "effect-duplex/protocol"
import { utf8Length } from "#common/text"
import type { Session } from "../../Session.ts"
import { Call } from "../../Tool.ts"
import type { Provider } from "../../VoiceProvider.ts"
import type { Ending } from "./ending.ts"
import { checker, overLimit } from "../base/errors.ts"
import { Journal } from "../journal/Journal.ts"
import type { Plan } from "./checkOptions.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { Setup } from "../setup.ts"
import { statusInstructions } from "../status.ts"
import { checkNames } from "../tools/toolSpecs.ts"

const { String, optional } = Schema

const checkHandoff = checker(
  "handoff",
  Schema.Struct({
    agent: optional(String.check(Schema.isMaxLength(256))),
    instructions: optional(String),
    tools: optional(Schema.Array(String))
  })
)

/** What the model is set up as: by the session's options, the log that it resumes, and handoffs since. */
export const makeAgent = Effect.fnUntraced(function* ({ agent: given }: Plan, ending: Ending) {
  const { bounds, provider: first, sessionId } = yield* Setup
  const journal = yield* Journal
  const link = yield* ProviderLink
  const was = journal.past?.started
  const outputModalities = given.outputModalities ?? was?.outputModalities

  const settingsFor = (provider: Provider) => {
    const { instructions = given.instructions ?? was?.instructions, tools: names } = journal.memory.agent()
    const tools: ReadonlyArray<ToolSpec> = given.tools.filter((tool) => names?.includes(tool.name) ?? true)
    const explained = given.tools.length > 0 && provider.capabilities.supportsAsyncContext
    const parts = [instructions, explained && statusInstructions, ...journal.memory.instructions()].filter(Boolean)
    return {
      tools,
      outputModalities,
      instructions: parts.length === 0 ? instructions : parts.join("\n\n"),
      voice: provider === first ? (given.voice ?? was?.voice) : undefined
    }
  }

  const whileOpen = Effect.suspend(() => ending.refusal ?? Effect.void)

  const handOff: Session["handOff"] = Effect.fnUntraced(function* (asked) {
    const change = yield* checkHandoff(asked)
    yield* checkNames(change.tools, given.tools)
    if (utf8Length(change.instructions ?? "") > bounds.maxTextBytes) {
      return yield* overLimit("The instructions are too large", "maxTextBytes", bounds.maxTextBytes)
    }
    yield* Effect.all([whileOpen, link.whenLive, whileOpen])
    const call = Option.getOrUndefined(yield* Effect.serviceOption(Call))
    journal.record(
      { type: "agent.changed", ...change },
      call?.session.id === sessionId ? { correlationId: call.callId } : undefined
    )
    const provider = link.provider()
    if (provider.reconfigures !== true) {
      return yield* Effect.andThen(
        Effect.sync(() => link.move("handoff", false)),
        link.whenLive
      )
    }
    const { instructions, tools } = settingsFor(provider)
    yield* link.send({ type: "configure", instructions, tools })
  })

  return { settingsFor, handOff, textOnly: outputModalities?.includes("audio") === false }
})
