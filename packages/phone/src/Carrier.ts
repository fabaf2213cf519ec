import { Context } from "effect"
import type { CarrierParts } from "./internal/carrier.ts"

/**
 * The telephony service behind a `Phone`: `TwilioCarrier`, `AsteriskCarrier`, `TelnyxCarrier`, `OpenAiCarrier`, or the
 * testkit's `FakeCarrier`.
 */
export class Carrier extends Context.Service<
  Carrier,
  {
    /** Such as `twilio`. The ids of its sessions start with this. */
    readonly id: string
    /** Not public. */
    readonly "~parts": CarrierParts
  }
>()("effect-duplex/phone/Carrier") {}
