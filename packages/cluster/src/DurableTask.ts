/**
 * A background task that is a workflow. It runs on any runner, and outlives the node and the call that started it.
 */
import { type Duration, Effect, Layer, Result, Schema, type Scope } from "effect"
import { Task, Tool } from "effect-duplex"
import { Workflow, type WorkflowEngine } from "effect/workflow"
import { toJson } from "#common/json"
import { messageOf } from "#common/text"
import { DialsFor } from "#phone/dialsFor"
import { awaitOutcome } from "./internal/outcome.ts"
import { isSealedJson, jsonSeals, withSealedSteps } from "./internal/seals.ts"
import { privateSpans } from "./internal/tracing.ts"

export interface DurableTask<R> {
  /** For the session. A resumed session finds the same execution, and gets its result. */
  readonly tool: Tool.Tool<WorkflowEngine.WorkflowEngine>
  /** For every runner. With no cluster, provide `WorkflowEngine.layerMemory`. */
  readonly layer: Layer.Layer<never, never, WorkflowEngine.WorkflowEngine | R>
}

/** The largest result that is stored in the cluster's tables. The session's own limit applies as well. */
const maxResultBytes = 16 * 1024 * 1024

export const make = <Parameters extends Schema.Codec<unknown, unknown>, R = never>(
  name: string,
  definition: Pick<Tool.Settings<Parameters["Type"]>, "needsApproval" | "onRepeat"> & {
    readonly description: string
    readonly parameters: Parameters
    /**
     * The task's work, which restarts if it moves to another runner. Make each step an `Activity`, which is not
     * repeated once its result is stored.
     */
    readonly run: (
      parameters: Parameters["Type"],
      call: { readonly sessionId: string; readonly callId: string }
    ) => Effect.Effect<unknown, unknown, R>
    /** How long the call waits for the result. Default: the session's `taskTimeout`. */
    readonly timeout?: Duration.Input
  }
): DurableTask<Exclude<R, WorkflowEngine.WorkflowEngine | WorkflowEngine.WorkflowInstance | Scope.Scope>> => {
  const { run, timeout, ...settings } = definition
  const codec = Schema.toCodecJson(definition.parameters)
  // The SQL store finds a session's rows by this name and by the order of the payload's fields, to delete them.
  const workflow = Workflow.make(`effect-duplex/task/${name}`, {
    payload: { sessionId: Schema.String, callId: Schema.String, parameters: Schema.Json },
    success: Schema.Json,
    error: Schema.String,
    idempotencyKey: ({ callId, sessionId }) => `${sessionId}:${callId}`
  })

  const handler = Effect.fnUntraced(function* (given: Parameters["Type"]) {
    const { callId, session } = yield* Tool.Call
    const { sealJson, unseal, unsealJson } = yield* jsonSeals
    const sessionId = session.id
    const parameters = yield* sealJson(sessionId, yield* Schema.encodeEffect(codec)(given))
    const work = workflow.execute({ sessionId, callId, parameters }, { discard: true }).pipe(
      Effect.flatMap((executionId) => awaitOutcome(workflow.poll(executionId))),
      Effect.matchEffect({
        onSuccess: (result) => unsealJson(sessionId, result),
        onFailure: (error) => Effect.flatMap(unseal(sessionId, error), Effect.fail)
      })
    )
    return yield* Task.start(work, { timeout })
  })

  const layer = Layer.unwrap(
    Effect.map(jsonSeals, ({ seal, sealJson, unsealJson }) =>
      workflow.toLayer(({ parameters, ...call }) =>
        unsealJson(call.sessionId, parameters).pipe(
          Effect.flatMap(Schema.decodeEffect(codec)),
          Effect.flatMap((decoded) => Effect.provideService(run(decoded, call), DialsFor, call.sessionId)),
          (work) => (isSealedJson(parameters) ? withSealedSteps(call.sessionId, sealJson, unsealJson)(work) : work),
          Effect.flatMap((value) =>
            Effect.fromResult(
              Result.mapError(toJson(value, maxResultBytes), ({ message }) => `It ran, but its result ${message}`)
            )
          ),
          Effect.flatMap((result) => sealJson(call.sessionId, result)),
          Effect.catch((error) =>
            Effect.flip(Effect.orElseSucceed(seal(call.sessionId, messageOf(error)), () => "It failed"))
          )
        )
      )
    )
  ).pipe(privateSpans)
  // The compiler cannot work the exclusions out for services that it does not know.
  return { tool: Tool.make(name, { ...settings, handler, repeatable: true }), layer } as never
}
