import { Schema } from "effect"
import { adjusted, type Count, exactTest, intervalOf } from "./statistics.ts"

/** `error` means that there is no verdict: the call could not be held, or an expectation could not be checked. */
export type Status = "passed" | "failed" | "error"

/** What came of one expectation. */
export interface Outcome {
  readonly expected: string
  readonly passed: boolean
  /** What happened, or a judge's reason. */
  readonly found?: string | undefined
  /** Of a failure: the caller's turn in which it went wrong, from 1. It is 0 before the first. */
  readonly turn?: number | undefined
  /** That turn's part of the transcript. */
  readonly transcript?: ReadonlyArray<string> | undefined
  /** Set on a judge's verdict, which is a model's opinion. */
  readonly modelLabelled?: true | undefined
  /** The lines that the judge's answer rests on. */
  readonly restsOn?: ReadonlyArray<string> | undefined
}

export interface Run {
  readonly status: Status
  /** The log. It is missing if no session began. */
  readonly sessionId?: string | undefined
  readonly error?: string | undefined
  readonly durationMs: number
  /** Of the agent alone. */
  readonly costUsd: number | null
  readonly outcomes: ReadonlyArray<Outcome>
}

/** It is plain JSON. */
export interface Result {
  readonly name: string
  readonly status: Status
  /** The runs that passed, and those that had a verdict. */
  readonly passed: number
  readonly held: number
  /** Where the true pass rate lies, with 95% confidence. */
  readonly interval: readonly [low: number, high: number]
  readonly requiredPassRate: number
  readonly runs: ReadonlyArray<Run>
}

export const resultOf = (name: string, requiredPassRate: number, runs: ReadonlyArray<Run>): Result => {
  const passed = runs.filter((run) => run.status === "passed").length
  const held = runs.filter((run) => run.status !== "error").length
  const status = held < runs.length ? "error" : passed / held >= requiredPassRate ? "passed" : "failed"
  return { name, status, passed, held, interval: intervalOf({ passed, runs: held }), requiredPassRate, runs }
}

const Runs = Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 1000 }))

/** As much of a result as a comparison needs. */
export const Tally = Schema.Struct({ name: Schema.String, passed: Runs, held: Runs }).check(
  Schema.makeFilter(({ held, passed }) => passed <= held || "more passed than were held")
)

export interface Difference {
  readonly before: Count
  readonly after: Count
  /** How likely a difference this large is if nothing has changed. */
  readonly p: number
  /** `noise` is a `p` of 0.05 or more: these runs cannot tell. */
  readonly verdict: "better" | "worse" | "noise"
}

export interface Comparison {
  /** Those on both sides. Each `p` allows for there being many. */
  readonly evals: ReadonlyArray<Difference & { readonly name: string }>
  readonly overall: Difference
  /** The names of those on one side only. */
  readonly unmatched: ReadonlyArray<string>
}

type Tallies = ReadonlyArray<Pick<Result, "name" | "passed" | "held">>

const verdictOf = (p: number, shift: number) => (p >= 0.05 ? "noise" : shift > 0 ? "better" : "worse")

const total = (counts: ReadonlyArray<Count>): Count => ({
  passed: counts.reduce((sum, { passed }) => sum + passed, 0),
  runs: counts.reduce((sum, { runs }) => sum + runs, 0)
})

/** Says whether evals of the same names have changed by more than chance would. */
export const compare = (before: Tallies, after: Tallies): Comparison => {
  const countsOf = (tallies: Tallies) =>
    new Map(tallies.map(({ held, name, passed }) => [name, { passed, runs: held }]))
  const [earlier, later] = [countsOf(before), countsOf(after)]
  const pairs = [...later].flatMap(([name, now]) => {
    const then = earlier.get(name)
    return then === undefined ? [] : [{ name, before: then, after: now, ...exactTest([[then, now]]) }]
  })
  const ps = adjusted(pairs.map(({ p }) => p))
  const { p, shift } = exactTest(pairs.map((pair) => [pair.before, pair.after]))
  return {
    evals: pairs.map(({ shift: own, ...pair }, at) => ({
      ...pair,
      p: ps[at] ?? 1,
      verdict: verdictOf(ps[at] ?? 1, own)
    })),
    overall: {
      before: total(pairs.map((pair) => pair.before)),
      after: total(pairs.map((pair) => pair.after)),
      p,
      verdict: verdictOf(p, shift)
    },
    unmatched: [...earlier.keys(), ...later.keys()].filter((name) => earlier.has(name) !== later.has(name))
  }
}
