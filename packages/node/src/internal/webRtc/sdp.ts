import { isIP } from "node:net"

/** A browser's offer has 2 to 7 KB. */
export const maxOfferBytes = 64 * 1024

const linesOf = (sdp: string) => sdp.split(/\r?\n/).filter((line) => line !== "")

const textOf = (lines: ReadonlyArray<string>) => lines.map((line) => `${line}\r\n`).join("")

const isCandidate = (line: string) => line.startsWith("a=candidate:")

/** Why an offer cannot be answered, as far as that shows without the library. */
export const faultOf = (offer: string): string | undefined => {
  const lines = linesOf(offer)
  if (lines[0] !== "v=0") return "The offer is malformed: the body must be SDP, which starts with v=0"
  const kinds = lines.flatMap((line) => /^m=(\w*)/.exec(line)?.[1] ?? [])
  if (!kinds.includes("audio")) return "The offer has no audio"
  if (!lines.some((line) => /^a=rtpmap:\d+ opus\//i.test(line))) return "The offer's audio has no Opus"
  if (!kinds.includes("application")) return "The offer has no data channel"
  return kinds.length > 2 ? "The offer may have one audio track and a data channel, and nothing else" : undefined
}

/**
 * The offer as the library gets it. Without its addresses, we send packets only to where one came from, so a client cannot
 * point us at another host.
 */
export const tidyOffer = (offer: string, keepsAddresses: boolean): string =>
  textOf(linesOf(offer).filter((line) => keepsAddresses || !(isCandidate(line) || line === "a=end-of-candidates")))

/** The answer with only its UDP addresses. Where only TCP gets through, the socket is the better transport. */
export const tidyAnswer = (answer: string): string =>
  textOf(linesOf(answer).filter((line) => !isCandidate(line) || line.split(" ")[2] === "udp"))

export const hasAddress = (answer: string): boolean => linesOf(answer).some(isCandidate)

/** Puts the address that a NAT forwards to us in place of this machine's own. */
export const withPublicAddress = (answer: string, address: string): string => {
  const ports = new Set<string | undefined>()
  return textOf(
    linesOf(answer).flatMap((line) => {
      if (line.startsWith("c=")) return `c=IN IP${isIP(address)} ${address}`
      const fields = line.split(" ")
      const [, , , , own = "", port, , type] = fields
      if (!isCandidate(line) || type !== "host") return line
      if (isIP(own) !== isIP(address) || ports.has(port)) return []
      ports.add(port)
      return fields.with(4, address).join(" ")
    })
  )
}
