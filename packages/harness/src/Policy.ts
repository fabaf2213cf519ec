/**
 * A policy sees each valid tool call before it runs.
 */
import type { Duration } from "effect"
import type { ToolCall } from "effect-duplex/protocol"
import type { HookContext, HookResult } from "#common/hook"

/** A final word on a call. The model is told the reason for a denial. */
export type Verdict = { readonly type: "allow" } | { readonly type: "deny"; readonly reason: string }

export type Decision = Verdict | { readonly type: "ask"; readonly timeout?: Duration.Input | undefined }

/** A policy that fails, dies or takes longer than `toolTimeout` denies the call. */
export type Policy<R = never> = (call: ToolCall, context: HookContext) => HookResult<Decision, R>

export const allow: Verdict = { type: "allow" }

export const deny = (reason: string): Verdict => ({ type: "deny", reason })

/** Waits for a person, whose verdict comes through `session.decide`. No answer in time is a denial. */
export const ask = (options?: { readonly timeout?: Duration.Input }): Decision => ({ type: "ask", ...options })
