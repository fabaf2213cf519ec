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
import { updateOf, Workers } from "./hostCode.ts"
import { tellStatus } from "./tellStatus.ts"
import { after, Fibers, type Toolbox, type ToolParts } from "./toolbox.ts"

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

const refuseTask = () => Effect.fail(invalid("A task cannot start another task: fork a fiber inside it instead"))

class Supervisor {
  readonly #workers = new Workers()
  /** What the accepted tasks are to do, which the log cannot hold. */
  readonly #jobs = new Map<string, { readonly job: Job; readonly timeoutMs: number }>()
  /** By context id, what to call if the vendor rejects the context that carried a task's progress or outcome. */
  #unconfirmed: Recent<string, (error: string) => void> | undefined = undefined
  #isStopped = false
  readonly #parts: ToolParts
  readonly #fibers: Fibers

  constructor(parts: ToolParts, fibers: Fibers) {
    this.#parts = parts
    this.#fibers = fibers
  }

  /** Logs a task as accepted, and gives its id. It waits for `start`. */
  accept(open: OpenCall, job: Job, options?: Task.Options) {
    const { journal, toolbox } = this.#parts
    const { maxLiveTasks, taskTimeout } = toolbox.bounds
    const { work } = journal.state
    return Effect.gen({ self: this }, function* () {
      const timeoutMs = yield* checkDuration("A task's timeout", options?.timeout ?? taskTimeout)
      const live = work.liveTasks().length
      if (live >= maxLiveTasks) return yield* overLimit("Too many tasks", "maxLiveTasks", live)
      const taskId = `task-${work.taskCount + 1}`
      journal.record({ type: "task.accepted", taskId, callId: open.call.callId }, after(open))
      this.#jobs.set(taskId, { job, timeoutMs })
      return taskId
    })
  }

  /** Starts the task that a call answered with, now that the model knows of it. */
  start({ call, taskIds }: Pick<OpenCall, "call" | "taskIds">, taskId: string, cause: SessionEvent): void {
    const { journal } = this.#parts
    const { work } = journal.state
    const ids = idsOf({ call, taskId })
    const links = after({ call, last: cause })
    const [task, accepted] = [work.tasks.get(taskId), this.#jobs.get(taskId)]
    const isOwn = taskIds.includes(taskId)
    if (isOwn && task !== undefined && accepted !== undefined) {
      this.#jobs.delete(taskId)
      journal.record({ type: "task.started", ...ids }, links)
      return this.#fibers.run(taskId, this.#execute(task, accepted.job, accepted.timeoutMs))
    }
    // Either way the model was promised a result, and must learn that none will come.
    const news: Terminal = isOwn
      ? { type: "task.cancelled", ...ids, reason: "cancelled before it started" }
      : { type: "task.failed", ...ids, code: "activation_failed", error: "This call started no such task" }
    // A task has one terminal record, so an id that is already in the log gets no second one.
    const isInLog = numberIn(taskId) > 0 && numberIn(taskId) <= work.taskCount
    this.#announce(call, news, isInLog ? cause : journal.record(news, links))
  }

  /** Goes on with a task from the log: does `job` for it or, with none, tells the outcome that it has. */
  adopt({ call, last, taskId }: OpenTask, job?: Job): void {
    if (job === undefined) return this.#announce(call, Struct.omit(last, envelope) as Terminal, last)
    this.#jobs.set(taskId, { job, timeoutMs: Infinity })
    // One whose call is still to be delivered is started by that.
    if (!this.#parts.journal.state.work.calls.has(call.callId)) this.start({ call, taskIds: [taskId] }, taskId, last)
  }

  /** Gives a live task its outcome, stops it, and tells the model if that knows of the task. */
  settle(task: OpenTask, outcome: Terminal): void {
    if (!isLive(task)) return
    const { journal } = this.#parts
    const record = journal.record(outcome, after(task))
    this.#jobs.delete(task.taskId)
    this.#fibers.interrupt(task.taskId)
    if (journal.state.work.tasks.has(task.taskId)) this.#announce(task.call, outcome, record)
  }

  cancel(task: OpenTask, reason: string): void {
    this.settle(task, { type: "task.cancelled", ...idsOf(task), reason })
  }

  /** Cancels the tasks of a call, but for the one that it answered with. */
  cancelFor(callId: string, reason: string, except?: string): void {
    for (const task of this.#parts.journal.state.work.liveTasks()) {
      if (task.call.callId === callId && task.taskId !== except) this.cancel(task, reason)
    }
  }

  onContextDelivery({ contextId, error, status }: EventBody<"context.delivery">): void {
    if (status === "failed") this.#unconfirmed?.get(contextId)?.(error ?? "The provider refused it")
    this.#unconfirmed?.delete(contextId)
  }

  /** Settles every task at once, unless they are left for a resume, then waits for their work to stop. */
  stop(suspends: boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#isStopped = true
      for (const task of suspends ? [] : [...this.#parts.journal.state.work.tasks.values()]) {
        if (isLive(task)) this.cancel(task, "session_closed")
        else this.#undelivered(task, "terminal", task.last.id)("It was stopped before the model was told")
      }
      this.#fibers.interruptAll()
      return this.#workers.stop()
    })
  }

  #execute(task: OpenTask, job: Job, timeoutMs: number) {
    const { journal, toolbox } = this.#parts
    const { maxToolBytes } = toolbox.bounds
    const ids = idsOf(task)
    const progress = (value: unknown) =>
      Effect.flatMap(updateOf(value, maxToolBytes), (update) => {
        if (!isLive(task) || this.#isStopped) return Effect.void
        const news = { type: "task.progress" as const, ...ids, update }
        return this.#tell(task.call, news, journal.record(news, after(task)))
      })
    return Effect.gen({ self: this }, function* () {
      const durable = yield* Effect.result(journal.flush)
      if (Result.isFailure(durable)) {
        return this.settle(task, { type: "task.failed", ...ids, ...notRecorded(durable.failure) })
      }
      const value = yield* this.#workers.run(
        journal.telemetry.within(ids.taskId, job),
        { session: yield* Deferred.await(toolbox.session), callId: ids.callId, progress, "~startTask": refuseTask },
        timeoutMs
      )
      const outcome = Result.flatMap(value, (result) => resultOf(result, maxToolBytes))
      if (Result.isSuccess(outcome)) this.settle(task, { type: "task.completed", ...ids, result: outcome.success })
      else this.settle(task, { type: "task.failed", ...ids, ...outcome.failure })
    })
  }

  #announce(call: ToolCall, news: Terminal, source: SessionEvent): void {
    if (!this.#isStopped) this.#fibers.run(`news of ${source.id}`, this.#tell(call, news, source))
  }

  /** Makes news durable, then gives it to the model. Only an outcome asks for a response. */
  #tell(call: ToolCall, news: News, source: SessionEvent) {
    const { journal, link } = this.#parts
    return Effect.gen({ self: this }, function* () {
      yield* journal.flushUnlessAway
      const isProgress = news.type === "task.progress"
      // Work does not wait for a connection to say how it is going.
      if (isProgress && !link.isLive()) return
      const status = news.type === "task.completed" ? "completed" : "failed"
      if (!isProgress) yield* tellStatus(link, call, status, source, news.taskId)
      const text = JSON.stringify({ ...news, detail: undefined, name: call.name, sourceSequence: source.sequence })
      const fail = this.#undelivered({ call, taskId: news.taskId }, isProgress ? "progress" : "terminal", source.id)
      const onLogged = (id: string) => (this.#unconfirmed ??= new Recent(256)).set(id, fail)
      const options = { links: after({ call, last: source }), onLogged }
      yield* link.whenLive.pipe(
        Effect.andThen(link.appendContext({ kind: isProgress ? "background" : "say", text }, options)),
        Effect.catch(({ message }) => Effect.sync(() => this.#isStopped || fail(message)))
      )
    })
  }

  #undelivered(task: Pick<OpenTask, "call" | "taskId">, phase: "progress" | "terminal", causationId: string) {
    return (error: string) => {
      const links = { correlationId: task.call.callId, causationId }
      this.#parts.journal.record({ type: "task.delivery_failed", ...idsOf(task), phase, error }, links)
    }
  }
}

/** Runs a session's background tasks, and reports them to the log and the model. */
export class TaskSupervisor extends Context.Service<TaskSupervisor, Supervisor>()(
  "effect-duplex/internal/TaskSupervisor"
) {}

export const openTaskSupervisor = Effect.fnUntraced(function* (toolbox: Toolbox) {
  return new Supervisor({ toolbox, journal: yield* Journal, link: yield* ProviderLink }, yield* Fibers.make(toolbox))
})
