import { Chunker, Pcm } from "#audio/core"
import type { Law } from "#common/g711"
import type { AudioChunk } from "effect-duplex/protocol"
import { emitAudio, type Outbox, rateOf } from "../wire.ts"

/** Quiet this long means that the model has stopped, and is not between two words. */
const pauseMs = 400
/** A model that talks on for this long after it was told to stop is let through again. */
const maxMutedMs = 10_000

/** The model's one endless track. The vendor cannot cut it, so an interruption ends one stream and starts another. */
export const makeVoice = (out: Outbox, connection: number, g711: Law | undefined) => {
  let count = 0
  const nextStream = () => new Chunker(`live-${connection}-${++count}`, { sampleRate: rateOf(g711), channels: 1 })
  let stream = nextStream()
  let quietMs = Infinity
  let muteForMs = 0

  const gate = {
    emitAudio(chunk: AudioChunk) {
      const ms = Pcm.durationMs(chunk.data.length, chunk)
      quietMs = Pcm.isAudible(chunk.data) ? 0 : quietMs + ms
      if (muteForMs <= 0) return out.emitAudio(chunk)
      muteForMs = quietMs >= pauseMs ? 0 : muteForMs - ms
      if (muteForMs <= 0) stream = nextStream()
    }
  }

  return {
    audio: (base64: string) => emitAudio(gate, stream, base64, g711),
    /** Drops the speech that is under way, and says whether there was any. */
    interrupt(): boolean {
      if (muteForMs > 0) return false
      const speaking = quietMs < pauseMs
      if (speaking) {
        out.emit({ type: "audio.interrupted", streamId: stream.streamId })
        muteForMs = maxMutedMs
      } else stream = nextStream()
      return speaking
    }
  }
}
