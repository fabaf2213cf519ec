import { heardText } from "#history/heardText"
import type { SessionStatus } from "../../model/control.ts"
import type { Journal } from "../journal/Journal.ts"
import type { SessionState } from "../state/SessionState.ts"
import type { Ending } from "./ending.ts"
import type { FloorKeeper } from "./floorKeeper.ts"

interface Sources {
  readonly journal: Journal["Service"]
  readonly state: SessionState
  readonly keeper: FloorKeeper
  readonly ending: Ending
}

type Readers = { readonly [Name in keyof SessionStatus]: (sources: Sources) => SessionStatus[Name] }

const readers: Readers = {
  nowMs: ({ journal }) => journal.now(),
  lastSequence: ({ state }) => state.lastSequence,
  isOpen: ({ ending }) => ending.refusal === undefined,
  isEnding: ({ ending }) => ending.failing !== undefined,
  hasApologised: ({ ending }) => ending.hasApologised,
  isConnected: ({ state }) => state.agent.isConnected,
  isContinuous: ({ state }) => state.agent.isContinuous,
  vendorHasAudio: ({ state }) => state.agent.isAttached,
  isAnswerOwed: ({ state }) => state.turns.isOwed(),
  answerDueAtMs: ({ state }) => state.turns.dueAtMs(),
  isAnswering: ({ state }) => state.turns.isAnswering(),
  isResponding: ({ state }) => state.floor.isResponding,
  openCalls: ({ state }) => state.work.calls.size,
  openTasks: ({ state }) => state.work.tasks.size,
  isWorking: ({ state: { work } }) => work.calls.size + work.backend.size > 0,
  isRunning:
    ({ state }) =>
    (callId) =>
      state.work.calls.get(callId)?.last.type === "tool.started",
  hasAgentSpoken: ({ state }) => state.floor.hasSpoken,
  speechEndsAtMs: ({ state }) => state.floor.playout.speechEndsAtMs(),
  agentDoneAtMs: ({ keeper }) => keeper.agentDoneAtMs(),
  hasUnheardSpeech: ({ journal, state }) =>
    !state.agent.isContinuous && state.floor.playout.unfinished(journal.now()).length > 0,
  isHostSpeaking: ({ keeper }) => keeper.speaker.isBusy(),
  hasSpeechWaiting: ({ keeper }) => keeper.hasSpeechWaiting(),
  isFloorProtected: ({ state }) => state.host.protection !== undefined,
  callerActiveAtMs: ({ keeper, state: { floor } }) =>
    Math.max(floor.caller.speaksUntilMs(), floor.caller.spokeAtMs, keeper.callerLoudAtMs),
  callerSentAtMs: ({ state }) => state.floor.caller.sentAtMs,
  callerUnheardAtMs: ({ state }) => state.floor.caller.unheardAtMs(),
  prompts: ({ state }) => state.host.prompts,
  pausedSinceMs: ({ state }) => state.pausedSinceMs(),
  idleSinceMs: ({ keeper, state }) => Math.max(state.idleSinceMs(), keeper.keyedAtMs),
  pauses: ({ state }) => state.host.pauses.all(),
  lineRequests: ({ state }) => state.phone.requests,
  openLineRequest: ({ state }) => state.phone.occupiedBy(),
  heard:
    ({ journal, state }) =>
    () => {
      const playing = state.floor.playout.unfinished(journal.now())
      return state.conversation.messages().flatMap((message) => {
        if (message.role !== "assistant") return []
        const part = playing.find(({ streamId }) => streamId === message.streamId)
        const text = message.interrupted?.heardText ?? (part ? heardText(message.text, part) : message.text)
        return text === "" ? [] : [{ atMs: message.atMs, text }]
      })
    },
  hasMessage:
    ({ state }) =>
    (messageId) =>
      state.conversation.hasMessage(messageId),
  recorded:
    ({ state }) =>
    (name) =>
      state.host.recorded?.get(name)
}

const sources = Symbol()

/** All sessions share these getters. */
const prototype = Object.defineProperties(
  {},
  Object.fromEntries(
    Object.entries(readers).map(([name, read]) => [
      name,
      {
        get(this: { readonly [sources]: Sources }) {
          return read(this[sources])
        }
      }
    ])
  )
)

/** The public view of a session's state. Each member is read when it is asked for. */
export const makeStatus = (given: Sources): SessionStatus => Object.create(prototype, { [sources]: { value: given } })
