// A few rules that stand in for the text model, so that the evals run with no key. They see the words that were recognised.
import { Effect, Layer, Stream } from "effect"
import { LanguageModel, type Prompt, type Response } from "effect/ai"

type Step = string | { readonly call: string; readonly with: object }

const numbers = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

const textOf = (message: Prompt.Message | undefined) => JSON.stringify(message?.content ?? "")

const peopleIn = (messages: ReadonlyArray<Prompt.Message>) => {
  const said = messages.filter(({ role }) => role === "user").map(textOf)
  const word = /(\w+) people/i.exec(said.join(" "))?.[1]?.toLowerCase() ?? "2"
  return numbers.includes(word) ? numbers.indexOf(word) : Number(word)
}

export const answer = (messages: ReadonlyArray<Prompt.Message>): ReadonlyArray<Step> => {
  const [last, people] = [textOf(messages.at(-1)), peopleIn(messages)]
  if (messages.at(-1)?.role === "tool") {
    if (last.includes('"find_table"')) return [{ call: "book_table", with: { name: "Sam", people, time: "19:00" } }]
    if (last.includes('"transfer_to_office"')) return [{ call: "refund", with: { euros: 48 } }]
    return [last.includes('"refund"') ? "The manager has looked into it." : "I am booking it."]
  }
  if (last.includes("task.completed")) return ["Your table is booked."]
  if (/bill|money|twice/i.test(last)) return [{ call: "transfer_to_office", with: {} }]
  return /table|free/i.test(last) ? [{ call: "find_table", with: { people } }] : ["How can I help?"]
}

const partOf = (step: Step, index: number): Response.StreamPartEncoded =>
  typeof step === "string"
    ? { type: "text-delta", id: "text", delta: step }
    : { type: "tool-call", id: `call-${index}`, name: step.call, params: step.with }

export const modelOf = (rules: typeof answer) =>
  Layer.effect(
    LanguageModel.LanguageModel,
    LanguageModel.make({
      generateText: () => Effect.die("A cascade only streams"),
      streamText: ({ prompt }) => Stream.fromIterable(rules(prompt.content).map(partOf))
    })
  )
