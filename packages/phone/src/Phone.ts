import { Context, type Duration, Effect, Layer, type Scope } from "effect"
import type { Agent, Harness, AnyResult, HookResult, Session, VoiceProvider } from "effect-duplex"
import type { Bridge, Channel } from "effect-duplex/bridge"
import type { SessionError } from "effect-duplex/protocol"
import type { Carrier } from "./Carrier.ts"
import { makePhone } from "./internal/makePhone.ts"
import type { Line, PhoneCall } from "./Line.ts"
import type { PhoneError } from "./PhoneError.ts"

export interface PhoneOptions<A, R1 = never, R2 = never, R3 = never, R4 = never> extends Pick<
  Agent.PhoneSettings<never>,
  "allow" | "tellKeys"
> {
  /** An agent, or a function that chooses its settings for each call, as its `forCall` would. */
  readonly agent: A | ((call: PhoneCall) => HookResult<A, R1>)
  /**
   * Runs after each start or resume, to attach such things as a hold sound. The caller is put on when it returns, or as
   * soon as it speaks or uses the line.
   */
  readonly onSession?: ((session: Session.Session, call: PhoneCall) => AnyResult<R2>) | undefined
  /** Runs once, in the background, when a new call has a person on it. By default it asks the model to speak first. */
  readonly onStarted?: ((session: Session.Session, call: PhoneCall) => AnyResult<R3>) | undefined
  /** Sees what fails in hooks, on streams and in hanging up. By default that is logged. */
  readonly onError?: ((error: unknown) => Effect.Effect<unknown, never, R4>) | undefined
  readonly limits?: Partial<PhoneLimits> | undefined
}

/** These come before the agent's own `phone`. */
export interface PhoneChannelOptions extends Pick<PhoneOptions<never>, "allow" | "tellKeys" | "limits" | "onError"> {
  /** Default `/phone`. */
  readonly path?: `/${string}` | undefined
}

export interface PhoneLimits extends Omit<Bridge.Limits, "maxCallsPerAddress"> {
  /** Dials and transfers in this process. Default 60. */
  readonly maxDialsPerMinute: number
  /** Dials and transfers that one call may make, with its hooks and tasks. Default 10. */
  readonly maxDialsPerCall: number
}

export interface DialOptions {
  /** Skips the phone's `allow` list. Only for a destination that neither the model nor a caller can choose. */
  readonly anywhere?: boolean | undefined
  /** The number to show. Default: the carrier's `from`. */
  readonly from?: string | undefined
  /** For `call.parameters`: up to 16, with names of letters, digits and `_`, which take 1,000 characters as a query. */
  readonly parameters?: Readonly<Record<string, string>> | undefined
  /** How long it rings: 5 seconds to 10 minutes. Default 30 seconds. */
  readonly timeout?: Duration.Input | undefined
  /** Up to 400 characters to leave on an answering machine, after the beep. It turns `detectMachine` on. */
  readonly message?: string | undefined
  /** Listens for an answering machine, and hangs up on one unless there is a `message`. */
  readonly detectMachine?: boolean | undefined
}

export interface DialResult {
  readonly outcome: "answered" | "busy" | "no_answer" | "machine" | "failed"
  /** The id of the call's log. A call that nobody answered gets a short log too. */
  readonly sessionId: string
  readonly carrierCallId: string
}

/** Takes a carrier's calls, and makes calls. A carrier's channel gives a server one. */
export class Phone extends Context.Service<
  Phone,
  {
    /** Rings a number or a `sip:` address, and gives the outcome as soon as it is known. The agent then has the call. */
    readonly dial: (to: string, options?: DialOptions) => Effect.Effect<DialResult, PhoneError>
    /** Answers the carrier's webhooks and sockets. */
    readonly route: Channel.Route
    /** Puts the agent on a call that is under way and whose audio the vendor has, as `OpenAiCarrier.attach` does. */
    readonly attach: (call: PhoneCall) => Effect.Effect<Session.Session, PhoneError>
  }
>()("effect-duplex/phone/Phone") {
  /** Calls that are live when it is released are suspended, for the carrier to take to another node. */
  static readonly layer: <const A extends Agent.Any, R1 = never, R2 = never, R3 = never, R4 = never>(
    options: PhoneOptions<A, R1, R2, R3, R4>
  ) => Layer.Layer<
    Phone,
    SessionError | PhoneError,
    | Carrier
    | Harness
    | VoiceProvider
    | Exclude<Agent.Services<A> | R1 | R2 | R3, Line | Phone | Scope.Scope>
    | Exclude<R4, Phone | Scope.Scope>
    // The signature demands the services of the tools and the hooks, so they are in the context that the layer keeps.
  > = (options) => Layer.effect(Phone, makePhone(options as never, Phone))

  /** A carrier as a channel of a server, which then has a `Phone`. The carrier checks its own requests. */
  static readonly channel = <R>(
    carrier: Layer.Layer<Carrier, unknown, R>,
    { path = "/phone", ...options }: PhoneChannelOptions = {}
  ): Channel.Channel<R, Phone> => ({
    path,
    access: "own",
    open: ({ agent }) =>
      Effect.map(Layer.build(Layer.provide(Phone.layer({ ...options, agent }), carrier)), (services) => ({
        ...Context.get(services, Phone).route,
        services
      }))
  })

  static readonly dial = (to: string, options?: DialOptions): Effect.Effect<DialResult, PhoneError, Phone> =>
    Phone.use((phone) => phone.dial(to, options))
}
