/**
 * The route of `duplex serve` at which browsers call.
 */
import { Effect } from "effect"
import { Session } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { BridgeRoutes } from "effect-duplex/node"
import type { HttpServerRequest } from "effect/http"
import type { StartFailures } from "#console/startFailures"
import { newId } from "#harness/session/checkOptions"
import type { Agent } from "./agent.ts"
import { handoverLimits } from "./phone.ts"
import type { Store } from "./store.ts"
import type { Given } from "./usage.ts"

/** The query's `token` is ours, and so is `attempt`, by which the console's page asks why a call did not start. */
const clientOf = ({ headers, url }: HttpServerRequest.HttpServerRequest) => {
  const { attempt, token: _, ...parameters } = Object.fromEntries(new URLSearchParams(url.replace(/^[^?]*/, "")))
  return { attempt, caller: { via: "browser", parameters, headers } as const }
}

export const callRoutes = (
  given: Given<"serve">,
  {
    answer,
    failures,
    store
  }: { readonly answer: Agent["answer"]; readonly failures: StartFailures; readonly store: Store }
) =>
  BridgeRoutes.voice({
    // The guard in front of every route has checked the token.
    authorize: (request) => Effect.succeed(clientOf(request)),
    origins: given.origin,
    webRtc: given.webrtc && { portRange: given.webrtcPorts, publicAddress: given.webrtcAddress },
    allowInstructions: given.allowInstructions,
    trustedProxies: given.trustedProxy.length === 0 ? undefined : given.trustedProxy.filter((each) => each !== "none"),
    limits: { ...handoverLimits(store), maxCallsPerAddress: given.maxCallsPerAddress, idleTimeout: given.idleMs },
    resume: (sessionId, { caller }) =>
      Effect.flatMap(answer(caller), ({ attach, options }) =>
        Effect.tap(Session.resume(sessionId, { ...options, instructions: undefined, voice: undefined }), attach)
      ),
    start: Effect.fnUntraced(function* (request, { attempt, caller }) {
      if ((request.provider ?? given.provider) !== given.provider) {
        return yield* new Bridge.Refusal({ message: `This server has the provider ${given.provider}` })
      }
      const tell = (sessionId?: string) =>
        Effect.tapError((error) => Effect.sync(() => attempt && failures.add(attempt, sessionId, error)))
      const [{ attach, options }, id] = [yield* answer(caller).pipe(tell()), yield* newId]
      const { instructions = options.instructions, outputModalities, voice = options.voice ?? given.voice } = request
      return yield* Session.start({ ...options, id, instructions, outputModalities, voice }).pipe(
        Effect.tap(attach),
        tell(id)
      )
    })
  })
