import { Option, Schema } from "effect"

const { Record, String, Struct } = Schema

const decode = Schema.decodeUnknownOption(Struct({ from: String, to: String, parameters: Record(String, String) }))

/** Who rang whom, from a phone call's metadata. Beside a `phone` of the host's own, the keys are `phone.from` and so on. */
export const phoneCallerIn = (metadata: Schema.JsonObject = {}) => {
  const flat = { from: metadata["phone.from"], to: metadata["phone.to"], parameters: metadata["phone.parameters"] }
  return Option.getOrUndefined(decode("phone.carrier" in metadata ? flat : metadata.phone))
}
