import { Predicate, Result, Schema } from "effect"
import { parseJson } from "#common/json"
import { Recent } from "#common/recent"
import { cutUtf8, oneLine } from "#common/text"
import { type Actor, type Cue, wordsOf } from "./actor.ts"
import { Request, type Setup } from "./geminiRequests.ts"
import { startTurn } from "./geminiTurn.ts"
import { makeVad } from "./vad.ts"
import type { Vendor } from "./vendor.ts"

const decode = Schema.decodeUnknownResult(Request, { onExcessProperty: "error" })

/** A server for the Gemini Live protocol. It answers in binary frames, and its only error is a close. */
export const geminiVendor: Vendor = (backstage) => {
  const withdrawn = new Recent<string, true>(1024)
  let started: { readonly setup: Setup; readonly actor: Actor } | undefined
  let turn: ReturnType<typeof startTurn> | undefined
  let inputTokens = 0

  const offerHandle = () => {
    if (started?.setup.sessionResumption === undefined) return
    const newHandle = backstage.newId("handle")
    backstage.conversations.set(newHandle, { actor: started.actor, billedMs: () => 0 })
    backstage.send({ sessionResumptionUpdate: { newHandle, resumable: true } }, true)
  }

  const interrupt = () => turn?.interrupt().forEach((id) => withdrawn.set(id, true))

  const respond = (cue: Cue) => {
    interrupt()
    if (started === undefined) return
    turn = startTurn(backstage, started.actor, cue, {
      inputTokens: () => inputTokens,
      onDone() {
        turn = undefined
        offerHandle()
      }
    })
  }

  const detect = makeVad(16_000, {
    started() {
      if (started?.setup.realtimeInputConfig?.activityHandling !== "NO_INTERRUPTION") interrupt()
    },
    stopped(_, speechMs) {
      inputTokens += Math.ceil(speechMs / 40)
      const words = started?.setup.inputAudioTranscription && wordsOf(started.actor.transcribe(speechMs))
      for (const text of words ?? []) backstage.send({ serverContent: { inputTranscription: { text } } }, true)
      if (turn === undefined) respond("caller")
    }
  })

  const start = (setup: Setup): string | void => {
    const handle = setup.sessionResumption?.handle
    const resumed = backstage.conversations.get(handle ?? "")
    if (handle !== undefined && resumed === undefined) return void backstage.close(1008, "The session was not found.")
    const actor =
      resumed?.actor ??
      backstage.actorFor(setup.tools?.flatMap((tool) => tool.functionDeclarations.map(({ name }) => name)) ?? [])
    if (backstage.isArmed("refused_configuration") || actor.refusesConfiguration) {
      return "The simulator was asked to refuse this configuration."
    }
    started = { setup, actor }
    backstage.send({ setupComplete: {} }, true)
    backstage.limit(600_000, () => backstage.close(1011, "The deadline has passed."))
    backstage.limit(600_000, (leftMs) => backstage.send({ goAway: { timeLeft: `${leftMs / 1000}s` } }, true), 60_000)
  }

  /** Gives the reason for a refusal. */
  const handle = ({ clientContent, realtimeInput, setup, toolResponse }: Request): string | void => {
    if (started === undefined) return setup === undefined ? "The first message must be the setup." : start(setup)
    if (setup !== undefined) return "The setup can be sent only once."
    const silence = started.setup.realtimeInputConfig?.automaticActivityDetection?.silenceDurationMs
    const silenceMs = Predicate.isNumber(silence) ? silence : 500
    if (realtimeInput?.audio !== undefined) return detect(realtimeInput.audio.data, silenceMs)
    if (realtimeInput?.audioStreamEnd === true) return detect(new Uint8Array(32 * 40), 0)
    for (const { id } of toolResponse?.functionResponses ?? []) {
      if (turn?.answer(id) !== true && !withdrawn.has(id)) return `There is no open call ${id}.`
    }
    if (clientContent === undefined) return
    interrupt()
    for (const { parts, role } of clientContent.turns) {
      const text = parts.map((part) => ("text" in part ? part.text : "")).join("")
      inputTokens += Math.ceil(text.length / 4)
      started.actor.recall(
        role === "model" ? "assistant" : text.startsWith("[From the system") ? "system" : "user",
        text
      )
    }
    if (clientContent.turnComplete) respond("request")
  }

  return (text) => {
    const frame = Result.getOrUndefined(parseJson(text))
    const request = decode(frame)
    if (frame !== undefined && Result.getOrUndefined(request)?.realtimeInput?.audio === undefined) {
      backstage.received(frame)
    }
    const refusal = Result.isSuccess(request) ? handle(request.success) : cutUtf8(oneLine(request.failure.message), 500)
    if (!refusal) return
    backstage.refused("1007", refusal)
    backstage.close(1007, refusal)
  }
}
