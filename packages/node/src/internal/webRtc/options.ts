import { isIP } from "node:net"
import { availableParallelism } from "node:os"
import { Effect, Redacted, Schema } from "effect"
import { checker } from "#protocol/checks"

/** About half a core. The library decodes all of a process's calls on one thread. */
export const callsPerProcess = 10

const { Int, String, Struct, optional } = Schema

const Port = Int.check(Schema.isBetween({ minimum: 1024, maximum: 65_535 }))

const IceUrl = String.check(Schema.isPattern(/^(stun|turn)s?:[^\s@]+$/, { expected: "a stun: or turn: URL" }))

const IceServer = Struct({
  urls: Schema.Union([IceUrl, Schema.Array(IceUrl).check(Schema.isMinLength(1))]),
  username: optional(String),
  credential: optional(Schema.Redacted(String))
}).check(
  Schema.makeFilter(
    ({ credential, urls, username }) =>
      Boolean(username && credential) ||
      [urls].flat().every((url) => url.startsWith("stun")) ||
      "a TURN server needs a username and a credential"
  )
)

const Options = Struct({
  /** The UDP ports to use. A call takes one on each of the machine's addresses. By default, any. */
  portRange: optional(
    Struct({ min: Port, max: Port }).check(Schema.makeFilter(({ max, min }) => min <= max || "min is above max"))
  ),
  /** The IP address at which browsers reach those ports, if a NAT forwards them. */
  publicAddress: optional(String.check(Schema.makeFilter((text) => isIP(text) !== 0 || "it must be an IP address"))),
  /** STUN and TURN servers for this side. By default none is contacted. */
  iceServers: optional(Schema.Array(IceServer)),
  /** Calls over WebRTC at once. Further clients fall back to the socket. Default 10 for each core. */
  maxCalls: optional(Int.check(Schema.isGreaterThan(0)))
})

export type WebRtcOptions = typeof Options.Type

export const resolveOptions = (given: WebRtcOptions) =>
  Effect.map(checker("webRtc", Options)(given), ({ iceServers = [], maxCalls, portRange, publicAddress }) => ({
    portRange,
    publicAddress,
    maxCalls: maxCalls ?? callsPerProcess * availableParallelism(),
    iceServers: iceServers.map(({ credential, urls, username }) =>
      credential && username ? { urls, username, credential: Redacted.value(credential) } : { urls }
    )
  }))

export type ResolvedOptions = Effect.Success<ReturnType<typeof resolveOptions>>
