import { AgentSpeech } from "../agentSpeech.ts"
import type { Outbox } from "../wire.ts"

const outputRate = 24_000

/** The model's turns. They have no ids, so each stretch of speech between two calls is numbered here. */
export const makeReplies = (out: Outbox, connection: number, isQueued: () => boolean) => {
  const speech = new AgentSpeech(out, outputRate)
  let count = 1
  let streamId = `gemini-${connection}-1`
  let open = false
  let generating = false
  let stopped = false
  let hasSound = false

  const setGenerating = (value: boolean) => {
    const queued = value && isQueued() && { queued: true }
    if (generating !== value) out.emit({ type: "response.state", state: value ? "active" : "idle", ...queued })
    generating = value
  }

  const endStream = () => {
    speech.settleAll()
    setGenerating(false)
    streamId = `gemini-${connection}-${++count}`
  }

  return {
    endStream,
    settle: () => speech.settleAll(),
    /** A turn stays open after generation, for as long as the vendor reckons that its speech plays. */
    isOpen: () => open,
    isGenerating: () => generating,
    isStopped: () => stopped,
    hasSound: () => hasSound,
    generated: () => setGenerating(false),

    active() {
      open = true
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
      hasSound = true
      const rate = Number(/rate=(\d+)/.exec(mimeType)?.[1] ?? outputRate)
      return rate >= 8000 && rate <= 96_000 ? speech.audio(streamId, base64, stopped, rate) : "its rate is not valid"
    },

    /** Drops the rest of this turn's audio. */
    stop() {
      stopped = true
    },

    end() {
      endStream()
      open = stopped = hasSound = false
    }
  }
}
