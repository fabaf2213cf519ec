/**
 * What every platform's `RealtimeSocket` does in the same way. Errors name the host alone: the rest of a URL may hold
 * a key.
 */
import { Duration, Effect, Record, Redacted } from "effect"
import { SocketError } from "effect-duplex/protocol"
import { cutUtf8, reveal } from "#common/text"
import type { SocketRequest } from "../../RealtimeSocket.ts"

/** How much of a refusal's body is kept. */
export const maxBodyBytes = 4096

/** A client may send only these, and a socket throws on the others. */
export const sendableCloseCode = (code: number): number => (code >= 3000 && code <= 4999 ? code : 1000)

/** A close frame has room for 123 bytes of reason. */
export const sendableReason = (reason: string): string => cutUtf8(reason, 120)

/** What a client that can set headers sends. The key goes as a bearer token or in the subprotocols, never as both. */
export const credentialsOf = (
  request: SocketRequest
): { readonly headers: Record<string, string>; readonly protocols: Array<string> | undefined } => {
  const bearer = request.apiKey && { Authorization: `Bearer ${Redacted.value(request.apiKey)}` }
  return {
    headers: { ...bearer, ...Record.map(request.headers ?? {}, reveal) },
    protocols: bearer === undefined ? request.protocols?.map(reveal) : undefined
  }
}

export const socketError = (
  _tag: SocketError["reason"]["_tag"],
  message: string,
  more?: { readonly status?: number | undefined; readonly body?: string | undefined }
) => new SocketError({ reason: { _tag }, message, ...more })

/** It does not quote its cause, which would quote the URL or a header. */
export const invalidRequest = () =>
  socketError("InvalidRequest", "The URL, the key, a header or a subprotocol holds characters that it may not")

export const unreachable = (host: string, why: string) =>
  socketError("Unreachable", `Cannot connect to ${host}: ${why}`)

export const rejected = (host: string, status: number | undefined, body: string) =>
  socketError("Rejected", `${host} refused the connection with HTTP ${status}`, {
    status,
    body: cutUtf8(body, maxBodyBytes)
  })

export const broken = (why: string) => socketError("Broken", `the connection broke: ${why}`)

/** Interrupts a handshake that takes too long. */
export const withinDeadline = (host: string, { handshakeTimeout }: SocketRequest) =>
  Effect.timeoutOrElse({
    duration: handshakeTimeout,
    orElse: () =>
      Effect.fail(
        socketError(
          "HandshakeTimeout",
          `${host} did not finish the handshake within ${Duration.format(handshakeTimeout)}`
        )
      )
  })
