import { Pcm } from "#audio/core"
import type { AudioChunk, EventBody } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import type { Journal } from "../journal/Journal.ts"
import type { ConversationEvent } from "../link/connection.ts"
import type { AgentAudio } from "./agentAudio.ts"
import { TrackEditor } from "./trackEditor.ts"

interface Sound {
  readonly type: "sound"
  readonly chunk: AudioChunk
}

/** The agent's sound, or its words. */
type Speech = Sound | EventBody<"transcript" | "transcript.delta">

/** Something that has to approve the agent's speech before anyone gets it. */
export interface Screen {
  readonly see: (streamId: string, speech: Speech) => void
  readonly allows: (streamId: string) => boolean
}

type Item = Sound | ConversationEvent

/**
 * How a stream is dropped. `sound` logs it as cut off and keeps its transcript, and `all` drops the transcript too.
 * `forgotten` logs nothing, so that its answer is still owed.
 */
type Drop = "sound" | "all" | "forgotten"

const maxItems = 100_000

/** While it holds a response that is still being made, the log is told this often that the model is at work. */
const workingEveryMs = 1000

/** The stream that an item is speech of. */
const streamOf = (item: Item): string | undefined => {
  if (item.type === "sound") return item.chunk.streamId
  const isWords = item.type === "transcript" || item.type === "transcript.delta"
  return isWords && item.role === "assistant" ? item.streamId : undefined
}

/** The parts of a response. They keep their order, so the log shows a response when the caller gets it. */
const isResponse = (event: ConversationEvent, isContinuous: boolean) =>
  "role" in event
    ? event.role === "assistant"
    : !isContinuous && /^(response\.|provider\.error|tool\.(requested|withdrawn))/.test(event.type)

/**
 * Stands between the model and the caller. It holds a response back while the host has the floor, or until every screen
 * allows it. What it holds is not in the log, so if the connection or the process is lost, the answer is still owed.
 */
export class SpeechGate {
  /** Who else is using the output. A hold sound gives way to the model, and the host's speech does not. */
  #taken: "speech" | "hold" | undefined
  #items: Array<Item> = []
  #bytes = 0
  #isDraining = false
  #heldSinceMs = 0
  #workingAtMs = 0
  #screens: ReadonlyArray<Screen> = []
  #dropped: Recent<string, Drop> | undefined
  #editor: TrackEditor | undefined
  /** Whether the model is making a response, which the log may not show yet. */
  isGenerating = false
  /** The period in which held speech still plays, though the vendor takes it to be over. */
  #overrun = { fromMs: 0, toMs: 0 }
  readonly #journal: Journal["Service"]
  readonly #audio: AgentAudio
  readonly #route: (event: ConversationEvent) => void
  readonly #stopHold: () => void
  readonly #maxBytes: number

  constructor(
    journal: Journal["Service"],
    audio: AgentAudio,
    parts: {
      readonly route: (event: ConversationEvent) => void
      readonly stopHold: () => void
      readonly maxBytes: number
    }
  ) {
    this.#journal = journal
    this.#audio = audio
    this.#route = parts.route
    this.#stopHold = parts.stopHold
    this.#maxBytes = parts.maxBytes
  }

  isHolding(): boolean {
    return this.#items.length > 0
  }

  hasDropped(streamId: string): boolean {
    return this.#dropped?.has(streamId) === true
  }

  /** Whether speech is playing that the vendor would not report a barge-in on, since it came late. */
  isOverrunning(): boolean {
    const now = this.#journal.now()
    return now >= this.#overrun.fromMs && now < this.#overrun.toMs
  }

  take(by: "speech" | "hold" | undefined): void {
    this.#taken = by
    if (by !== undefined && this.#journal.state.agent.isContinuous) this.#editor ??= new TrackEditor()
    this.drain()
  }

  addScreen(screen: Screen): void {
    this.#screens = [...this.#screens, screen]
  }

  /** Removes a screen, and drops the held speech that was not yet allowed. */
  removeScreen(screen: Screen): void {
    for (const item of this.#items) if (!this.#isAllowed(item)) this.#markDropped(item)
    this.#screens = this.#screens.filter((each) => each !== screen)
    this.drain()
  }

  onAudio(chunk: AudioChunk): void {
    const isClear = this.#taken === undefined && this.#items.length + this.#screens.length === 0
    if (isClear && (this.#editor ?? this.#dropped) === undefined) return this.#audio.play(chunk)
    const { isContinuous } = this.#journal.state.agent
    if (
      isContinuous &&
      (this.#editor ??= new TrackEditor()).isSpare(chunk, this.#taken !== undefined, this.isHolding())
    ) {
      return
    }
    this.#add({ type: "sound", chunk })
  }

  onEvent(event: ConversationEvent): void {
    if (event.type === "response.state") this.isGenerating = event.state === "active"
    const isClear = this.#items.length + this.#screens.length === 0 && this.#dropped === undefined
    if (!isClear && isResponse(event, this.#journal.state.agent.isContinuous)) this.#add(event)
    else this.#route(event)
  }

  /** Drops all held speech, or only the given stream. The response's other events, such as tool calls, still pass. */
  dropSpeech(streamId?: string): void {
    if (streamId !== undefined) (this.#dropped ??= new Recent(256)).set(streamId, "all")
    else if (this.#journal.state.agent.isContinuous) this.#items = this.#items.filter((item) => item.type !== "sound")
    else for (const item of this.#items) this.#markDropped(item)
    this.drain()
  }

  /** Forgets all that is held: its connection has gone, or its answer has been given up. */
  discard(): void {
    for (const item of this.#items) this.#markDropped(item, "forgotten")
    this.#items = []
    this.#bytes = 0
    this.isGenerating = false
  }

  /** Passes on all that may go. */
  drain(): void {
    if (this.#isDraining || this.#items.length === 0) return
    this.#isDraining = true
    const lateMs = this.#journal.now() - this.#heldSinceMs
    try {
      for (let item = this.#items[0]; item !== undefined && this.#mayGo(item); item = this.#items[0]) {
        this.#items.shift()
        this.#pass(item, lateMs)
      }
    } finally {
      this.#isDraining = false
    }
    if (this.#items.length > 0) return
    this.#bytes = 0
    if (lateMs > 0) this.#journal.recheck()
  }

  #add(item: Item): void {
    const now = this.#journal.now()
    const streamId = streamOf(item)
    if (streamId !== undefined && !this.#dropped?.has(streamId)) {
      for (const screen of this.#screens) screen.see(streamId, item as Speech)
    }
    if (this.#items.length === 0) this.#heldSinceMs = this.#workingAtMs = now
    const waits = item.type === "sound" && (this.isHolding() || !this.#mayGo(item))
    // A provider may use a chunk's memory again.
    this.#items.push(waits ? { ...item, chunk: { ...item.chunk, data: new Uint8Array(item.chunk.data) } } : item)
    if (waits) this.#bytes += item.chunk.data.length
    this.drain()
    if (this.#items.length === 0) return
    if (this.#bytes > this.#maxBytes || this.#items.length > maxItems) return this.#overflow()
    if (this.#screens.length === 0) return
    this.#journal.recheck()
    if (now - this.#workingAtMs < workingEveryMs) return
    this.#workingAtMs = now
    this.#route({ type: "response.working" })
  }

  #overflow(): void {
    const message = `Over ${this.#maxBytes} bytes of the agent's speech were being held back (maxOutputBytes)`
    this.#journal.record({ type: "provider.error", code: "speech_dropped", message, recoverable: true })
    this.#bytes = 0
    this.dropSpeech()
  }

  #isAllowed(item: Item): boolean {
    const streamId = streamOf(item)
    return streamId === undefined || this.#screens.every((screen) => screen.allows(streamId))
  }

  #markDropped(item: Item, what: Drop = this.#isAllowed(item) ? "sound" : "all"): void {
    const streamId = streamOf(item)
    if (streamId === undefined || this.#journal.state.agent.isContinuous) return
    if (!this.hasDropped(streamId)) (this.#dropped ??= new Recent(256)).set(streamId, what)
  }

  #mayGo(item: Item): boolean {
    if (this.#dropped?.has(streamOf(item) ?? "")) return true
    return this.#isAllowed(item) && (item.type !== "sound" || this.#taken !== "speech")
  }

  #pass(item: Item, lateMs: number): void {
    const streamId = streamOf(item) ?? ""
    const dropped = this.#dropped?.get(streamId)
    if (dropped === "forgotten") return
    if (dropped !== undefined) this.#audio.cut({ streamId })
    if (item.type !== "sound") return dropped === "all" ? undefined : this.#route(item)
    if (dropped !== undefined) return
    if (this.#taken === "hold") this.#stopHold()
    const { agent, floor } = this.#journal.state
    const ms = Pcm.durationMs(item.chunk.data.length, item.chunk)
    const editor = agent.isContinuous ? this.#editor : undefined
    this.#audio.play(editor?.renumber(item.chunk, lateMs > 0 ? ms : 0) ?? item.chunk)
    if (lateMs === 0 || agent.isContinuous) return
    this.#overrun = { fromMs: floor.playout.speechEndsAtMs() - lateMs, toMs: floor.playout.speechEndsAtMs() }
  }
}
