import type { SessionEvent } from "effect-duplex/protocol"
import { isHostStream } from "#protocol/hostStreams"
import type { AssistantMessage, Message } from "../Messages.ts"
import type { Playout } from "./playout.ts"
import type { ToolCalls } from "../ToolCalls.ts"
import { makeCallerSpeech, type Sounded } from "./callerSpeech.ts"
import type { Passage } from "./fragments.ts"
import { heardOfHost, heardText } from "./heardText.ts"
import { PlacedPassages } from "./placedPassages.ts"

type Role = "user" | "assistant"

interface Utterance {
  readonly role: Role
  readonly atMs: number
  readonly streamId: string | undefined
  text: string
  final: boolean
}

type Entry =
  | Utterance
  | Passage
  | Extract<Message, { role: "user" }>
  | { readonly role: "tool"; readonly callId: string }

/** The message projector, over folds that its owner feeds, so that the report can share them. */
export class Projector {
  readonly #entries: Array<Entry> = []
  readonly #byStream = { user: new Map<string, Utterance>(), assistant: new Map<string, Utterance>() }
  /** Items of providers that give no ids: a transcript settles the oldest that is open. */
  readonly #unnamed = { user: [] as Array<Utterance>, assistant: [] as Array<Utterance> }
  readonly #calls = new Set<string>()
  #passages: PlacedPassages | undefined = undefined
  /** Made at the caller's first audio, which a live session does not feed it. */
  #heard: { readonly speech: ReturnType<typeof makeCallerSpeech>; readonly sounds: WeakMap<Entry, Sounded> } | undefined
  #isCallerSpeaking = false
  #nowMs = 0
  readonly #playout: Playout
  readonly #toolCalls: ToolCalls
  readonly #remember: number

  constructor(playout: Playout, toolCalls: ToolCalls, remember = Infinity) {
    this.#playout = playout
    this.#toolCalls = toolCalls
    this.#remember = remember
  }

  add(event: SessionEvent): void {
    const entries = this.#entries
    const nowMs = (this.#nowMs = event.sessionTimeMs)
    if (entries.length > this.#remember) {
      for (const entry of entries.splice(0, entries.length - this.#remember)) this.#forget(entry)
    }
    if (event.redacted === true) this.#passages?.release(event)
    switch (event.type) {
      case "audio.input":
        return (this.#heard ??= { speech: makeCallerSpeech(), sounds: new WeakMap() }).speech.add(event)
      case "transcript.fragment": {
        const passage = (this.#passages ??= new PlacedPassages()).add(event, entries)
        return passage && this.#findSound(passage, passage.text)
      }
      case "host.speech_started":
        if (event.text === undefined) return
        return void Object.assign(this.#find("assistant", event.streamId, nowMs), { text: event.text, final: true })
      case "audio.interrupted":
        return isHostStream(event.streamId) ? undefined : this.#passages?.cut(nowMs, this.#playout.speechEndsAtMs())
      case "provider.ready":
      case "provider.closed":
      case "session.ended":
        return this.#passages?.close()
      case "speech.started":
        this.#isCallerSpeaking = true
        if (event.streamId === undefined) return void this.#place("user", undefined, nowMs)
        return void this.#find("user", event.streamId, nowMs)
      case "speech.stopped":
        // Speech that was seen to start has its place, even if its transcript has already settled it.
        if (!this.#isCallerSpeaking || event.streamId !== undefined) this.#find("user", event.streamId, nowMs)
        this.#isCallerSpeaking = false
        return
      case "audio.output":
        return this.addAudio(event.chunk.streamId, nowMs)
      case "transcript.delta": {
        const utterance = this.#findByWords(event.role, event.streamId, event.delta)
        if (!utterance.final) utterance.text += event.delta
        return
      }
      case "transcript": {
        const utterance = this.#findByWords(event.role, event.streamId, event.text)
        if (event.streamId === undefined) this.#unnamed[event.role].shift()
        utterance.text = event.text.trim() === "" ? utterance.text : event.text
        utterance.final = true
        return
      }
      case "message.input":
        entries.push({ role: "user", atMs: nowMs, text: event.text, final: true, parts: event.parts })
        return
      case "tool.requested":
        if (!this.#calls.has(event.call.callId)) entries.push({ role: "tool", callId: event.call.callId })
        this.#calls.add(event.call.callId)
    }
  }

  /** `add` for output audio, without the record around it. */
  addAudio(streamId: string, atMs: number): void {
    this.#find("assistant", streamId, atMs)
  }

  /** The start and end of each caller's message that the model gave no times for, found from the audio. */
  sounds(): Array<Sounded> {
    return this.#entries.flatMap((entry) => structuredClone(this.#heard?.sounds.get(entry)) ?? [])
  }

  /** When the caller interrupted a model that has no turns, and how much was heard. It is inferred. */
  talkOvers(): Array<{ readonly atMs: number; readonly heardMs: number }> {
    const found = this.#passages?.talkOvers(this.#nowMs) ?? []
    return found.map(({ caller, heardMs }) => ({ atMs: this.#startOf(caller), heardMs }))
  }

  snapshot(): ReadonlyArray<Message> {
    const { calls, tasks } = this.#toolCalls.snapshot()
    const callsById = new Map(calls.map((call) => [call.callId, call]))
    const tasksById = new Map(tasks.map((task) => [task.taskId, task]))
    const tasksByCall = new Map(tasks.map((task) => [task.callId, task]))
    return this.#entries.flatMap((entry): Message | Array<Message> => {
      if (entry.role === "tool") {
        const call = callsById.get(entry.callId)
        // A client is not shown the outcome that names a call's task.
        const isUntold = call?.status === "completed" && call.result === undefined
        const task = call?.taskId === undefined ? isUntold && tasksByCall.get(call.callId) : tasksById.get(call.taskId)
        return call === undefined ? [] : { role: "tool", atMs: call.requestedAtMs, call, ...(task && { task }) }
      }
      if (entry.text.trim() === "" && !("parts" in entry)) return []
      if ("startMs" in entry) return this.#passages?.messageOf(entry, this.#startOf(entry), this.#nowMs) ?? []
      if (entry.role === "assistant") return this.#assistant(entry)
      return { ...structuredClone(entry), atMs: this.#startOf(entry), role: "user" }
    })
  }

  // An item takes its place when it is first mentioned, which for the caller is long before the transcript.
  #place(role: Role, streamId: string | undefined, atMs: number): Utterance {
    const utterance = { role, streamId, atMs, text: "", final: false }
    this.#entries.push(utterance)
    if (streamId === undefined) this.#unnamed[role].push(utterance)
    else this.#byStream[role].set(streamId, utterance)
    return utterance
  }

  #find(role: Role, streamId: string | undefined, atMs: number): Utterance {
    const known = streamId === undefined ? this.#unnamed[role][0] : this.#byStream[role].get(streamId)
    return known ?? this.#place(role, streamId, atMs)
  }

  #findByWords(role: Role, streamId: string | undefined, text: string): Utterance {
    const count = this.#entries.length
    const utterance = this.#find(role, streamId, this.#nowMs)
    if (this.#entries.length > count) this.#findSound(utterance, text)
    return utterance
  }

  /** For words that are the first sign of an utterance. */
  #findSound(entry: Entry, text: string): void {
    const sound = entry.role === "user" ? this.#heard?.speech.claim(text, this.#nowMs) : undefined
    if (sound !== undefined) this.#heard?.sounds.set(entry, sound)
  }

  #startOf(entry: Entry & { readonly atMs: number }): number {
    return (this.#heard?.sounds.get(entry) ?? entry).atMs
  }

  #assistant({ atMs, final, streamId, text }: Utterance): AssistantMessage {
    const played = streamId === undefined ? undefined : this.#playout.get(streamId)
    const by = streamId !== undefined && isHostStream(streamId) && { by: "host" as const }
    const message = { role: "assistant" as const, atMs, text, final, streamId, ...by }
    if (played?.interrupted !== true) return message
    const interrupted = {
      heardMs: Math.round(played.heardMs),
      generatedMs: Math.round(played.receivedMs),
      // The host's audio is sent as it plays, so what was sent says little of its length.
      heardText: by ? heardOfHost(text, played.heardMs) : heardText(text, played)
    }
    return { ...message, interrupted }
  }

  #forget(entry: Entry): void {
    if (entry.role === "tool") this.#calls.delete(entry.callId)
    else if ("startMs" in entry) this.#passages?.forget(entry)
    else if (entry.streamId !== undefined) this.#byStream[entry.role].delete(entry.streamId)
    else if (this.#unnamed[entry.role][0] === entry) this.#unnamed[entry.role].shift()
  }
}
