import type { Resampler } from "#audio/core"
import type { Provider } from "../../VoiceProvider.ts"
import type { Journal } from "../journal/Journal.ts"
import type { CallerAudio } from "../media/callerAudio.ts"
import type { Ending } from "./ending.ts"
import type { FloorKeeper } from "./floorKeeper.ts"

/** What the pieces that are attached to a session, such as a hold sound, are built on. */
export interface SessionParts {
  readonly journal: Journal["Service"]
  readonly floor: FloorKeeper
  readonly input: CallerAudio
  readonly ending: Ending
  readonly resampler: Resampler["Service"]
  /** The first, with its fallbacks. */
  readonly provider: Provider
}
