import type { PhoneCall } from "../Line.ts"

/** What a phone call's log is found by. `party` is the other side's number, whoever rang. */
export const metadataOf = (call: PhoneCall) => ({
  phone: { ...call, party: call.direction === "inbound" ? call.from : call.to }
})
