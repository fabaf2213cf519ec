/**
 * Asks the language model, and turns what it writes into the steps of an answer.
 */
import { Effect, FiberHandle, Queue, Stream } from "effect"
import type { ProviderError, ToolSpec } from "effect-duplex/protocol"
import { type LanguageModel, type Prompt, type Response, Tool, Toolkit } from "effect/ai"
import { stageFailure, streamStage } from "../stages.ts"
import { ClauseSplitter } from "./clauses.ts"

export type Step =
  /** A clause to speak or, in a call with no audio, any piece of text. */
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "call"; readonly call: Response.ToolCallPart<string, unknown> }

export interface Request {
  readonly prompt: Prompt.Prompt
  readonly tools: ReadonlyArray<ToolSpec>
  readonly mayCallTools: boolean
  readonly spoken: boolean
  readonly timeoutMs: number
  /** Sees each part, whatever it holds. */
  readonly onPart: (part: Response.AnyPart) => void
}

/** An answer is ended here. It would take 20 minutes to say. */
const maxAnswerLength = 20_000
const maxCalls = 64
/** A model that has written "Hello." and nothing since is not waited for any longer than this. */
const fullStopWaitMs = 250

const ask = (model: LanguageModel.LanguageModel, { mayCallTools, prompt, tools }: Request) =>
  model.streamText({
    prompt,
    toolkit: Toolkit.make(...tools.map(({ name, ...spec }) => Tool.dynamic(name, spec))),
    toolChoice: mayCallTools ? "auto" : "none",
    // The session checks the arguments and runs the tools.
    disableToolCallResolution: true,
    toolCallValidation: "deferred"
  })

/** The model writes on however slowly the steps are taken. Stopping the stream stops the model. */
export const write = (model: LanguageModel.LanguageModel, request: Request): Stream.Stream<Step, ProviderError> =>
  Stream.callback(
    Effect.fnUntraced(function* (steps) {
      const splitter = new ClauseSplitter()
      const fullStop = yield* FiberHandle.make()
      let [length, calls] = [0, 0]
      const say = (texts: ReadonlyArray<string>) =>
        texts.forEach((text) => Queue.offerUnsafe(steps, { type: "text", text }))
      const flush = Effect.sync(() => say(splitter.flush()))

      const onText = (delta: string) => {
        const text = delta.slice(0, maxAnswerLength - length)
        length += text.length
        say(request.spoken ? splitter.push(text) : [text].filter(Boolean))
        return splitter.mayBeComplete()
          ? FiberHandle.run(fullStop, Effect.delay(flush, fullStopWaitMs))
          : FiberHandle.clear(fullStop)
      }

      const onPart = (part: Response.AnyPart): Effect.Effect<unknown, ProviderError> => {
        request.onPart(part)
        if (part.type === "text-delta") return onText(part.delta)
        if (part.type === "tool-params-start") return flush
        if (part.type === "tool-call" && !part.providerExecuted) {
          calls++
          return Effect.andThen(flush, Queue.offer(steps, { type: "call", call: part }))
        }
        return part.type === "finish" && part.reason === "error"
          ? Effect.fail(stageFailure("language_model", "Closed", "its answer ended with an error"))
          : Effect.void
      }

      const parts = () =>
        Stream.tap(ask(model, request), (part) => (part.type === "error" ? Effect.fail(part.error) : Effect.void))
      yield* streamStage("language_model", parts, request.timeoutMs).pipe(
        Stream.runForEachWhile((part) => Effect.map(onPart(part), () => length < maxAnswerLength && calls < maxCalls)),
        Effect.andThen(flush),
        Queue.into(steps)
      )
    })
  )
