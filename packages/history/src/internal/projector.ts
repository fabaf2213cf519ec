import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { releasedBy } from "#common/released"
import { isHostStream } from "#protocol/hostStreams"
import type { AssistantMessage, Message } from "../Messages.ts"
import type { Playout } from "./playout.ts"
import type { ToolCalls } from "../ToolCalls.ts"
import { makeCallerSpeech, type Sounded } from "./callerSpeech.ts"
import { endsSentence, makePassages, type Passage } from "./fragments.ts"
import { heardOfHost, heardText } from "./heardText.ts"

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

const betweenWordsMs = 400

/** A model with no turns that stops in mid-sentence within this time of being talked over was cut off. */
const yieldsWithinMs = 2500

/** The message projector, over folds that its owner feeds, so that the report can share them. */
export const makeProjector = (playout: Playout, toolCalls: ToolCalls, remember = Infinity) => {
  const entries: Array<Entry> = []
  const byStream = { user: new Map<string, Utterance>(), assistant: new Map<string, Utterance>() }
  /** Items of providers that give no ids: a transcript settles the oldest that is open. */
  const unnamed = { user: [] as Array<Utterance>, assistant: [] as Array<Utterance> }
  const calls = new Set<string>()
  const passages = makePassages()
  /** The passages of this connection, whose times are on one clock. */
  const timed = new Set<Entry>()
  /** How far each passage that was cut off had got. */
  const cuts = new Map<Passage, Pick<Passage, "text" | "endMs">>()
  /** The passages of the latest redacted fragments, by sequence. A later record may release more of their text. */
  const redacted = new Recent<number, Passage>(1024)
  /** The caller's latest passage that began while each of the agent's was being spoken. */
  const talkedOver = new Map<Passage, Passage>()
  const speech = makeCallerSpeech()
  const sounds = new WeakMap<Entry, Sounded>()
  let callerSpeaking = false
  let nowMs = 0

  // An item takes its place when it is first mentioned, which for the caller is long before the transcript.
  const place = (role: Role, streamId: string | undefined, atMs: number): Utterance => {
    const utterance = { role, streamId, atMs, text: "", final: false }
    entries.push(utterance)
    if (streamId === undefined) unnamed[role].push(utterance)
    else byStream[role].set(streamId, utterance)
    return utterance
  }

  const find = (role: Role, streamId: string | undefined, atMs: number): Utterance =>
    (streamId === undefined ? unnamed[role][0] : byStream[role].get(streamId)) ?? place(role, streamId, atMs)

  /** For words that are the first sign of an utterance. */
  const findSound = (entry: Entry, text: string) => {
    const sound = entry.role === "user" ? speech.claim(text, nowMs) : undefined
    if (sound !== undefined) sounds.set(entry, sound)
  }

  const findByWords = (role: Role, streamId: string | undefined, text: string) => {
    const count = entries.length
    const utterance = find(role, streamId, nowMs)
    if (entries.length > count) findSound(utterance, text)
    return utterance
  }

  const startOf = (entry: Entry & { readonly atMs: number }) => (sounds.get(entry) ?? entry).atMs

  const talkerOver = (passage: Passage) => {
    const caller = talkedOver.get(passage)
    const hasStopped = caller !== undefined && passages.open("assistant", nowMs) !== passage
    const gaveWay = hasStopped && passage.endMs - caller.startMs <= yieldsWithinMs && !endsSentence(passage.text)
    return gaveWay && !cuts.has(passage) ? caller : undefined
  }

  const assistant = ({ atMs, final, streamId, text }: Utterance): AssistantMessage => {
    const played = streamId === undefined ? undefined : playout.get(streamId)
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

  const placePassage = (passage: Passage) => {
    if (timed.has(passage)) return
    findSound(passage, passage.text)
    const isAgentsBefore = (entry: Entry): entry is Passage =>
      timed.has(entry) && entry.role === "assistant" && "startMs" in entry && entry.startMs < passage.startMs
    const agents = passage.role === "user" ? entries.findLast(isAgentsBefore) : undefined
    if (agents !== undefined && passage.startMs <= agents.endMs + betweenWordsMs) talkedOver.set(agents, passage)
    const beganLater = (entry: Entry) => timed.has(entry) && "startMs" in entry && entry.startMs > passage.startMs
    entries.splice(entries.findLastIndex((entry) => !beganLater(entry)) + 1, 0, passage)
    timed.add(passage)
  }

  const fromPassage = (passage: Passage): Message => {
    const { endMs, role, startMs } = passage
    const message = { atMs: startOf(passage), text: passage.text.trim(), final: passages.open(role, nowMs) !== passage }
    const cut = cuts.get(passage) ?? (talkerOver(passage) && passage)
    if (cut === undefined) return { role, ...message }
    const interrupted = { heardMs: cut.endMs - startMs, generatedMs: endMs - startMs, heardText: cut.text.trim() }
    return { role: "assistant", ...message, interrupted }
  }

  const release = (record: object) => {
    for (const { sequence, text } of releasedBy(record)) {
      const passage = redacted.get(sequence)
      if (passage !== undefined) passage.text += text
    }
  }

  const forget = (entry: Entry) => {
    timed.delete(entry)
    if (entry.role === "tool") calls.delete(entry.callId)
    else if ("startMs" in entry) for (const map of [cuts, talkedOver]) map.delete(entry)
    else if (entry.streamId !== undefined) byStream[entry.role].delete(entry.streamId)
    else if (unnamed[entry.role][0] === entry) unnamed[entry.role].shift()
  }

  return {
    /** `add` for output audio, without the record around it. */
    addAudio: (streamId: string, atMs: number) => void find("assistant", streamId, atMs),

    /** The start and end of each caller's message that the model gave no times for, found from the audio. */
    sounds: () => entries.flatMap((entry) => structuredClone(sounds.get(entry)) ?? []),

    /** When the caller interrupted a model that has no turns, and how much was heard. It is inferred. */
    talkOvers: () =>
      [...talkedOver.keys()].flatMap((passage) => {
        const caller = talkerOver(passage)
        return caller ? { atMs: startOf(caller), heardMs: passage.endMs - passage.startMs } : []
      }),

    add(event: SessionEvent): void {
      if (entries.length > remember) entries.splice(0, entries.length - remember).forEach(forget)
      nowMs = event.sessionTimeMs
      if (event.redacted === true) release(event)
      switch (event.type) {
        case "audio.input":
          return speech.add(event)
        case "transcript.fragment": {
          const passage = passages.add(event, nowMs)
          if (event.redacted === true) redacted.set(event.sequence, passage)
          return placePassage(passage)
        }
        case "host.speech_started":
          if (event.text === undefined) return
          return void Object.assign(find("assistant", event.streamId, nowMs), { text: event.text, final: true })
        case "audio.interrupted": {
          if (isHostStream(event.streamId)) return
          const passage = passages.open("assistant", nowMs)
          // Unless it had been heard to its end, and only the silence after it was cut.
          if (passage === undefined || cuts.has(passage) || nowMs - playout.speechEndsAtMs() > betweenWordsMs) return
          return void cuts.set(passage, { text: passage.text, endMs: passage.endMs })
        }
        case "provider.ready":
        case "provider.closed":
        case "session.ended":
          timed.clear()
          return passages.close()
        case "speech.started":
          callerSpeaking = true
          return void (event.streamId === undefined ? place : find)("user", event.streamId, nowMs)
        case "speech.stopped":
          // Speech that was seen to start has its place, even if its transcript has already settled it.
          if (!callerSpeaking || event.streamId !== undefined) find("user", event.streamId, nowMs)
          callerSpeaking = false
          return
        case "audio.output":
          return void find("assistant", event.chunk.streamId, nowMs)
        case "transcript.delta": {
          const utterance = findByWords(event.role, event.streamId, event.delta)
          if (!utterance.final) utterance.text += event.delta
          return
        }
        case "transcript": {
          const utterance = findByWords(event.role, event.streamId, event.text)
          if (event.streamId === undefined) unnamed[event.role].shift()
          utterance.text = event.text.trim() === "" ? utterance.text : event.text
          utterance.final = true
          return
        }
        case "message.input":
          entries.push({ role: "user", atMs: event.sessionTimeMs, text: event.text, final: true, parts: event.parts })
          return
        case "tool.requested":
          if (!calls.has(event.call.callId)) entries.push({ role: "tool", callId: event.call.callId })
          calls.add(event.call.callId)
      }
    },
    snapshot(this: void): ReadonlyArray<Message> {
      const { calls, tasks } = toolCalls.snapshot()
      const callsById = new Map(calls.map((call) => [call.callId, call]))
      const tasksById = new Map(tasks.map((task) => [task.taskId, task]))
      const tasksByCall = new Map(tasks.map((task) => [task.callId, task]))
      return entries.flatMap((entry): Array<Message> => {
        if (entry.role === "tool") {
          const call = callsById.get(entry.callId)
          // A client is not shown the outcome that names a call's task.
          const isUntold = call?.status === "completed" && call.result === undefined
          const task =
            call?.taskId === undefined ? isUntold && tasksByCall.get(call.callId) : tasksById.get(call.taskId)
          return call === undefined ? [] : [{ role: "tool", atMs: call.requestedAtMs, call, ...(task && { task }) }]
        }
        if (entry.text.trim() === "" && !("parts" in entry)) return []
        if ("startMs" in entry) return [fromPassage(entry)]
        return [
          entry.role === "assistant"
            ? assistant(entry)
            : { ...structuredClone(entry), atMs: startOf(entry), role: "user" }
        ]
      })
    }
  }
}
