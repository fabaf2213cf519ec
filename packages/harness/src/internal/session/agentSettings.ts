import { Effect, Equal, Option, Schema } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { utf8Length } from "#common/text"
import type { Session } from "../../model/session.ts"
import { Call } from "../../Tool.ts"
import { checker, overLimit } from "#protocol/checks"
import { Journal } from "../journal/Journal.ts"
import type { LinkListener } from "../link/connectionLoop.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { statusInstructions } from "../tools/tellStatus.ts"
import { checkNames } from "../tools/toolbox.ts"
import type { Plan } from "./checkOptions.ts"
import type { Ending } from "./ending.ts"

const { String, optional } = Schema

const checkHandoff = checker(
  "handoff",
  Schema.Struct({
    agent: optional(String.check(Schema.isMaxLength(256))),
    instructions: optional(String),
    tools: optional(Schema.Array(String))
  })
)

/** How long a connection that is to be left gets to finish the transcript of what the caller said last. */
const lastWordsMs = 1500

/** What the model is set up as: by the session's options, the log that it resumes, and handoffs since. */
export const makeAgentSettings = Effect.fnUntraced(function* (plan: Plan, ending: Ending) {
  const { agent: given, bounds } = plan
  const journal = yield* Journal
  const link = yield* ProviderLink
  const { agent, conversation, floor } = journal.state
  const outputModalities = given.outputModalities ?? agent.started?.outputModalities

  const settingsFor: LinkListener["settingsFor"] = (provider) => {
    const explained = given.tools.length > 0 && provider.capabilities.supportsAsyncContext
    const parts = [agent.instructions, explained && statusInstructions, ...conversation.instructions.values()].filter(
      Boolean
    )
    return {
      tools: given.tools.filter((tool) => agent.offers(tool.name)),
      outputModalities,
      ...(plan.g711 && { g711: plan.g711 }),
      ...(plan.providerSettings && { providerSettings: plan.providerSettings }),
      instructions: parts.length === 0 ? agent.instructions : parts.join("\n\n"),
      voice: provider === plan.provider ? (given.voice ?? agent.started?.voice) : undefined
    }
  }

  /** A host often resumes with the options that it started with, and those must not undo a handoff. */
  const applyGiven = (resumed: SessionEvent) => {
    const changed = <A>(now: A, before: A) => (Equal.equals(now, before) ? undefined : now)
    const instructions = changed(given.instructions, agent.given.instructions)
    const tools = changed(given.activeTools, agent.given.tools)
    if (instructions === undefined && tools === undefined) return
    journal.record({ type: "agent.changed", instructions, tools }, { causationId: resumed.id })
  }

  const handOff: Session["handOff"] = Effect.fnUntraced(function* (asked) {
    const change = yield* checkHandoff(asked)
    yield* checkNames(change.tools, given.tools)
    if (utf8Length(change.instructions ?? "") > bounds.maxTextBytes) {
      return yield* overLimit("The instructions are too large", "maxTextBytes", bounds.maxTextBytes)
    }
    if (link.provider().capabilities.reconfigures !== true) {
      yield* Effect.timeoutOption(
        journal.waitUntil(() => (floor.caller.awaitsWords ? Infinity : 0)),
        lastWordsMs
      )
    }
    yield* Effect.all([ending.whileOpen, link.whenLive, ending.whileOpen])
    const call = Option.getOrUndefined(yield* Effect.serviceOption(Call))
    const links = call?.session.id === plan.sessionId ? { correlationId: call.callId } : undefined
    journal.record({ type: "agent.changed", ...change }, links)
    if (link.provider().capabilities.reconfigures !== true) {
      link.move({ reason: "handoff", to: "fresh" })
      return yield* link.whenLive
    }
    const { instructions, tools } = settingsFor(link.provider())
    yield* link.send({ type: "configure", instructions, tools })
  })

  return { settingsFor, applyGiven, handOff, isTextOnly: outputModalities?.includes("audio") === false }
})
