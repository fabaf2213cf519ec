import { Deferred, Effect, Stream } from "effect"
import { lazy } from "#common/lazy"
import type { Session } from "../../model/session.ts"
import { handOff } from "./agentSettings.ts"
import { makeControl } from "./control.ts"
import { hangUp } from "./hangUp.ts"
import { play, say } from "./hostOperations.ts"
import * as Operations from "./operations.ts"
import { pauseRecording, resumeRecording } from "./recording.ts"
import type { SessionParts } from "./sessionParts.ts"

/** The session as its host has it. Its members can be taken apart, and each holds no more than the parts. */
export const makeSession = (parts: SessionParts): Session => {
  const { audio, ending, floor, journal, link, plan, tools } = parts
  const control = lazy(() => makeControl(parts))
  return {
    id: plan.sessionId,
    metadata: structuredClone((journal.state.agent.started ?? plan.agent).metadata ?? {}),
    ready: link.ready,

    sendAudio: (given) => Effect.suspend(() => Operations.sendAudio(parts, given) ?? Effect.void),
    sendAudioUnsafe: (given) => Operations.sendAudio(parts, given),
    sendText: (text) => Operations.sendMessage(parts, [{ type: "text", text }]),
    sendMessage: (given) => Operations.sendMessage(parts, given),
    requestTurn: (options) => Operations.requestTurn(parts, options),
    play: (clip, options) => play(parts, clip, options),
    say: (text, options) => say(parts, text, options),
    appendContext: (context) => Operations.appendContext(parts, context),
    handOff: (change) => handOff(parts, change),
    reportPlayout: (report) => Operations.reportPlayout(parts, report),
    record: (event) => Effect.suspend(() => Operations.record(parts, control(), event)),
    sendFrame: (frame) => Operations.sendFrame(parts, frame),
    interrupt: Effect.flatMap(ending.whileOpen, () => floor.interrupt()),

    pauseRecording: (options) => pauseRecording(parts, options),
    resumeRecording: (options) => resumeRecording(parts, options),

    decide: (callId, verdict) => Effect.andThen(ending.whileOpen, tools.decide(callId, verdict)),
    tasks: Effect.sync(() => Operations.listTasks(parts)),
    cancelTask: (taskId, reason) => Operations.cancelTask(parts, taskId, reason),

    output: Stream.suspend(() => audio.output.stream),
    forEachOutput: (sink) => audio.output.forEach(sink),
    events: (options) => Operations.events(parts, options),
    vendorEvents: parts.vendorEvents.stream,
    history: (options) => Operations.history(parts, options),
    flush: Effect.suspend(() => journal.flush),
    stats: Effect.sync(() => Operations.stats(parts)),

    close: ending.close,
    hangUp: (options) => hangUp(parts, options),
    awaitEnd: Deferred.await(ending.over),

    get control() {
      return control()
    },
    get provider() {
      return link.provider().id
    },
    get capabilities() {
      return link.provider().capabilities
    }
  }
}
