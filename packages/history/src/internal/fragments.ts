import type { EventBody } from "effect-duplex/protocol"

type Fragment = EventBody<"transcript.fragment">

/** Fragments of one speaker that belong together. */
export interface Passage {
  readonly role: Fragment["role"]
  /** When its first and its latest fragment came. */
  readonly atMs: number
  lastAtMs: number
  /** On the model's own clock, if it gives times. */
  readonly startMs: number
  endMs: number
  text: string
}

/** A pause this long ends a passage. */
const longPauseMs = 2000
/** So does a pause longer than this, after a full sentence or with the other side speaking in it. */
const shortPauseMs = 800

export const endsSentence = (text: string): boolean => /\p{Sentence_Terminal}[\s\p{Pe}\p{Pf}"']*$/u.test(text.slice(-8))

/** Groups the timed text of a model that has no turns. The speakers may overlap, so each has a passage of its own. */
export const makePassages = () => {
  let latest: { [Role in Fragment["role"]]?: Passage } = {}
  let lastRole: Fragment["role"] | undefined

  const continues = (passage: Passage, fragment: Fragment, startMs: number) => {
    if (fragment.startMs === undefined && lastRole !== fragment.role) return false
    const pauseMs = startMs - passage.endMs
    const answered = (latest[fragment.role === "user" ? "assistant" : "user"]?.endMs ?? 0) > passage.endMs
    return pauseMs <= shortPauseMs || (pauseMs < longPauseMs && !answered && !endsSentence(passage.text))
  }

  return {
    /** Adds a fragment, exactly as it is, to its passage, and gives that. */
    add(fragment: Fragment, atMs: number): Passage {
      const { role, startMs = atMs, endMs = startMs } = fragment
      const last = latest[role]
      const passage =
        last !== undefined && continues(last, fragment, startMs)
          ? last
          : { role, atMs, lastAtMs: atMs, startMs, endMs, text: "" }
      passage.text += fragment.text
      passage.endMs = Math.max(passage.endMs, endMs)
      passage.lastAtMs = atMs
      lastRole = role
      return (latest[role] = passage)
    },
    /** The passage that a speaker may still be adding to. */
    open(role: Fragment["role"], nowMs: number): Passage | undefined {
      const passage = latest[role]
      return passage === undefined || nowMs - passage.lastAtMs >= longPauseMs ? undefined : passage
    },
    /** Ends both passages. The next connection's clock starts afresh. */
    close() {
      latest = {}
    }
  }
}
