import { Context, Deferred, Effect, Exit, Layer, Result, type Scope } from "effect"
import type { EventBody, SessionEvent, ToolCall } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import type * as Task from "../../Task.ts"
import type { Call } from "../../Tool.ts"
import { invalid, overLimit, sessionError } from "../base/errors.ts"
import { Journal, type Note } from "../journal/Journal.ts"
import { checkDuration } from "../base/limits.ts"
import type { Unfinished } from "../past.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { Setup } from "../setup.ts"
import { makeStatus } from "../status.ts"
import { makeWorkers, resultOf, updateOf } from "./hostCode.ts"

type Terminal = EventBody<"task.completed" | "task.failed" | "task.cancelled">
type News = Terminal | EventBody<"task.progress">

interface Entry {
  readonly ids: { readonly taskId: string; readonly callId: string }
  readonly call: ToolCall
  readonly work: Effect.Effect<unknown, unknown, Call | Scope.Scope>
  readonly timeoutMs: number
  /** Completed with the task's terminal record, by whoever settles it first. */
  readonly settled: Deferred.Deferred<readonly [Terminal, SessionEvent]>
  status: Task.Live["status"]
  last: SessionEvent
}

const make = Effect.gen(function* () {
  const { bounds, self } = yield* Setup
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tellStatus = yield* makeStatus
  const workers = makeWorkers()
  const live = new Map<string, Entry>()
  /** How to log that the vendor refused a piece of context, until it gives its verdict. */
  const unconfirmed = new Recent<string, (error: string) => void>(256)
  let count = journal.past?.taskCount ?? 0

  const log = (body: Note, callId: string, cause: SessionEvent) =>
    journal.record(body, { correlationId: callId, causationId: cause.id })

  const settle = (task: Entry, body: Terminal) => {
    if (!live.delete(task.ids.taskId)) return
    Deferred.doneUnsafe(task.settled, Exit.succeed([body, log(body, task.ids.callId, task.last)] as const))
  }

  const cancel = (task: Entry, reason: string) => settle(task, { type: "task.cancelled", ...task.ids, reason })

  const undelivered = (news: News, source: SessionEvent, error: string) => {
    const { callId, taskId } = news
    const phase = news.type === "task.progress" ? "progress" : "terminal"
    log({ type: "task.delivery_failed", taskId, callId, phase, error }, callId, source)
  }

  /** Makes news durable, then gives it to the model. Only an outcome asks for a response. */
  const tell = Effect.fnUntraced(
    function* (call: ToolCall, news: News, source: SessionEvent) {
      yield* journal.flush
      const isProgress = news.type === "task.progress"
      // Work does not wait for a connection to say how it is going.
      if (isProgress && !link.isLive()) return
      if (!isProgress) {
        yield* tellStatus(call, news.type === "task.completed" ? "completed" : "failed", source, news.taskId)
      }
      const text = JSON.stringify({ ...news, detail: undefined, name: call.name, sourceSequence: source.sequence })
      const fail = (error: string) => undelivered(news, source, error)
      yield* link
        .appendContext(
          { kind: isProgress ? "background" : "say", text },
          { links: { correlationId: call.callId, causationId: source.id }, onLogged: (id) => unconfirmed.set(id, fail) }
        )
        .pipe(Effect.catch((error) => Effect.sync(() => fail(error.message))))
    },
    (effect, _call, news, source) =>
      Effect.onInterrupt(effect, () =>
        Effect.sync(() => undelivered(news, source, "It was stopped before the model was told"))
      )
  )

  const execute = Effect.fnUntraced(function* (task: Entry) {
    yield* journal.flush
    const { ids } = task
    const progress = Effect.fnUntraced(function* (value: unknown) {
      const news = { type: "task.progress" as const, ...ids, update: yield* updateOf(value, bounds.maxToolBytes) }
      if (live.has(ids.taskId)) yield* tell(task.call, news, log(news, ids.callId, task.last))
    })
    const startTask = () => Effect.fail(invalid("A task cannot start another task: fork a fiber inside it instead"))
    const value = yield* workers.run(
      journal.telemetry.within(ids.taskId, task.work),
      { session: yield* Deferred.await(self), callId: ids.callId, progress, "~startTask": startTask },
      task.timeoutMs
    )
    const outcome = Result.flatMap(value, (result) => resultOf(result, bounds.maxToolBytes))
    settle(
      task,
      Result.isSuccess(outcome)
        ? { type: "task.completed", ...ids, result: outcome.success }
        : { type: "task.failed", ...ids, ...outcome.failure }
    )
  })

  const supervise = Effect.fnUntraced(function* (task: Entry) {
    yield* Effect.raceFirst(Deferred.await(task.settled), execute(task))
    const [terminal, record] = yield* Deferred.await(task.settled)
    yield* tell(task.call, terminal, record)
  })

  /** Cancels the tasks of a call, but for the one that it answered with. */
  const cancelFor = (callId: string, reason: string, except?: string) => {
    for (const task of live.values()) if (task.ids.callId === callId && task.ids.taskId !== except) cancel(task, reason)
  }

  return {
    cancelFor,

    /** Takes on a task from the log, as accepted. */
    adopt({ call, last }: Unfinished, taskId: string, work: Entry["work"]) {
      const ids = { taskId, callId: call.callId }
      live.set(taskId, {
        ids,
        call,
        work,
        timeoutMs: Infinity,
        last,
        status: "accepted",
        settled: Deferred.makeUnsafe()
      })
    },

    /** Tells the model of an outcome that is in the log. */
    announce: (call: ToolCall, news: Terminal, record: SessionEvent) =>
      workers.fork(Effect.ignore(tell(call, news, record))),
    /** Logs a task as accepted. It waits for `activate`. */
    accept: Effect.fnUntraced(function* (
      call: ToolCall,
      cause: SessionEvent,
      work: Entry["work"],
      options?: Task.Options
    ) {
      const timeoutMs = yield* checkDuration("A task's timeout", options?.timeout ?? bounds.taskTimeout)
      if (live.size >= bounds.maxLiveTasks) return yield* overLimit("Too many tasks", "maxLiveTasks", live.size)
      const ids = { taskId: `task-${++count}`, callId: call.callId }
      const last = log({ type: "task.accepted", ...ids }, call.callId, cause)
      live.set(ids.taskId, { ids, call, work, timeoutMs, last, status: "accepted", settled: Deferred.makeUnsafe() })
      return ids.taskId
    }),
    /** Starts a task, now that the model knows of it. `own` holds the ids that this call has accepted. */
    activate: (call: ToolCall, taskId: string, own: ReadonlySet<string>, cause: SessionEvent) =>
      Effect.suspend(() => {
        const task = live.get(taskId)
        if (task !== undefined && own.has(taskId)) {
          task.status = "running"
          task.last = log({ type: "task.started", ...task.ids }, call.callId, cause)
          return workers.fork(Effect.ignore(supervise(task)))
        }
        // Either way the model was promised a result, and must learn that none will come.
        const ids = { taskId, callId: call.callId }
        const news: Terminal = own.has(taskId)
          ? { type: "task.cancelled", ...ids, reason: "cancelled before it started" }
          : { type: "task.failed", ...ids, code: "activation_failed", error: "This call started no such task" }
        // A task has one terminal record, so an id that is already in the log gets no second one.
        const known = /^task-[1-9]\d*$/.test(taskId) && Number(taskId.slice(5)) <= count
        return workers.fork(Effect.ignore(tell(call, news, known ? cause : log(news, call.callId, cause))))
      }),
    /** The call whose task is at work, and which fits. */
    findCall: (fits: (call: ToolCall) => boolean) => [...live.values()].find((task) => fits(task.call))?.call,

    list: () => Array.from(live.values(), ({ ids, status }): Task.Live => ({ ...ids, status })),
    cancel: (taskId: string, reason: string) =>
      Effect.suspend(() => {
        const task = live.get(taskId)
        if (task === undefined) return Effect.fail(sessionError("NotFound", `No task ${taskId} is live`))
        return Effect.sync(() => cancel(task, reason))
      }),
    onContextDelivery({ contextId, error, status }: EventBody<"context.delivery">) {
      if (status === "failed") unconfirmed.get(contextId)?.(error ?? "The provider refused it")
      unconfirmed.delete(contextId)
    },
    /** Settles every task at once, unless they are left for a resume, then waits for their fibers to stop. */
    stop: (suspends: boolean) =>
      Effect.suspend(() => {
        // Not through `settle`: there is no one left to tell.
        for (const { ids, last } of suspends ? [] : live.values()) {
          log({ type: "task.cancelled", ...ids, reason: "session_closed" }, ids.callId, last)
        }
        live.clear()
        return workers.stop
      })
  }
})

/** Runs a session's background tasks, and reports them to the log and the model. */
export class TaskSupervisor extends Context.Service<TaskSupervisor, Effect.Success<typeof make>>()(
  "effect-duplex/internal/TaskSupervisor"
) {
  static readonly layer = Layer.effect(TaskSupervisor, make)
}
