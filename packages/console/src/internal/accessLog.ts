/**
 * Who opened, heard, downloaded or acted on which call.
 */
import { Clock, Effect, Option } from "effect"
import type { HookContext, HookResult } from "effect-duplex"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import { runHook } from "#common/hook"
import { Recent } from "#common/recent"
import { asText, excerpt, oneLine } from "#common/text"
import type { Operator } from "./operator.ts"

export interface Access {
  /** The `name` that `authorize` gave, if any. */
  readonly operator: string | undefined
  /** Where the request came from. Behind a proxy, it is the proxy's. */
  readonly address: string | undefined
  readonly sessionId: string
  /** `open`, `listen`, `download wav` and the like, or a command's type. */
  readonly action: string
}

export type OnAccess = (access: Access, context: HookContext) => HookResult<unknown>

/** An open page asks again and again, so that is told of only this often. */
const repeatMs = 5 * 60_000

const toLog: OnAccess = ({ operator = "unnamed", ...rest }) =>
  Effect.annotateLogs(Effect.logInfo("An operator used a call"), {
    operator: asText(excerpt(oneLine(operator), 256)),
    ...rest
  })

/** The result fails if `onAccess` does, so nothing is shown that was not logged. */
export const makeAccessLog = (onAccess: OnAccess = toLog) => {
  const toldAtMs = new Recent<string, number>(10_000)
  return Effect.fnUntraced(function* (
    {
      id,
      operator,
      request
    }: { readonly id: string; readonly operator: Operator; readonly request: HttpServerRequest },
    action: string
  ) {
    const access = {
      operator: operator.name,
      address: Option.getOrUndefined(request.remoteAddress),
      sessionId: id,
      action
    }
    const [key, now] = [JSON.stringify(access), yield* Clock.currentTimeMillis]
    if ((action === "open" || action === "listen") && now - (toldAtMs.get(key) ?? -Infinity) < repeatMs) return
    yield* runHook((context) => onAccess(access, context)).pipe(
      Effect.timeout("10 seconds"),
      Effect.catchCause((cause) =>
        Effect.andThen(
          Effect.logError("An access to a call could not be logged", cause),
          Effect.fail("The access could not be logged")
        )
      )
    )
    toldAtMs.set(key, now)
  })
}
