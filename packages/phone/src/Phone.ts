import { Context, type Duration, Effect, Layer, type Scope } from "effect"
import type { Harness, Session, Tool, VoiceProvider } from "effect-duplex"
import type { Bridge } from "effect-duplex/bridge"
import type { SessionError } from "effect-duplex/protocol"
import type { Carrier } from "./Carrier.ts"
import type { Exchange, Route } from "./internal/carrier.ts"
import { makePhone } from "./internal/makePhone.ts"
import type { Line, PhoneCall } from "./Line.ts"
import type { PhoneError } from "./PhoneError.ts"

/** A session's options. Its id comes from the carrier's. */
export type PhoneAgent<Tools, R> = Omit<Session.Options<Tools, R>, "id" | "vendorCallId">

export interface PhoneOptions<Tools, R1, R2, R3, R4, R5> {
  /**
   * The agent's settings, or a function that chooses them for each call and again on a resume. If the function fails
   * for a new call, the caller hears an apology.
   */
  readonly agent: PhoneAgent<Tools, R1> | ((call: PhoneCall) => Effect.Effect<PhoneAgent<Tools, R1>, unknown, R2>)
  /**
   * Runs after each start or resume, to attach such things as a hold sound. The caller is put on when it returns, or as
   * soon as it speaks or uses the line.
   */
  readonly onSession?: ((session: Session.Session, call: PhoneCall) => Effect.Effect<unknown, unknown, R3>) | undefined
  /** Runs once, in the background, when a new call has a person on it. By default it asks the model to speak first. */
  readonly onStarted?: ((session: Session.Session, call: PhoneCall) => Effect.Effect<unknown, unknown, R4>) | undefined
  /** Sees what fails in hooks, on streams and in hanging up. By default that is logged. */
  readonly onError?: ((error: unknown) => Effect.Effect<unknown, never, R5>) | undefined
  /** What may be dialled or transferred to, such as `+15550100`, `+1555*` or `sip:*@example.com`. Default none. */
  readonly allow?: ReadonlyArray<string> | undefined
  /** Whether the model is told of keys that are not being collected. Default true. */
  readonly tellKeys?: boolean | undefined
  readonly limits?: Partial<PhoneLimits> | undefined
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

/** Takes a carrier's calls, and makes calls. `BridgeRoutes.phone` is where the carrier reaches it. */
export class Phone extends Context.Service<
  Phone,
  {
    /** Rings a number or a `sip:` address, and gives the outcome as soon as it is known. The agent then has the call. */
    readonly dial: (to: string, options?: DialOptions) => Effect.Effect<DialResult, PhoneError>
    /** Not public. */
    readonly "~route": Route
    /** Not public: use `OpenAiCarrier.attach`. */
    readonly "~attach": Exchange["attach"]
  }
>()("effect-duplex/phone/Phone") {
  /** Calls that are live when it is released are suspended, for the carrier to take to another node. */
  static readonly layer: <
    const Tools extends ReadonlyArray<Tool.Tool<unknown>> = [],
    R1 = never,
    R2 = never,
    R3 = never,
    R4 = never,
    R5 = never
  >(
    options: PhoneOptions<Tools, R1, R2, R3, R4, R5>
  ) => Layer.Layer<
    Phone,
    SessionError | PhoneError,
    | Carrier
    | Harness
    | VoiceProvider
    | Exclude<Tool.Services<Tools[number]> | R1 | R3 | R4, Line | Phone | Scope.Scope>
    | Exclude<R2 | R5, Phone | Scope.Scope>
    // The signature demands the services of the tools and the hooks, so they are in the context that the layer keeps.
  > = (options) => Layer.effect(Phone, makePhone(options as never, Phone))

  static readonly dial = (to: string, options?: DialOptions): Effect.Effect<DialResult, PhoneError, Phone> =>
    Phone.use((phone) => phone.dial(to, options))
}
