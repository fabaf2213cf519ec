import { Bytes, Data, Effect, Option, Stream } from "effect"
import { TextToSpeech } from "effect-duplex"
import { Converter, givenResampler } from "#audio/converter"
import { until } from "#audio/time"
import type { End } from "./ends.ts"
import type { Act, Talk } from "./parts.ts"
import type { Wait } from "./unanswered.ts"
import type { Spending } from "./spending.ts"

export class TooManyTurns extends Data.TaggedError("TooManyTurns") {}

/** The quiet after which the agent's turn is taken to be over. A model that has no turns pauses for longer inside one. */
const pauseMs = { turns: 400, continuous: 1500 }

/** For a model to show that it has noticed speech or keys. */
const noticeMs = 4000

const describe = (act: Act) => {
  if (act.type === "silence" || act.type === "hang_up") return act.type === "silence" ? "(says nothing)" : "(hangs up)"
  return act.type === "press" ? `(presses ${act.text})` : act.text || "(speaks)"
}

/** Takes turns with the agent, by what the live session knows of who has the floor. */
export const makeTalk = Effect.fnUntraced(function* (end: End, maxTurns: number, spending: Spending) {
  const { session } = end
  const { state } = session.control
  const resampler = yield* givenResampler
  const voices = yield* Effect.serviceOption(TextToSpeech)
  const opening = yield* Effect.forkScoped(end.opening)
  const turns: Array<{ readonly atMs: number; readonly text: string; readonly hasWords: boolean }> = []
  let turnEndedAtMs = state.nowMs
  /** Whether the session may not know yet that the caller has had a turn. */
  let mayBeUnnoticed = false

  let wait: Wait = { fromMs: 0, ranOut: false }
  const waits = [wait]
  let hasSpoken = false

  const isSpeaking = () => state.speechEndsAtMs > Math.max(state.nowMs, turnEndedAtMs)

  const hasPaused = () => {
    if (state.isResponding || state.hasSpeechWaiting || opening.pollUnsafe() === undefined) return false
    const { isContinuous } = state
    const sinceMs = Math.max(turnEndedAtMs, state.pausedSinceMs, isContinuous ? 0 : state.agentDoneAtMs)
    const isUnanswered = mayBeUnnoticed && state.speechEndsAtMs <= turnEndedAtMs
    if (state.nowMs - sinceMs < (isUnanswered ? noticeMs : pauseMs[isContinuous ? "continuous" : "turns"])) {
      return false
    }
    if (isUnanswered && hasSpoken) wait.spokeUntilMs = turnEndedAtMs
    return (wait.ranOut = true)
  }

  /** A line that collects keys waits for the caller, though its tool has not finished. */
  const asksForKeys = () =>
    state.openLineRequest?.asked.action === "collect_keys" &&
    !state.hasSpeechWaiting &&
    state.nowMs - Math.max(turnEndedAtMs, state.speechEndsAtMs) >= pauseMs.turns

  const listen = (interruptAfterMs = Infinity) =>
    Effect.suspend(() => {
      let speaksSinceMs = Infinity
      const isMyTurn = () => {
        if (isSpeaking()) speaksSinceMs = Math.min(speaksSinceMs, state.nowMs)
        return state.nowMs - speaksSinceMs >= interruptAfterMs || hasPaused() || asksForKeys()
      }
      return until(Effect.sync(isMyTurn))
    })

  const soundOf = Effect.fnUntraced(function* (act: Extract<Act, { readonly text: string }>, voice?: string) {
    const converter = yield* Converter.make(resampler, end.sampleRate)
    if (act.type === "play") return converter.push(act.clip)
    const speaker = yield* Option.getOrThrow(voices).open({ voice })
    return Bytes.concat(yield* Stream.runCollect(Stream.map(speaker.speak(act.text), (clip) => converter.push(clip))))
  }, Effect.scoped)

  const actionOf = Effect.fnUntraced(function* (act: Act, voice: string | undefined) {
    switch (act.type) {
      case "say":
      case "play":
        return end.speak(yield* soundOf(act, voice))
      case "type":
        // A typed message does not stop the agent by itself.
        return Effect.suspend(() =>
          Effect.andThen(isSpeaking() ? session.interrupt : Effect.void, session.sendText(act.text))
        )
      case "press":
        return end.press(act.text)
      case "silence":
        return Effect.sleep(act.ms)
      case "hang_up":
        return Effect.asVoid(end.hangUp)
    }
  })

  const perform = Effect.fnUntraced(function* (act: Act, action: Effect.Effect<void, unknown>) {
    if (turns.length >= maxTurns && act.type !== "hang_up") return yield* new TooManyTurns()
    turns.push({ atMs: state.nowMs, text: describe(act), hasWords: "text" in act })
    // A caller who stays silent is still waiting.
    if (act.type !== "silence") waits.push((wait = { fromMs: state.nowMs, ranOut: false }))
    yield* action
    // A recorded sound with no words may be a cough.
    hasSpoken = (act.type === "say" || act.type === "play") && act.text !== ""
    turnEndedAtMs = state.nowMs
    mayBeUnnoticed = act.type !== "type" && act.type !== "silence"
  })

  const prepare: Talk["prepare"] = (act, voice) => Effect.map(actionOf(act, voice), (action) => perform(act, action))

  const conversation = () => {
    const heard = state.heard().map((said) => ({ speaker: "agent" as const, ...said }))
    return [...turns.map((turn) => ({ speaker: "caller" as const, ...turn })), ...heard]
      .toSorted((a, b) => a.atMs - b.atMs)
      .map(({ speaker, text }) => ({ speaker, text }))
  }

  return {
    ...({ listen, prepare, conversation, spending } satisfies Talk),
    turns: turns as ReadonlyArray<(typeof turns)[number]>,
    waits,
    /** Waits for the last answer, and for background tasks and what is said about them. */
    settle: until(Effect.sync(() => hasPaused() && state.nowMs - state.idleSinceMs >= pauseMs.turns))
  }
})
