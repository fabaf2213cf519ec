import type { Socket } from "node:net"

/** The native side of a socket. Node does not document it, so a socket without these members must still work. */
interface Handle {
  /** Whether Node wants it read. */
  readonly reading: boolean
  /** It is negative on Windows. */
  readonly fd?: number
  readonly readStart: () => void
  readonly readStop?: () => void
  readonly useUserBuffer?: (buffer: Buffer) => void
}

export const handleOf = (socket: Socket) => (socket as { _handle?: Handle | null })._handle
