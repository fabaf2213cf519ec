import type { SessionEvent } from "effect-duplex/protocol"

/** What the model is set up as, and which connection it is on. */
export class Agent {
  started: SessionEvent<"session.started"> | undefined
  /** That of the latest connection. */
  ready: SessionEvent<"provider.ready"> | undefined
  isConnected = false
  instructions: string | undefined
  /** The names of the tools that are offered, if not all. */
  tools: ReadonlyArray<string> | undefined
  /** What the host gave at the start, or at a resume since. A handoff does not change it. */
  given: Pick<Agent, "instructions" | "tools"> = { instructions: undefined, tools: undefined }
  /** Whether the vendor has the call's audio, and keeps its conversation from one connection to the next. */
  isAttached = false
  #resumedId: string | undefined

  /** The number of the latest connection that was ready, or 0. */
  get connection(): number {
    return this.ready?.connection ?? 0
  }

  get isTextOnly(): boolean {
    return this.started?.outputModalities?.includes("audio") === false
  }

  /** Whether the model sends one endless track, so that nothing marks where an answer begins or ends. */
  get isContinuous(): boolean {
    return this.ready?.capabilities.outputLifecycle === "continuous"
  }

  offers(tool: string): boolean {
    return this.tools?.includes(tool) ?? true
  }

  add(event: SessionEvent): void {
    switch (event.type) {
      case "session.started":
        this.started = event
        this.isAttached = event.vendorCallId !== undefined
        this.given = { instructions: event.instructions, tools: event.activeTools }
        return void Object.assign(this, this.given)
      case "agent.changed":
        this.instructions = event.instructions ?? this.instructions
        this.tools = event.tools ?? this.tools
        if (event.causationId === undefined || event.causationId !== this.#resumedId) return
        this.given = {
          instructions: event.instructions ?? this.given.instructions,
          tools: event.tools ?? this.given.tools
        }
        return
      case "provider.ready":
        this.ready = event
        this.isConnected = true
        return
      case "session.resumed":
        this.#resumedId = event.id
        this.isConnected = false
        return
      case "provider.closed":
        this.isConnected = false
    }
  }
}
