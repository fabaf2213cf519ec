/**
 * For each read of a socket, Node allocates memory outside the heap, and queues it in a stream. With the `onread` option
 * it does neither, which saves 4% of a call's CPU. That option can be given only to a socket that has yet to connect, so
 * this sets what it sets.
 */
import { readSync } from "node:fs"
import type { Socket } from "node:net"
import { handleOf } from "./socketHandle.ts"

/** Every socket reads into this, and what it has read is copied out at once. */
const room = Buffer.allocUnsafeSlow(64 * 1024)

function deliver(this: Socket, length: number) {
  const chunk = Buffer.allocUnsafe(length)
  room.copy(chunk, 0, 0, length)
  if (this.readableLength === 0) this.emit("data", chunk)
  else this.push(chunk)
}

/** For a socket that has its `data` listeners. One that is not Node's own is left as it is. */
export const readDirectly = (socket: Socket): void => {
  const [buffer, callback] = ["kBuffer", "kBufferCb"].map((name) =>
    Object.getOwnPropertySymbols(socket).find(({ description }) => description === name)
  )
  const handle = handleOf(socket)
  if (buffer === undefined || callback === undefined || handle?.useUserBuffer === undefined) return
  Object.assign(socket, { [buffer]: room, [callback]: deliver })
  handle.useUserBuffer(room)
}

/**
 * Delivers what has come on a socket that Node is not watching, and says how many bytes that was. With 0, the socket has
 * nothing, has ended or failed, or cannot be read this way, and Node must find out which.
 */
export const readNow = (socket: Socket): number => {
  const fd = "encrypted" in socket ? -1 : (handleOf(socket)?.fd ?? -1)
  let length = 0
  try {
    if (fd >= 0) length = readSync(fd, room, 0, room.length, null)
  } catch {
    return 0
  }
  if (length > 0) deliver.call(socket, length)
  return length
}
