// What happens in every call. Times are from the start of a turn.
export const frameMs = 20
export const turnMs = 12_000

/** The caller makes sound from `beginsMs` until `endsMs`. The vendor tells of the start and of the end a little after each. */
export const question = {
  beginsMs: 60,
  endsMs: 3500,
  noticedMs: 100,
  settledMs: 4000,
  words: "Can you tell me where my order is at the moment".split(" ")
}

/** The answer comes `afterMs` after the question or a tool's result, in pieces, at `speed` times real time. */
export const answer = { afterMs: 300, lengthMs: 5000, pieceMs: 250, speed: 4, word: "well " }

export const toolCall = { everyTurns: 3, name: "find_order", arguments: { order: "7315" } }

export const usage = { inputTokens: 900, outputTokens: 120 }
