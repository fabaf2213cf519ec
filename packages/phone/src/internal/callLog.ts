import { Predicate } from "effect"
import type { PhoneCall } from "../Line.ts"

/** Any node finds a call's log by this. */
export const sessionIdOf = ({ carrier, carrierCallId }: Pick<PhoneCall, "carrier" | "carrierCallId">): string =>
  `${carrier}-${carrierCallId.replace(/[^\w-]/g, "-").slice(-100)}`

/**
 * The host's metadata, with what a phone call's log is found by. `party` is the other side's number, whoever rang.
 * Beside a `phone` of the host's own, the keys are `phone.party` and so on, which a search takes for the same paths.
 */
export const metadataOf = (call: PhoneCall, own?: object): object => {
  const phone = { ...call, party: call.direction === "inbound" ? call.from : call.to }
  if (!Predicate.hasProperty(own, "phone") || own.phone === undefined) return { ...own, phone }
  return { ...own, ...Object.fromEntries(Object.entries(phone).map(([key, value]) => [`phone.${key}`, value])) }
}
