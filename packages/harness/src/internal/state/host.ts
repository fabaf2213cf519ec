import type { SessionEvent } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { Pauses } from "./pauses.ts"

/** While the floor is protected, the model does not hear the caller. */
export interface Protection {
  /** The record with which it began. */
  readonly sequence: number
  /** Whether what the caller says meanwhile is never given to the model. */
  readonly drops: boolean
  /** Whether it lasts until the model has spoken a turn that the host asked for. */
  readonly forTurn: boolean
}

/** The host's side of the floor: what it is saying, what has been heard of it, and how often it has prompted the caller. */
export class Host {
  speaking: SessionEvent<"host.speech_started"> | undefined
  protection: Protection | undefined
  /** How often the caller has been asked whether they are there, since their last sign of life. */
  prompts = 0
  /** The latest data that plugins have recorded under each name. */
  recorded: Map<string, SessionEvent<"plugin.recorded">["data"]> | undefined
  readonly pauses = new Pauses()
  #heardWhole: Recent<string, true> | undefined

  /** Whether speech with that `once` name has been heard to its end. */
  hasSaid(name: string): boolean {
    return this.#heardWhole?.has(name) === true
  }

  add(event: SessionEvent): void {
    switch (event.type) {
      case "host.speech_started":
        return void (this.speaking = event)
      case "host.speech_ended":
        if (event.whole && this.speaking?.once !== undefined) {
          ;(this.#heardWhole ??= new Recent(1024)).set(this.speaking.once, true)
        }
        return void (this.speaking = undefined)
      case "floor.protected":
        return void (this.protection = {
          sequence: this.protection?.sequence ?? event.sequence,
          drops: this.protection?.drops ?? event.drops,
          forTurn: this.protection?.forTurn === true || event.forTurn
        })
      case "floor.opened":
        return void (this.protection = undefined)
      case "plugin.recorded":
        return void (this.recorded ??= new Map()).set(event.name, event.data)
      case "recording.paused":
      case "recording.resumed":
        return this.pauses.add(event)
      case "caller.prompted":
        return void (this.prompts = event.attempt)
      case "speech.started":
      case "key.pressed":
      case "message.input":
        return void (this.prompts = 0)
      case "transcript":
      case "transcript.fragment":
        if (event.role === "user" && event.text.trim() !== "") this.prompts = 0
    }
  }
}
