/**
 * JSON frames on a data channel, for both of its ends. A channel takes only small messages, so a long frame goes as
 * binary pieces of UTF-8, and a line feed ends it.
 */

/** Every implementation takes a message of 64 KiB. */
const pieceBytes = 60_000

const lineFeed = 10

export const sendFrame = (
  channel: { send(text: string): void; send(bytes: Uint8Array<ArrayBuffer>): void },
  frame: string
): void => {
  if (frame.length * 3 <= pieceBytes) return channel.send(frame)
  const bytes = new TextEncoder().encode(`${frame}\n`)
  for (let at = 0; at < bytes.length; at += pieceBytes) channel.send(bytes.slice(at, at + pieceBytes))
}

/** Returns a handler for the channel's messages. The handler returns how many bytes of an unfinished frame it holds. */
export const readFrames = (onFrame: (frame: string) => void) => {
  const decoder = new TextDecoder()
  let text = ""
  let heldBytes = 0
  return (message: string | ArrayBuffer): number => {
    if (typeof message === "string") onFrame(message)
    else {
      text += decoder.decode(message, { stream: true })
      heldBytes += message.byteLength
      if (new Uint8Array(message).at(-1) === lineFeed) {
        const frame = text.slice(0, -1)
        text = ""
        heldBytes = 0
        onFrame(frame)
      }
    }
    return heldBytes
  }
}
