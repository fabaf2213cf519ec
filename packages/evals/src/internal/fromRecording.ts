/**
 * Generates the source code of an eval that repeats a recorded call.
 */
import { Effect, Predicate, Struct } from "effect"
import type { Messages } from "effect-duplex/history"
import type { Recording } from "effect-duplex/replay"
import type { Survey } from "#replay/survey"
import { invalid } from "./errors.ts"
import { show } from "./matching.ts"
import { readTurns, type RecordedTurn } from "./recordedTurns.ts"
import type { StandIn } from "./standIns.ts"

const defined = (fields: object) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined))

const list = (items: ReadonlyArray<string>, depth: number) =>
  `[\n${items.map((item) => `${"  ".repeat(depth + 1)}${item}`).join(",\n")}\n${"  ".repeat(depth)}]`

/** A length of time to the nearest tenth of a second, in milliseconds. */
const rounded = (ms: number) => 100 * Math.round(ms / 100)

const turnOf = ({ interruptAfterMs, text, type }: RecordedTurn) => {
  const interruptAfter = interruptAfterMs === undefined ? undefined : `${rounded(interruptAfterMs)} millis`
  if (type === "keys") return defined({ press: text.slice(0, 64), interruptAfter })
  return interruptAfter === undefined ? text : { type: text, interruptAfter }
}

const standInOf = ({ call, task }: Messages.ToolMessage, { handoffs }: Survey) => {
  const { error, result, settledAtMs = 0, startedAtMs = settledAtMs, status } = task ?? call
  const handOff = handoffs.get(call.callId)
  return defined({
    tool: call.name,
    ...(status === "completed" ? { result } : { error: error ?? "It had not finished when the call ended" }),
    takesMs: rounded(Math.max(0, settledAtMs - startedAtMs)) || undefined,
    inBackground: task && true,
    handOff: handOff && defined(Struct.pick(handOff, ["agent", "instructions", "tools"]))
  } satisfies StandIn)
}

/** A log does not tell which of a call's arguments a redaction changed, so none of them is expected. */
const expectationOf = ({ call }: Messages.ToolMessage, { redactedCalls }: Survey) =>
  redactedCalls.has(call.callId) || !Predicate.isObject(call.arguments)
    ? `Expect.called(${show(call.name)})`
    : `Expect.called(${show(call.name)}, ${show(call.arguments)})`

export const warning = "holds a caller's words. Look it over before you share or commit it: erasing the call leaves it."

export const sourceOfEval = Effect.fnUntraced(function* <E>(recording: Recording<E>) {
  const { isGreeted, survey, turns } = yield* readTurns(recording, false)
  const { report, started } = survey
  const { activeTools, instructions, sessionId, tools } = started
  if (turns.length === 0) return yield* invalid(`The caller of ${sessionId} says nothing, so there is no eval to write`)

  const worded = turns.filter(({ text }) => text.trim() !== "")
  // Sound with no words is noise if the model gave words for other speech. If it gave none, only the recording has them.
  const needsSound = turns.some(({ type }) => type === "speech") && !worded.some(({ type }) => type === "speech")
  const inOwnVoice = `Caller.recording(${show(sessionId)})`
  const typed = worded.map((turn) => show(turnOf(turn)))
  const caller = needsSound ? inOwnVoice : `Caller.turns(${list(typed, 1)})`

  const made = report.messages.filter((message) => message.role === "tool")
  const known = made.filter(({ call }) => tools.some(({ name }) => name === call.name))
  const order = [...new Set(known.map(({ call }) => call.name))]
  const asked = known.filter(({ call }) => call.askedAtMs !== undefined)
  const expectations = [
    ...new Set(known.map((message) => expectationOf(message, survey))),
    ...(order.length > 1 ? [`Expect.calledInOrder(${order.map(show).join(", ")})`] : []),
    ...(order.length > 0 ? [] : tools.map(({ name }) => `Expect.notCalled(${show(name)})`)),
    ...(tools.length > 0 ? [] : ["Expect.heard(/\\S/)"])
  ]
  const standIns = known
    .filter(({ call }) => call.status !== "denied")
    .map((message) => show(standInOf(message, survey)))
  const phone = started.metadata?.phone !== undefined
  const settings = defined({
    phone: phone || undefined,
    greeting: (isGreeted && !phone) || undefined,
    approve: asked.length > 0 && asked.every(({ call }) => call.status === "denied") ? false : undefined,
    maxTurns: turns.length > 50 ? turns.length : undefined,
    timeout: report.durationMs > 240_000 ? `${Math.ceil(report.durationMs / 24_000)} minutes` : undefined
  })
  const agent = Object.entries(defined({ instructions, activeTools })).map(
    ([key, value]) => `    ${key}: ${show(value)},`
  )

  return [
    `// This file ${warning}`,
    `import { Caller, Eval, Expect } from ${show("effect-duplex/evals")}`,
    "",
    `export default Eval.make(${show(`call ${sessionId}`)}, {`,
    ...(needsSound ? [] : [`  // For the caller's own voice, while the log is kept: ${inOwnVoice}`]),
    `  caller: ${caller},`,
    `  expect: ${list(expectations, 1)},`,
    ...Object.entries(settings).map(([key, value]) => `  ${key}: ${show(value)},`),
    ...(standIns.length === 0
      ? []
      : ["  // What the tools answer, without --live-tools.", `  standIns: ${list(standIns, 1)},`]),
    "  // It is used without --agent.",
    "  recordedAgent: {",
    ...agent,
    `    tools: ${tools.length === 0 ? "[]" : list(tools.map(show), 2)}`,
    "  }",
    "})",
    ""
  ].join("\n")
})
