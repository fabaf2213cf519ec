import { Option, Predicate, Result, Schema } from "effect"
import type { SocketClose } from "effect-duplex"
import { ProviderError, type SocketError } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import { oneLine } from "#common/text"
import { isFinal } from "./realtime/errors.ts"
import type { Scrubber } from "./secrets.ts"
import { maybe } from "./wire.ts"

const Code = maybe(Schema.Union([Schema.String, Schema.Finite]))

const decodeRefusal = Schema.decodeUnknownOption(
  Schema.Union([
    Schema.Struct({ error: Schema.Struct({ message: Schema.String, code: Code }) }),
    // This is xAI's form.
    Schema.Struct({ error: Schema.String, code: Code })
  ])
)

const refusalIn = (body = "") => {
  const given = Option.getOrUndefined(decodeRefusal(Result.getOrUndefined(parseJson(body))))
  return Predicate.isString(given?.error) ? { code: undefined, ...given, message: given.error } : given?.error
}

/** Whether an HTTP status says that the same request would fail again. */
export const isLastingStatus = (status: number | undefined) =>
  status !== undefined && status < 500 && status !== 408 && status !== 429

/** A failed handshake, in the vendor's own words if it gave any. */
export const connectError = (error: SocketError, scrub: Scrubber) => {
  const vendor = refusalIn(error.body)
  const { status } = error
  // A quota that is used up comes as a 429 too.
  const willNotHelp = error.reason._tag === "InvalidRequest" || isLastingStatus(status) || isFinal(String(vendor?.code))
  return new ProviderError({
    reason: { _tag: willNotHelp ? "Refused" : "ConnectFailed" },
    ...(status !== undefined && { status }),
    code: scrub(String(vendor?.code ?? (status === undefined ? "connect_failed" : `http_${status}`))),
    message: scrub(vendor === undefined ? error.message : `${error.message}: ${oneLine(vendor.message)}`)
  })
}

export const describeClose = ({ code, error, reason }: SocketClose) =>
  error?.message ??
  (code === 1006 ? "the connection was lost" : `close code ${code}${reason === "" ? "" : `, ${reason}`}`)
