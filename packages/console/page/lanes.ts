import { gapText } from "#history/gapText"
import type { CallView } from "../src/internal/views.ts"
import { duration } from "./format.ts"

export interface Span {
  readonly kind: string
  readonly lane: number
  readonly startMs: number
  readonly endMs: number
  readonly label: string
}

export const laneNames = ["Speech", "Waiting", "Tools", "Tasks"]

/** What is drawn under the waveforms, and over them. */
export const spansOf = ({ gaps, lengthMs, lines, report }: CallView): ReadonlyArray<Span> => [
  ...report.messages.flatMap((message, index): ReadonlyArray<Span> => {
    const { endMs = 0, startMs = 0 } = lines[index] ?? {}
    if (message.role !== "assistant") return []
    const { generatedMs = 0, heardMs = 0, heardText = message.text } = message.interrupted ?? {}
    const heard = { kind: "heard", lane: 0, startMs, endMs, label: heardText }
    const unheard = {
      kind: "unheard",
      lane: 0,
      startMs: endMs,
      endMs: endMs + generatedMs - heardMs,
      label: `${duration(generatedMs - heardMs)} not heard`
    }
    return [heard, unheard].filter((span) => span.endMs > span.startMs)
  }),
  ...report.latenciesMs.map((ms, index) => {
    const endMs = report.answersAtMs[index] ?? 0
    return { kind: "latency", lane: 1, startMs: endMs - ms, endMs, label: duration(ms) }
  }),
  ...report.deadAir
    .filter(
      ({ atMs }) =>
        !report.answersAtMs.some(
          (answerAtMs, at) => atMs <= answerAtMs && atMs >= answerAtMs - (report.latenciesMs[at] ?? 0) - 100
        )
    )
    .map(({ atMs, ms }) => ({
      kind: "latency failed",
      lane: 1,
      startMs: atMs,
      endMs: atMs + ms,
      label: `${duration(ms)} of dead air`
    })),
  ...report.milestones.flatMap(({ atMs, text, untilMs }) =>
    untilMs === undefined ? [] : { kind: "outage", lane: 0, startMs: atMs, endMs: untilMs, label: text }
  ),
  ...gaps.map((gap) => ({
    kind: `gap ${gap.side}`,
    lane: 0,
    startMs: gap.atMs,
    endMs: gap.untilMs,
    label: gapText(gap)
  })),
  ...report.calls.map(({ name, requestedAtMs, settledAtMs = lengthMs, status }) => ({
    kind: status === "failed" || status === "denied" ? "tool failed" : "tool",
    lane: 2,
    startMs: requestedAtMs,
    endMs: settledAtMs,
    label: name
  })),
  ...report.tasks.map(({ acceptedAtMs, callId, settledAtMs = lengthMs, status }) => ({
    kind: status === "failed" ? "task failed" : "task",
    lane: 3,
    startMs: acceptedAtMs,
    endMs: settledAtMs,
    label: `${report.calls.find((call) => call.callId === callId)?.name ?? "task"}: ${status}`
  })),
  ...report.interruptions.map(({ atMs }) => ({ kind: "cut", lane: 0, startMs: atMs, endMs: atMs, label: "" }))
]
