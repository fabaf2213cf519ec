/**
 * The console, as routes of your own Effect HTTP server on Node.
 */
import { Effect, Layer, type Scope } from "effect"
import type { Harness, HookContext, HookResult } from "effect-duplex"
import type { HttpRouter } from "effect/http"
import { withServices } from "#node/admission"
import type { Access } from "./internal/accessLog.ts"
import type { Operator } from "./internal/operator.ts"
import { addRoutes, type Request, type Settings } from "./internal/routes.ts"

export type { Access, Operator }

export interface Options<R> extends Settings {
  /** Runs for every request, and says who is signed in. A failure is a 401, and so is `false`, `null` or `undefined`. */
  readonly authorize: (request: Request, context: HookContext) => HookResult<Operator | false | null | undefined, R>
}

/** Live calls are those of the `Switchboard` in context, such as a fleet's, or else those of this process. */
export const layer = <R = never>(
  options: Options<R>
): Layer.Layer<never, never, HttpRouter.HttpRouter | Harness | Exclude<R, Scope.Scope>> =>
  Layer.effectDiscard(Effect.flatMap(withServices<Request, R>(options.authorize), (who) => addRoutes(options, who)))
