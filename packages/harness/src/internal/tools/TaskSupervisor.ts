import { Context, Deferred, Effect, Result, type Scope, Struct } from "effect"
import type { EventBody, SessionEvent, ToolCall } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import type * as Task from "../../Task.ts"
import type { Call } from "../../Tool.ts"
import { checkDuration, invalid, overLimit } from "#protocol/checks"
import { Journal } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { isLive, numberIn, type OpenCall, type OpenTask } from "../state/work.ts"
import { notRecorded, resultOf } from "./failures.ts"
import { makeWorkers, updateOf } from "./hostCode.ts"
import { tellStatus } from "./tellStatus.ts"
import { after, makeFibers, type Toolbox } from "./toolbox.ts"

type Terminal = EventBody<"task.completed" | "task.failed" | "task.cancelled">
type News = Terminal | EventBody<"task.progress">
type Job = Effect.Effect<unknown, unknown, Call | Scope.Scope>

export const idsOf = ({ call, taskId }: Pick<OpenTask, "call" | "taskId">) => ({ taskId, callId: call.callId })

const envelope = [
  "id",
  "sessionId",
  "sequence",
  "recordedAtMs",
  "sessionTimeMs",
  "correlationId",
  "causationId"
] as const

const make = Effect.fnUntraced(function* (toolbox: Toolbox) {
  const { bounds } = toolbox
  const journal = yield* Journal
  const link = yield* ProviderLink
  const { work } = journal.state
  const fibers = yield* makeFibers(toolbox)
  const workers = makeWorkers()
  /** What the accepted tasks are to do, which the log cannot hold. */
  const jobs = new Map<string, { readonly job: Job; readonly timeoutMs: number }>()
  /** By context id, what to call if the vendor rejects the context that carried a task's progress or outcome. */
  const unconfirmed = new Recent<string, (error: string) => void>(256)
  let isStopped = false

  const undelivered =
    (task: Pick<OpenTask, "call" | "taskId">, phase: "progress" | "terminal", causationId: string) =>
    (error: string) => {
      const links = { correlationId: task.call.callId, causationId }
      journal.record({ type: "task.delivery_failed", ...idsOf(task), phase, error }, links)
    }

  /** Makes news durable, then gives it to the model. Only an outcome asks for a response. */
  const tell = Effect.fnUntraced(function* (call: ToolCall, news: News, source: SessionEvent) {
    yield* journal.flushUnlessAway
    const isProgress = news.type === "task.progress"
    // Work does not wait for a connection to say how it is going.
    if (isProgress && !link.isLive()) return
    const status = news.type === "task.completed" ? "completed" : "failed"
    if (!isProgress) yield* tellStatus(link, call, status, source, news.taskId)
    const text = JSON.stringify({ ...news, detail: undefined, name: call.name, sourceSequence: source.sequence })
    const fail = undelivered({ call, taskId: news.taskId }, isProgress ? "progress" : "terminal", source.id)
    const options = { links: after({ call, last: source }), onLogged: (id: string) => unconfirmed.set(id, fail) }
    yield* link.whenLive.pipe(
      Effect.andThen(link.appendContext({ kind: isProgress ? "background" : "say", text }, options)),
      Effect.catch(({ message }) => Effect.sync(() => isStopped || fail(message)))
    )
  })

  const announce = (call: ToolCall, news: Terminal, source: SessionEvent) =>
    isStopped || fibers.run(`news of ${source.id}`, tell(call, news, source))

  /** Gives a live task its outcome, stops it, and tells the model if that knows of the task. */
  const settle = (task: OpenTask, outcome: Terminal) => {
    if (!isLive(task)) return
    const record = journal.record(outcome, after(task))
    jobs.delete(task.taskId)
    fibers.interrupt(task.taskId)
    if (work.tasks.has(task.taskId)) announce(task.call, outcome, record)
  }

  const execute = Effect.fnUntraced(function* (task: OpenTask, job: Job, timeoutMs: number) {
    const ids = idsOf(task)
    const durable = yield* Effect.result(journal.flush)
    if (Result.isFailure(durable)) return settle(task, { type: "task.failed", ...ids, ...notRecorded(durable.failure) })
    const progress = Effect.fnUntraced(function* (value: unknown) {
      const news = { type: "task.progress" as const, ...ids, update: yield* updateOf(value, bounds.maxToolBytes) }
      if (isLive(task) && !isStopped) yield* tell(task.call, news, journal.record(news, after(task)))
    })
    const startTask = () => Effect.fail(invalid("A task cannot start another task: fork a fiber inside it instead"))
    const value = yield* workers.run(
      journal.telemetry.within(ids.taskId, job),
      { session: yield* Deferred.await(toolbox.session), callId: ids.callId, progress, "~startTask": startTask },
      timeoutMs
    )
    const outcome = Result.flatMap(value, (result) => resultOf(result, bounds.maxToolBytes))
    if (Result.isSuccess(outcome)) settle(task, { type: "task.completed", ...ids, result: outcome.success })
    else settle(task, { type: "task.failed", ...ids, ...outcome.failure })
  })

  /** Starts the task that a call answered with, now that the model knows of it. */
  const start = ({ call, taskIds }: Pick<OpenCall, "call" | "taskIds">, taskId: string, cause: SessionEvent) => {
    const ids = idsOf({ call, taskId })
    const links = after({ call, last: cause })
    const [task, accepted] = [work.tasks.get(taskId), jobs.get(taskId)]
    const isOwn = taskIds.includes(taskId)
    if (isOwn && task !== undefined && accepted !== undefined) {
      jobs.delete(taskId)
      journal.record({ type: "task.started", ...ids }, links)
      return fibers.run(taskId, execute(task, accepted.job, accepted.timeoutMs))
    }
    // Either way the model was promised a result, and must learn that none will come.
    const news: Terminal = isOwn
      ? { type: "task.cancelled", ...ids, reason: "cancelled before it started" }
      : { type: "task.failed", ...ids, code: "activation_failed", error: "This call started no such task" }
    // A task has one terminal record, so an id that is already in the log gets no second one.
    const isInLog = numberIn(taskId) > 0 && numberIn(taskId) <= work.taskCount
    announce(call, news, isInLog ? cause : journal.record(news, links))
  }

  const cancel = (task: OpenTask, reason: string) => settle(task, { type: "task.cancelled", ...idsOf(task), reason })

  return {
    start,
    settle,
    /** Logs a task as accepted, and gives its id. It waits for `start`. */
    accept: Effect.fnUntraced(function* (open: OpenCall, job: Job, options?: Task.Options) {
      const timeoutMs = yield* checkDuration("A task's timeout", options?.timeout ?? bounds.taskTimeout)
      const live = work.liveTasks().length
      if (live >= bounds.maxLiveTasks) return yield* overLimit("Too many tasks", "maxLiveTasks", live)
      const taskId = `task-${work.taskCount + 1}`
      journal.record({ type: "task.accepted", taskId, callId: open.call.callId }, after(open))
      jobs.set(taskId, { job, timeoutMs })
      return taskId
    }),
    /** Goes on with a task from the log: does `job` for it or, with none, tells the outcome that it has. */
    adopt({ call, last, taskId }: OpenTask, job?: Job) {
      if (job === undefined) return void announce(call, Struct.omit(last, envelope) as Terminal, last)
      jobs.set(taskId, { job, timeoutMs: Infinity })
      // One whose call is still to be delivered is started by that.
      if (!work.calls.has(call.callId)) start({ call, taskIds: [taskId] }, taskId, last)
    },
    /** Cancels the tasks of a call, but for the one that it answered with. */
    cancelFor(callId: string, reason: string, except?: string) {
      for (const task of work.liveTasks()) {
        if (task.call.callId === callId && task.taskId !== except) cancel(task, reason)
      }
    },
    onContextDelivery({ contextId, error, status }: EventBody<"context.delivery">) {
      if (status === "failed") unconfirmed.get(contextId)?.(error ?? "The provider refused it")
      unconfirmed.delete(contextId)
    },
    /** Settles every task at once, unless they are left for a resume, then waits for their work to stop. */
    stop: (suspends: boolean) =>
      Effect.suspend(() => {
        isStopped = true
        for (const task of suspends ? [] : [...work.tasks.values()]) {
          if (isLive(task)) cancel(task, "session_closed")
          else undelivered(task, "terminal", task.last.id)("It was stopped before the model was told")
        }
        fibers.interruptAll()
        return workers.stop
      })
  }
})

/** Runs a session's background tasks, and reports them to the log and the model. */
export class TaskSupervisor extends Context.Service<TaskSupervisor>()("effect-duplex/internal/TaskSupervisor", {
  make
}) {
  static readonly open = (toolbox: Toolbox) => make(toolbox)
}
