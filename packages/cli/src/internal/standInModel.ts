/**
 * What stands in for a text model where there is none: a plain function from the conversation to the answer.
 */
import { Effect, Layer, Stream } from "effect"
import type { Scenario } from "effect-duplex/testkit"
import { LanguageModel, type Prompt, type Response } from "effect/ai"

/** Words to say, and tools to call. */
export type Answer = ReadonlyArray<string | { readonly call: string; readonly arguments: unknown }>

const partOf = (step: Answer[number], index: number): Response.StreamPartEncoded =>
  typeof step === "string"
    ? { type: "text-delta", id: "text", delta: `${step} ` }
    : { type: "tool-call", id: `call-${index}`, name: step.call, params: step.arguments }

export const standInModel = (
  answer: (messages: ReadonlyArray<Prompt.Message>, tools: ReadonlyArray<string>) => Answer
): Layer.Layer<LanguageModel.LanguageModel> =>
  Layer.effect(
    LanguageModel.LanguageModel,
    LanguageModel.make({
      generateText: () => Effect.die("A cascade only streams"),
      streamText({ prompt, tools }) {
        const names = tools.map((tool) => tool.name)
        return Stream.fromIterable(answer(prompt.content, names).map(partOf))
      }
    })
  )

/** Gives the turns of a scenario in order, whatever it is asked. Words are repeated to fill their `durationMs`. */
export const scenarioModel = ({ turns }: Scenario) =>
  standInModel((messages) => {
    const turn = turns[messages.filter((message) => message.role === "assistant").length]
    return (turn?.steps ?? []).flatMap((step): Answer => {
      if ("call" in step) return [{ call: step.call, arguments: step.arguments }]
      return "say" in step ? Array.from({ length: Math.ceil((step.durationMs ?? 1) / 2000) }, () => step.say) : []
    })
  })
