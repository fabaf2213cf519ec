/**
 * Which utterances a later one can still change the verdict on. Any other stays as it was last stored.
 */
import { detailsMs, joinMs } from "#redaction/cards/find"
import { longText } from "#redaction/cards/numbers"
import type { Utterance } from "./utterance.ts"

/** How many utterances, and numbers in them, are looked at together. */
const [maxUtterances, maxNumbers] = [48, 300]

/** Whether it has something hidden that may turn out to be harmless. */
export const isOpen = ({ hidden }: Utterance): boolean => hidden.some(({ isSure }) => !isSure)

const isRecent = (each: Utterance, nowMs: number) =>
  isOpen(each) || (each.text.length <= longText && nowMs - each.atMs < (each.hidden.length > 0 ? detailsMs : joinMs))

/** Deltas, fragments and keys may be added to. */
const mayGrow = ({ isSettled, period, source }: Utterance) => !isSettled || (period === undefined && source !== "other")

export const stillNeeded = (all: ReadonlyArray<Utterance>, nowMs: number): Array<Utterance> => {
  const recent = all.filter((each) => isRecent(each, nowMs))
  const talkHasNumber = recent.some(({ runs, source }) => source !== "other" && runs.length > 0)
  const withNumber = new Set<Utterance["source"]>()
  // Words with no number matter only where they come between two.
  const needed = recent.filter((each) => {
    const counts = each.source !== "other" || talkHasNumber || each.hidden.length > 0
    if (each.runs.length > 0 && counts) withNumber.add(each.source)
    return withNumber.has(each.source) || mayGrow(each) || each.redacted.length > 0
  })
  let room = maxNumbers
  const tooOld = needed.findLastIndex(
    ({ runs }) => (room -= runs.reduce((sum, { groups }) => sum + groups.length, 0)) < 0
  )
  return needed.filter((each, at) => !each.isSettled || (at > tooOld && at >= needed.length - maxUtterances))
}
