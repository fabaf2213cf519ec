import { Effect } from "effect"
import { Recent } from "#common/recent"
import type { Journal } from "../journal/Journal.ts"
import type { SpeechGate } from "./speechGate.ts"

/** Some vendors settle a transcript long after the response. Its words are taken as whole once none has come for this long. */
const trailingWordsMs = 500

/** How long sound waits for any words at all. */
const missingWordsMs = 2000

interface Utterance {
  readonly streamId: string
  text: string
  isFinal: boolean
  atMs: number
}

/** Lets the agent's speech through, one whole utterance at a time, only if `judge` allows its words. */
export const screenSpeech = Effect.fnUntraced(function* <R>(
  journal: Journal["Service"],
  gate: SpeechGate,
  judge: (text: string, drop: () => void) => Effect.Effect<boolean, never, R>
) {
  const waiting = new Map<string, Utterance>()
  const judged = new Recent<string, boolean>(256)

  const screen = {
    allows: (streamId: string) => judged.get(streamId) === true,
    see(streamId, speech) {
      if (judged.has(streamId)) return
      const utterance = waiting.get(streamId) ?? { streamId, text: "", isFinal: false, atMs: 0 }
      waiting.set(streamId, utterance)
      utterance.atMs = journal.now()
      if (speech.type === "transcript.delta") utterance.text += speech.delta
      if (speech.type === "transcript") Object.assign(utterance, { text: speech.text, isFinal: true })
    }
  } satisfies Parameters<SpeechGate["addScreen"]>[0]

  const dueAtMs = ({ atMs, isFinal, streamId, text }: Utterance) => {
    if (isFinal || gate.hasDropped(streamId)) return 0
    return gate.isGenerating ? Infinity : atMs + (text === "" ? missingWordsMs : trailingWordsMs)
  }

  const settle = Effect.fnUntraced(function* (utterance: Utterance) {
    const { streamId, text } = utterance
    if (gate.hasDropped(streamId)) return void waiting.delete(streamId)
    const drop = () => gate.dropSpeech(streamId)
    const isAllowed = yield* judge(text, drop)
    // More words came during the check, so it has to see them too.
    if (isAllowed && utterance.text.trim() !== text.trim()) return
    waiting.delete(streamId)
    judged.set(streamId, isAllowed)
    if (isAllowed) gate.drain()
    else drop()
  })

  yield* Effect.acquireRelease(
    Effect.sync(() => gate.addScreen(screen)),
    () => Effect.sync(() => gate.removeScreen(screen))
  )
  const next = () => waiting.values().next().value
  const nextDueAtMs = () => (waiting.size === 0 ? Infinity : dueAtMs(next() as Utterance))
  yield* Effect.forkScoped(
    Effect.forever(Effect.andThen(journal.waitUntil(nextDueAtMs), () => settle(next() as Utterance))),
    { startImmediately: true }
  )
})
