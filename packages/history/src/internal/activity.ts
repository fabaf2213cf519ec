import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { isAudible } from "./audible.ts"

/** Who is doing what in a conversation, and whether the model owes an answer. */
export class Activity {
  connected = true
  hasAnswered = false
  /** Since its last answer, the model was typed to, asked to speak, given a result, or cut off by a lost connection. */
  owesAnswer = false
  responding = false
  callerSpeaking = false
  /** Whether the model has given any sign that it heard the caller. */
  noticedCaller = false
  lastAtMs = 0
  #backendFailedAtMs = -Infinity
  /** Backend responses that are under way, and delegations whose response has no id yet. */
  readonly #backendWork = new Map<string, "response" | "delegation">()
  readonly #results = new Recent<string, true>(1024)

  add(event: SessionEvent): void {
    if (this.#apply(event)) this.lastAtMs = event.sessionTimeMs
  }

  /** `add` for audible output, without the record around it. */
  addSpeech(atMs: number): void {
    this.#answered()
    this.lastAtMs = atMs
  }

  /** Whether nothing is owed or under way on the model's side, nor the caller speaking. */
  isIdle(): boolean {
    return (
      this.connected && !(this.owesAnswer || this.responding || this.callerSpeaking) && this.#backendWork.size === 0
    )
  }

  #answered(): void {
    this.hasAnswered = true
    this.owesAnswer = false
  }

  /** A result that comes again needs no new answer. */
  #onResult(id: string): void {
    this.owesAnswer ||= !this.#results.has(id)
    this.#results.set(id, true)
  }

  /** Whether the event is a sign of life, which starts the quiet period afresh. */
  #apply(event: SessionEvent): boolean {
    switch (event.type) {
      case "audio.output":
        if (!isAudible(event.chunk)) return false
        this.#answered()
        return true
      case "transcript":
      case "transcript.delta":
      case "transcript.fragment":
        if (event.role === "assistant") this.#answered()
        else this.noticedCaller = true
        return true
      case "response.state":
        this.responding = event.state === "active"
        return true
      case "speech.started":
      case "speech.stopped":
        this.callerSpeaking = event.type === "speech.started"
        this.noticedCaller = true
        return true
      case "message.input":
      case "assistant.turn.requested":
        this.noticedCaller = this.owesAnswer = true
        return true
      case "tool.delivered":
        this.#onResult(event.callId)
        return true
      case "backend.tool":
        if (event.phase === "completed") this.#onResult(event.toolId)
        return true
      case "delegation.created":
        this.noticedCaller = true
        // Work that is delegated to the client is a tool call.
        if (event.target === "client") return true
        this.#backendWork.set(
          event.responseId ?? event.delegationId,
          event.responseId === undefined ? "delegation" : "response"
        )
        return true
      case "backend.response":
        if (event.error !== undefined) this.#backendFailedAtMs = event.sessionTimeMs
        if (event.phase === "completed") this.#backendWork.delete(event.responseId)
        else {
          this.#backendWork.delete([...this.#backendWork].find(([, kind]) => kind === "delegation")?.[0] ?? "")
          this.#backendWork.set(event.responseId, "response")
        }
        return true
      case "provider.closed":
      case "session.resumed":
        // A provider fails its backend's work just before it says that the connection is gone.
        this.owesAnswer ||=
          this.responding || this.#backendWork.size > 0 || event.sessionTimeMs - this.#backendFailedAtMs < 1000
        this.connected = this.responding = this.callerSpeaking = false
        this.#backendWork.clear()
        return true
      case "provider.ready":
        this.connected = true
        return true
      case "context.appended":
        this.owesAnswer ||= event.kind === "say"
        return true
      default:
        return "callId" in event || event.type === "tool.requested"
    }
  }
}
