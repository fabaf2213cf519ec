import { Option, Predicate, Schema } from "effect"
import { Recent } from "#common/recent"
import { excerpt, messageOf } from "#common/text"
import { describe } from "../realtime/errors.ts"
import { usageOf, VendorError } from "../realtime/frames.ts"
import { argumentsOf, malformed, on, type Outbox } from "../wire.ts"
import type { BackendInput } from "./backendInput.ts"
import * as Frames from "./frames.ts"

/** A backend may think for long without a word. One that is silent for longer than this is given up. */
const stallMs = 120_000
const maxActive = 64

interface Work {
  readonly responseId: string
  readonly delegationId: string | undefined
  /** The hosted tools that are running, with their names. */
  readonly hosted: Map<string, string>
  /** False while only its delegation has been announced. */
  started: boolean
  hasWords: boolean
  heardAt: number
}

const decodeUsage = Schema.decodeUnknownOption(Frames.BackendUsage)
const decodeError = Schema.decodeUnknownOption(VendorError)

/** The life of the backend's responses, and what each leaves behind: calls, hosted tools, usage or a failure. */
export const makeBackend = (out: Outbox, input: BackendInput, onUnknown: (type: string) => void) => {
  const active = new Map<string, Work>()
  const finished = new Recent<string, true>(128)
  const doneItems = new Recent<string, true>(1024)

  const end = ({ hasWords, hosted, responseId }: Work, error?: string) => {
    active.delete(responseId)
    finished.set(responseId, true)
    for (const [toolId, name] of hosted) {
      out.emit({ type: "backend.tool", responseId, toolId, name, phase: "completed", error })
    }
    if (error !== undefined) input.responseFailed(responseId)
    out.emit({ type: "backend.response", responseId, phase: "completed", error, ...(!hasWords && { wordless: true }) })
  }

  const open = (responseId: string, delegationId: string | undefined, now: number): Work => {
    const work = active.get(responseId) ?? {
      responseId,
      delegationId,
      hosted: new Map(),
      started: false,
      hasWords: false,
      heardAt: now
    }
    active.set(responseId, work)
    const [oldest] = active.values()
    if (active.size > maxActive && oldest !== undefined) end(oldest, `Over ${maxActive} responses are active`)
    return work
  }

  /** An item names no response. It belongs to the latest of its delegation, or to the latest of all. */
  const ownerOf = (delegationId: string | undefined) =>
    [...active.values()].findLast((work) => work.delegationId === delegationId) ?? [...active.values()].at(-1)

  const onCreated = (responseId: string, delegationId: string | undefined, now: number) => {
    if (finished.has(responseId) || active.get(responseId)?.started === true) return
    // Drop the placeholder that was kept under the delegation's id while the response's id was unknown.
    active.delete(delegationId ?? "")
    open(responseId, delegationId, now).started = true
    input.responseStarted()
    out.emit({ type: "backend.response", responseId, phase: "started" })
  }

  const onEnded = (response: typeof Frames.Response.Type, type: string, now: number) => {
    if (finished.has(response.id)) return
    const usage = Option.getOrUndefined(decodeUsage(response.usage))
    if (usage !== undefined) {
      const model = response.model ?? undefined
      out.emit({ type: "usage", source: "backend", model, usage: usageOf(usage) })
    } else if (response.usage != null) malformed(out, "its usage is not valid", type)
    const work = open(response.id, undefined, now)
    if (type === "response.completed") return end(work)
    const cutShort = Predicate.hasProperty(response.incomplete_details, "reason") && response.incomplete_details.reason
    const fallback = Predicate.isString(cutShort) ? cutShort : type.replace(".", "_")
    const { code, final, message } = describe(Option.getOrUndefined(decodeError(response.error)), fallback)
    end(work, message)
    out.emit({ type: "provider.error", code, message, recoverable: !final })
  }

  const onCall = (item: typeof Frames.Item.Type, responseId: string) => {
    const { call_id: callId, name, status } = item
    if (callId == null || name == null) return "a function call has no call_id or no name"
    if (doneItems.has(callId)) return undefined
    if (status != null && status !== "completed") {
      return out.emit({ type: "provider.diagnostic", diagnostic: { kind: "unfinished_call", callId, name } })
    }
    doneItems.set(callId, true)
    input.callOpened(callId, responseId)
    const text = Predicate.isString(item.arguments) ? item.arguments : JSON.stringify(item.arguments ?? {})
    return out.emit({ type: "tool.requested", call: { callId, name, arguments: argumentsOf(text) } })
  }

  const onHosted = (item: typeof Frames.Item.Type, work: Work | undefined, done: boolean) => {
    if (item.id == null || doneItems.has(item.id)) return
    const name = item.name ?? item.type.replace(/_call$/, "")
    const tool = { type: "backend.tool", responseId: work?.responseId ?? "", toolId: item.id, name } as const
    if (work?.hosted.has(item.id) !== true) out.emit({ ...tool, phase: "started" })
    if (!done) return void work?.hosted.set(item.id, name)
    work?.hosted.delete(item.id)
    doneItems.set(item.id, true)
    const failure = item.error ?? (item.status === "failed" ? `The hosted tool ${name} failed` : undefined)
    const error = failure === undefined ? undefined : excerpt(messageOf(failure), 2000)
    out.emit({ ...tool, phase: "completed", error })
  }

  return {
    isBusy: () => active.size > 0,
    delegated(delegationId: string, responseId: string | undefined, now: number) {
      if (!finished.has(responseId ?? "")) open(responseId ?? delegationId, delegationId, now)
    },
    onEvent: on(Frames.Nested, ({ delegation_id, event }, now) => {
      const { type } = event
      const delegationId = delegation_id ?? undefined
      const work = ownerOf(delegationId)
      if (work !== undefined) work.heardAt = now
      if (work !== undefined && type.startsWith("response.output_text.")) work.hasWords = true
      if (type === "response.created") {
        return on(Frames.Response, ({ id }) => onCreated(id, delegationId, now))(event.response, now)
      }
      if (/^response\.(completed|failed|incomplete|cancelled)$/.test(type)) {
        return on(Frames.Response, (response) => onEnded(response, type, now))(event.response, now)
      }
      // The Responses API tells each step of each item, and only the item's start and end matter here.
      if (!type.startsWith("response.")) onUnknown(`response.event: ${type}`)
      if (!type.startsWith("response.output_item.")) return undefined
      const done = type.endsWith(".done")
      return on(Frames.Item, (item) => {
        if (item.type === "message" && work !== undefined) work.hasWords = true
        if (item.type === "function_call") return done ? onCall(item, work?.responseId ?? "") : undefined
        return item.type.endsWith("_call") ? onHosted(item, work, done) : undefined
      })(event.item, now)
    }),
    /** For a failure that names no response, and for the end of the connection. */
    failAll(error: string) {
      for (const work of active.values()) end(work, error)
    },
    /** Gives up what has stalled, and says when to look again. */
    advance(now: number): number {
      let at = Infinity
      for (const work of active.values()) {
        if (now < work.heardAt + stallMs) at = Math.min(at, work.heardAt + stallMs)
        else {
          const message = `The backend sent nothing for ${stallMs / 1000} s, and was given up`
          end(work, message)
          out.emit({ type: "provider.error", code: "response_stalled", message, recoverable: true })
        }
      }
      return at
    }
  }
}
