import { AgentSpeech } from "../agentSpeech.ts"
import type { Outbox } from "../wire.ts"

const outputRate = 24_000

/** The model's turns. They have no ids, so each stretch of speech between two calls is numbered here. */
export const makeReplies = (out: Outbox, connection: number, isQueued: () => boolean) => {
  const speech = new AgentSpeech(out, outputRate)
  let count = 1
  let streamId = `gemini-${connection}-1`
  /** A turn stays open after generation, for as long as the vendor reckons that its speech plays. */
  const turn = { isOpen: false, isGenerating: false, isStopped: false, hasSound: false }

  const setGenerating = (value: boolean) => {
    const queued = value && isQueued() && { queued: true }
    if (turn.isGenerating !== value) out.emit({ type: "response.state", state: value ? "active" : "idle", ...queued })
    turn.isGenerating = value
  }

  const endStream = () => {
    speech.settleAll()
    setGenerating(false)
    streamId = `gemini-${connection}-${++count}`
  }

  return {
    /** Setting `isStopped` drops the rest of its audio. */
    turn,
    endStream,
    settle: () => speech.settleAll(),
    generated: () => setGenerating(false),

    active() {
      turn.isOpen = true
      setGenerating(true)
    },

    /** A turn in which the model chose to say nothing. */
    empty() {
      setGenerating(true)
      setGenerating(false)
    },

    words: (text: string) => speech.words(streamId, text),

    audio(mimeType: string, base64: string): string | undefined {
      if (!mimeType.startsWith("audio/pcm")) return undefined
      turn.hasSound = true
      const rate = Number(/rate=(\d+)/.exec(mimeType)?.[1] ?? outputRate)
      return rate >= 8000 && rate <= 96_000
        ? speech.audio(streamId, base64, turn.isStopped, rate)
        : "its rate is not valid"
    },

    end() {
      endStream()
      turn.isOpen = turn.isStopped = turn.hasSound = false
    }
  }
}
