import type { Outbox } from "../wire.ts"

/** How long a transcript may trail the start of the reply to it. */
const trailingMs = 1000

/** Speech that has had neither a fragment nor a reply for this long is over. */
const unansweredMs = 3000

/** Speech whose start was told, and whose end is not, is given this long. */
const longestMs = 120_000

/** The caller's utterances. The vendor sends only fragments, with no ids, and in no fixed order with its reply. */
export const makeCallerSpeech = (out: Outbox, connection: number) => {
  let count = 0
  /** Newer models tell when speech starts and stops. */
  let active = false
  let open: { readonly streamId: string; text: string; answered: boolean; dueAt: number } | undefined

  const current = () =>
    (open ??= { streamId: `caller-${connection}-${++count}`, text: "", answered: false, dueAt: Infinity })

  const stopped = () => {
    if (active) out.emit({ type: "speech.stopped", streamId: open?.streamId })
    active = false
  }

  const settle = () => {
    stopped()
    const text = open?.text.trim()
    if (text) out.emit({ type: "transcript", role: "user", text, streamId: open?.streamId })
    else if (open?.answered === false) out.emit({ type: "speech.ignored", streamId: open.streamId })
    open = undefined
  }

  return {
    settle,
    isSpeaking: () => open?.answered === false,
    deadline: () => open?.dueAt ?? Infinity,

    activity(started: boolean, now: number) {
      if (!started) stopped()
      else if (!active) {
        if (open?.answered === true) settle()
        out.emit({ type: "speech.started", streamId: current().streamId })
        active = true
      }
      if (open?.answered === false) open.dueAt = now + (active ? longestMs : unansweredMs)
    },

    words(delta: string, now: number) {
      const utterance = current()
      utterance.text += delta
      utterance.dueAt = now + (active ? longestMs : utterance.answered ? trailingMs : unansweredMs)
      out.emit({ type: "transcript.delta", role: "user", delta, streamId: utterance.streamId })
    },

    /** An unrequested reply must answer speech, so that utterance is opened now even if its transcript has not come. */
    replyStarted(asked: boolean, now: number) {
      if (active || (open === undefined && asked)) return
      if (open === undefined) out.emit({ type: "speech.stopped", streamId: current().streamId })
      const utterance = current()
      utterance.answered = true
      if (utterance.text !== "") utterance.dueAt = now + trailingMs
    },

    /** Speech that began during the reply belongs to the next turn. */
    replyEnded() {
      if (open?.answered === true) settle()
    }
  }
}
