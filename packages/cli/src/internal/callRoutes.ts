/**
 * The routes of `duplex serve` at which calls come in, other than a carrier's.
 */
import { Effect, Layer, type Redacted } from "effect"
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
  }: { readonly answer: Agent["answer"]; readonly failures: StartFailures; readonly store: Store },
  twilio: {
    readonly publicUrl: string
    readonly authToken: Redacted.Redacted | null
    readonly sharedKeySecret: Redacted.Redacted | undefined
  }
) =>
  Layer.merge(
    BridgeRoutes.voice({
      // The guard in front of every route has checked the token.
      authorize: (request) => Effect.succeed(clientOf(request)),
      origins: given.origin,
      webRtc: given.webrtc && { portRange: given.webrtcPorts, publicAddress: given.webrtcAddress },
      allowInstructions: given.allowInstructions,
      limits: handoverLimits(store),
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
    }),
    BridgeRoutes.twilio({
      ...twilio,
      start: Effect.fnUntraced(function* ({ callSid, parameters }) {
        const { attach, options } = yield* answer({
          via: "phone",
          from: parameters.from,
          to: parameters.to,
          parameters
        })
        const metadata = { ...options.metadata, twilio: { callSid, ...parameters } }
        return yield* Effect.tap(Session.start({ voice: given.voice, ...options, metadata }), attach)
      }),
      // Whoever answers a phone speaks first.
      onStarted: (session) => session.requestTurn()
    })
  )
