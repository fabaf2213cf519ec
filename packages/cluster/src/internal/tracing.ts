import { Effect, Layer, Tracer } from "effect"
import { withPrivateSpans } from "#common/spans"

/** For a workflow's layer. It runs outside any session, and the engine starts spans around it that hold its error. */
export const privateSpans = <A, E, R>(workflow: Layer.Layer<A, E, R>): Layer.Layer<A, E, R> =>
  Layer.provide(workflow, Layer.effect(Tracer.Tracer, withPrivateSpans(Effect.service(Tracer.Tracer))))
