/**
 * The console, as routes of your own Effect HTTP server on Node.
 */
import { Context, Effect, Layer, Option, type Scope } from "effect"
import { type Harness, type HookContext, type HookResult, Switchboard } from "effect-duplex"
import type { HttpRouter, HttpServerRequest } from "effect/http"
import { withServices } from "#node/admission"
import type { Operator } from "./internal/operator.ts"
import { addRoutes, type Settings } from "./internal/routes.ts"

export type { Operator }

export interface Options<R> extends Settings {
  /** Runs for every request, and says who is signed in. A failure is a 401, and so is `false`, `null` or `undefined`. */
  readonly authorize: (
    request: HttpServerRequest.HttpServerRequest,
    context: HookContext
  ) => HookResult<Operator | false | null | undefined, R>
}

/** Live calls are those of the `Switchboard` in context, such as a fleet's, or else those of this process. */
export const layer = <R = never>(
  options: Options<R>
): Layer.Layer<never, never, HttpRouter.HttpRouter | Harness | Exclude<R, Scope.Scope>> =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const given = yield* Effect.serviceOption(Switchboard)
      const switchboard = Option.isSome(given)
        ? given.value
        : Context.get(yield* Layer.build(Switchboard.layer), Switchboard)
      yield* addRoutes(
        options,
        switchboard,
        yield* withServices<HttpServerRequest.HttpServerRequest, R>(options.authorize)
      )
    })
  )
