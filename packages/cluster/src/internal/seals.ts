/**
 * What a fleet keeps of a call outside its log is encrypted with the call's key, if that has one.
 */
import { Effect, Exit, Option, Predicate, Schema } from "effect"
import { EventStore, Harness, type StoreEncryption } from "effect-duplex"
import { type Activity, Workflow, WorkflowEngine } from "effect/workflow"

const same = (_: string, text: string) => Effect.succeed(text)

export const sealsOf = (store: EventStore["Service"] | undefined): Pick<StoreEncryption, "seal" | "unseal"> =>
  store?.encryption ?? { seal: same, unseal: same }

const key = "~sealed"

/** The same for JSON, by the store that is in context, if any. */
export const jsonSeals = Effect.gen(function* () {
  const [harness, store] = [yield* Effect.serviceOption(Harness), yield* Effect.serviceOption(EventStore)]
  const { seal, unseal } = sealsOf(Option.getOrUndefined(harness)?.store ?? Option.getOrUndefined(store))
  return {
    seal,
    unseal,
    sealJson: (sessionId: string, value: Schema.Json) => {
      const text = JSON.stringify(value)
      return Effect.map(seal(sessionId, text), (sealed): Schema.Json => (sealed === text ? value : { [key]: sealed }))
    },
    unsealJson: (sessionId: string, value: Schema.Json) =>
      isSealedJson(value)
        ? Effect.map(unseal(sessionId, value[key]), (text): Schema.Json => JSON.parse(text))
        : Effect.succeed(value)
  }
})

const anyExit = Schema.Exit(Schema.Unknown, Schema.Unknown, Schema.Unknown)

type Convert = (sessionId: string, value: Schema.Json) => Effect.Effect<Schema.Json, unknown>

/** Has the results and errors of a task's activities stored encrypted. */
export const withSealedSteps = (sessionId: string, seal: Convert, unseal: Convert) => {
  const converted = <R>(step: Effect.Effect<unknown, unknown, R>, convert: Convert) => {
    const value = (given: unknown) => Effect.orDie(convert(sessionId, (given ?? null) as Schema.Json))
    return Effect.matchEffect(step, { onSuccess: value, onFailure: (error) => Effect.flip(value(error)) })
  }
  return Effect.updateService(WorkflowEngine.WorkflowEngine, (engine) => ({
    ...engine,
    activityExecute: Effect.fnUntraced(function* (
      activity: Activity.Activity<Schema.Top, Schema.Top>,
      attempt: number
    ) {
      const sealed: typeof activity = Object.create(activity, {
        executeEncoded: { value: converted(activity.executeEncoded, seal) },
        exitSchemaPartial: { value: anyExit }
      })
      const result = yield* engine.activityExecute(sealed, attempt)
      if (result._tag === "Suspended") return result
      const stored =
        Exit.isSuccess(result.exit) || Exit.hasFails(result.exit)
          ? yield* Effect.exit(converted(result.exit, unseal))
          : result.exit
      return new Workflow.Complete({
        exit: yield* Effect.orDie(Schema.decodeEffect(activity.exitSchemaPartial)(stored))
      })
      // It has the engine's own signature, which is generic in the activity.
    }) as typeof engine.activityExecute
  }))
}

export const isSealedJson = (value: Schema.Json): value is { readonly [key]: string } =>
  Predicate.hasProperty(value, key) && Predicate.isString(value[key])
