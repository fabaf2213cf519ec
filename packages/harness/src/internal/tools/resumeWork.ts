import { Duration, Effect, Struct } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import { Call, type Tool } from "../../Tool.ts"
import type { Toolbox } from "./runCall.ts"
import { Journal } from "../journal/Journal.ts"
import { outcomeUnknown, type Past } from "../past.ts"
import { Setup } from "../setup.ts"
import { TaskSupervisor } from "./TaskSupervisor.ts"
import { ToolRuntime } from "./ToolRuntime.ts"
import { CodedFailure } from "./hostCode.ts"

const envelope = [
  "id",
  "sessionId",
  "sequence",
  "recordedAtMs",
  "sessionTimeMs",
  "correlationId",
  "causationId"
] as const

/** A task's work is not in the log. Its tool is safe to repeat, so the handler is run to get the work again. */
const workOf = Effect.fnUntraced(function* (tool: Tool, call: ToolCall, taskId: string, taskTimeout: number) {
  let started: Parameters<Call["Service"]["~startTask"]> | undefined
  const startTask: Call["Service"]["~startTask"] = (...given) => Effect.sync(() => ((started = given), taskId))
  yield* Effect.flatMap(tool["~prepare"](structuredClone(call.arguments)), ({ work }) => work).pipe(
    Effect.scoped,
    Effect.updateService(Call, (real) => ({ ...real, "~startTask": startTask, progress: () => Effect.void }))
  )
  if (started === undefined) {
    return yield* new CodedFailure({ code: outcomeUnknown.code, message: outcomeUnknown.error })
  }
  const duration = Duration.toMillis(started[1]?.timeout ?? taskTimeout)
  const late = new CodedFailure({
    code: "timeout",
    message: `It was stopped after ${duration} ms. It may or may not have had its effect.`
  })
  return yield* Effect.timeoutOrElse(started[0], { duration, orElse: () => late })
})

/** Takes up the calls and tasks that a resumed log leaves unfinished. Only what never started, or is repeatable, runs. */
export const recover = Effect.fnUntraced(function* (past: Past, toolbox: Toolbox) {
  const { bounds } = yield* Setup
  const journal = yield* Journal
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor
  const repeatable = (call: ToolCall) =>
    toolbox.tools.find((tool) => tool.name === call.name && tool.repeatable && !past.redactedCalls.has(call.callId))

  const recoverTasks = Effect.gen(function* () {
    for (const [taskId, task] of past.tasks) {
      const { call, last } = task
      if (last.type === "task.completed" || last.type === "task.failed" || last.type === "task.cancelled") {
        yield* tasks.announce(call, Struct.omit(last, envelope) as typeof last, last)
        continue
      }
      const ids = { taskId, callId: call.callId }
      const asked = past.calls.get(call.callId)?.last
      const tool = asked === undefined || asked.type === "tool.completed" ? repeatable(call) : undefined
      if (tool !== undefined) {
        tasks.adopt(task, taskId, workOf(tool, call, taskId, bounds.taskTimeout))
        // One whose call is still to be delivered is started by that.
        if (asked === undefined) yield* tasks.activate(call, taskId, new Set([taskId]), last)
        continue
      }
      const news =
        last.type === "task.started"
          ? { type: "task.failed" as const, ...ids, ...outcomeUnknown }
          : { type: "task.cancelled" as const, ...ids, reason: "the server stopped before it started" }
      const record = journal.record(news, { correlationId: call.callId, causationId: last.id })
      if (asked === undefined) yield* tasks.announce(call, news, record)
    }
  })
  // Tasks see the services of whoever resumed the session, and none of its own parts.
  yield* Effect.setContext(recoverTasks, toolbox.services)

  for (const unfinished of past.calls.values()) {
    const { call, last } = unfinished
    if (last.type === "tool.completed" || last.type === "tool.failed" || last.type === "tool.denied") {
      tools.adopt(unfinished, last)
    } else if (
      past.redactedCalls.has(call.callId) &&
      (last.type === "tool.requested" || last.type === "tool.approval_requested")
    ) {
      tools.adopt(unfinished, {
        type: "tool.failed",
        callId: call.callId,
        code: "arguments_redacted",
        error: "Not run: the server stopped, and the arguments were not kept. Call it again."
      })
    } else if (last.type !== "tool.started" || repeatable(call) !== undefined) tools.adopt(unfinished)
    else tools.adopt(unfinished, { type: "tool.failed", callId: call.callId, ...outcomeUnknown })
  }
})
