import { Effect, Struct } from "effect"
import { Agent, Tool } from "effect-duplex"
import { recordedTools } from "#replay/recordedTools"
import { copyMetadata } from "#replay/rerun"
import { survey } from "#replay/survey"
import type { Eval } from "./definition.ts"
import { invalid } from "./errors.ts"
import type { Script } from "./parts.ts"
import { withStandIns } from "./standIns.ts"

export interface AgentChoice {
  readonly agent: Agent.Agent | undefined
  readonly defaultAgent: Agent.Agent | undefined
  readonly liveTools: boolean
  readonly voice: string | undefined
}

/** The agent of one run. Without live tools, its tools answer from stand-ins or the recording. */
export const agentFor = Effect.fnUntraced(function* (
  choice: AgentChoice,
  each: Eval,
  { recording }: Script,
  run: number
) {
  const facts = recording && (yield* survey(recording))
  const recordedAgent = each.recordedAgent ?? facts?.started
  const recorded: Agent.Agent | undefined = recordedAgent && {
    ...Struct.pick(recordedAgent, ["instructions", "activeTools"]),
    tools: recordedAgent.tools?.map((spec) => Tool.fromSpec(spec, () => {}, { checkArguments: false }))
  }
  const given = choice.agent ?? recorded ?? choice.defaultAgent ?? {}
  const isLive = choice.agent === undefined ? recorded === undefined : choice.liveTools
  const named = [
    ...each.expect.flatMap((expectation) => expectation["~expectation"].tools ?? []),
    ...(each.standIns ?? []).map(({ tool }) => tool)
  ]

  return Agent.adjust(given, (chosen) => {
    const { tools = [] } = chosen
    // A misspelt name would let `notCalled` pass for ever.
    const unknown = named.find((name) => ![...tools, ...(given.tools ?? [])].some((tool) => tool.name === name))
    if (unknown !== undefined) {
      throw invalid(
        `The agent has no tool called ${unknown}. It has: ${tools.map(({ name }) => name).join(", ") || "none"}`
      )
    }
    const metadata = { ...chosen.metadata, eval: { name: each.name, run } }
    return {
      ...chosen,
      voice: choice.voice ?? chosen.voice,
      tools: isLive ? tools : withStandIns(tools, each.standIns ?? [], facts ? recordedTools(facts, tools).tools : []),
      // A run of a recording is a copy of it, and is erased with it.
      metadata: facts ? copyMetadata(facts, metadata, "shadowOf") : metadata
    }
  })
})
