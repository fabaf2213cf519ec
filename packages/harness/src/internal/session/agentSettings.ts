/**
 * What the model is set up as: by the session's options, the log that it resumes, and handoffs since.
 */
import { Effect, Equal, Option, Schema } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { utf8Length } from "#common/text"
import type { Handoff } from "../../model/session.ts"
import { Call } from "../../Tool.ts"
import type { Provider } from "../../VoiceProvider.ts"
import { checker, overLimit } from "#protocol/checks"
import type { LinkListener } from "../link/connectionLoop.ts"
import { statusInstructions } from "../tools/tellStatus.ts"
import { checkNames } from "../tools/toolbox.ts"
import type { SessionParts } from "./sessionParts.ts"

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

type Setup = Pick<SessionParts, "plan" | "journal">

const outputModalitiesOf = ({ journal, plan }: Setup) =>
  plan.agent.outputModalities ?? journal.state.agent.started?.outputModalities

export const isTextOnly = (setup: Setup): boolean => outputModalitiesOf(setup)?.includes("audio") === false

export const settingsFor = (setup: Setup, provider: Provider): ReturnType<LinkListener["settingsFor"]> => {
  const { plan } = setup
  const { agent: given } = plan
  const { agent, conversation } = setup.journal.state
  const explained = given.tools.length > 0 && provider.capabilities.supportsAsyncContext
  const parts = [agent.instructions, explained && statusInstructions, ...conversation.instructions.values()].filter(
    Boolean
  )
  return {
    tools: given.tools.filter(({ name }, at) => agent.offers(name) || plan.toolbox.tools[at]?.isAlwaysActive),
    outputModalities: outputModalitiesOf(setup),
    ...(plan.g711 && { g711: plan.g711 }),
    ...(plan.providerSettings && { providerSettings: plan.providerSettings }),
    instructions: parts.length === 0 ? agent.instructions : parts.join("\n\n"),
    voice: provider === plan.provider ? (given.voice ?? agent.started?.voice) : undefined
  }
}

const changed = <A>(now: A, before: A) => (Equal.equals(now, before) ? undefined : now)

/** A host often resumes with the options that it started with, and those must not undo a handoff. */
export const applyGiven = ({ journal, plan }: Setup, resumed: SessionEvent): void => {
  const { given } = journal.state.agent
  const instructions = changed(plan.agent.instructions, given.instructions)
  const tools = changed(plan.agent.activeTools, given.tools)
  if (instructions === undefined && tools === undefined) return
  journal.record({ type: "agent.changed", instructions, tools }, { causationId: resumed.id })
}

export const handOff = Effect.fnUntraced(function* (parts: SessionParts, asked: Handoff) {
  const { ending, journal, link, plan } = parts
  const { maxTextBytes } = plan.bounds
  const change = yield* checkHandoff(asked)
  yield* checkNames(change.tools, plan.agent.tools)
  if (utf8Length(change.instructions ?? "") > maxTextBytes) {
    return yield* overLimit("The instructions are too large", "maxTextBytes", maxTextBytes)
  }
  if (link.provider().capabilities.reconfigures !== true) {
    yield* Effect.timeoutOption(
      journal.waitUntil(() => (journal.state.floor.caller.awaitsWords ? Infinity : 0)),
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
  const { instructions, tools } = settingsFor(parts, link.provider())
  yield* link.send({ type: "configure", instructions, tools })
})
