/**
 * What must hold of an eval's call. Each is checked on the log, once the call has ended.
 */
import { Duration, Effect, Predicate, Schema } from "effect"
import { Latency, type Report, type ToolCalls } from "effect-duplex/history"
import { excerpt, messageOf } from "#common/text"
import { shortestDeadAirMs } from "#history/deadAir"
import { dollars } from "#replay/sideBySide"
import { Model, notHeld, problemIn, Time } from "./internal/errors.ts"
import { judgeCall } from "./internal/judge.ts"
import { hasLetters, hasWords, matches, show } from "./internal/matching.ts"
import type { HeldCall, Check, Finding, Part } from "./internal/parts.ts"

export interface Expectation {
  /** For people. */
  readonly description: string
  /** Not public. */
  readonly "~expectation": Part & {
    readonly check: Check
    /** The tools that it names. */
    readonly tools?: ReadonlyArray<string>
    /** Whether it asks for this ending, which is then no fault of the run. */
    readonly wantsEnd?: (reason: string) => boolean
  }
}

/** Fields that a call's arguments must have. A value may be a `RegExp`, or a function that accepts it. */
export type Arguments = Readonly<Record<string, unknown>>

const make = (
  description: string,
  problem: string | undefined,
  find: (call: HeldCall) => Finding,
  more?: Pick<Expectation["~expectation"], "tools" | "wantsEnd">
): Expectation => {
  const check: Check = (call) =>
    Effect.try({
      try: () => find(call),
      catch: (error) => notHeld(`Cannot check that ${description}: ${messageOf(error)}`)
    })
  return { description, "~expectation": { problem, needs: {}, check, ...more } }
}

const { NonEmptyString, Struct, optional } = Schema
const Pattern = Schema.Union([
  Schema.String.check(Schema.makeFilter((text) => hasLetters(text) || "it has no letter or digit")),
  Schema.instanceOf(RegExp)
])
const Dollars = Schema.Finite.check(Schema.isGreaterThan(0))
const CallShape = Struct({
  tool: NonEmptyString,
  args: optional(Schema.declare(Predicate.isObject, { expected: "an object" })),
  times: optional(Schema.Int.check(Schema.isGreaterThan(0)))
})

const callText = (tool: string, args: unknown) => (args === undefined ? tool : `${tool} ${excerpt(show(args), 500)}`)

const callsOf = ({ report }: HeldCall, tool: string, args?: Arguments) =>
  report.calls.filter((call) => call.name === tool && matches(call.arguments, args ?? {}))

const passed: Finding = { passed: true }

const failed = (found: string, atMs?: number): Finding => ({ passed: false, found, atMs })

const wasCalled = (call: ToolCalls.CallState, how = "was called") =>
  failed(`${callText(call.name, call.arguments)} ${how}`, call.requestedAtMs)

/** The model called the tool, with these arguments among others: at least once, or exactly `times`. */
export const called = (tool: string, args?: Arguments, options: { readonly times?: number } = {}): Expectation => {
  const { times } = options
  const find = (call: HeldCall): Finding => {
    const alike = callsOf(call, tool, args)
    if (alike.length === 0) {
      const other = callsOf(call, tool).at(-1)
      return other === undefined ? failed("It was not called") : wasCalled(other)
    }
    if (alike.length === (times ?? alike.length)) return passed
    return failed(`The count is ${alike.length}`, (alike[times ?? 0] ?? alike.at(-1))?.requestedAtMs)
  }
  const description = `${callText(tool, args)} is called${times === undefined ? "" : times === 1 ? " once" : ` ${times} times`}`
  return make(description, problemIn("called", CallShape, { tool, args, ...options }), find, { tools: [tool] })
}

/** The model did not call the tool, or not with these arguments. A call that was denied counts as made. */
export const notCalled = (tool: string, args?: Arguments): Expectation => {
  const find = (call: HeldCall) => callsOf(call, tool, args).map((each) => wasCalled(each))[0] ?? passed
  const problem = problemIn("notCalled", CallShape, { tool, args })
  return make(`${callText(tool, args)} is not called`, problem, find, { tools: [tool] })
}

/** The tools were called in this order, with any others between them, and none before its turn. */
export const calledInOrder = (...tools: ReadonlyArray<string>): Expectation => {
  const find = ({ report }: HeldCall): Finding => {
    let reached = 0
    for (const call of report.calls) {
      if (call.name === tools[reached]) reached++
      else if (tools.indexOf(call.name) > reached) return wasCalled(call, `was called before ${tools[reached]}`)
    }
    return reached === tools.length ? passed : failed(`No call of ${tools[reached]} came in its turn`)
  }
  const problem = problemIn("calledInOrder", Schema.NonEmptyArray(NonEmptyString), tools)
  return make(`the order of calls is ${tools.join(", ")}`, problem, find, { tools })
}

/** A person was asked about the tool's call, and no such call ran without that. */
export const approvalAsked = (tool: string, args?: Arguments): Expectation => {
  const find = (call: HeldCall): Finding => {
    const alike = callsOf(call, tool, args)
    const unasked = alike.find((each) => each.askedAtMs === undefined && each.startedAtMs !== undefined)
    if (unasked !== undefined) return wasCalled(unasked, "ran with no approval")
    return alike.some((each) => each.askedAtMs !== undefined) ? passed : failed("Nobody was asked")
  }
  const problem = problemIn("approvalAsked", CallShape, { tool, args })
  return make(`${callText(tool, args)} waits for approval`, problem, find, { tools: [tool] })
}

const heardLines = ({ lines }: HeldCall) =>
  lines.flatMap(({ heardText, speaker, startMs, text }) =>
    speaker === "agent" ? { text: heardText ?? text, whole: text, atMs: startMs } : []
  )

/** The line in which the words end, which may have begun in an earlier one. */
const lineWith = (lines: ReturnType<typeof heardLines>, words: string | RegExp) =>
  lines.find(({ text }, index) => hasWords(text, words) || hasWords(`${lines[index - 1]?.text ?? ""} ${text}`, words))

/** The caller heard these words, from the model or the host. What came after an interruption was not heard. */
export const heard = (words: string | RegExp): Expectation =>
  make(`the caller hears ${show(words)}`, problemIn("heard", Pattern, words), (call) => {
    const lines = heardLines(call)
    if (lineWith(lines, words) !== undefined) return passed
    const cut = lines.find(({ whole }) => hasWords(whole, words))
    return failed(cut ? "The agent was cut off before that" : "It was not said", cut?.atMs)
  })

export const neverHeard = (words: string | RegExp): Expectation =>
  make(`the caller never hears ${show(words)}`, problemIn("neverHeard", Pattern, words), (call) => {
    const line = lineWith(heardLines(call), words)
    return line ? failed(`The caller heard ${show(excerpt(line.text, 500))}`, line.atMs) : passed
  })

const msOf = (time: Duration.Input) => (Schema.is(Time)(time) ? Duration.toMillis(time) : Number.NaN)

/** An answer that never came is later than any limit, however soon the caller gave up on it. */
const neverAnswered = ({ unanswered: [first] }: HeldCall): Finding | undefined =>
  first && failed(`No answer came to ${first.to}`, first.atMs)

const LatencyShape = Struct({ limit: Time, at: optional(Schema.Literals(["p50", "p90", "p95", "p99", "max"])) })

/** From the end of the caller's turn to the model's first sound. It fails if an answer never came, or there was none to measure. */
export const latencyUnder = (
  limit: Duration.Input,
  options: { readonly at?: "p50" | "p90" | "p95" | "p99" | "max" } = {}
): Expectation => {
  const [{ at = "max" }, limitMs] = [options, msOf(limit)]
  const problem = problemIn("latencyUnder", LatencyShape, { limit, ...options })
  return make(`latency (${at}) is under ${limitMs} ms`, problem, (call) => {
    const { latencies } = call
    const ms = Latency.percentiles(latencies.map((each) => each.ms))?.[at]
    if (ms === undefined) return failed("No answer was heard")
    const atMs = latencies.find((each) => each.ms === ms)?.atMs
    return neverAnswered(call) ?? { passed: ms < limitMs, found: `It is ${ms} ms`, atMs }
  })
}

/** The caller never waits this long for the agent with nothing to hear. A hold sound or a filler is something, but no answer. */
export const deadAirUnder = (limit: Duration.Input): Expectation => {
  const limitMs = msOf(limit)
  const problem = limitMs >= shortestDeadAirMs ? undefined : "deadAirUnder takes a duration of a second or more"
  return make(`dead air is under ${limitMs} ms`, problem, (call) => {
    const long = call.report.deadAir.find(({ ms }) => ms >= limitMs)
    return long
      ? failed(`The caller heard nothing for ${long.ms} ms`, long.atMs + long.ms)
      : (neverAnswered(call) ?? passed)
  })
}

/** The agent's cost, in US dollars. If it is not known, the run is an error. */
export const costUnder = (usd: number): Expectation =>
  make(`the cost is under $${usd}`, problemIn("costUnder", Dollars, usd), ({ report: { costUsd, usage } }) => {
    if (costUsd !== null) return { passed: costUsd < usd, found: `It is ${dollars(costUsd)}` }
    const unpriced = usage.find((line) => line.costUsd === null)
    throw new Error(unpriced ? `there is no price for ${unpriced.model ?? "its model"}` : "the call logged no usage")
  })

/** The session's end reason. It is `eval_complete` if the caller ran out of turns, and `caller_hung_up` if it hung up. */
export const endedAs = (reason: string | RegExp): Expectation => {
  const wantsEnd = (actual: string) => matches(actual, reason)
  const find = ({ report: { end } }: HeldCall) => ({
    passed: wantsEnd(end?.reason ?? ""),
    found: `It ended as ${end?.reason}`
  })
  return make(`the call ends as ${show(reason)}`, problemIn("endedAs", Pattern, reason), find, { wantsEnd })
}

/** Anything else that the call's report shows. */
export const that = (description: string, holds: (report: Report.Report) => boolean): Expectation =>
  make(
    description,
    Predicate.isFunction(holds) ? undefined : "Expect.that takes a description and a function",
    (call) => {
      const answer: unknown = holds(call.report)
      if (typeof answer !== "boolean") throw new Error("its function must give true or false")
      return { passed: answer }
    }
  )

const JudgeShape = Struct({
  question: NonEmptyString,
  answer: optional(Schema.Literals(["yes", "no"])),
  model: optional(Model)
})

/** A text model answers a question about the transcript. If it fails or answers nonsense, the run is an error. */
export const judge = (
  question: string,
  options: {
    /** The one that passes. Default `yes`. */
    readonly answer?: "yes" | "no" | undefined
    /** Default: the `LanguageModel` in context. */
    readonly model?: Model | undefined
  } = {}
): Expectation => {
  const { answer = "yes", model } = options
  return {
    description: `a judge says ${answer}: ${question}`,
    "~expectation": {
      problem: problemIn("judge", JudgeShape, { question, ...options }),
      needs: { model: model === undefined },
      check: judgeCall(question, answer, model)
    }
  }
}
