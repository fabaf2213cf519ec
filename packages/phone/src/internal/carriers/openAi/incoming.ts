/**
 * What OpenAI's webhook says of a call. Its SIP headers are the caller's to choose, so all of them are bounded.
 */
import { Schema } from "effect"
import type { PhoneCall } from "../../../Line.ts"

const { String, Struct } = Schema

/** It goes into a URL's path and a session's id as it is. */
export const CallId = String.check(Schema.isPattern(/^[\w-]{1,100}$/))

const Header = Struct({ name: String, value: String })
type Header = typeof Header.Type

export const Incoming = Struct({
  data: Struct({ call_id: CallId, sip_headers: Schema.optional(Schema.Array(Header)) })
})

const maxParameters = 16
const maxValueLength = 400

/** The user in such a value as `"Ada" <sip:+15550100@example.com>;tag=7`. The name before it may imitate an address. */
const userIn = (value = "") => {
  const address = value.replace(/^\s*"(?:[^"\\]|\\.)*"/, "")
  const user = /(?:^\s*|<)(?:sips?|tel):([\w.+-]{1,128})(?:[@;>]|$)/i.exec(address)?.[1] ?? ""
  return user.toLowerCase() === "anonymous" ? "" : user
}

/** A trunk's own headers, by names that a call's parameters may have. */
const parametersIn = (headers: ReadonlyArray<Header>) =>
  Object.fromEntries(
    headers
      .filter(({ name }) => /^x-[\w-]{1,62}$/i.test(name))
      .slice(0, maxParameters)
      .map(({ name, value }) => [
        name.toLowerCase().replaceAll("-", "_"),
        value.slice(0, maxValueLength).replace(/\p{Cc}|\p{Cs}/gu, "")
      ])
  )

export const callOf = (carrierCallId: string, headers: ReadonlyArray<Header>): PhoneCall => {
  const user = (wanted: string) => userIn(headers.find(({ name }) => name.toLowerCase() === wanted)?.value)
  // A trunk addresses the call to the OpenAI project, and may name the number that was dialled as a diversion.
  const [from, to] = [user("from"), user("diversion") || user("to")]
  return { carrier: "openai", carrierCallId, direction: "inbound", from, to, parameters: parametersIn(headers) }
}
