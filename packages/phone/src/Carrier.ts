import { Context } from "effect"
import type { CarrierParts } from "./internal/carrier.ts"

/** Whoever has the phone line: `TwilioCarrier`, `AsteriskCarrier`, `TelnyxCarrier`, or the testkit's `FakeCarrier`. */
export class Carrier extends Context.Service<
  Carrier,
  {
    /** Such as `twilio`. The ids of its sessions start with this. */
    readonly id: string
    /** Not public. */
    readonly "~parts": CarrierParts
  }
>()("effect-duplex/phone/Carrier") {}
