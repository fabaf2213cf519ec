/**
 * Gives one answer: the model's text goes to the voice, and its tool calls to the session, in the order written.
 */
import { Effect, type Schema, Stream } from "effect"
import type { ProviderListener } from "effect-duplex"
import type { Usage } from "effect-duplex/protocol"
import { type LanguageModel, Prompt, type Response } from "effect/ai"
import { makeWorkSignal } from "#providers/wire"
import type { Settings } from "../settings.ts"
import { stageFailure } from "../stages.ts"
import type { Reply } from "./reply.ts"
import type { Voice } from "./voice.ts"
import { type Request, type Step, write } from "./write.ts"

export interface Answerer {
  readonly languageModel: LanguageModel.LanguageModel
  /** Missing in a call with no audio. */
  readonly voice: Voice | undefined
  readonly settings: Settings
  readonly emit: ProviderListener["emit"]
  readonly now: () => number
}

const usageOf = ({ inputTokens: input, outputTokens: output }: Response.Usage): Usage => ({
  inputTokens: input.total ?? 0,
  outputTokens: output.total ?? 0,
  totalTokens: (input.total ?? 0) + (output.total ?? 0),
  ...(input.cacheRead !== undefined && { cachedInputTokens: input.cacheRead }),
  ...(output.reasoning !== undefined && { reasoningTokens: output.reasoning })
})

/** Produces one reply. No text, audio or tool call is emitted until `mayBegin` has completed. */
export const answer = Effect.fnUntraced(function* (
  { emit, languageModel, now, settings, voice }: Answerer,
  reply: Reply,
  request: Pick<Request, "prompt" | "tools" | "mayCallTools">,
  mayBegin: Effect.Effect<void>
) {
  const { streamId } = reply
  const speak = voice === undefined ? undefined : yield* voice.begin(reply)
  const begin = Effect.suspend(() => (reply.isEmpty ? mayBegin : Effect.void))
  const askedAtMs = now()
  const signal = makeWorkSignal({ emit })
  signal.restart(askedAtMs)
  let { model } = settings
  let [steps, clauses] = [0, 0]

  const took = (stage: string, sinceMs: number, model: string | undefined) =>
    emit({ type: "stage.completed", stage, durationMs: now() - sinceMs, model })

  const show = (delta: string) =>
    Effect.map(begin, () => {
      reply.addText(delta)
      emit({ type: "transcript.delta", role: "assistant", delta, streamId })
    })

  const take = (step: Step) => {
    if (steps++ === 0) took("language_model", askedAtMs, settings.model)
    if (step.type === "call") {
      return Effect.map(begin, () => {
        const { id, metadata: options, name, params } = step.call
        const callId = `${streamId}-call-${reply.calls.length + 1}`
        const part = Prompt.toolCallPart({ id: id || callId, name, params, options, providerExecuted: false })
        reply.calls.push({ callId, part })
        // The session checks that the arguments are JSON.
        emit({ type: "tool.requested", call: { callId, name, arguments: (params ?? {}) as Schema.Json } })
      })
    }
    if (speak === undefined) return show(step.text)
    const sinceMs = now()
    clauses++
    const onSound = Effect.suspend(() => {
      if (reply.text !== "") return show(` ${step.text}`)
      took("text_to_speech", sinceMs, voice?.model)
      return show(step.text)
    })
    return speak(step.text, onSound)
  }

  const onPart = (part: Response.AnyPart) => {
    signal.working(now())
    if (part.type === "response-metadata") model = part.modelId ?? model
    if (part.type === "finish") emit({ type: "usage", source: "response", model, usage: usageOf(part.usage) })
    // Some models want their reasoning back beside their tool calls.
    if (part.type.startsWith("reasoning")) reply.reasoning.push(part)
  }

  const asked = { ...request, spoken: speak !== undefined, timeoutMs: settings.stageTimeoutMs, onPart }
  yield* Stream.runForEach(write(languageModel, asked), take)
  if (clauses > 0 && reply.isEmpty) return yield* stageFailure("text_to_speech", "Closed", "it gave no audio")
}, Effect.scoped)
