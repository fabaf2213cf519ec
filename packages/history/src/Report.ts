/**
 * A whole call at a glance. It is plain JSON, and needs none of the PCM.
 */
import type { Schema, Types } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { isHoldStream } from "#protocol/hostStreams"
import * as Cost from "./Cost.ts"
import type { Fold } from "./Fold.ts"
import { type DeadAir, makeDeadAir } from "./internal/deadAir.ts"
import { lastTimeOf } from "./internal/frames.ts"
import { type Gap, makeGaps } from "./internal/gaps.ts"
import { type Milestone, milestoneOf, outageOf } from "./internal/milestones.ts"
import { Projector } from "./internal/projector.ts"
import { makeStages, type StageTiming } from "./internal/stages.ts"
import { makeTiming, type Timing } from "./internal/timing.ts"
import { makeUsage, type UsageLine } from "./internal/usage.ts"
import type { Message } from "./Messages.ts"
import { Playout } from "./internal/playout.ts"
import * as ToolCalls from "./ToolCalls.ts"

export type { DeadAir, Gap, Milestone, StageTiming }
export type { Tokens, UsageLine } from "./internal/usage.ts"

interface Heading {
  readonly sessionId: string
  readonly provider: string
  readonly model?: string | undefined
  readonly startedAtMs: number
  readonly durationMs: number
  readonly metadata?: Schema.JsonObject
  /** Missing while the call is live, or if its process died. */
  readonly end?: { readonly reason: string; readonly by: string }
}

/** Something that went wrong: with the provider, in a tool or a task, or on the way back to the model. */
export interface Problem {
  readonly atMs: number
  readonly type: string
  readonly message: string
  readonly code?: string | undefined
  readonly recoverable: boolean
}

export interface Report extends Heading, Timing, ToolCalls.Snapshot {
  readonly messages: ReadonlyArray<Message>
  readonly interruptions: ReadonlyArray<{ readonly atMs: number; readonly streamId: string; readonly heardMs: number }>
  /** When the caller's messages sounded, for a model that gives their words and not their times. */
  readonly callerSpeech: ReadonlyArray<{ readonly atMs: number; readonly endMs: number }>
  readonly deadAir: ReadonlyArray<DeadAir>
  /** The audio that should have been kept, and that the log lacks. It is there only if some does. */
  readonly gaps?: ReadonlyArray<Gap>
  /** Handoffs, guardrails, reconnections, resumes, key presses and what was done with a phone line. */
  readonly milestones: ReadonlyArray<Milestone>
  /** The time that each stage took. Only a provider that is made of stages has them. */
  readonly stages?: ReadonlyArray<StageTiming>
  /** How many records a redaction changed. */
  readonly redactedRecords: number
  readonly usage: ReadonlyArray<UsageLine>
  /** In US dollars. It is `null` if there is no usage, or a part of it has no price. */
  readonly costUsd: number | null
  readonly errors: ReadonlyArray<Problem>
}

const problemOf = (event: SessionEvent): Problem | undefined => {
  const { type, sessionTimeMs: atMs } = event
  switch (type) {
    case "provider.error":
      return { atMs, type, message: event.message, code: event.code, recoverable: event.recoverable }
    case "tool.failed":
    case "task.failed":
      return { atMs, type, message: event.error, code: event.code, recoverable: true }
    case "context.delivery":
      if (event.status !== "failed") return undefined
      return { atMs, type, message: event.error ?? "The context was not delivered", recoverable: true }
    case "phone.settled":
    case "tool.delivery_failed":
    case "task.delivery_failed":
    case "backend.response":
    case "backend.tool":
      return event.error === undefined ? undefined : { atMs, type, message: event.error, recoverable: true }
    default:
      return undefined
  }
}

/** Without `prices`, every cost is unknown. */
export const make = (options?: {
  readonly prices?: Cost.Prices | undefined
  /** Not public. */
  readonly "~playout"?: Playout
}): Fold<Report> => {
  const playout = options?.["~playout"] ?? new Playout()
  const toolCalls = ToolCalls.make()
  const messages = new Projector(playout, toolCalls)
  const timing = makeTiming(playout)
  const usage = makeUsage(options?.prices)
  const stages = makeStages()
  const deadAir = makeDeadAir(playout)
  const gaps = makeGaps()
  const heading: Types.Mutable<Heading> = { sessionId: "", provider: "", startedAtMs: 0, durationMs: 0 }
  const interruptions: Array<Report["interruptions"][number]> = []
  const errors: Array<Problem> = []
  const milestones: Array<Milestone> = []
  let redactedRecords = 0
  let latestStream = ""

  return {
    add(event) {
      const isAudio = event.type === "audio.input" || event.type === "audio.output"
      playout.add(event)
      if (!isAudio) toolCalls.add(event)
      messages.add(event)
      timing.add(event)
      deadAir.add(event)
      gaps.add(event)
      if (!isAudio) usage.add(event)
      stages.add(event)
      if (event.type === "session.resumed") milestones.push(...outageOf(heading.durationMs, event.sessionTimeMs))
      heading.durationMs = Math.max(heading.durationMs, lastTimeOf(event))
      if (event.redacted === true) redactedRecords++
      switch (event.type) {
        case "audio.input":
          return
        case "audio.output":
          return void (latestStream = event.chunk.streamId)
        case "session.started":
          heading.sessionId = event.sessionId
          heading.provider = event.provider
          heading.startedAtMs = event.recordedAtMs
          if (event.metadata !== undefined) heading.metadata = event.metadata
          return
        case "provider.ready":
          heading.provider = event.provider
          heading.model = event.model
          return
        case "session.ended":
          heading.end = { reason: event.reason, by: event.by }
          return
        case "audio.interrupted": {
          if (isHoldStream(event.streamId) || playout.isSameBargeIn) return
          const heardMs = Math.round(playout.get(event.streamId)?.heardMs ?? 0)
          interruptions.push({ atMs: event.sessionTimeMs, streamId: event.streamId, heardMs })
          return
        }
        default: {
          const problem = problemOf(event)
          const milestone = milestoneOf(event)
          if (milestone !== undefined) milestones.push(milestone)
          if (problem !== undefined) errors.push(problem)
        }
      }
    },
    snapshot: () => ({
      ...structuredClone(heading),
      ...timing.snapshot(),
      ...(stages.snapshot().length > 0 && { stages: stages.snapshot() }),
      messages: messages.snapshot(),
      ...toolCalls.snapshot(),
      interruptions: [
        ...structuredClone(interruptions),
        ...messages.talkOvers().map((each) => ({ ...each, streamId: latestStream }))
      ].sort((a, b) => a.atMs - b.atMs),
      callerSpeech: messages.sounds(),
      deadAir: deadAir.snapshot(),
      ...(gaps.snapshot().length > 0 && { gaps: gaps.snapshot() }),
      milestones: structuredClone(milestones),
      redactedRecords,
      usage: usage.snapshot(),
      costUsd: Cost.total(usage.snapshot().map((line) => line.costUsd)),
      errors: structuredClone(errors)
    })
  }
}
