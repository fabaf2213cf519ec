import type { ProviderCommand } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { cutUtf8, utf8Length } from "#common/text"
import { contentOf } from "../history.ts"
import type { Outbox } from "../wire.ts"

/** The vendor holds 32,768 bytes of items for the next response. A result past that leaves its call open for good. */
const bufferBytes = 30_000
/** How long results wait for the response that asked for them to end, since it may be about to make another call. */
const siblingsMs = 500
/** How long our request may go without a response or a refusal. */
const answerMs = 30_000
const cutNote = "\n[The rest of this result was cut off, because it is too long.]"

const sizeOf = (item: object) => utf8Length(JSON.stringify(item))

/** What we give the backend: results and typed messages, and the one request that makes it read them. */
export const makeBackendInput = (out: Outbox, send: (type: string, fields: object) => string) => {
  /** The response of each call that has no result yet. */
  const openCalls = new Map<string, string>()
  const resultEvents = new Recent<string, string>(512)
  let bufferedBytes = 0
  let resultsSince: number | undefined
  let typed = false
  let asked: { readonly eventId: string; readonly at: number } | undefined

  const add = (item: object) => {
    bufferedBytes += sizeOf(item)
    return send("response.item.create", { item })
  }

  const askAt = (backendIsBusy: boolean) => {
    if (asked !== undefined || openCalls.size > 0) return Infinity
    if (resultsSince !== undefined) return backendIsBusy ? resultsSince + siblingsMs : 0
    return typed && !backendIsBusy ? 0 : Infinity
  }

  return {
    isOpen: (callId: string) => openCalls.has(callId),
    callOpened: (callId: string, responseId: string) => void openCalls.set(callId, responseId),
    /** The vendor drops the unanswered calls of a response that fails. */
    responseFailed(responseId: string) {
      for (const [callId, owner] of openCalls) if (owner === responseId) openCalls.delete(callId)
    },
    responseStarted() {
      // A request that was waiting takes every result so far along.
      if (asked !== undefined) resultsSince = undefined
      asked = undefined
      bufferedBytes = 0
    },
    /** Without `askAtMs` no response is asked for, and the backend reads the result with its next work. */
    result(callId: string, text: string, askAtMs: number | undefined) {
      const itemOf = (output: string) => ({ type: "function_call_output", call_id: callId, output })
      const room = (bufferBytes - bufferedBytes) / openCalls.size
      let item = itemOf(text)
      for (let kept = text; sizeOf(item) > room && kept !== "";) {
        kept = cutUtf8(kept, Math.max(0, Math.floor((utf8Length(kept) * room) / sizeOf(item)) - cutNote.length))
        item = itemOf(kept + cutNote)
      }
      if (item.output !== text) {
        const diagnostic = { kind: "result_cut", callId, bytes: utf8Length(text), sentBytes: utf8Length(item.output) }
        out.emit({ type: "provider.diagnostic", diagnostic })
      }
      resultEvents.set(add(item), callId)
      openCalls.delete(callId)
      resultsSince = askAtMs ?? resultsSince
    },
    /** Images go along if there is room for them, and are otherwise described. */
    message({ parts, text }: Extract<ProviderCommand, { type: "message" }>): ProviderError | undefined {
      const whole = contentOf(parts)
      const item = [whole, [{ type: "input_text", text }]]
        .map((content) => ({ type: "message", role: "user", content }))
        .find((candidate) => bufferedBytes + sizeOf(candidate) <= bufferBytes)
      if (item === undefined) {
        const message = `OpenAI Live takes up to ${bufferBytes} bytes of typed text for one answer`
        return new ProviderError({ reason: { _tag: "Refused" }, code: "message_too_large", message })
      }
      if (item.content !== whole) out.emit({ type: "provider.diagnostic", diagnostic: { kind: "images_left_out" } })
      add(item)
      typed = true
      return undefined
    },
    /** Answers true if the refusal is harmless: our request came too early, and will be made again. */
    refused(eventId: string | undefined, code: string, error: string, now: number): boolean {
      const callId = resultEvents.get(eventId ?? "")
      if (callId !== undefined) out.emit({ type: "tool.delivery_failed", callId, error })
      const tooEarly = code.endsWith("outputs_required")
      if (asked === undefined || (eventId === undefined ? !tooEarly : eventId !== asked.eventId)) return false
      asked = undefined
      const again = tooEarly && (openCalls.size > 0 || resultsSince !== undefined)
      if (again) resultsSince = now
      return again
    },
    /** Asks for a response if one is due, and says when to look again. */
    advance(now: number, backendIsBusy: boolean): number {
      // The vendor holds a request back until the response before it has ended.
      if (asked !== undefined && backendIsBusy) asked = { ...asked, at: now }
      if (asked !== undefined && now >= asked.at + answerMs) {
        asked = undefined
        const message = "The backend neither started nor refused a response that was asked for"
        out.emit({ type: "provider.error", code: "response_not_started", message, recoverable: true })
      }
      if (now >= askAt(backendIsBusy)) {
        asked = { eventId: send("response.create", {}), at: now }
        resultsSince = undefined
        typed = false
      }
      return asked === undefined ? askAt(backendIsBusy) : asked.at + answerMs
    }
  }
}

export type BackendInput = ReturnType<typeof makeBackendInput>
