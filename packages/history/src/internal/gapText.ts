import type { Gap } from "./gaps.ts"

const reasons: Record<Gap["reason"], string> = {
  not_stored: "the store could not take it",
  missing: "it is missing from the store",
  damaged: "it is damaged",
  paused: "the recording was paused",
  redacted: "it was redacted"
}

/** What is lacking, and why. */
export const gapText = ({ ms, reason, side }: Gap): string =>
  `${ms < 100 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`} of the ${side}'s audio is lacking: ${reasons[reason]}`
