import type { Resampler } from "#audio/core"
import type { Journal } from "../journal/Journal.ts"
import type { ProviderLink } from "../link/ProviderLink.ts"
import type { VendorEvents } from "../link/vendorEvents.ts"
import type { AgentAudio } from "../media/agentAudio.ts"
import type { CallerAudio } from "../media/callerAudio.ts"
import type { ProviderFeed } from "../media/providerFeed.ts"
import type { TaskSupervisor } from "../tools/TaskSupervisor.ts"
import type { ToolRuntime } from "../tools/ToolRuntime.ts"
import type { Plan } from "./checkOptions.ts"
import type { Ending } from "./ending.ts"
import type { FloorKeeper } from "./floorKeeper.ts"
import type { OwedAnswers } from "./owedAnswers.ts"

/** What a session's operations work on. They are functions of this, so that all sessions share them. */
export interface SessionParts {
  readonly plan: Plan
  readonly ending: Ending
  readonly journal: Journal["Service"]
  readonly link: ProviderLink["Service"]
  readonly tools: ToolRuntime["Service"]
  readonly tasks: TaskSupervisor["Service"]
  readonly input: CallerAudio
  readonly feed: ProviderFeed
  readonly audio: AgentAudio
  readonly floor: FloorKeeper
  readonly answers: OwedAnswers
  readonly vendorEvents: VendorEvents
  readonly resampler: Resampler["Service"]
}
