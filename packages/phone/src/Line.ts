import { Context, type Duration, Effect, Layer, type Redacted } from "effect"
import { type PhoneError, phoneError } from "./PhoneError.ts"

/** Who called whom. A caller can fake `from`, so it proves nothing. */
export interface PhoneCall {
  readonly carrier: string
  /** The carrier's own id. */
  readonly carrierCallId: string
  readonly direction: "inbound" | "outbound"
  /** Empty if it was withheld. */
  readonly from: string
  readonly to: string
  /** Those of `Phone.dial`, or of the carrier's own setup. */
  readonly parameters: Readonly<Record<string, string>>
  /** Set on an outbound call that was checked for an answering machine. */
  readonly answeredBy?: "human" | "machine" | undefined
}

export interface CollectOptions<R = never> {
  /** It is complete with this many keys. Default 64. */
  readonly length?: number | undefined
  /** A key that completes it, and is left out. Default `#`; `null` for none. */
  readonly terminator?: string | null | undefined
  /** For the first key, once the prompt and the agent have been heard. Default 10 seconds. */
  readonly timeout?: Duration.Input | undefined
  /** For each later key. Default 5 seconds. */
  readonly between?: Duration.Input | undefined
  /** Such as `session.say("Key in your card number")`. Keys are already hidden while it runs, and the first stops it. */
  readonly prompt?: Effect.Effect<unknown, unknown, R> | undefined
  /** Collects keys even on a call whose audio the vendor has, where the vendor receives them too. */
  readonly shareWithVendor?: boolean | undefined
}

export interface CollectedKeys {
  readonly keys: Redacted.Redacted
  readonly endedBy: "length" | "terminator" | "timeout"
}

export interface TransferOptions {
  /** Skips the phone's `allow` list. Only for a destination that neither the model nor the caller can choose. */
  readonly anywhere?: boolean | undefined
  /** Up to 1,000 characters, which are spoken to the person before the caller is put through. */
  readonly summary?: string | undefined
  /** How long it rings: 5 seconds to 10 minutes. Default 20 seconds. */
  readonly timeout?: Duration.Input | undefined
}

export interface TransferResult {
  /**
   * After `answered` the session ends, as it does after `handed_over`, from a carrier that does not tell whether anyone
   * answers. After any other, the agent has the caller again.
   */
  readonly outcome: "answered" | "handed_over" | "busy" | "no_answer" | "failed"
}

/** The phone line of one call, for its tools and hooks. It does one of these things at a time. */
export class Line extends Context.Service<
  Line,
  {
    readonly call: PhoneCall
    /**
     * Takes a number from the keypad, with the keys that were pressed just before. Neither the model nor the log gets the
     * keys, or the caller's audio meanwhile.
     */
    readonly collectKeys: <R = never>(options?: CollectOptions<R>) => Effect.Effect<CollectedKeys, PhoneError, R>
    /**
     * Presses up to 64 of `0`-`9`, `*` and `#`, with `w` for half a second's wait. Only the count of keys is logged.
     */
    readonly sendKeys: (keys: string | Redacted.Redacted) => Effect.Effect<void, PhoneError>
    /** Puts the caller through to a number or a `sip:` address, once the agent's last words have been heard. */
    readonly transfer: (to: string, options?: TransferOptions) => Effect.Effect<TransferResult, PhoneError>
  }
>()("effect-duplex/phone/Line") {
  /** For an agent's calls that are not by phone: the call's fields are empty, and all else fails as `Unsupported`. */
  static readonly layerNone: Layer.Layer<Line> = Layer.sync(Line, () => {
    const refuse = () => Effect.fail(phoneError("Unsupported", "This is not a phone call"))
    const call = { carrier: "none", carrierCallId: "", direction: "inbound", from: "", to: "", parameters: {} } as const
    return { call, collectKeys: refuse, sendKeys: refuse, transfer: refuse }
  })
}
