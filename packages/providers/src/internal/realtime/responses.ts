import { Option, Schema } from "effect"
import { Recent } from "#common/recent"
import { argumentsOf, makeWorkSignal, malformed, type Outbox } from "../wire.ts"
import type { AgentSpeech } from "../agentSpeech.ts"
import { describe } from "./errors.ts"
import type { Floor } from "./floor.ts"
import * as Frames from "./frames.ts"

/** A response that sends nothing for this long is given up, or it would hold the floor for good. */
const stallMs = 60_000

const thinkingSignMs = 3000

const decodeItem = Schema.decodeUnknownOption(Frames.Item)
const decodeDetails = Schema.decodeUnknownOption(Frames.StatusDetails)

/** The life of the vendor's responses, and what each leaves behind: calls, words, usage or a failure. */
export class Responses {
  readonly #finished = new Recent<string, true>(128)
  readonly #cancelled = new Recent<string | undefined, true>(16)
  readonly #calls = new Recent<string, true>(1024)
  #active: { readonly id: string | undefined; heardAt: number; spoke: boolean; isStoppedByHost?: true } | undefined
  readonly #out: Outbox
  readonly #signal: ReturnType<typeof makeWorkSignal>
  readonly #floor: Floor
  readonly #speech: AgentSpeech
  readonly #bill: (done: Frames.ResponseEvent) => void

  constructor(out: Outbox, floor: Floor, speech: AgentSpeech, bill: (done: Frames.ResponseEvent) => void) {
    this.#out = out
    this.#signal = makeWorkSignal(out)
    this.#floor = floor
    this.#speech = speech
    this.#bill = bill
  }

  isActive() {
    return this.#active !== undefined
  }

  hasSpoken() {
    return this.#active?.spoke === true
  }

  /** Drops the rest of the active response's audio. It gives that response, unless there is nothing new to cancel. */
  cancel() {
    if (this.#active === undefined || this.#cancelled.has(this.#active.id)) return undefined
    this.#cancelled.set(this.#active.id, true)
    return { id: this.#active.id }
  }

  heard(now: number, frameType: string) {
    if (this.#active === undefined) return
    this.#active.heardAt = now
    if (frameType === "response.output_audio.delta") this.#active.spoke = true
    else if (frameType === "response.output_audio_transcript.delta") return
    else if (/arguments\.delta$|\.in_progress$/.test(frameType)) this.#signal.working(now)
  }

  /** A response that is still active is over: xAI drops one without a word when the caller goes on speaking. */
  started(id: string | undefined, now: number) {
    const queued = this.#floor.isWanting() && { queued: true }
    if (this.#active === undefined) this.#out.emit({ type: "response.state", state: "active", ...queued })
    this.#active = { id, heardAt: now, spoke: false }
    this.#signal.restart(now)
  }

  itemDone(item: Frames.Item, responseId: string | undefined) {
    return this.#finish(item, responseId ?? this.#active?.id, !this.isCancelled(responseId))
  }

  done(frame: Frames.ResponseEvent) {
    const { response } = frame
    const id = response.id ?? undefined
    if (id !== undefined && this.#finished.has(id)) return
    if (id !== undefined) this.#finished.set(id, true)
    for (const given of Array.isArray(response.output) ? response.output : []) {
      const item = decodeItem(given)
      if (Option.isSome(item)) this.#finish(item.value, id, response.status === "completed")
      else malformed(this.#out, "an item of its output is not valid", "response.done")
    }
    this.#bill(frame)
    if (id === undefined || this.#active?.id === undefined || id === this.#active.id) {
      this.end(response.status === "cancelled" && this.#active?.isStoppedByHost !== true)
    }
    this.#reportFailure(response.status, response.status_details)
  }

  /** For a model that thinks at length, of which the vendor sends no sign. It gives when to call this again. */
  think(now: number): number {
    if (this.#active === undefined || this.#active.spoke) return Infinity
    this.#signal.working(now)
    return now + thinkingSignMs
  }

  deadline() {
    return this.#active === undefined ? Infinity : this.#active.heardAt + stallMs
  }

  abandon() {
    const message = `A response sent nothing for ${stallMs / 1000} s, and was given up`
    this.#out.emit({ type: "provider.error", code: "response_stalled", message, recoverable: true, failedAnswer: true })
    this.end()
  }

  /** The host wants no more of the active response, nor another in its place. */
  stoppedByHost() {
    if (this.#active !== undefined) this.#active.isStoppedByHost = true
  }

  /** One that `gaveWay` was cancelled for something newer, and did not choose silence. */
  end(gaveWay = false) {
    this.#speech.settleAll()
    this.#floor.responseEnded()
    if (this.#active !== undefined) {
      this.#out.emit({ type: "response.state", state: "idle", ...(gaveWay && { queued: true }) })
    }
    this.#active = undefined
    this.#cancelled.delete(undefined)
  }

  /** The arguments' own `done` event comes for a call that was cut off too, so only the item can be trusted. */
  #finish(item: Frames.Item, responseId: string | undefined, responseCompleted: boolean) {
    if (item.type === "message" && item.id != null) {
      return this.#speech.settle(item.id, item.content?.map((part) => part.transcript ?? part.text ?? "").join(""))
    }
    if (item.type !== "function_call") return
    const { call_id: callId, name } = item
    if (callId == null || name == null) return malformed(this.#out, "a function call has no call_id or no name")
    if (this.#calls.has(callId)) return
    if (!(item.status == null ? responseCompleted : item.status === "completed")) {
      return this.#out.emit({ type: "provider.diagnostic", diagnostic: { kind: "unfinished_call", callId, name } })
    }
    this.#calls.set(callId, true)
    this.#floor.callOpened(callId, responseId)
    this.#out.emit({ type: "tool.requested", call: { callId, name, arguments: argumentsOf(item.arguments ?? "") } })
  }

  #reportFailure(status: unknown, given: unknown) {
    const details = Option.getOrUndefined(decodeDetails(given))
    if (status === "failed") {
      const { code, final, message } = describe(details?.error, "response_failed")
      this.#out.emit({ type: "provider.error", code, message, recoverable: !final, failedAnswer: true })
    } else if (status === "incomplete") {
      const code = details?.reason ?? "response_incomplete"
      const message = `The response was cut short: ${code}`
      this.#out.emit({ type: "provider.error", code, message, recoverable: true })
    }
  }

  isCancelled(responseId: string | null | undefined) {
    return this.#cancelled.size > 0 && this.#cancelled.has(responseId ?? this.#active?.id)
  }
}
