import { Effect, Equal, type Schema } from "effect"
import { Policy, Task, Tool } from "effect-duplex"
import type { Messages, ToolCalls } from "effect-duplex/history"
import type { ToolCall } from "effect-duplex/protocol"
import type { Survey } from "./survey.ts"

/** Tools that are described as `today`'s are, or else as the recording's, and answer from the recording. */
export const recordedTools = (
  { handoffs, quietCalls, report, started }: Survey,
  today: ReadonlyArray<Tool.Tool<unknown>> | undefined,
  pace?: "realtime" | "instant"
): { readonly tools: ReadonlyArray<Tool.Tool>; readonly policy: Policy.Policy } => {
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
    if (pace !== "instant") yield* Effect.sleep((settledAtMs ?? 0) - (startedAtMs ?? Infinity))
    if (work.status === "completed") return work.result
    // In a replay, what cancelled it then cancels it again.
    const isReplayed = chosen.get((yield* Tool.Call).callId)?.call.callId === (yield* Tool.Call).callId
    return yield* isReplayed && work.status !== "failed" ? Effect.never : new Tool.Failure({ code, message: error })
  })

  const answer = Effect.fnUntraced(function* (name: string, args: Schema.JsonObject) {
    const match = choose({ callId: (yield* Tool.Call).callId, name, arguments: args })
    if (match === undefined) {
      return yield* new Tool.Failure({ code: "not_recorded", message: `The recording has no call of ${name}` })
    }
    const handoff = handoffs.get(match.call.callId)
    if (handoff !== undefined) yield* Tool.handOff(handoff)
    const result = yield* redo(match.call)
    if (quietCalls.has(match.call.callId)) return Tool.noReply(result)
    return match.task === undefined ? result : yield* Task.start(redo(match.task))
  })

  const specs =
    today?.map(({ description, jsonSchema, name }) => ({ name, description, parameters: jsonSchema() })) ??
    started.tools
  return {
    tools: specs.map((spec) => Tool.fromSpec(spec, (args) => answer(spec.name, args), { checkArguments: false })),
    policy: (call) =>
      Effect.sync(() => {
        const was = choose(call)?.call
        return was?.status === "denied" ? Policy.deny(was.error ?? "") : Policy.allow
      })
  }
}
