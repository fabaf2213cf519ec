import { type ChildProcess, fork } from "node:child_process"
import { Deferred, Exit } from "effect"
import type { FromPeer, FromProcess, ToPeer, ToProcess } from "./messages.ts"

/** In `dist`, whether this file runs from there or from source. */
const program = new URL("../../../../../dist/node/src/internal/webRtc/mediaProcess.js", import.meta.url)

const maxSilentSeconds = 6

/** The server's handle on one media process. If that dies, each of its peers is closed. */
export class MediaHost {
  /** Completes when the process has loaded: with `undefined`, or with the reason why it cannot be used. */
  readonly loaded = Deferred.makeUnsafe<string | undefined>()
  readonly exited = Deferred.makeUnsafe<void>()
  /** Peers that it has ever been given. */
  served = 0
  #silentSeconds = 0
  readonly #peers = new Map<number, (message: FromPeer) => void>()
  readonly #child: ChildProcess

  constructor(onChange: () => void) {
    // It has no use for the server's keys, or for its debugger's port.
    const env = { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH }
    const stdio = ["ignore", "ignore", "inherit", "ipc"] as const
    this.#child = fork(program, { env, execArgv: [], serialization: "advanced", stdio: [...stdio] })
    const deliver = (id: number, message: FromPeer) => {
      const listener = this.#peers.get(id)
      if ("closed" in message) this.#peers.delete(id)
      listener?.(message)
      if ("closed" in message) onChange()
    }
    const onEnd = () => {
      Deferred.doneUnsafe(this.loaded, Exit.succeed("its process ended"))
      Deferred.doneUnsafe(this.exited, Exit.void)
      for (const id of this.#peers.keys()) deliver(id, { closed: undefined })
      onChange()
    }
    this.#child.on("exit", onEnd).on("error", onEnd)
    this.#child.on("message", (said: FromProcess) => {
      this.#silentSeconds = 0
      if ("unusable" in said) Deferred.doneUnsafe(this.loaded, Exit.succeed(said.unusable))
      else for (const [id, message] of said) deliver(id, message)
    })
  }

  get size(): number {
    return this.#peers.size
  }

  /** Takes a place for a peer, and gives what sends to it. `onSent` runs when a message has left this process. */
  add(listener: (message: FromPeer) => void): (message: ToPeer, onSent?: () => void) => void {
    const id = ++this.served
    this.#peers.set(id, listener)
    return (message, onSent = () => {}) => void this.#child.send([id, message] satisfies ToProcess, onSent)
  }

  /**
   * Called each second. Kills a process that has peers and has stopped reporting, so that their clients can reconnect.
   */
  killIfStuck(): void {
    this.#silentSeconds = this.size === 0 ? 0 : this.#silentSeconds + 1
    if (this.#silentSeconds > maxSilentSeconds) this.kill()
  }

  kill(): void {
    this.#child.kill("SIGKILL")
  }
}
