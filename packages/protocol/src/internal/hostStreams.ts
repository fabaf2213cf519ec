/**
 * The host's audio shares the output with the model's, and is told from it by the id of its stream.
 */
const hostPrefix = "duplex-host-"
const holdPrefix = `${hostPrefix}hold-`

export const hostStreamId = (name: string, isHold: boolean): string => (isHold ? holdPrefix : hostPrefix) + name

/** A clip, exact words or a hold sound. None of them answers the caller. */
export const isHostStream = (streamId: string): boolean => streamId.startsWith(hostPrefix)

/** A hold sound or its filler. It does not count as speech, and stopping it is no interruption. */
export const isHoldStream = (streamId: string): boolean => streamId.startsWith(holdPrefix)
