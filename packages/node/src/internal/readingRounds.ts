/**
 * Waking for a frame costs more than handling it, and most frames of a call are silence. So the sockets of silent callers
 * are read together, a few frames at a time. Until then their frames wait in the kernel.
 */
import type { Socket } from "node:net"
import { setTimeout } from "node:timers"
import { putOffMs } from "#common/giveWay"
import { handleOf } from "./socketHandle.ts"

/**
 * The first sound after a silence is read up to this late, unless the round gives way. It is real time under any `Clock`,
 * as the socket is real.
 */
const roundMs = 60

/** Few enough that a round keeps no other call waiting. */
const maxPerRound = 32

/** A read of this size may have left more behind. */
const largeBytes = 16 * 1024

let next: Array<Socket> | undefined

const read = (round: Array<Socket>, dueAtMs: number, ringsAtMs = dueAtMs) => {
  if (round === next) next = undefined
  const nowMs = performance.now()
  const waitMs = putOffMs(nowMs - ringsAtMs, nowMs - dueAtMs)
  if (waitMs > 0) return void setTimeout(read, waitMs, round, dueAtMs, nowMs + waitMs)
  for (const socket of round) {
    const handle = handleOf(socket)
    if (handle?.reading) handle.readStart()
  }
}

/**
 * Call it after a read of `bytes`, to put off the next read until a round. The socket is not paused, so whoever pauses or
 * resumes it meanwhile still has their way.
 */
export const waitForRound = (socket: Socket, bytes: number): void => {
  const handle = handleOf(socket)
  if (bytes >= largeBytes || handle?.readStop === undefined) return
  handle.readStop()
  if (next === undefined || next.length === maxPerRound) {
    setTimeout(read, roundMs, (next = []), performance.now() + roundMs)
  }
  next.push(socket)
}
