import type { Messages } from "effect-duplex/history"
import type { Survey } from "./survey.ts"

/** One utterance or tool call or, in an export, the start or end of a pause in the recording. Where the log does not tell when speech ended, that is estimated from its length. */
export interface Line {
  readonly speaker: "caller" | "agent" | "tool" | "recording"
  /** Set if the host spoke in the agent's place. */
  readonly by?: "host"
  readonly startMs: number
  readonly endMs: number
  readonly text: string
  /** Set if the speech was cut off: an estimate of what was heard of `text`. */
  readonly heardText?: string | undefined
}

const msPerCharacter = 60

/** `hh:mm:ss.mmm` */
export const clock = (ms: number): string =>
  `${String(Math.floor(ms / 3_600_000)).padStart(2, "0")}${new Date(ms % 3_600_000).toISOString().slice(13, 23)}`

/** How a call ended or, if it started a task, how that did. */
export const outcomeText = ({ call, task }: Messages.ToolMessage): string => {
  const { error, result, status } = task ?? call
  return status === "completed" ? JSON.stringify(result ?? null) : error === undefined ? status : `${status}: ${error}`
}

export const toolText = (message: Messages.ToolMessage): string =>
  `${message.call.name} ${JSON.stringify(message.call.arguments)} -> ${outcomeText(message)}`

/** A session refuses blank text, so this is sent where a redaction left none. */
export const erased = "[redacted]"

export const linesOf = ({ agentSpans, callerSpans, report }: Survey): ReadonlyArray<Line> =>
  report.messages.map((message): Line => {
    if (message.role === "tool") {
      const endMs = (message.task ?? message.call).settledAtMs ?? report.durationMs
      return { speaker: "tool", startMs: message.atMs, endMs, text: toolText(message) }
    }
    const isAgent = message.role === "assistant"
    const heardText = isAgent ? message.interrupted?.heardText : undefined
    const span = message.streamId === undefined ? undefined : (isAgent ? agentSpans : callerSpans).get(message.streamId)
    const startMs = Math.round(span?.atMs ?? message.atMs)
    const sounded = isAgent ? undefined : report.callerSpeech.find(({ atMs }) => atMs === message.atMs)
    const isTimed = span !== undefined && (isAgent || span.endMs > span.atMs)
    const endMs = isTimed
      ? Math.round(span.endMs)
      : (sounded?.endMs ?? startMs + Math.max(1000, (heardText ?? message.text).length * msPerCharacter))
    const by = isAgent && message.by !== undefined && { by: message.by }
    return { speaker: isAgent ? "agent" : "caller", ...by, startMs, endMs, text: message.text, heardText }
  })

/** `linesOf`, with the pauses of the recording in their places. */
export const transcriptOf = (survey: Survey): ReadonlyArray<Line> => {
  const lines = [...linesOf(survey)]
  for (const { atMs, text, type } of survey.report.milestones) {
    if (!type.startsWith("recording.")) continue
    const place = lines.findLastIndex(({ startMs }) => startMs <= atMs) + 1
    lines.splice(place, 0, { speaker: "recording", startMs: atMs, endMs: atMs + text.length * msPerCharacter, text })
  }
  return lines
}
