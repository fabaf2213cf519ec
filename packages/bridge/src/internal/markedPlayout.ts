import { Effect } from "effect"
import type { Session } from "effect-duplex"
import { Pcm, type Resampler } from "effect-duplex/audio"
import type { AudioChunk } from "effect-duplex/protocol"
import { Converter } from "#audio/converter"
import { encodeG711, g711Rate } from "#common/g711"
import type { Connection } from "./wire.ts"

/** A carrier's queue of audio. It gives a mark back when it has played all that came before. */
export interface Player {
  readonly play: (mulaw: Uint8Array, streamId: string) => void
  readonly mark: (name: string) => void
  readonly clear: () => void
}

/** Marks are the only news of playback, so this is how exactly a barge-in is placed. */
const markEveryMs = 100

/** A continuous model never says stop, so its silence is skipped when more than this is queued. */
const shortQueueMs = 500

/** At least eight minutes of speech that the carrier has not played. */
const maxMarks = 25_000

interface Piece {
  readonly streamId: string
  readonly startSample: number
  readonly endSample: number
  readonly ms: number
}

/** Plays a session's output on a phone line, and tells the session how much has been heard. */
export const makeMarkedPlayout = Effect.fnUntraced(function* (
  connection: Pick<Connection<never>, "command" | "lose">,
  resampler: Resampler["Service"],
  player: Player
) {
  const converter = yield* Converter.make(resampler, g711Rate)
  /** What the carrier has queued. Each is followed by a mark, and their names count up to `marks`. */
  const queued: Array<Piece> = []
  /** What has been sent since the last mark. */
  let unmarked: Piece | undefined
  let queuedMs = 0
  let marks = 0
  let continuous = false
  let control: Session.Session["control"] | undefined
  let latestStream: string | undefined

  const discarded = ({ endSample, startSample, streamId }: Piece) =>
    connection.command((session) => session.reportPlayout({ streamId, startSample, endSample, status: "discarded" }))

  const mark = () => {
    if (unmarked === undefined) return
    queued.push(unmarked)
    unmarked = undefined
    player.mark(`${++marks}`)
  }

  /** Small pieces share a mark. The last of them gets its own when no other is left to come back. */
  const account = (piece: Piece) => {
    if (unmarked?.streamId !== piece.streamId || unmarked.endSample !== piece.startSample) mark()
    unmarked = { ...piece, startSample: (unmarked ?? piece).startSample, ms: (unmarked?.ms ?? 0) + piece.ms }
    queuedMs += piece.ms
    if (unmarked.ms >= markEveryMs || queued.length === 0) mark()
  }

  const play = (chunk: AudioChunk) => {
    const { channels, streamId } = chunk
    // From here on only marks count, and not the session's clock.
    if (streamId !== latestStream && chunk.startSample === 0) control?.notePlayed(streamId, 0)
    latestStream = streamId
    const size = Pcm.byteLength(markEveryMs, chunk)
    for (let at = 0; at < chunk.data.length; at += size) {
      const data = chunk.data.subarray(at, at + size)
      const startSample = chunk.startSample + at / (2 * channels)
      const piece = {
        streamId,
        startSample,
        endSample: startSample + data.length / (2 * channels),
        ms: Pcm.durationMs(data.length, chunk)
      }
      if (continuous && queuedMs > shortQueueMs && !Pcm.isAudible(data)) {
        discarded(piece)
        continue
      }
      if (queued.length >= maxMarks) return connection.lose("client_too_slow")
      const pcm = converter.push({ channels, sampleRate: chunk.sampleRate, data })
      if (pcm.length > 0) player.play(encodeG711("mulaw", pcm), streamId)
      account(piece)
    }
  }

  /** A carrier may answer a clear by returning every mark as if it had played, so the marks are forgotten first. */
  const clear = (streamId: string) => {
    const pieces = [...queued, ...(unmarked === undefined ? [] : [unmarked])]
    if (!pieces.some((piece) => piece.streamId === streamId)) return
    queued.length = 0
    unmarked = undefined
    queuedMs = 0
    player.clear()
    const byStream = new Map<string, Piece>()
    for (const piece of pieces) {
      byStream.set(piece.streamId, { ...piece, startSample: (byStream.get(piece.streamId) ?? piece).startSample })
    }
    byStream.forEach(discarded)
  }

  /** A carrier plays in order, so a mark stands for those before it too. */
  const onMark = (name: string) => {
    const played = Number(name) - (marks - queued.length)
    if (!Number.isInteger(played) || played < 1 || played > queued.length) return
    for (let left = played; left > 0; left--) {
      const piece = queued.shift()
      if (piece === undefined) return
      queuedMs -= piece.ms
      control?.notePlayed(piece.streamId, piece.endSample)
    }
    if (queued.length === 0) mark()
  }

  return {
    onMark,
    started(session: Session.Session) {
      continuous = session.capabilities.outputLifecycle === "continuous"
      control = session.control
    },
    output: (item: Session.Output) => (item.type === "audio" ? play(item.chunk) : clear(item.streamId))
  }
})
