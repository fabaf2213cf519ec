import { Duration, Effect } from "effect"
import { Call, Failure as ToolFailure, type Tool } from "../../Tool.ts"
import { Journal } from "../journal/Journal.ts"
import { isLive, type OpenCall, type OpenTask, outcomeUnknown } from "../state/work.ts"
import { type Failure, failure, timedOut } from "./failures.ts"
import { idsOf, TaskSupervisor } from "./TaskSupervisor.ts"
import type { Toolbox } from "./toolbox.ts"
import { ToolRuntime } from "./ToolRuntime.ts"

const failWith = ({ code, error }: Failure) => new ToolFailure({ code, message: error })

const argumentsRedacted = failure(
  "arguments_redacted",
  "Not run: the server stopped, and the arguments were not kept. Call it again."
)

/** A task's work is not in the log. Its tool is safe to repeat, so the handler is run to get the work again. */
const jobOf = Effect.fnUntraced(function* (tool: Tool, { call, taskId }: OpenTask, taskTimeout: number) {
  let started: Parameters<Call["Service"]["~startTask"]> | undefined
  const startTask: Call["Service"]["~startTask"] = (...given) => Effect.sync(() => ((started = given), taskId))
  yield* Effect.flatMap(tool.prepare(structuredClone(call.arguments)), ({ work }) => work).pipe(
    Effect.scoped,
    Effect.updateService(Call, (real) => ({ ...real, "~startTask": startTask, progress: () => Effect.void }))
  )
  if (started === undefined) return yield* failWith(outcomeUnknown)
  const duration = Duration.toMillis(started[1]?.timeout ?? taskTimeout)
  return yield* Effect.timeoutOrElse(started[0], { duration, orElse: () => failWith(timedOut(duration)) })
})

/** Takes up the calls and tasks that a resumed log leaves unfinished. Only what never started, or is repeatable, runs. */
export const resumeWork = Effect.fnUntraced(function* (toolbox: Toolbox) {
  const { work } = (yield* Journal).state
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor
  const repeatable = ({ call, isRedacted }: OpenCall | OpenTask) =>
    isRedacted ? undefined : toolbox.tools.find((tool) => tool.name === call.name && tool.repeatable)

  for (const task of work.tasks.values()) {
    const open = work.calls.get(task.call.callId)
    const tool = open === undefined || open.outcome?.type === "tool.completed" ? repeatable(task) : undefined
    if (!isLive(task)) tasks.adopt(task)
    else if (tool !== undefined) tasks.adopt(task, jobOf(tool, task, toolbox.bounds.taskTimeout))
    else if (task.last.type === "task.started") {
      tasks.settle(task, { type: "task.failed", ...idsOf(task), ...outcomeUnknown })
    } else tasks.cancel(task, "the server stopped before it started")
  }

  const reasonNotToRun = (open: OpenCall) => {
    if (open.last.type === "tool.started") return repeatable(open) === undefined ? outcomeUnknown : undefined
    const isUnstarted = open.last.type === "tool.requested" || open.last.type === "tool.approval_requested"
    return isUnstarted && open.isRedacted ? argumentsRedacted : undefined
  }
  for (const open of work.calls.values()) {
    const reason = reasonNotToRun(open)
    tools.adopt(open, reason && { type: "tool.failed", callId: open.call.callId, ...reason })
  }
})
