import { Effect, Option } from "effect"
import type { Workflow, WorkflowEngine } from "effect/workflow"

/** Waits for an execution by asking, since whoever stops waiting must leave it running. */
export const awaitOutcome = Effect.fnUntraced(function* <A, E>(
  poll: Effect.Effect<Option.Option<Workflow.Result<A, E>>, never, WorkflowEngine.WorkflowEngine>
) {
  for (let waitMs = 50; ; waitMs = Math.min(1000, waitMs * 1.5)) {
    // The workflow engine reports a short outage of the database as a defect.
    const result = Option.getOrUndefined(
      yield* Effect.catchDefect(poll, (defect) =>
        Effect.as(Effect.logWarning("A workflow could not be polled", defect), Option.none())
      )
    )
    if (result?._tag === "Complete") return yield* result.exit
    yield* Effect.sleep(waitMs)
  }
})
