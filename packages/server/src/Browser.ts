/**
 * The channel for browsers, and other clients of the bridge's wire.
 */
import { Effect, type Scope } from "effect"
import { Agent, Session, VoiceProvider } from "effect-duplex"
import { Bridge, type Channel } from "effect-duplex/bridge"
import { BridgeRoutes } from "effect-duplex/node"
import type { HttpServerRequest } from "effect/http"
import { Workers } from "#bridge/workers"
import { checkKeys, invalid } from "#protocol/checks"

type VoiceOptions<R> = BridgeRoutes.VoiceOptions<{}, never, never, never, never, R>

export interface Options<R> extends Omit<VoiceOptions<R>, "authorize" | "start" | "resume" | "onStarted"> {
  /** Admits by giving a user, or `true`, which `forCall` gets as `user`. Without it, a caller needs one of the server's tokens. */
  readonly authorize?: VoiceOptions<R>["authorize"] | undefined
  /** What a client's `start.provider` must be, if it gives one. Default: the provider's id. */
  readonly providerName?: string | undefined
}

/** The query's `token` is the server's, and so is `attempt`, by which the console's page asks why a call did not start. */
const clientOf = ({ headers, url }: HttpServerRequest.HttpServerRequest, user: unknown) => {
  const { attempt, token: _, ...parameters } = Object.fromEntries(new URLSearchParams(url.replace(/^[^?]*/, "")))
  return { attempt, caller: { via: "browser", parameters, headers, user } satisfies Agent.Caller }
}

const keys = Object.keys({
  path: 0,
  authorize: 0,
  origins: 0,
  trustedProxies: 0,
  webRtc: 0,
  limits: 0,
  providerName: 0,
  allowInstructions: 0,
  inputSampleRate: 0,
  visibility: 0,
  onError: 0
} satisfies Record<keyof Options<never>, 0>)

/** The default path is `/voice`. */
export const channel = <R = never>(options: Options<R> = {}): Channel.Channel<Exclude<NoInfer<R>, Scope.Scope>> => ({
  path: options.path ?? "/voice",
  access: options.authorize === undefined ? "token" : "own",
  origins: options.origins,
  transport: options.webRtc ? "webrtc" : "websocket",
  open: Effect.fnUntraced(function* ({ agent, onStartFailed }) {
    yield* checkKeys(options, keys)
    if (typeof (options.authorize ?? Boolean) !== "function") return yield* invalid("authorize must be a function")
    const { allowInstructions, authorize = () => true, providerName = (yield* VoiceProvider).id } = options
    const { admit } = yield* Workers
    // A call that a client gave instructions keeps them.
    const resuming = allowInstructions
      ? Agent.adjust(agent, (chosen) => ({ ...chosen, instructions: undefined }))
      : agent
    return yield* BridgeRoutes.makeVoice({
      ...options,
      authorize,
      resume: (id, user, request) =>
        admit(id, Agent.answer(resuming, clientOf(request, user).caller, { id, resume: true })),
      start: Effect.fnUntraced(function* (asked: Bridge.StartRequest, user, request) {
        if ((asked.provider ?? providerName) !== providerName) {
          return yield* new Bridge.Refusal({ message: `This server has the provider ${providerName}` })
        }
        const [{ attempt, caller }, id] = [clientOf(request, user), yield* Session.newId]
        const asClientAsks = Agent.adjust(agent, (chosen) => ({
          ...chosen,
          instructions: asked.instructions ?? chosen.instructions,
          outputModalities: asked.outputModalities ?? chosen.outputModalities,
          voice: asked.voice ?? chosen.voice
        }))
        return yield* Effect.tapError(admit(id, Agent.answer(asClientAsks, caller, { id })), (error) =>
          Effect.sync(() => attempt && onStartFailed(attempt, id, error))
        )
      })
    })
  })
})
