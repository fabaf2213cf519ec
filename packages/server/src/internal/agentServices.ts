import { Effect, Layer, Option } from "effect"
import type { Agent } from "effect-duplex"
import { Line } from "effect-duplex/phone"

/** What any agent may count on: a line, which a phone call replaces, and for its durable tasks an engine. */
export const agentServices = Effect.fnUntraced(function* (agent: Agent.Any | undefined) {
  if (agent?.layer === undefined) return Line.layerNone
  const { WorkflowEngine } = yield* Effect.promise(() => import("effect/workflow"))
  const hasEngine = Option.isSome(yield* Effect.serviceOption(WorkflowEngine.WorkflowEngine))
  return hasEngine ? Line.layerNone : Layer.merge(Line.layerNone, WorkflowEngine.layerMemory)
}, Layer.unwrap)
