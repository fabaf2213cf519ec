import type { SessionEvent } from "effect-duplex/protocol"
import { isAudible } from "#history/audible"
import { isHostStream } from "#protocol/hostStreams"

/** A time from which the caller waited for the agent, and got no answer at all. */
export interface Unanswered {
  readonly atMs: number
  readonly to: "the caller" | "a tool's result" | "a request to speak"
}

/** A turn of the caller's, or the opening before their first, and what they made of the wait that followed it. */
export interface Wait {
  readonly fromMs: number
  /** Whether the agent had finished, so that the caller neither cut in nor lost the call. */
  ranOut: boolean
  /** When the caller stopped speaking, if nothing played after that. The model may not have noticed the speech. */
  spokeUntilMs?: number
}

/** Reads a log for what calls for an answer, and for the answers. */
export const makeUnanswered = () => {
  const marks: Array<Unanswered | { readonly atMs: number; readonly to?: undefined }> = []
  let isTextOnly = false

  const answered = (atMs: number) => marks.push({ atMs })

  return {
    add(event: SessionEvent): unknown {
      const atMs = event.sessionTimeMs
      switch (event.type) {
        case "session.started":
          return (isTextOnly = event.outputModalities?.includes("audio") === false)
        case "audio.output":
          return isAudible(event.chunk) && !isHostStream(event.chunk.streamId) && answered(atMs)
        case "transcript":
        case "transcript.fragment":
          return isTextOnly && event.role === "assistant" && answered(atMs)
        case "message.input":
          return marks.push({ atMs, to: "the caller" })
        case "assistant.turn.requested":
          return marks.push({ atMs, to: "a request to speak" })
        case "tool.completed":
          if (event.noReply === true) return answered(atMs)
          return event.outcome.type === "completed" && marks.push({ atMs, to: "a tool's result" })
        case "tool.failed":
        case "tool.denied":
          return marks.push({ atMs, to: "a tool's result" })
        default:
          return undefined
      }
    },

    /** For each wait that ran out, the first thing in it that no answer followed. */
    after: (waits: ReadonlyArray<Wait>): ReadonlyArray<Unanswered> =>
      waits.flatMap(({ fromMs, ranOut, spokeUntilMs }, index) => {
        if (!ranOut) return []
        const during = marks.filter(({ atMs }) => atMs >= fromMs && atMs < (waits[index + 1]?.fromMs ?? Infinity))
        const lastAnswer = during.findLastIndex(({ to }) => to === undefined)
        if (spokeUntilMs !== undefined && lastAnswer < 0) return [{ atMs: spokeUntilMs, to: "the caller" as const }]
        return during.slice(lastAnswer + 1, lastAnswer + 2).filter((mark) => mark.to !== undefined)
      })
  }
}
