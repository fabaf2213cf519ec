/**
 * Events and reports as lines of text.
 */
import { Effect, Stream } from "effect"
import type { Note, Session } from "effect-duplex"
import type { Messages, Report, ToolCalls } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import { makePassages, type Passage } from "#history/fragments"
import { gapText } from "#history/gapText"
import { milestoneOf } from "#history/milestones"
import { isHoldStream } from "#protocol/hostStreams"
import { cutUtf8 } from "#common/text"
import { dollars, latencyText } from "#replay/sideBySide"
import { note } from "./terminal.ts"

export const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`

export const brief = (value: unknown) => {
  const text = JSON.stringify(value)
  return text.length > 200 ? `${cutUtf8(text, 200)}…` : text
}

const line = (atMs: number, who: string, text: string) => `${seconds(atMs).padStart(8)}  ${who.padEnd(6)}  ${text}`

const clause = (lead: string, text: string | undefined) => (text === undefined ? "" : `${lead}${text}`)

const speaker = (role: "user" | "assistant") => (role === "user" ? "caller" : "agent")

const happening = (event: SessionEvent): readonly [who: string, text: string] | undefined => {
  switch (event.type) {
    case "transcript":
      return event.text === "" ? undefined : [speaker(event.role), event.text]
    case "message.input":
      return ["caller", event.text]
    case "host.speech_started":
      return ["host", event.text ?? (isHoldStream(event.streamId) ? "(a hold sound)" : "(a clip)")]
    case "audio.interrupted":
      return isHoldStream(event.streamId) ? undefined : ["", "(the caller talks over the agent, who stops)"]
    case "tool.approval_requested":
      return ["tool", "waits for approval"]
    case "backend.tool":
      return event.phase === "started" ? ["tool", `${event.name ?? event.toolId}, run by the vendor`] : undefined
    case "tool.requested":
      return ["tool", `${event.call.name} ${brief(event.call.arguments)}`]
    case "tool.completed":
      return event.outcome.type === "completed" ? ["tool", `-> ${brief(event.outcome.result)}`] : undefined
    case "tool.failed":
      return ["tool", `failed: ${event.error}`]
    case "tool.denied":
      return ["tool", `denied: ${event.reason}`]
    case "task.started":
      return ["task", `${event.taskId} runs in the background`]
    case "task.progress":
      return ["task", `${event.taskId} ${brief(event.update)}`]
    case "task.completed":
      return ["task", `${event.taskId} -> ${brief(event.result)}`]
    case "task.failed":
      return ["task", `${event.taskId} failed: ${event.error}`]
    case "provider.error":
      // One that ends the call is the command's last line.
      return event.recoverable ? ["error", event.message] : undefined
    default: {
      const milestone = milestoneOf(event)
      return milestone && ["", `(${milestone.text})`]
    }
  }
}

/** A transcript that grows with the call. Timed fragments show as whole passages, once the speaker has paused. */
const liveLines = <E, R>(events: Stream.Stream<SessionEvent, E, R>): Stream.Stream<string, E, R> =>
  Stream.suspend(() => {
    const passages = makePassages()
    /** How much of each open passage has been shown. */
    const unshown = new Map<Passage, number>()
    return Stream.flatMap(events, (event) => {
      const now = event.sessionTimeMs
      const found = happening(event)
      const lines: Array<string> = []
      if (event.type === "transcript.fragment") {
        const passage = passages.add(event, now)
        if (!unshown.has(passage)) unshown.set(passage, passage.text.length - event.text.length)
      } else if (event.type === "provider.closed") passages.close()
      for (const [passage, from] of unshown) {
        // What the caller asked for comes before the call that it led to.
        const ledToCall = event.type === "tool.requested" && passage.role === "user"
        if (passages.open(passage.role, now) === passage && !ledToCall) continue
        unshown.delete(passage)
        lines.push(line(passage.atMs, speaker(passage.role), passage.text.slice(from).trim()))
      }
      return Stream.fromArray(found === undefined ? lines : [...lines, line(now, ...found)])
    })
  })

/** Shows a session's transcript on stderr until it ends. */
export const showLive = (session: Session.Session) =>
  Effect.ignore(Stream.runForEach(liveLines(session.events()), note))

const outcome = (work: ToolCalls.CallState | ToolCalls.TaskState) => {
  const took =
    work.startedAtMs !== undefined && work.settledAtMs !== undefined
      ? ` in ${work.settledAtMs - work.startedAtMs} ms`
      : ""
  const detail = work.error ?? (work.result === undefined ? undefined : brief(work.result))
  return `${work.status}${took}${clause(": ", detail)}`
}

const messageLines = (message: Messages.Message): ReadonlyArray<string> => {
  const more = (text: string) => `${" ".repeat(18)}${text}`
  if (message.role === "tool") {
    const { call, task } = message
    const result = task === undefined ? outcome(call) : `${task.taskId} ${outcome(task)}`
    return [
      line(message.atMs, "tool", `${call.name} ${brief(call.arguments)}`),
      more(result),
      ...(call.askedAtMs === undefined ? [] : [more("a person was asked")]),
      ...(call.repeats === undefined ? [] : [more(`a repeat of ${call.repeats}`)])
    ]
  }
  if (message.role === "user") return [line(message.atMs, "caller", message.text)]
  const who = message.by ?? "agent"
  if (message.interrupted === undefined) return [line(message.atMs, who, message.text)]
  const { generatedMs, heardMs, heardText } = message.interrupted
  const unheard = message.text.slice(heardText.length).trim()
  return [
    line(message.atMs, who, `${heardText} [cut off]`.trimStart()),
    more(`heard ${seconds(heardMs)} of ${seconds(generatedMs)}; not heard: ${unheard}`)
  ]
}

const usageText = ({ model, seconds: billed, source, textItems = 0, tokens: t, totalTokens }: Report.UsageLine) => {
  const cached = t.cachedText + t.cachedAudio
  const input = `${t.inputText + t.inputAudio + cached} in${cached > 0 ? ` of which ${cached} cached` : ""}`
  const amounts = [
    totalTokens > 0 && `${totalTokens} tokens (${input}, ${t.outputText + t.outputAudio} out)`,
    billed > 0 && `${Number(billed.toFixed(3))} s billed`,
    textItems > 0 && `${textItems} text item${textItems === 1 ? "" : "s"}`
  ]
  return `${amounts.filter(Boolean).join(", ") || "nothing"} for ${source}${clause(" on ", model)}`
}

const noteText = ({ attempts, dueAtMs, error, name, value }: Note) => {
  if (dueAtMs === undefined) return `${name}: ${error ?? (value === undefined ? "done" : JSON.stringify(value))}`
  return `${name}: not done after ${attempts} ${attempts === 1 ? "try" : "tries"}${clause(": ", error)}`
}

export const gapLine = (gap: Report.Gap) => `from ${seconds(gap.atMs)} to ${seconds(gap.untilMs)}, ${gapText(gap)}`

export const reportLines = (
  report: Report.Report & { readonly notes?: ReadonlyArray<Note> },
  log: string
): ReadonlyArray<string> => {
  const { audio, end } = report
  const ending = end === undefined ? "not yet, or its process died" : `${end.reason}, by the ${end.by}`
  const sent = `${seconds(audio.inputMs)} from the caller, ${seconds(audio.outputMs)} from the agent`
  const field = (name: string, text: string) => `${name.padEnd(15)}${text}`
  return [
    field("Session", report.sessionId),
    field("Provider", `${report.provider}${clause(", model ", report.model)}`),
    field("Started", new Date(report.startedAtMs).toJSON() ?? "unknown"),
    field("Ended", `${ending}, after ${seconds(report.durationMs)}`),
    ...(report.metadata === undefined ? [] : [field("Metadata", JSON.stringify(report.metadata))]),
    "",
    ...(report.messages.length > 0 ? [...report.messages.flatMap(messageLines), ""] : []),
    field("Audio", `${sent}, of which ${seconds(audio.heardMs)} was heard`),
    ...(report.gaps ?? []).map((gap) => field("Gap", gapLine(gap))),
    field("Interruptions", `${report.interruptions.length}, with ${seconds(report.overlapMs)} of overlap`),
    field("Latency", latencyText(report.latency)),
    ...report.deadAir
      .filter(({ ms }) => ms >= 3000)
      .map(({ atMs, ms }) => field("Dead air", `at ${seconds(atMs)}, for ${seconds(ms)}`)),
    ...(report.stages ?? []).map(({ count, max, model, p50, stage }) =>
      field(
        "Stage",
        `${stage}${model === undefined ? "" : ` (${model})`}: ${p50} ms at the median of ${count}, ${max} ms at most`
      )
    ),
    field("Tools", `calls: ${report.calls.length}, background tasks: ${report.tasks.length}`),
    ...report.usage.map((usage) => field("Usage", usageText(usage))),
    field("Cost", dollars(report.costUsd)),
    ...report.milestones.map(({ atMs, text }) => field("Note", `at ${seconds(atMs)}, ${text}`)),
    ...(report.redactedRecords > 0 ? [field("Redacted", `${report.redactedRecords} records`)] : []),
    ...report.errors.map(({ atMs, code, message, type }) =>
      field("Error", `at ${seconds(atMs)}, ${code ?? type}: ${message}`)
    ),
    ...(report.notes ?? []).map((each) => field("After the call", noteText(each))),
    field("Log", log)
  ]
}
