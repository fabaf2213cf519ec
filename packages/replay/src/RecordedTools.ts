/**
 * Tools that answer from a recording, and so have no side effects.
 */
import { Effect, Equal, type Schema } from "effect"
import { Policy, Task, Tool } from "effect-duplex"
import type { Messages, ToolCalls } from "effect-duplex/history"
import type { RecordingError, SessionError, ToolCall } from "effect-duplex/protocol"
import { describeTools } from "#harness/tools/toolSpecs"
import { CodedFailure } from "#harness/tools/failures"
import { type Recording, survey } from "./internal/survey.ts"

export interface Options {
  /** Today's tools, for the model to be told of. Their handlers never run. Default: those of the recording. */
  readonly tools?: ReadonlyArray<Tool.Tool<unknown>> | undefined
  /** With `realtime`, the default, an answer takes as long as it did. */
  readonly pace?: "realtime" | "instant" | undefined
}

/**
 * The tools and the policy for one run. A call gets the outcome of the recorded call with its id, else of one with the
 * same arguments, else of the next one of that tool. If the tool was never called, the call fails.
 */
export const make = Effect.fnUntraced(function* <E, R>(
  recording: Recording<E, R>,
  options: Options = {}
): Effect.fn.Return<
  { readonly tools: ReadonlyArray<Tool.Tool>; readonly policy: Policy.Policy },
  E | RecordingError | SessionError,
  R
> {
  const { handoffs, quietCalls, report, started } = yield* survey(recording)
  const recorded = report.messages.filter((message) => message.role === "tool")
  const chosen = new Map<string, Messages.ToolMessage | undefined>()
  const used = new Set<Messages.ToolMessage | undefined>()

  const choose = ({ arguments: args, callId, name }: ToolCall) => {
    if (chosen.has(callId)) return chosen.get(callId)
    const ofTool = recorded.filter(({ call }) => call.name === name)
    const alike = ofTool.filter(({ call }) => Equal.equals(call.arguments, args))
    const next = (among: typeof ofTool) => among.find((message) => !used.has(message)) ?? among.at(-1)
    const match = alike.find(({ call }) => call.callId === callId) ?? next(alike) ?? next(ofTool)
    chosen.set(callId, match)
    used.add(match)
    return match
  }

  const redo = Effect.fnUntraced(function* (work: ToolCalls.CallState | ToolCalls.TaskState) {
    const {
      code = work.status,
      error = "It had not finished when the recording ended",
      settledAtMs,
      startedAtMs = settledAtMs
    } = work
    if (work.update !== undefined) yield* Tool.progress(work.update)
    if (options.pace !== "instant") yield* Effect.sleep((settledAtMs ?? 0) - (startedAtMs ?? Infinity))
    if (work.status === "completed") return work.result
    // In a replay, what cancelled it then cancels it again.
    const isReplayed = chosen.get((yield* Tool.Call).callId)?.call.callId === (yield* Tool.Call).callId
    return yield* isReplayed && work.status !== "failed" ? Effect.never : new CodedFailure({ code, message: error })
  })

  const answer = Effect.fnUntraced(function* (name: string, args: Schema.JsonObject) {
    const match = choose({ callId: (yield* Tool.Call).callId, name, arguments: args })
    if (match === undefined) {
      return yield* new CodedFailure({ code: "not_recorded", message: `The recording has no call of ${name}` })
    }
    const handoff = handoffs.get(match.call.callId)
    if (handoff !== undefined) yield* Tool.handOff(handoff)
    const result = yield* redo(match.call)
    if (quietCalls.has(match.call.callId)) return Tool.noReply(result)
    return match.task === undefined ? result : yield* Task.start(redo(match.task))
  })

  const specs = options.tools === undefined ? started.tools : yield* describeTools(options.tools)
  return {
    tools: specs.map((spec) => Tool.fromSpec(spec, (args) => answer(spec.name, args), { checkArguments: false })),
    policy: (call) =>
      Effect.sync(() => {
        const was = choose(call)?.call
        return was?.status === "denied" ? Policy.deny(was.error ?? "") : Policy.allow
      })
  }
})
