import { Effect, Struct } from "effect"
import { Tool } from "effect-duplex"
import { RecordedTools } from "effect-duplex/replay"
import { chooseFor, type ForCall, type Incoming } from "#harness/session/forCall"
import { sessionOptions } from "#replay/rerun"
import { survey } from "#replay/survey"
import type { Definition, Eval } from "./definition.ts"
import type { Agent, Hook } from "./ends.ts"
import { invalid } from "./errors.ts"
import type { Script } from "./parts.ts"
import { withStandIns } from "./standIns.ts"

export type GivenAgent = Agent["options"] & {
  readonly forCall?: ForCall | undefined
  readonly onSession?: Hook | undefined
  readonly phone?: Agent["phone"] | undefined
}

export interface AgentChoice {
  readonly agent: GivenAgent | undefined
  /** For an eval that has no recording to take one from. */
  readonly fallback: GivenAgent | undefined
  readonly liveTools: boolean
  readonly voice: string | undefined
}

/** On the phone, these are the fake carrier's own defaults. */
const callerOf = ({ phone }: Definition): Incoming => {
  const { from = "+15550199", parameters = {}, to = "+15550100" } = typeof phone === "object" ? phone : {}
  return phone ? { via: "phone", from, to, parameters } : { via: "command", parameters }
}

/** The agent of one run. Without live tools, none of the user's handlers, policies or hooks is in it. */
export const agentFor = Effect.fnUntraced(function* (
  choice: AgentChoice,
  each: Eval,
  { recording }: Script,
  run: number
) {
  const facts = recording && (yield* survey(recording))
  const recordedAgent = each.recordedAgent ?? facts?.started
  const recorded: GivenAgent | undefined = recordedAgent && {
    ...Struct.pick(recordedAgent, ["instructions", "activeTools"]),
    tools: recordedAgent.tools?.map((spec) => Tool.fromSpec(spec, () => Effect.void, { checkArguments: false }))
  }
  const { forCall, ...given } = choice.agent ?? recorded ?? choice.fallback ?? {}
  const { onSession, phone = {}, policy, tools = [], ...rest } = yield* chooseFor(given, forCall, callerOf(each))
  const named = [
    ...each.expect.flatMap((expectation) => expectation["~expectation"].tools ?? []),
    ...(each.standIns ?? []).map(({ tool }) => tool)
  ]
  // A misspelt name would let `notCalled` pass for ever.
  const unknown = named.find((name) => ![...tools, ...(given.tools ?? [])].some((tool) => tool.name === name))
  if (unknown !== undefined) {
    return yield* invalid(
      `The agent has no tool called ${unknown}. It has: ${tools.map(({ name }) => name).join(", ") || "none"}`
    )
  }

  // The fallback is the demo's agent, whose tools do nothing.
  const isLive = choice.agent === undefined ? recorded === undefined : choice.liveTools
  const earlier = isLive || recording === undefined ? [] : (yield* RecordedTools.make(recording, { tools })).tools
  const metadata = { ...rest.metadata, eval: { name: each.name, run } }
  const options = {
    ...rest,
    id: undefined,
    voice: choice.voice ?? rest.voice,
    tools: isLive ? tools : withStandIns(tools, each.standIns ?? [], earlier),
    policy: isLive ? policy : undefined,
    // A run of a recording is a copy of it, and is erased with it.
    metadata: facts ? sessionOptions(facts, { metadata }, "shadowOf").metadata : metadata
  }
  return (
    isLive ? { options, onSession, phone } : { options, onSession: undefined, phone: Struct.omit(phone, ["onStarted"]) }
  ) satisfies Agent
})
