/**
 * What the parts of a run know of each other.
 */
import type { Effect } from "effect"
import type { Pcm } from "effect-duplex/audio"
import type { Report } from "effect-duplex/history"
import type { Export, Recording } from "effect-duplex/replay"
import type { EvalError } from "../EvalError.ts"
import type { Spending } from "./spending.ts"
import type { Unanswered } from "./unanswered.ts"

/** One thing that a caller does. */
export type Act =
  | { readonly type: "type" | "say" | "press"; readonly text: string }
  | { readonly type: "play"; readonly text: string; readonly clip: Pcm.Clip }
  | { readonly type: "silence"; readonly ms: number }
  | { readonly type: "hang_up" }

/** A caller's end of a call. */
export interface Talk {
  /** Waits until the agent has finished, or has spoken for `interruptAfterMs`. */
  readonly listen: (interruptAfterMs?: number) => Effect.Effect<void, unknown>
  /** Returns the effect that performs `act`. Speech is synthesised beforehand, so that it starts on time. */
  readonly prepare: (act: Act, voice?: string) => Effect.Effect<Effect.Effect<void, unknown>, unknown>
  /** What the caller has said, and has heard. */
  readonly conversation: () => ReadonlyArray<{ readonly speaker: "caller" | "agent"; readonly text: string }>
  readonly spending: Spending
}

/** Something that an eval is made of. */
export interface Part {
  /** Why it cannot be used. */
  readonly problem: string | undefined
  readonly needs: { readonly voice?: boolean; readonly model?: boolean }
}

export interface Script {
  readonly play: (talk: Talk) => Effect.Effect<void, unknown>
  readonly recording?: Recording<unknown>
  /** Whether the model spoke before the recorded caller did. */
  readonly isGreeted?: boolean
}

/** A call that has ended. */
export interface HeldCall {
  readonly report: Report.Report
  readonly lines: ReadonlyArray<Export.Line>
  /** Of answers to speech and to typed messages. */
  readonly latencies: ReadonlyArray<{ readonly atMs: number; readonly ms: number }>
  readonly unanswered: ReadonlyArray<Unanswered>
  readonly spending: Spending
}

export interface Finding {
  readonly passed: boolean
  /** What happened instead, or a judge's reason. */
  readonly found?: string | undefined
  /** Where in the call. Without it, a failure is at the end. */
  readonly atMs?: number | undefined
  /** Set by a judge: the lines that its answer rests on. */
  readonly restsOn?: ReadonlyArray<Export.Line>
}

export type Check = (call: HeldCall) => Effect.Effect<Finding, EvalError>
