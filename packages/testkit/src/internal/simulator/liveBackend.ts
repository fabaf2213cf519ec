import { Predicate, type Schema } from "effect"
import { utf8Length } from "#common/text"
import type { Cue } from "./actor.ts"
import type { Item } from "./liveRequests.ts"
import { type Backstage, type Refusal, simulatedFailure } from "./vendor.ts"

const bufferBytes = 32_768

/** The Responses model behind a simulated Live session. It has one response at a time. */
export const makeLiveBackend = (
  backstage: Backstage,
  emit: (type: string, fields: object) => void,
  clockMs: () => number
) => {
  const openCalls = new Set<string>()
  let delegation_id: string | undefined
  let active: { readonly id: string; characters: number } | undefined
  let buffered = { bytes: 0, hasResult: false }
  let inputTokens = 0

  const nested = (type: string, fields: object) => emit("response.event", { delegation_id, event: { type, ...fields } })

  /** Starts a response, under a new delegation unless it reads the results of the last one. */
  const begin = (continues: boolean) => {
    const response = (active = { id: backstage.newId("resp"), characters: 0 })
    if (!continues) {
      delegation_id = backstage.newId("item")
      const delegation = { id: delegation_id, type: "delegation", target: "responses", response_id: response.id }
      emit("session.delegation.created", { offset_ms: clockMs(), delegation })
    }
    nested("response.created", { response: { id: response.id, model: "simulator", status: "in_progress" } })
    return response
  }

  return {
    begin,
    /** What the voice says during a response is the backend's text. */
    said(delta: string) {
      if (active !== undefined) nested("response.output_text.delta", { delta })
    },
    call(this: void, name: string, args: Schema.Json) {
      const text = Predicate.isString(args) ? args : JSON.stringify(args)
      const item = { id: backstage.newId("fc"), type: "function_call", call_id: backstage.newId("call"), name }
      ;(active ?? begin(false)).characters += text.length
      openCalls.add(item.call_id)
      nested("response.output_item.added", { item: { ...item, status: "in_progress", arguments: "" } })
      nested("response.output_item.done", { item: { ...item, status: "completed", arguments: text } })
    },
    finish(this: void, ok: boolean) {
      const response = active ?? (ok ? undefined : begin(false))
      if (response === undefined) return
      active = undefined
      if (!ok) openCalls.clear()
      // Made up: a token for four characters.
      const output_tokens = Math.ceil(response.characters / 4) + 1
      const usage = { input_tokens: inputTokens, output_tokens, total_tokens: inputTokens + output_tokens }
      const error = ok ? null : simulatedFailure
      const status = ok ? "completed" : "failed"
      nested(`response.${status}`, {
        response: { id: response.id, model: "simulator", status, output: [], usage, error }
      })
    },
    addItem(item: Item): Refusal | undefined {
      const bytes = utf8Length(JSON.stringify(item))
      if (buffered.bytes + bytes > bufferBytes) {
        return ["response_input_buffer_full", `The input buffer holds up to ${bufferBytes} bytes.`]
      }
      const callId = item.type === "function_call_output" && Predicate.isString(item.call_id) ? item.call_id : undefined
      if (callId !== undefined && !openCalls.delete(callId)) {
        return ["invalid_value", `There is no open call ${callId}.`]
      }
      buffered = { bytes: buffered.bytes + bytes, hasResult: buffered.hasResult || callId !== undefined }
      inputTokens += Math.ceil(bytes / 4)
      return undefined
    },
    /** What a new response would answer, or why there can be none. */
    request(): Cue | Refusal {
      if (openCalls.size > 0) return ["function_call_outputs_required", "Every open call needs its output first."]
      const cue = buffered.hasResult ? "tool_result" : buffered.bytes > 0 ? "caller" : "request"
      buffered = { bytes: 0, hasResult: false }
      return cue
    }
  }
}
