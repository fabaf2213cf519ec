import { type EventBody, ProviderError } from "effect-duplex/protocol"
import { cutUtf8, utf8Length } from "#common/text"
import type { Outbox } from "../wire.ts"

export type Kind = EventBody<"context.appended">["kind"]

/** The vendor's name for each kind of context. */
export const channels = { instructions: "instructions", background: "thinking", say: "commentary" } as const

/** An append may hold 500 tokens, and no token is shorter than a byte. */
const pieceBytes = 500
/** Room for the largest result of a task, and well inside the model's context. */
const maxBytes = 300_000
const maxUnacknowledged = 4096

/** Pieces that join to `text` exactly, cut after a sentence or a word where one ends late enough. */
const split = (text: string): ReadonlyArray<string> => {
  const pieces: Array<string> = []
  for (let at = 0; at < text.length; at += pieces.at(-1)?.length ?? 0) {
    const room = cutUtf8(text.slice(at, at + pieceBytes + 1), pieceBytes)
    const isLast = at + room.length === text.length
    const cuts = isLast ? [] : [/^.*\p{Sentence_Terminal}\s/su, /^.*\s/su].map((pattern) => pattern.exec(room)?.[0])
    pieces.push(cuts.find((cut) => cut !== undefined && cut.length > room.length / 2) ?? room)
  }
  return pieces
}

interface Append {
  readonly kind: Kind
  /** Set while the log waits for a verdict. */
  contextId: string | undefined
  unacknowledged: number
}

const refusal = (code: string, message: string) => new ProviderError({ reason: { _tag: "Refused" }, code, message })

/** Text for the voice model, in pieces that the vendor takes, and the verdict on each whole. */
export const makeAppends = (out: Outbox, send: (type: string, fields: object) => string) => {
  /** By the event id of each piece, the oldest first. */
  const pending = new Map<string, Append>()

  const fail = (append: Append, error: string) => {
    const { contextId } = append
    append.contextId = undefined
    if (contextId !== undefined) out.emit({ type: "context.delivery", contextId, status: "failed", error })
  }

  return {
    send(
      kind: Kind,
      text: string,
      ids: { readonly contextId?: string; readonly delegationId?: string | undefined } = {}
    ): ProviderError | undefined {
      if (utf8Length(text) > maxBytes) {
        return refusal("context_too_large", `OpenAI Live takes up to ${maxBytes} bytes of context at once`)
      }
      const pieces = split(text)
      if (pending.size + pieces.length > maxUnacknowledged) {
        return refusal("context_backlog", `The vendor has yet to acknowledge ${pending.size} pieces of context`)
      }
      const append = { kind, contextId: ids.contextId, unacknowledged: pieces.length }
      for (const content of pieces) {
        const fields = { delegation_id: ids.delegationId ?? null, content }
        pending.set(send(`session.${channels[kind]}.append`, fields), append)
      }
      return undefined
    },
    /** An acknowledgement that names no event is for the oldest piece of its kind. */
    acknowledged(kind: Kind, eventId: string | null | undefined) {
      const id = eventId ?? [...pending].find(([, append]) => append.kind === kind)?.[0] ?? ""
      const append = pending.get(id)
      pending.delete(id)
      if (append === undefined || --append.unacknowledged > 0 || append.contextId === undefined) return
      out.emit({ type: "context.delivery", contextId: append.contextId, status: "acknowledged" })
    },
    refused(eventId: string, error: string) {
      const append = pending.get(eventId)
      pending.delete(eventId)
      if (append !== undefined) fail(append, error)
    },
    closed() {
      for (const append of pending.values()) fail(append, "The connection closed before the vendor acknowledged it")
      pending.clear()
    }
  }
}
