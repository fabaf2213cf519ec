// A figure counts only if the subject did all the work.
import { answer, frameMs } from "./script.mjs"

/** What a server that gathers quiet frames may drop when the caller hangs up. */
const gatheredMs = 200

/** A resampler keeps back less than a frame, so one lost frame shows. */
const differs = (what, gotMs, sentMs, slackMs = frameMs) =>
  !(Math.abs(gotMs - sentMs) < slackMs) && `${what} ${Math.round(gotMs)} ms of ${sentMs}`

/** One line, if `problemOf` finds anything, with the first that it found. */
function count(calls, what, problemOf) {
  const found = calls.map(problemOf).filter(Boolean)
  return found.length === 0 ? [] : [`${found.length} of ${calls.length} calls ${what} (the first: ${found[0]})`]
}

export const refusals = (calls) =>
  count(calls, "were refused", ({ endedBy, vendor }) => vendor === undefined && endedBy)

export const cutOffs = (calls) => count(calls, "were cut off", ({ endedBy }) => endedBy)

export const deliveryProblems = (calls) =>
  count(
    calls,
    "were not delivered whole",
    ({ down, up, vendor }) =>
      differs("the vendor got", up.arrivedMs, up.sentMs, gatheredMs) ||
      differs("the caller got", down.arrivedMs, vendor.turns * answer.lengthMs) ||
      (vendor.toolResults !== vendor.toolCalls && `${vendor.toolResults} results for ${vendor.toolCalls} tool calls`)
  )

/** `reports` are those of `duplex report`, one for each call. */
export const logProblems = (calls, reports) =>
  count(calls, "were not logged whole", ({ down, up }, index) => {
    const { audio, gaps } = reports[index]
    return (
      differs("the caller's side has", audio.inputMs, up.sentMs) ||
      differs("the agent's side has", audio.outputMs, down.sentMs) ||
      (gaps !== undefined && `${gaps[0].ms} ms of audio is ${gaps[0].reason}`)
    )
  })
