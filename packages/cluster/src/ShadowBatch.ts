/**
 * Shadow runs of many recordings, spread over a fleet's runners.
 */
import { Effect, Layer, Predicate, Schema, Semaphore } from "effect"
import { EventStore } from "effect-duplex"
import type { Report } from "effect-duplex/history"
import type { SessionError, StoreError } from "effect-duplex/protocol"
import type { Recording } from "effect-duplex/replay"
import { Workflow, type WorkflowEngine } from "effect/workflow"
import { sessionError } from "#protocol/checks"
import { messageOf } from "#common/text"
import { awaitOutcome } from "./internal/outcome.ts"
import { privateSpans } from "./internal/tracing.ts"

/** A recording could not be shadowed. The cause was on another node, so only its message is kept. */
export class RunFailed extends Schema.TaggedError<RunFailed>()("ShadowRunFailed", { message: Schema.String }) {}

const maxRecordings = 5000

// The SQL store finds a recording's rows by this name and by the order of the payload's fields, to delete them.
const workflow = Workflow.make("effect-duplex/shadow", {
  payload: { batchId: Schema.String, sessionId: Schema.String },
  success: Schema.String,
  error: RunFailed,
  idempotencyKey: ({ batchId, sessionId }) => `${sessionId}:${batchId}`
})

/** For every runner: how it shadows a recording, and how many at once (4). A run whose runner dies starts again on another. */
export const layer = <R>(
  shadow: (recording: Recording<StoreError>) => Effect.Effect<Report.Report, unknown, R>,
  options?: { readonly concurrency?: number | undefined }
): Layer.Layer<never, never, WorkflowEngine.WorkflowEngine | EventStore | R> =>
  Layer.unwrap(
    Effect.gen(function* () {
      const services = yield* Effect.context<R>()
      const store = yield* EventStore
      const turns = yield* Semaphore.make(options?.concurrency ?? 4)
      return workflow
        .toLayer(({ sessionId }) =>
          shadow(store.read(sessionId)).pipe(
            // A run that a draining node cut short is not this recording's result.
            Effect.flatMap((report) => (report.end === undefined ? Effect.never : Effect.succeed(report.sessionId))),
            Effect.catchIf(
              (error) => Predicate.hasProperty(error, "reason") && Predicate.isTagged(error.reason, "Draining"),
              () => Effect.never
            ),
            Effect.mapError((error) => new RunFailed({ message: messageOf(error) })),
            turns.withPermits(1),
            Effect.provideContext(services)
          )
        )
        .pipe(privateSpans)
    })
  )

/**
 * Submits a batch to the fleet, which runs it even if this process stops. Returns an Effect for each recording that
 * waits for the new session's id, or fails with `RunFailed`. Submitting a batch id again finds the same runs.
 */
export const submit = Effect.fnUntraced(function* (
  batchId: string,
  sessionIds: ReadonlyArray<string>
): Effect.fn.Return<ReadonlyArray<Effect.Effect<string, RunFailed>>, SessionError, WorkflowEngine.WorkflowEngine> {
  if (sessionIds.length > maxRecordings) {
    return yield* sessionError("LimitExceeded", `A batch has up to ${maxRecordings} recordings`)
  }
  const engine = yield* Effect.context<WorkflowEngine.WorkflowEngine>()
  const executions = yield* Effect.forEach(
    sessionIds,
    (sessionId) => workflow.execute({ batchId, sessionId }, { discard: true }),
    { concurrency: 8 }
  )
  return executions.map((executionId) => Effect.provideContext(awaitOutcome(workflow.poll(executionId)), engine))
})
