import {
  Cause,
  type Context,
  Deferred,
  Duration,
  Effect,
  Exit,
  type Fiber,
  Predicate,
  Result,
  Schema,
  Semaphore
} from "effect"
import type { EventBody, SessionEvent, ToolCall } from "effect-duplex/protocol"
import { cutUtf8, oneLine } from "#common/text"
import type { Policy } from "../../Policy.ts"
import type { Session } from "../../Session.ts"
import type { Accepted } from "../../Task.ts"
import { Call, type Tool } from "../../Tool.ts"
import { sessionError } from "../base/errors.ts"
import { makeGate } from "./policyGate.ts"
import { Journal, type Note } from "../journal/Journal.ts"
import { Setup } from "../setup.ts"
import { makeStatus } from "../status.ts"
import { TaskSupervisor } from "./TaskSupervisor.ts"
import { failure, type Failure, failureOf, makeWorkers, resultOf, updateOf } from "./hostCode.ts"

export type Outcome = EventBody<"tool.completed" | "tool.failed" | "tool.denied">

/** A call that has not yet been both settled and delivered. */
export interface Pending {
  readonly call: ToolCall
  /** The connection that asked, which alone can take a result for it. */
  readonly connection: number
  readonly tasks: Set<string>
  /** For calls that join it. */
  readonly outcome: Deferred.Deferred<Outcome | undefined>
  /** The latest record of the call's life, which causes the next. */
  last: SessionEvent
  settled: boolean
  fiber?: Fiber.Fiber<unknown, unknown>
}

export interface Toolbox {
  readonly tools: ReadonlyArray<Tool>
  readonly policy: Policy | undefined
  /** The services of whoever started the session. Handlers see these, and none of the session's own parts. */
  readonly services: Context.Context<never>
}

/** By tag, since an agent may bring its own copy of this package. */
const isAccepted = (value: unknown): value is Accepted => Predicate.isTagged(value, "effect-duplex/Task/Accepted")

/** Takes a call through its arguments' check, the policy and its handler, to an outcome. */
export const makeExecution = Effect.fnUntraced(function* ({ policy, tools }: Toolbox) {
  const { bounds, self } = yield* Setup
  const journal = yield* Journal
  const tasks = yield* TaskSupervisor
  const tellStatus = yield* makeStatus
  const workers = makeWorkers()
  const gate = makeGate(policy, bounds, workers)
  const turns = Semaphore.makeUnsafe(Math.min(bounds.maxConcurrentCalls, Number.MAX_SAFE_INTEGER))
  const byName = new Map(tools.map((tool) => [tool.name, tool]))

  const note = (entry: Pending, body: Note) =>
    journal.record(body, { correlationId: entry.call.callId, causationId: entry.last.id })
  const advance = (entry: Pending, body: Note) => (entry.last = note(entry, body))

  /** The call as its handler sees it. Once the call has settled, a handler that runs on can add nothing. */
  const handleOf = (entry: Pending, session: Session): Call["Service"] => {
    const { callId } = entry.call
    return {
      session,
      callId,
      progress: (value) =>
        Effect.flatMap(updateOf(value, bounds.maxToolBytes), (update) => {
          if (entry.settled) return Effect.void
          note(entry, { type: "tool.progress", callId, update })
          return journal.flush
        }),
      "~startTask": (work, options) =>
        Effect.suspend(() => {
          if (entry.settled) return Effect.fail(sessionError("Ended", `The call ${callId} has already been answered`))
          return Effect.tap(tasks.accept(entry.call, entry.last, work, options), (id) =>
            Effect.sync(() => entry.tasks.add(id))
          )
        })
    }
  }

  const execute = Effect.fnUntraced(function* (entry: Pending, overloaded: boolean) {
    const { call } = entry
    const { callId, name } = call
    const failed = (why: Failure): Outcome => ({ type: "tool.failed", callId, ...why })
    if (overloaded) {
      return failed(failure("too_many_calls", `Not run: ${bounds.maxPendingCalls} calls are already pending`))
    }
    const tool = byName.get(name)
    const isOffered = entry.last.type === "tool.started" || (journal.memory.agent().tools?.includes(name) ?? true)
    if (tool === undefined || !isOffered) return failed(failure("unknown_tool", `There is no tool called ${name}`))
    if (!Predicate.isObject(call.arguments)) {
      return failed(
        failure(
          "invalid_arguments",
          `The arguments are not a JSON object: ${cutUtf8(JSON.stringify(call.arguments), 200)}`
        )
      )
    }

    const handle = handleOf(entry, yield* Deferred.await(self))
    const timeoutMs = Duration.toMillis(tool.timeout ?? bounds.toolTimeout)
    const prepare = Effect.suspend(() => tool["~prepare"](structuredClone(call.arguments)))
    const prepared = yield* workers.attempt(prepare.pipe(Effect.scoped, Effect.provideService(Call, handle)), timeoutMs)
    if (prepared === undefined) return failed(failure("timeout", "Not run: checking the arguments took too long"))
    if (Exit.isFailure(prepared)) {
      const error = Cause.squash(prepared.cause)
      if (!Schema.isSchemaError(error)) return failed(failureOf(prepared.cause))
      return failed(failure("invalid_arguments", `The arguments do not fit the tool: ${oneLine(error.message)}`))
    }

    // A call that is run again was allowed the first time.
    const denial =
      entry.last.type === "tool.started"
        ? undefined
        : yield* gate.check(
            call,
            prepared.value.needsApproval,
            Effect.suspend(() =>
              tellStatus(call, "awaiting_approval", advance(entry, { type: "tool.approval_requested", callId }))
            )
          )
    if (denial !== undefined) return { type: "tool.denied", callId, ...denial } satisfies Outcome

    const value = yield* Effect.gen(function* () {
      const started = advance(entry, { type: "tool.started", callId, name })
      // If the process dies from here on, the log knows that the handler may have had its effect.
      yield* journal.flush
      yield* tellStatus(call, "running", started)
      return yield* journal.telemetry.within(callId, workers.run(prepared.value.work, handle, timeoutMs))
    }).pipe(turns.withPermits(1))

    if (Result.isSuccess(value) && isAccepted(value.success)) {
      const outcome = { type: "accepted_task", taskId: String(value.success.taskId) } as const
      return { type: "tool.completed", callId, outcome } satisfies Outcome
    }
    return Result.match(
      Result.flatMap(value, (result) => resultOf(result, bounds.maxToolBytes)),
      {
        onSuccess: (result): Outcome => ({ type: "tool.completed", callId, outcome: { type: "completed", result } }),
        onFailure: failed
      }
    )
  })

  return { note, advance, execute, decide: gate.decide, stop: workers.stop }
})
