/**
 * The queue of the agent's audio, which says what it has played. Over a socket it runs on the browser's audio thread,
 * and over WebRTC on the server, in front of the encoder.
 */
import type { ClientFrame, ServerFrame } from "effect-duplex/protocol"

/** Mono samples of one stream, and how far into them the player is. */
interface Piece {
  readonly streamId: string
  readonly startSample: number
  readonly sampleRate: number
  readonly samples: Int16Array
  at: number
}

export type ToPlayer = Piece | { readonly stop: string } | { readonly maxQueueMs: number }

/** A model that never stops sending must not get far ahead of what is heard. */
const queueFor = (isContinuous: boolean): ToPlayer => ({ maxQueueMs: isContinuous ? 400 : Infinity })

/** What a frame from the server asks of the player, if anything. */
export const toPlayer = (frame: ServerFrame | Uint8Array): ToPlayer | undefined => {
  if (frame instanceof Uint8Array) {
    const start = 4 + new DataView(frame.buffer, frame.byteOffset).getUint32(0, true)
    const { channels, ...header } = JSON.parse(new TextDecoder().decode(frame.subarray(4, start)))
    const samples = new Int16Array(new Uint8Array(frame.subarray(start)).buffer)
    return { ...header, at: 0, samples: channels === 1 ? samples : samples.filter((_, index) => index % 2 === 0) }
  }
  if (frame.type === "interrupt") return { stop: frame.streamId }
  if (frame.type === "started" && frame.continuous === true) return queueFor(true)
  if (frame.type !== "event" || frame.event.type !== "provider.ready") return undefined
  return queueFor(frame.event.capabilities?.outputLifecycle === "continuous")
}

/** It reaches the audio thread as its own source text, so it can use nothing from outside itself. */
export function makePlayer(sampleRate: number, send: (frame: ClientFrame) => void) {
  /** After running dry, the player lets this much gather, so that uneven arrival is not heard. */
  const leadMs = 60
  let queue: Array<Piece> = []
  let maxQueueMs = Infinity
  let waitedMs = 0
  let playing: string | undefined
  let sinceReportMs = 0

  const queuedMs = () =>
    queue.reduce((ms, piece) => ms + ((piece.samples.length - piece.at) * 1000) / piece.sampleRate, 0)

  const report = ({ at, samples, startSample, streamId }: Piece, goesOn: boolean) => {
    const playedThroughSample = startSample + Math.min(Math.floor(at), samples.length)
    send({ type: "playout", streamId, playedThroughSample, playing: goesOn })
    sinceReportMs = 0
  }

  const discard = (pieces: ReadonlyArray<Piece>) => {
    const [first, last] = [pieces[0], pieces.at(-1)]
    if (first === undefined || last === undefined) return
    const gone = new Set(pieces)
    queue = queue.filter((piece) => !gone.has(piece))
    const [startSample, endSample] = [first.startSample + Math.floor(first.at), last.startSample + last.samples.length]
    send({ type: "playout.range", streamId: first.streamId, startSample, endSample, status: "discarded" })
  }

  return {
    queuedMs,

    tell(order: ToPlayer) {
      if ("maxQueueMs" in order) maxQueueMs = order.maxQueueMs
      else if ("stop" in order) {
        if (queue[0]?.streamId === order.stop) report(queue[0], false)
        discard(queue.filter((piece) => piece.streamId === order.stop))
      } else {
        queue.push(order)
        // To catch up, silence goes first, and speech only when the queue is far too long.
        while (maxQueueMs < Infinity && queuedMs() > maxQueueMs) {
          const silent = queue.find((piece) => piece.samples.every((sample) => Math.abs(sample) < 300))
          if (silent === undefined && (queuedMs() < 3 * maxQueueMs || queue.length < 2)) break
          discard(silent === undefined ? queue.slice(0, 1) : [silent])
        }
      }
    },

    /** Writes the next samples over the silence in `output`: from -1 to 1 as floats, or else as they came. */
    render(output: Float32Array | Int16Array) {
      const blockMs = (output.length * 1000) / sampleRate
      const scale = output instanceof Int16Array ? 1 : 32_768
      if (queue.length === 0) return void (playing = undefined)
      if (playing === undefined && (waitedMs += blockMs) < leadMs && queuedMs() < 3 * leadMs) return
      waitedMs = 0
      sinceReportMs += blockMs
      for (let i = 0, piece = queue[0]; i < output.length && piece !== undefined; i++, piece = queue[0]) {
        if (playing !== piece.streamId || sinceReportMs >= 250) report(piece, true)
        playing = piece.streamId
        const index = Math.floor(piece.at)
        const sample = piece.samples[index] ?? 0
        output[i] = (sample + ((piece.samples[index + 1] ?? sample) - sample) * (piece.at - index)) / scale
        piece.at += piece.sampleRate / sampleRate
        if (piece.at < piece.samples.length) continue
        queue.shift()
        if (queue[0]?.streamId !== piece.streamId) report(piece, false)
      }
    }
  }
}
