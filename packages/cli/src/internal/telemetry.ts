import { Config, Effect, Layer, Option } from "effect"

/** Scopes the work, and exports its telemetry if OpenTelemetry's own variables ask for that. The exporter loads only then. */
export const withTelemetry = <A, E, R>(work: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const effect = Effect.scoped(work)
    const names = ["TRACES", "METRICS", "LOGS"].map((signal) => Config.option(Config.String(`OTEL_${signal}_EXPORTER`)))
    if ((yield* Config.all(names)).every(Option.isNone)) return yield* effect
    const [{ Otlp, OtlpSerialization }, { FetchHttpClient }] = yield* Effect.promise(() =>
      Promise.all([import("effect/observability"), import("effect/http")])
    )
    const exporter = Otlp.layerFromConfig({
      resource: { serviceName: yield* Config.withDefault(Config.String("OTEL_SERVICE_NAME"), "duplex") }
    })
    return yield* Effect.provide(effect, Layer.provide(exporter, [OtlpSerialization.layerJson, FetchHttpClient.layer]))
  })
