import { Context, Effect } from "effect"
import { RecordedTools, type Recording } from "effect-duplex/replay"
import { loadAgent } from "./agent.ts"
import { CommandError } from "./terminal.ts"

/** The agent of a replay or a shadow run. Nothing of the user's runs, not even its layer, without `--live-tools`. */
export const loadRerunAgent = Effect.fnUntraced(function* (given: {
  readonly agent: string | undefined
  readonly liveTools: boolean
  readonly pace: "realtime" | "instant"
}) {
  if (given.liveTools && given.agent === undefined) {
    return yield* new CommandError({ message: "--live-tools needs --agent" })
  }
  const loaded = given.agent === undefined ? undefined : yield* loadAgent(given.agent)
  const tools = loaded && (loaded.agent.tools ?? [])
  return {
    cascadeModel: loaded?.cascadeModel,
    redact: loaded?.redact,
    services: given.liveTools && loaded !== undefined ? yield* loaded.services : Context.empty(),
    optionsFor: Effect.fnUntraced(function* <E>(recording: Recording<E>) {
      const recorded = given.liveTools ? undefined : yield* RecordedTools.make(recording, { tools, pace: given.pace })
      return {
        ...(given.liveTools
          ? loaded?.agent
          : { instructions: loaded?.agent.instructions, activeTools: loaded?.agent.activeTools }),
        ...recorded,
        pace: given.pace
      }
    })
  }
})
