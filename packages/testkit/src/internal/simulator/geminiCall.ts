import { Predicate } from "effect"
import { Recent } from "#common/recent"
import { type Actor, type Cue, wordsOf } from "./actor.ts"
import { blocks, setupProblem, traitsOf } from "./geminiModels.ts"
import type { Content, RealtimeInput, Request, Setup, ToolResult } from "./geminiRequests.ts"
import { startTurn } from "./geminiTurn.ts"
import { makeVad } from "./vad.ts"
import type { Backstage } from "./vendor.ts"

/** Who has the floor once a Gemini connection is set up. It gives back what takes a request, and says why it refuses. */
export const makeGeminiCall = (backstage: Backstage, given: Setup, actor: Actor) => {
  let setup = given
  const { is3, thinksAtLength } = traitsOf(setup)
  const detection = setup.realtimeInputConfig?.automaticActivityDetection
  const isManual = detection?.disabled === true
  const yields = setup.realtimeInputConfig?.activityHandling !== "NO_INTERRUPTION"
  /** Calls that do not block. They outlive their turn. */
  const openCalls = new Recent<string, true>(1024)
  /** Calls whose results are no longer read. */
  const closedCalls = new Recent<string, true>(1024)
  /** What the model speaks about as soon as nobody has the floor. */
  const waiting = new Set<Cue>()
  let turn: ReturnType<typeof startTurn> | undefined
  let takesHistory = setup.historyConfig?.initialHistoryInClientContent === true
  let callerSpeaks = false
  let markedMs = 0
  let inputTokens = 0

  const offerHandle = () => {
    if (setup.sessionResumption === undefined || openCalls.size > 0 || waiting.size > 0) return
    const newHandle = backstage.newId("handle")
    backstage.conversations.set(newHandle, { actor, billedMs: () => 0 })
    backstage.send({ sessionResumptionUpdate: { newHandle, resumable: true } }, true)
  }

  const interrupt = () => turn?.interrupt().forEach((id) => closedCalls.set(id, true))

  const respond = (cue: Cue) => {
    interrupt()
    waiting.delete(cue)
    turn = startTurn(backstage, actor, cue, {
      transcribes: setup.outputAudioTranscription !== undefined,
      inputTokens: () => inputTokens,
      blocks: (tool) => blocks(setup, tool),
      leftOpen: (id) => void openCalls.set(id, true),
      status: () => (!thinksAtLength ? undefined : openCalls.size + waiting.size > 0 ? "IN_PROGRESS" : "IDLE"),
      onEnding: () => void (turn = undefined),
      onDone(wasCut) {
        offerHandle()
        if (!wasCut) speakIfIdle()
      }
    })
  }

  const speakIfIdle = () => {
    if (turn !== undefined || callerSpeaks) return
    const [cue] = waiting
    if (cue !== undefined) respond(cue)
  }

  const speechStarted = () => {
    callerSpeaks = true
    if (yields) interrupt()
  }

  const speechStopped = (speechMs: number) => {
    callerSpeaks = false
    inputTokens += Math.ceil(speechMs / 40)
    const words = setup.inputAudioTranscription && wordsOf(actor.transcribe(speechMs))
    for (const text of words ?? []) backstage.send({ serverContent: { inputTranscription: { text } } }, true)
    if (turn === undefined) respond("caller")
  }

  const detect = makeVad({ started: speechStarted, stopped: (_, speechMs) => speechStopped(speechMs) })

  const onInput = (input: RealtimeInput): string | void => {
    if (!isManual && (input.activityStart ?? input.activityEnd)) {
      return "Activity is marked only with detection disabled."
    }
    if (isManual && input.audioStreamEnd) return "audioStreamEnd needs automatic activity detection."
    if (input.activityStart) {
      markedMs = 0
      speechStarted()
    }
    for (const { data, mimeType } of input.audio ? [input.audio] : (input.mediaChunks ?? [])) {
      if (Predicate.isString(data)) continue
      const sampleRate = Number(/\d+$/.exec(mimeType)?.[0] ?? 16_000)
      if (isManual) markedMs += data.length / (sampleRate / 500)
      else detect(data, sampleRate, detection?.silenceDurationMs ?? 500)
    }
    if (input.audioStreamEnd) detect(new Uint8Array(32 * 40), 16_000, 0)
    if (input.text) {
      inputTokens += Math.ceil(input.text.length / 4)
      if (yields) interrupt()
      waiting.add("caller")
    }
    if (input.activityEnd && callerSpeaks) speechStopped(markedMs)
  }

  const onResults = (results: ReadonlyArray<ToolResult>): string | void => {
    let interrupts = false
    for (const { id, scheduling, willContinue } of results) {
      if (turn?.answer(id) === true || closedCalls.has(id)) continue
      if (!openCalls.has(id)) return `There is no open call ${id}.`
      if (willContinue !== true) {
        openCalls.delete(id)
        closedCalls.set(id, true)
      }
      if (scheduling !== "SILENT") waiting.add("tool_result")
      interrupts ||= scheduling === "INTERRUPT"
    }
    if (interrupts) respond("tool_result")
  }

  const onContent = ({ turnComplete = false, turns = [] }: Content): string | void => {
    if (is3 && turns.some(({ role }) => role === undefined)) return "Each turn needs a role."
    interrupt()
    const asks = turnComplete && !takesHistory
    takesHistory &&= !turnComplete
    for (const { parts, role } of turns) {
      const text = parts.map((part) => part.text ?? "").join("")
      inputTokens += Math.ceil(text.length / 4)
      const speaker = role === "model" ? "assistant" : text.startsWith("[From the system") ? "system" : "user"
      if (asks) actor.recall(speaker, text)
      else actor.recallHistory(speaker, text)
    }
    if (asks) respond("request")
  }

  const handle = ({ clientContent, contextUpdate, realtimeInput, toolResponse }: Request): string | void => {
    if (realtimeInput !== undefined) return onInput(realtimeInput)
    if (toolResponse !== undefined) return onResults(toolResponse.functionResponses)
    if (clientContent !== undefined) return onContent(clientContent)
    if (contextUpdate?.tools !== undefined) setup = { ...setup, tools: contextUpdate.tools.tools }
    return setupProblem(setup, backstage.url)
  }

  return (request: Request): string | void => handle(request) ?? speakIfIdle()
}
