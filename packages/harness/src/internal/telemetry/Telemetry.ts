import { Clock, Context, Effect, Exit, Metric, Option, Tracer } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { shorten } from "#common/text"
import { isHoldStream } from "#protocol/hostStreams"
import type { SessionEnd } from "../../model/session.ts"
import type { SessionState } from "../state/SessionState.ts"
import * as Metrics from "./metrics.ts"
import { makeResponseSpans, setTokens, sumTokens } from "./responseSpans.ts"

const vendors: Readonly<Record<string, string>> = {
  "openai-realtime": "openai",
  "openai-live": "openai",
  "grok-voice": "x_ai",
  "gemini-live": "gcp.gemini"
}

const chat = { "gen_ai.operation.name": "chat" }

/** Spans are kept until they end, so what one holds of a message is bounded. */
const maxContentBytes = 16_384

export interface TelemetryOptions {
  readonly sessionId: string
  readonly toolNames: ReadonlyArray<string>
  readonly traceContent: boolean
}

/** Spans and metrics, folded from the log as it is written. The names follow OpenTelemetry's GenAI conventions. */
export const makeTelemetry = Effect.fnUntraced(function* (
  { sessionId, toolNames, traceContent }: TelemetryOptions,
  { floor }: SessionState
) {
  const context = yield* Effect.context()
  const clock = yield* Clock.Clock
  const shared: Record<string, unknown> = { "gen_ai.conversation.id": sessionId }
  const root = yield* Effect.makeSpan("invoke_agent", {
    attributes: { ...shared, "gen_ai.operation.name": "invoke_agent" }
  })
  /** By the id of the call, the task or the backend's response. */
  const open = new Map<string, { readonly span: Tracer.Span; readonly tool?: string | undefined }>()
  let used = { inputTokens: 0, outputTokens: 0 }
  /** The latest backend usage. It has no response id, so it goes to the next backend response that ends. */
  let backendUsage: SessionEvent<"usage"> | undefined
  let model: string | undefined

  const count = (metric: Metric.Counter<number>, attributes: Record<string, string>) =>
    Metric.withAttributes(metric, attributes).updateUnsafe(1, context)
  const end = (span: Tracer.Span, errorType?: string) => {
    if (errorType !== undefined) span.attribute("error.type", errorType)
    span.end(clock.currentTimeNanosUnsafe(), errorType === undefined ? Exit.void : Exit.fail(errorType))
  }
  const makeSpan = (name: string, attributes: object, parent = root) => {
    const options = { parent, attributes: { ...shared, ...attributes }, captureStackTrace: false }
    return Effect.runSyncWith(context)(Effect.makeSpan(name, options))
  }
  const begin = (key: string, name: string, attributes: object, parent = root, tool?: string) => {
    if (!open.has(key)) open.set(key, { tool, span: makeSpan(name, attributes, parent) })
  }
  const close = (key: string, errorType?: string) => {
    const found = open.get(key)
    open.delete(key)
    if (found !== undefined) end(found.span, errorType)
    return found
  }
  const content = (key: string, name: string, value: unknown) =>
    traceContent && open.get(key)?.span.attribute(name, JSON.stringify(value))
  const chatName = () => `chat ${model ?? ""}`.trim()
  const responses = makeResponseSpans(clock, () => makeSpan(chatName(), chat))

  const onUsage = (event: SessionEvent<"usage">) => {
    const { source, usage } = event
    Metrics.inputTokens.updateUnsafe(usage.inputTokens, context)
    Metrics.outputTokens.updateUnsafe(usage.outputTokens, context)
    setTokens(root, (used = sumTokens(used, usage)))
    if (source === "backend") backendUsage = event
    // A fee for text items is not the usage of a response.
    else if (source === "response" && (usage.textItems === undefined || usage.totalTokens > 0)) responses.used(usage)
  }

  const endBackend = ({ error, responseId }: SessionEvent<"backend.response">) => {
    const span = open.get(responseId)?.span
    if (span !== undefined && backendUsage !== undefined) {
      setTokens(span, backendUsage.usage)
      if (backendUsage.model !== undefined) span.attribute("gen_ai.response.model", backendUsage.model)
    }
    backendUsage = undefined
    close(responseId, error && "backend_failed")
  }

  /** A stage is logged once it is over, so its span is dated back. */
  const stageSpan = ({ durationMs, model: engine, stage }: SessionEvent<"stage.completed">) => {
    const parent = responses.current() ?? root
    const span = Context.get(context, Tracer.Tracer).span({
      name: stage,
      parent: Option.some(parent),
      annotations: Context.empty(),
      links: [],
      startTime: clock.currentTimeNanosUnsafe() - BigInt(Math.round(durationMs * 1e6)),
      kind: "internal",
      root: false,
      sampled: true
    })
    span.attribute("gen_ai.conversation.id", sessionId)
    if (engine !== undefined) span.attribute("gen_ai.request.model", engine)
    end(span)
  }

  const add = (event: SessionEvent): unknown => {
    switch (event.type) {
      case "provider.ready":
        model = event.model
        Object.assign(
          shared,
          { "gen_ai.provider.name": vendors[event.provider] ?? event.provider },
          model && { "gen_ai.request.model": model }
        )
        return Object.entries(shared).forEach(([name, value]) => root.attribute(name, value))
      case "response.state":
        return event.state === "active" ? responses.begin() : responses.end()
      case "stage.completed":
        return root.sampled && stageSpan(event)
      case "backend.response":
        return event.phase === "started" ? begin(event.responseId, chatName(), chat) : endBackend(event)
      case "transcript":
      case "message.input":
      case "transcript.fragment": {
        if (!traceContent) return
        const parts = [{ type: "text", content: shorten(event.text, maxContentBytes) }]
        const message = { role: "role" in event ? event.role : "user", parts }
        const name = message.role === "user" ? "gen_ai.input.messages" : "gen_ai.output.messages"
        const attributes = { [name]: JSON.stringify([message]) }
        return (responses.current() ?? root).event(event.type, clock.currentTimeNanosUnsafe(), attributes)
      }
      case "usage":
        return onUsage(event)
      case "tool.requested": {
        const { arguments: args, callId, name } = event.call
        // A model can make up any number of names.
        const tool = toolNames.includes(name) ? name : "unknown"
        const attributes = {
          "gen_ai.operation.name": "execute_tool",
          "gen_ai.tool.name": tool,
          "gen_ai.tool.call.id": callId
        }
        begin(callId, `execute_tool ${tool}`, attributes, responses.current(), tool)
        return content(callId, "gen_ai.tool.call.arguments", args)
      }
      case "tool.completed":
      case "tool.failed":
      case "tool.denied":
      case "tool.cancelled":
        if (event.type === "tool.completed") content(event.callId, "gen_ai.tool.call.result", event.outcome)
        return count(Metrics.toolCalls, {
          tool: close(event.callId, "code" in event ? event.code : undefined)?.tool ?? "unknown",
          outcome: event.type.slice(5)
        })
      case "task.accepted": {
        const call = open.get(event.callId)
        return begin(event.taskId, `task ${call?.tool}`, { "gen_ai.tool.call.id": event.callId }, call?.span)
      }
      case "task.completed":
      case "task.failed":
      case "task.cancelled":
        return close(event.taskId, "code" in event ? event.code : undefined)
      case "audio.interrupted":
        return isHoldStream(event.streamId) || floor.playout.isSameBargeIn
          ? undefined
          : Metrics.interruptions.updateUnsafe(1, context)
      case "provider.reconnecting":
        return Metrics.reconnects.updateUnsafe(1, context)
      case "turn.retried":
        return count(Metrics.turnRetries, { problem: event.problem, step: event.step })
      case "agent.changed":
        return event.agent && (shared["gen_ai.agent.name"] = event.agent)
      default:
        return undefined
    }
  }

  let errorType: string | undefined
  for (const metric of [Metrics.interruptions, Metrics.reconnects]) metric.updateUnsafe(0, context)
  yield* Effect.acquireRelease(Metric.modify(Metrics.sessionsActive, 1), () =>
    Effect.sync(() => {
      Metrics.sessionsActive.modifyUnsafe(-1, context)
      responses.endAll()
      for (const key of open.keys()) close(key)
      end(root, errorType)
    })
  )

  return {
    add,
    answered: (latencyMs: number) => Metrics.responseLatency.updateUnsafe(latencyMs / 1000, context),
    stored: (lagMs: number) => Metrics.storeLag.updateUnsafe(lagMs / 1000, context),
    /** Makes the span of a call or a task the parent of those that its work makes. */
    within: <A, E, R>(key: string, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
      Effect.suspend(() => Effect.withParentSpan(work, open.get(key)?.span ?? root)),
    finish({ error, reason }: SessionEnd) {
      root.attribute("duplex.end.reason", reason)
      errorType = error && reason
    }
  }
})

export type Telemetry = Effect.Success<ReturnType<typeof makeTelemetry>>
