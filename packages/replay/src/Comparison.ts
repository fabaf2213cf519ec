/**
 * Two calls side by side.
 */
import { Equal, TextDiff } from "effect"
import type { Messages, Report } from "effect-duplex/history"
import { oneLine } from "#common/text"
import { erased, outcomeText } from "./internal/lines.ts"
import { sideBySide } from "./internal/sideBySide.ts"

/**
 * - `calls`: which tools were called, with which arguments and in which order.
 * - `outcomes`: what calls with the same arguments, or their tasks, came to.
 * - `words`: what either side said.
 */
export type Difference = "calls" | "outcomes" | "words"

/** Messages that correspond. One that has no counterpart stands alone. */
export interface Row {
  readonly before?: Messages.Message | undefined
  readonly after?: Messages.Message | undefined
  readonly same: boolean
}

export interface Figures extends Readonly<ReturnType<typeof figuresOf>> {}

/** Plain JSON. */
export interface Comparison {
  readonly differences: ReadonlyArray<Difference>
  readonly rows: ReadonlyArray<Row>
  readonly before: Figures
  readonly after: Figures
}

const figuresOf = (report: Report.Report) => ({
  sessionId: report.sessionId,
  provider: report.provider,
  model: report.model,
  endReason: report.end?.reason,
  durationMs: report.durationMs,
  latency: report.latency,
  interruptions: report.interruptions.length,
  calls: report.calls.length,
  errors: report.errors.length,
  tokens: report.usage.reduce((sum, line) => sum + line.totalTokens, 0),
  billedSeconds: report.usage.reduce((sum, line) => sum + line.seconds, 0),
  costUsd: report.costUsd
})

const lacksArguments = ({ call }: Messages.ToolMessage) => call.blanked === true && call.arguments === null

const isBlanked = ({ call, task }: Messages.ToolMessage) => call.blanked === true || task?.blanked === true

/** What a log lacks cannot differ. */
const isAlike = (a: Messages.Message, b: Messages.Message) => {
  if (a.role !== "tool" && b.role !== "tool") {
    return a.role === b.role && (oneLine(a.text) || erased) === (oneLine(b.text) || erased)
  }
  if (a.role !== "tool" || b.role !== "tool" || a.call.name !== b.call.name) return false
  return lacksArguments(a) || lacksArguments(b) || Equal.equals(a.call.arguments, b.call.arguments)
}

const sameOutcome = (a: Messages.Message, b: Messages.Message) =>
  a.role !== "tool" ||
  b.role !== "tool" ||
  outcomeText(a) === outcomeText(b) ||
  ((isBlanked(a) || isBlanked(b)) && (a.task ?? a.call).status === (b.task ?? b.call).status) ||
  ((a.task ?? a.call).result !== undefined && Equal.equals((a.task ?? a.call).result, (b.task ?? b.call).result))

type Pair = readonly [Messages.Message | undefined, Messages.Message | undefined]

/** Pairs the messages that match by the first test, and what lies between those by the next. */
const align = (
  before: ReadonlyArray<Messages.Message>,
  after: ReadonlyArray<Messages.Message>,
  [matches, ...looser]: ReadonlyArray<typeof isAlike>
): ReadonlyArray<Pair> => {
  if (matches === undefined) {
    return [...before.map((a): Pair => [a, undefined]), ...after.map((b): Pair => [undefined, b])]
  }
  const pairs: Array<Pair> = []
  let [i, j, loneI, loneJ] = [0, 0, 0, 0]
  const flush = () => pairs.push(...align(before.slice(loneI, i), after.slice(loneJ, j), looser))
  for (const { _tag, items } of TextDiff.diffWith(matches)(before, after)) {
    if (_tag === "Delete") i += items.length
    else if (_tag === "Insert") j += items.length
    else {
      flush()
      for (let left = items.length; left > 0; left--) pairs.push([before[i++], after[j++]])
      ;[loneI, loneJ] = [i, j]
    }
  }
  flush()
  return pairs
}

export const make = (before: Report.Report, after: Report.Report): Comparison => {
  const ofKind = ({ messages }: Report.Report, tools: boolean) =>
    messages.filter(({ role }) => (role === "tool") === tools)
  const only = (tools: boolean) => align(ofKind(before, tools), ofKind(after, tools), [isAlike])
  const calls = only(true)
  const found: Record<Difference, boolean> = {
    calls: calls.some(([a, b]) => !a || !b),
    outcomes: calls.some(([a, b]) => a && b && !sameOutcome(a, b)),
    words: only(false).some(([a, b]) => !a || !b)
  }
  return {
    differences: (["calls", "outcomes", "words"] as const).filter((kind) => found[kind]),
    rows: align(before.messages, after.messages, [isAlike, (a, b) => a.role === b.role]).map(([a, b]) => ({
      before: a,
      after: b,
      same: a !== undefined && b !== undefined && isAlike(a, b) && sameOutcome(a, b)
    })),
    before: figuresOf(before),
    after: figuresOf(after)
  }
}

/** Lines of text, `width` (120) columns wide. Between the columns, `|` marks a change, and `<` or `>` a lone message. */
export const format: (
  comparison: Comparison,
  options?: { readonly width?: number | undefined }
) => ReadonlyArray<string> = sideBySide
