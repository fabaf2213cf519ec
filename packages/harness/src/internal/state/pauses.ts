import type { SessionEvent } from "effect-duplex/protocol"

type Change = Pick<SessionEvent, "type"> & { readonly name?: unknown; readonly words?: unknown }

/** The pauses of the recording. Each has a name, so that a tool which lifts its own cannot undo a caller's refusal. */
export class Pauses {
  /** Whether any pause keeps audio out of the log, and whether any keeps words out too. */
  ofAudio = false
  ofWords = false
  #byName: Map<string, boolean> | undefined

  /** Each pause, and whether it covers words. */
  all(): ReadonlyArray<{ readonly name: string; readonly words: boolean }> {
    return Array.from(this.#byName ?? [], ([name, words]) => ({ name, words }))
  }

  add({ name, type, words }: Change): void {
    if (type === "recording.paused") (this.#byName ??= new Map()).set(String(name), words === true)
    else if (type === "recording.resumed") this.#byName?.delete(String(name))
    else return
    this.ofAudio = this.all().length > 0
    this.ofWords = this.all().some((pause) => pause.words)
  }
}
