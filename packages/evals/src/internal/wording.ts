import type { Comparison, Difference, Outcome, Result, Run } from "./results.ts"

const percent = (share: number) => `${Math.round(100 * share)}%`

const indent = (lines: ReadonlyArray<string>) => lines.map((line) => `  ${line}`)

const outcomeLines = ({ expected, found, modelLabelled, restsOn = [], transcript = [], turn }: Outcome) => [
  `Expected that ${expected}`,
  ...(found === undefined ? [] : [`${found}${modelLabelled ? " (model-labelled)" : ""}`]),
  ...(restsOn.length === 0 ? [] : ["It rests on:", ...indent(restsOn)]),
  ...(transcript.length === 0
    ? []
    : [turn === 0 ? "Before the first turn:" : `In turn ${turn}:`, ...indent(transcript)])
]

/** What went wrong in a run. */
export const runLines = ({ error, outcomes, sessionId }: Run): ReadonlyArray<string> => [
  ...(error === undefined ? [] : [error]),
  ...outcomes.filter((outcome) => !outcome.passed).flatMap(outcomeLines),
  ...(sessionId === undefined ? [] : [`Log: ${sessionId}`])
]

/** More runs that went wrong are in the JSON. */
const maxRunsShown = 3

export const headline = ({ held, interval, name, passed, requiredPassRate, runs, status }: Result): string => {
  const rate = `${passed} of ${held} runs passed (95% interval: ${interval.map(percent).join(" to ")}), and ${percent(requiredPassRate)} must`
  const isJudged = runs.some((run) => run.outcomes.some((outcome) => outcome.modelLabelled))
  return `${status.padEnd(7)}${name}${runs.length > 1 ? `: ${rate}` : ""}${isJudged ? " (with model-labelled verdicts)" : ""}`
}

export const resultLines = (result: Result): ReadonlyArray<string> => {
  const bad = result.runs.filter((run) => run.status === result.status && run.status !== "passed")
  const more = bad.length > maxRunsShown ? [`${bad.length - maxRunsShown} more runs went wrong.`] : []
  return [headline(result), ...indent([...bad.slice(0, maxRunsShown).flatMap(runLines), ...more])]
}

const differenceText = ({ after, before, p, verdict }: Difference) =>
  `${before.passed} of ${before.runs} before, ${after.passed} of ${after.runs} now: ${
    verdict === "noise" ? "no more than noise" : verdict
  } (p ${p < 0.001 ? "< 0.001" : `= ${p.toFixed(3)}`})`

export const comparisonLines = ({ evals, overall, unmatched }: Comparison): ReadonlyArray<string> => [
  ...evals
    .filter(({ after, before }) => before.passed * after.runs !== after.passed * before.runs)
    .map((each) => `${each.name}: ${differenceText(each)}`),
  ...unmatched.map((name) => `${name}: on one side only`),
  `In all: ${differenceText(overall)}`
]
