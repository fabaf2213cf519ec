import type { RawData } from "ws"

/** Room for the largest message that a session may send, in either direction. */
export const maxFrameBytes = 32 * 1024 * 1024

/** `textOf` replaces what is not UTF-8, which saves a pass over each frame, and a call from ending over one byte. */
export const lenientText = { skipUTF8Validation: true }

/** With the default binary type, `ws` always gives one `Buffer`. */
export const textOf = (data: RawData): string => (data as Buffer).toString()

/** A listener for errors that nobody is left to hear. Without one, they would end the process. */
export const ignore = () => {}
