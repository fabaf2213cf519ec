/**
 * The tools and the policy of a replay or a shadow run: which calls run today's code, and which the recording answers.
 */
import { type Agent, Policy, Tool } from "effect-duplex"
import { recordedTools } from "./recordedTools.ts"
import type { Survey } from "./survey.ts"

interface Options {
  readonly plugins: NonNullable<Agent.Any["plugins"]>
  readonly isReplay: boolean
  readonly liveTools: boolean
  readonly pace: "realtime" | "instant" | undefined
}

type Tools = Pick<Agent.Agent, "tools" | "policy">

const alwaysActive = (tool: Tool.Tool): Tool.Tool => ({ ...tool, isAlwaysActive: true })

/** A plugin that runs in the copy puts its own tools in the place of the stand-ins that are made here. */
export const copyTools = (facts: Survey, agent: Agent.Agent, options: Options): Tools => {
  const { isReplay, liveTools, pace, plugins } = options
  if (liveTools && !isReplay) return agent

  const ofPlugins = new Map(plugins.flatMap(({ tools = [] }) => tools).map((tool) => [tool.name, tool]))
  const own = agent.tools?.filter(({ name }) => !ofPlugins.has(name))
  const today = own === undefined && !liveTools ? undefined : [...(own ?? []), ...ofPlugins.values()]
  const recorded = recordedTools(facts, today, pace)
  // A log does not tell which of its tools were a plugin's, so a replay of those takes every call that the model made.
  const takesAll = isReplay && today === undefined && agent.activeTools === undefined
  const standIns = recorded.tools.map((tool) => (takesAll || ofPlugins.has(tool.name) ? alwaysActive(tool) : tool))
  if (!liveTools) return { tools: standIns, policy: recorded.policy }

  // Today's code cannot be run on arguments that the log lacks.
  const blanked = new Set(
    facts.report.calls.filter((call) => call.blanked === true && call.arguments === null).map(({ callId }) => callId)
  )
  if (blanked.size === 0 && ofPlugins.size === 0) return agent
  const tools = standIns.map((standIn): Tool.Tool => {
    const live = own?.find(({ name }) => name === standIn.name)
    if (live === undefined) return standIn
    return {
      ...live,
      prepare: (args) => Tool.Call.use(({ callId }) => (blanked.has(callId) ? standIn : live).prepare(args))
    }
  })
  const { policy = () => Policy.allow } = agent
  return { tools, policy: (call, context) => (blanked.has(call.callId) ? recorded.policy : policy)(call, context) }
}
