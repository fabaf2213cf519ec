/**
 * Decides what each stretch of the caller's speech is: a turn, a barge-in, a sign of listening, or only a noise.
 */
import type { ProviderListener } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import type { Agent } from "./agent.ts"
import type { Utterance } from "./hearing/hear.ts"
import type { Settings } from "./settings.ts"

const goOn = "A noise cut you off, and the caller said nothing. Go on from where you stopped."
const askAgain = "The caller spoke, but some or all of it could not be made out. Apologise, and ask them to repeat it."

export const makeTurnTaking = (parts: {
  readonly agent: Agent
  readonly settings: Settings
  readonly connection: number
  readonly speechModel: string
  readonly emit: ProviderListener["emit"]
  readonly now: () => number
  readonly onMissed: (error: ProviderError | undefined) => void
}) => {
  const { agent, emit, now, settings } = parts
  let count = 0

  return (): Utterance => {
    const streamId = `caller-${parts.connection}-${++count}`
    const release = agent.waitForCaller()
    /** Speech over the agent stays out of the log until it is known to be meant for it. */
    let isLogged = false
    let cutAgentOff = false
    let wasMissed = false
    let text = ""
    let stop: { readonly atMs: number; readonly silenceMs: number } | undefined

    const show = (delta: string) => emit({ type: "transcript.delta", role: "user", delta, streamId })

    const takeFloor = () => {
      if (isLogged) return
      isLogged = true
      emit({ type: "speech.started", streamId })
      if (agent.isSpeaking()) {
        cutAgentOff = true
        emit({ type: "barge_in" })
        agent.stop()
      }
      if (text !== "") show(text)
      if (stop !== undefined) emit({ type: "speech.stopped", streamId })
    }

    const onWords = (words: string) => {
      if (words === "" || (!isLogged && settings.isBackchannel(words))) return
      takeFloor()
      agent.reconsider()
    }

    const conclude = () => {
      // A "yes" that overlapped only the end of a question is its answer.
      if (text !== "" && !agent.isSpeaking()) takeFloor()
      if (!isLogged) return
      if (text !== "" && stop !== undefined) {
        emit({ type: "stage.completed", stage: "end_of_turn", durationMs: stop.silenceMs })
        emit({
          type: "stage.completed",
          stage: "speech_to_text",
          durationMs: now() - stop.atMs,
          model: parts.speechModel
        })
      }
      emit({ type: "transcript", role: "user", text, streamId })
      if (text !== "") agent.onCaller(text)
      if (wasMissed) agent.ask(askAgain)
      else if (text === "" && cutAgentOff) agent.ask(goOn)
      else if (text === "") emit({ type: "speech.ignored", streamId })
    }

    if (!agent.isSpeaking()) takeFloor()

    return {
      isUrgent: () => !isLogged,
      voiced: (ms) => void (ms >= settings.interruptAfterMs && takeFloor()),
      partial: onWords,
      recognized(words) {
        parts.onMissed(undefined)
        if (words === "") return
        onWords(words)
        const delta = text === "" ? words : ` ${words}`
        text += delta
        if (isLogged) show(delta)
      },
      missed(error) {
        wasMissed = true
        parts.onMissed(error)
      },
      stopped(silenceMs) {
        stop = { atMs: now(), silenceMs }
        if (isLogged) emit({ type: "speech.stopped", streamId })
      },
      finished() {
        conclude()
        release()
      }
    }
  }
}
