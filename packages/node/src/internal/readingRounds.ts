/**
 * Waking for a frame costs more than handling it, and most frames of a call are silence. So the sockets of silent callers
 * are read together, a few frames at a time. Until then their frames wait in the kernel.
 */
import type { Socket } from "node:net"
import { setImmediate, setTimeout } from "node:timers"
import { readNow } from "./directReads.ts"
import { handleOf } from "./socketHandle.ts"

/** The first sound after a silence is read up to this late. It is real time under any `Clock`, as the socket is real. */
const roundMs = 60

/**
 * A round is spread over so many turns of the event loop, and each of those reads all who are speaking too. So while the
 * loop is busy, as in a full garbage collection, it is silence that waits. Fewer sockets are not worth a turn.
 */
const [turns, leastPerTurn] = [24, 8]

/** A read of this size may have left more behind. */
const largeBytes = 16 * 1024

/** The readers of the next round, and those whose round has come. */
const next: Array<Reader> = []
const due: Array<Reader> = []
let perTurn = 0

const readSome = () => {
  for (const reader of due.splice(0, perTurn)) reader.takeTurn()
  if (due.length > 0) setImmediate(readSome)
}

const beginRound = () => {
  const isReading = due.length > 0
  for (const reader of next.splice(0)) due.push(reader)
  perTurn = Math.max(leastPerTurn, Math.ceil(due.length / turns))
  if (!isReading) readSome()
}

/** Puts a socket in the rounds while `isSilent`. It is not paused, so whoever pauses or resumes it still has their way. */
export class Reader {
  isSilent = false
  #isInRounds = false
  readonly #socket: Socket

  constructor(socket: Socket) {
    this.#socket = socket
  }

  /** Call it after each read. */
  onRead(bytes: number): void {
    if (this.#isInRounds || !this.#mayWait(bytes)) return
    const handle = handleOf(this.#socket)
    if (handle?.readStop === undefined) return
    handle.readStop()
    this.#join()
  }

  takeTurn(): void {
    if (handleOf(this.#socket)?.reading && this.#mayWait(readNow(this.#socket))) return this.#join()
    this.#isInRounds = false
    const handle = handleOf(this.#socket)
    if (handle?.reading) handle.readStart()
  }

  #mayWait(bytes: number): boolean {
    return this.isSilent && bytes > 0 && bytes < largeBytes
  }

  #join(): void {
    this.#isInRounds = true
    if (next.push(this) === 1) setTimeout(beginRound, roundMs)
  }
}
