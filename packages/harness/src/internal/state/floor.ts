import { Playout } from "#history/playout"
import type { SessionEvent } from "effect-duplex/protocol"
import { isHoldStream } from "#protocol/hostStreams"
import { Caller } from "./caller.ts"

/** The records of talk between the two sides, beside sound. */
const talk: ReadonlySet<SessionEvent["type"]> = new Set([
  "speech.started",
  "speech.stopped",
  "key.pressed",
  "message.input",
  "transcript",
  "transcript.delta",
  "transcript.fragment",
  "assistant.turn.requested",
  "context.appended",
  "response.state",
  "response.working",
  "delegation.created",
  "backend.response",
  "backend.tool"
])

/** With playback and the records of calls and tasks, these are what shows life in a call. */
const signsOfLife = new Set([
  ...talk,
  "tool.requested",
  "provider.ready",
  "provider.closed",
  "session.resumed",
  "caller.prompted",
  "phone.connected",
  "phone.settled",
  "floor.opened"
])

/** Who speaks, what is playing, and since when it is quiet. */
export class Floor {
  readonly playout = new Playout(256)
  readonly caller: Caller
  /** Whether the log says that a response is active. */
  isResponding = false
  /** Whether the agent has said anything yet. */
  hasSpoken = false
  interruptions = 0
  #hasTalk = false
  #activeAtMs = 0
  #played = { streamId: "", through: 0 }

  constructor(mutedMs: number) {
    this.caller = new Caller(mutedMs)
  }

  /** The session time of the last sign of life. It lies ahead while someone speaks. */
  quietSinceMs(): number {
    return Math.max(this.#activeAtMs, this.playout.speechEndsAtMs(), this.caller.speaksUntilMs())
  }

  /** Whether the call has had more than tool calls. Until then nothing shows that anyone is listening. */
  isAttended(): boolean {
    return this.#hasTalk || this.hasSpoken || this.caller.sentAtMs >= 0
  }

  /** A continuous model's track always plays, so its playout reports do not count as activity. */
  add(event: SessionEvent, isContinuous: boolean): void {
    this.playout.add(event)
    this.caller.add(event)
    if (signsOfLife.has(event.type) || "callId" in event || (!isContinuous && this.#playsOn(event))) {
      this.#activeAtMs = event.sessionTimeMs
    }
    this.#hasTalk ||= talk.has(event.type) && event.correlationId === undefined
    if (event.type === "response.state") this.isResponding = event.state === "active"
    else if (event.type === "session.resumed") this.isResponding = false
    else if (event.type === "audio.interrupted") this.interruptions += isHoldStream(event.streamId) ? 0 : 1
    else if (event.type.startsWith("transcript") && "role" in event) this.hasSpoken ||= event.role === "assistant"
  }

  #playsOn(event: SessionEvent): boolean {
    if (event.type !== "playout.progress" && event.type !== "playout.range") return false
    const { streamId } = event
    const through = this.playout.get(streamId)?.heardThroughSample ?? 0
    const before = this.#played
    this.#played = { streamId, through }
    return through > (streamId === before.streamId ? before.through : 0)
  }
}
