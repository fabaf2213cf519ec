/**
 * Why a connection gets no call, in the words and close codes that its client sees.
 */
import { Predicate } from "effect"
import { SessionError, StoreError } from "effect-duplex/protocol"
import type { Loss } from "./guard.ts"
import type { Refusal } from "./host.ts"

const isRefusal = (error: unknown): error is Refusal => Predicate.isTagged(error, "BridgeRefusal")

export const atCapacity: Loss = { reason: "at_capacity", message: "The server has no room for another call" }

export const shuttingDown: Loss = { ...atCapacity, message: "The server is shutting down. Try again in a moment" }

export const addressFull: Loss = { ...atCapacity, message: "There are too many calls from your address" }

/** It is the same for a wrong token as for a session that is not there. */
export const cannotResume: Loss = { reason: "resume_refused", message: "There is no such call to resume" }

export const lossOf = (error: unknown, resuming: boolean): Loss => {
  if (isRefusal(error)) return { reason: resuming ? "resume_refused" : "start_refused", message: error.message }
  const why = error instanceof SessionError || error instanceof StoreError ? error.reason._tag : undefined
  if (resuming) {
    return why === "NotFound" || (why === "Ended" && error instanceof StoreError)
      ? cannotResume
      : { reason: "resume_failed", message: "The call cannot be resumed now" }
  }
  if (why === "Draining") return shuttingDown
  return why === "AtCapacity" ? atCapacity : { reason: "start_failed", message: "The call could not be started" }
}

export const closeCodes = new Map([
  ["frame_too_large", 1009],
  ["rate_exceeded", 1008],
  ["client_too_slow", 1008],
  ["start_timeout", 1008],
  ["session_suspended", 1012],
  ["at_capacity", 1013]
])

/** A client that closes its socket right after a stop has still stopped the call. */
export const orStop = (loss: Loss, stopReason: string | undefined): Loss =>
  stopReason !== undefined && loss.reason === "socket_closed" ? { reason: stopReason } : loss
