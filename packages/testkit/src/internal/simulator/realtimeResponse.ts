import { Effect, Predicate } from "effect"
import type { Stage } from "./actor.ts"
import { codecOf, type Format } from "./codec.ts"
import type { Conversation, StoredItem } from "./realtimeConversation.ts"
import { type Backstage, simulatedFailure } from "./vendor.ts"

export type Emit = (type: string, fields: object) => void

export interface Amount {
  readonly audioMs: number
  readonly characters: number
}

type Fields = Readonly<Record<string, unknown>>
/** What every frame about a whole response says of it. */
type Heading = { readonly id: string } & Fields
type Details = { readonly reason?: string; readonly error?: object } | null

/** Sends a dialect's frames for each moment in the life of an item or a response. */
export interface ResponseStyle {
  /** An item from the client. */
  readonly added: (item: StoredItem) => void
  readonly created: (response: Heading) => void
  readonly opened: (place: object, item: StoredItem) => void
  /** Gives the content of the finished item. */
  readonly spoke: (ids: object, transcript: string) => object
  readonly called: (ids: object, call: Fields) => void
  readonly closed: (place: object, item: StoredItem) => void
  readonly closesCutItems: boolean
  readonly done: (response: {
    readonly heading: Heading
    readonly status: string
    readonly details: Details
    readonly items: ReadonlyArray<object>
    /** Of the whole conversation. */
    readonly input: Amount
    readonly output: Amount
  }) => void
}

export interface ResponseOptions {
  readonly textOnly?: boolean | undefined
  readonly format: Format | undefined
  /** Its items stay out of the conversation. */
  readonly outOfBand?: boolean | undefined
  readonly metadata?: object | null | undefined
}

/** Performs one response on the Realtime wire. */
export const startResponse = (
  options: ResponseOptions & {
    readonly backstage: Backstage
    readonly emit: Emit
    readonly style: ResponseStyle
    readonly conversation: Conversation
    readonly performance: (stage: Stage) => Effect.Effect<boolean>
    readonly onDone: (id: string) => void
  }
) => {
  const { backstage, conversation, emit, format, metadata, style, textOnly = false } = options
  const codec = codecOf(format)
  const id = backstage.newId("resp")
  const heading = { id, metadata, audio: format && { output: { format } } }
  const output: Array<object> = []
  let characters = 0
  let audioMs = 0
  let endUtterance: ((status: string) => void) | undefined
  let done = false

  const openItem = (fields: object) => {
    const item = { id: backstage.newId("item"), ...fields }
    const place = { response_id: id, output_index: output.length }
    if (options.outOfBand !== true) conversation.add({ ...item, status: "in_progress" })
    style.opened(place, { ...item, status: "in_progress" })
    const close = (rest: object) => {
      output.push({ ...item, ...rest })
      conversation.change(item.id, rest)
      style.closed(place, { ...item, ...rest })
    }
    return { ids: { ...place, item_id: item.id }, close }
  }

  const stage: Stage = {
    textOnly,
    sampleRate: codec.sampleRate,
    fault: backstage.inject,
    say() {
      const item = openItem({ type: "message", role: "assistant", content: [] })
      const ids = { ...item.ids, content_index: 0 }
      let text = ""
      endUtterance = (status) => {
        endUtterance = undefined
        if (textOnly) emit("response.output_text.done", { ...ids, text })
        item.close({ status, content: [textOnly ? { type: "output_text", text } : style.spoke(ids, text)] })
      }
      return {
        words(delta) {
          text += delta
          characters += delta.length
          emit(textOnly ? "response.output_text.delta" : "response.output_audio_transcript.delta", { ...ids, delta })
        },
        audio(pcm) {
          audioMs += codec.msOf(pcm)
          conversation.audioMs.set(ids.item_id, (conversation.audioMs.get(ids.item_id) ?? 0) + codec.msOf(pcm))
          emit("response.output_audio.delta", { ...ids, delta: codec.toBase64(pcm) })
        },
        end: () => endUtterance?.("completed")
      }
    },
    call(name, args) {
      // Text goes as it is, so that a scenario can send arguments that are not JSON.
      const call = {
        call_id: backstage.newId("call"),
        name,
        arguments: Predicate.isString(args) ? args : JSON.stringify(args)
      }
      conversation.calls.set(call.call_id, true)
      characters += call.arguments.length
      const item = openItem({ type: "function_call", ...call, arguments: "" })
      style.called(item.ids, call)
      item.close({ status: "completed", ...call })
    }
  }

  const finish = (status: string, details: Details) => {
    if (done) return
    done = true
    if (style.closesCutItems) endUtterance?.("incomplete")
    options.onDone(id)
    const input = { ...conversation.input }
    style.done({ heading, status, details, items: output, input, output: { audioMs, characters } })
  }

  const error = { type: "server_error", ...simulatedFailure }
  const performance = backstage.isArmed("failed_response")
    ? Effect.as(Effect.sleep(1), false)
    : options.performance(stage)
  style.created(heading)
  const fiber = backstage.fork(
    Effect.map(performance, (ok) => (ok ? finish("completed", null) : finish("failed", { error })))
  )

  return {
    id,
    cancel(reason: "turn_detected" | "client_cancelled") {
      fiber.interruptUnsafe()
      finish("cancelled", { reason })
    }
  }
}
