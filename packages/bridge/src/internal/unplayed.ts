import { Effect } from "effect"
import type { Session } from "effect-duplex"
import type { AudioChunk } from "effect-duplex/protocol"

/**
 * The agent's audio that a transport on the server has queued, and that the client may not have had. If the connection
 * is lost, the next one plays it.
 */
export class Unplayed {
  bytes = 0
  chunks: Array<AudioChunk> = []
  #played: { readonly streamId: string; readonly playedThroughSample: number } | undefined
  #awaitsPings = false

  add(item: Session.Output): void {
    if (item.type !== "audio") return this.#keep(this.chunks.filter(({ streamId }) => streamId !== item.streamId))
    this.chunks.push(item.chunk)
    this.bytes += item.chunk.data.length
  }

  /**
   * Takes a playout report. The transport keeps playing when the network is down, so if the client sends pings, played
   * audio is forgotten only at its next ping.
   */
  report(played: { readonly streamId: string; readonly playedThroughSample: number }): void {
    this.#played = played
    if (!this.#awaitsPings) this.#forgetPlayed()
  }

  ping(): void {
    this.#awaitsPings = true
    this.#forgetPlayed()
  }

  #forgetPlayed(): void {
    if (this.#played === undefined) return
    const { playedThroughSample: through, streamId } = this.#played
    this.#played = undefined
    const index = this.chunks.findLastIndex((chunk) => chunk.streamId === streamId && chunk.startSample <= through)
    const chunk = this.chunks[index]
    if (chunk === undefined) return
    const data = chunk.data.subarray((through - chunk.startSample) * 2 * chunk.channels)
    const remainder = data.length > 0 ? [{ ...chunk, startSample: through, data }] : []
    this.#keep([...remainder, ...this.chunks.slice(index + 1)])
  }

  #keep(chunks: Array<AudioChunk>): void {
    this.chunks = chunks
    this.bytes = chunks.reduce((sum, { data }) => sum + data.length, 0)
  }
}

/** Plays what a lost connection had not. The session was told that some of it had played, so that is taken back. */
export const playAgain = (
  chunks: ReadonlyArray<AudioChunk>,
  session: Session.Session,
  output: (item: Session.Output) => void
): Effect.Effect<unknown> => {
  const starts = new Map<string, number>()
  for (const chunk of chunks) {
    output({ type: "audio", chunk })
    if (!starts.has(chunk.streamId)) starts.set(chunk.streamId, chunk.startSample)
  }
  return Effect.forEach(starts, ([streamId, playedThroughSample]) =>
    Effect.ignore(session.reportPlayout({ streamId, playedThroughSample, rewound: true }))
  )
}
