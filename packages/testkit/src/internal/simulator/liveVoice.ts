import { MutableList } from "effect"
import type { Stage } from "./actor.ts"
import type { Codec } from "./codec.ts"

export const frameMs = 100
/** The pause between two utterances. It is what tells them apart on this wire. */
const pauseFrames = 10

interface Frame {
  readonly words: string
  readonly pcm: Uint8Array
  readonly opens: boolean
  readonly played?: () => void
}

/** The endless output track of a simulated Live session: speech as it falls due, and silence otherwise. */
export const makeLiveVoice = (emit: (type: string, fields: object) => void) => {
  const queue = MutableList.make<Frame>()
  let quietFrames = Infinity

  return {
    /** What the actor speaks through, for as long as `isHeard`. */
    utterance(isHeard: () => boolean): ReturnType<Stage["say"]> {
      let words = ""
      let opens = true
      const audio = (pcm: Uint8Array) => {
        if (isHeard()) MutableList.append(queue, { words, pcm, opens })
        words = ""
        opens = false
      }
      return {
        isHeard,
        words: (text) => void (words += text),
        audio,
        end: () => void (words !== "" && audio(new Uint8Array()))
      }
    },
    /** Queues a clip of the client's own. */
    clip(pcm: Uint8Array, codec: Codec, played: () => void) {
      const bytes = codec.bytesIn(frameMs)
      let at = 0
      for (; at + bytes < pcm.length; at += bytes) {
        MutableList.append(queue, { words: "", pcm: pcm.subarray(at, at + bytes), opens: false })
      }
      MutableList.append(queue, { words: "", pcm: pcm.subarray(at), opens: false, played })
    },
    hush: () => MutableList.clear(queue),
    /** Sends the frame that starts at this time on the session's clock. */
    play(start_ms: number, codec: Codec) {
      const frame = new Uint8Array(codec.bytesIn(frameMs))
      const next = MutableList.take(queue)
      if (next === MutableList.Empty || (next.opens && quietFrames < pauseFrames)) {
        if (next !== MutableList.Empty) MutableList.prepend(queue, next)
        quietFrames++
      } else {
        quietFrames = 0
        frame.set(next.pcm)
        if (next.words !== "") {
          emit("session.output_transcript.delta", { delta: next.words, start_ms, end_ms: start_ms + frameMs })
        }
      }
      emit("session.output_audio.delta", { delta: codec.toBase64(frame) })
      if (next !== MutableList.Empty) next.played?.()
    }
  }
}
