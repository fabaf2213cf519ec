/**
 * The demo's restaurant agent for a cascade with no text model: a few rules over the words that it heard.
 */
import { Predicate } from "effect"
import type { Prompt } from "effect/ai"
import { notePrefix } from "#cascade/history"
import { demoAgent } from "./demo.ts"
import { type Answer, standInModel } from "./standInModel.ts"

const numbers = "zero one two three four five six seven eight nine ten eleven twelve".split(" ")
/** A recogniser cannot tell these from numbers by their sound. */
const soundsLike: Readonly<Record<string, number>> = { won: 1, to: 2, too: 2, for: 4, ate: 8 }
const minutes: Readonly<Record<string, number>> = { fifteen: 15, thirty: 30, "forty five": 45 }

const number = `(\\d{1,2}|${[...numbers, ...Object.keys(soundsLike)].join("|")})`
const peopleIn = new RegExp(`\\b${number} (?:people|persons|guests|of us)\\b|\\b(?:for|party of) ${number}\\b`)
const timeIn = new RegExp(
  `\\b(?:at|around) (half past )?${number}(?:[:. ]?([0-5]\\d|${Object.keys(minutes).join("|")}))?(?: ?[ap]m)?\\b`
)

const valueOf = (word: string) => soundsLike[word] ?? (numbers.includes(word) ? numbers.indexOf(word) : Number(word))

/** The size of the party and the time, as far as these words give them. The restaurant opens only after noon. */
const partyIn = (said: string): { readonly people?: number; readonly time?: string } => {
  const words = said.toLowerCase().replace(/[-,]/g, " ").replace(/ +/g, " ")
  const [when = "", half, hour, minute = "0"] = timeIn.exec(words) ?? []
  const [, before, after] = peopleIn.exec(words.replace(when, "")) ?? []
  const people = before ?? after
  const pastTheHour = String(half === undefined ? (minutes[minute] ?? minute) : 30).padStart(2, "0")
  return {
    ...(people !== undefined && { people: valueOf(people) }),
    ...(hour !== undefined && { time: `${(valueOf(hour) % 12) + 12}:${pastTheHour}` })
  }
}

const inWords = (party: unknown) => {
  const { people, time } = Predicate.isObject(party) ? party : { people: undefined, time: undefined }
  const [hour, minute] = String(time).split(":")
  return `for ${Number(people)} at ${Number(hour) % 12 || 12}${minute === "00" ? " o'clock" : `:${minute}`}`
}

/** A message's text, apart from the notes that the session added to it. */
const textsOf = (message: Prompt.Message | undefined) => {
  const parts = message?.role === "user" ? message.content : []
  const [first = "", ...notes] = parts.flatMap((part) => (part.type === "text" ? part.text.split(notePrefix) : []))
  // A note is a heading and one line, and the caller may have gone on after it.
  return { said: [first, ...notes.flatMap((note) => note.split("\n").slice(2))].join(" ").trim(), notes: notes.join() }
}

const specials = "Tonight's specials are pumpkin soup, mushroom risotto, and a lemon tart."
const offer = "Tell me for how many people you want a table, and at what time."

const afterTool = ({ isFailure, name, result }: Prompt.ToolResultPart, party: unknown): Answer => {
  if (isFailure) return ["Sorry, that did not work."]
  if (name === "book_table") return [`While that goes through: ${specials}`]
  return Predicate.isObject(result) && result.free === true
    ? [`Yes, we have a table ${inWords(party)}. I am booking it now.`, { call: "book_table", arguments: party }]
    : [`Sorry, we have no table ${inWords(party)}.`]
}

/** `earlier` is what the caller has said since the last tool call. */
const toCaller = (said: string, earlier: ReadonlyArray<string>): Answer => {
  if (/park/i.test(said)) return ["Yes, there is parking right behind the restaurant."]
  if (/special|menu/i.test(said)) return [specials]
  if (Object.keys(partyIn(said)).length === 0) {
    return /thank|bye/i.test(said) ? ["You are welcome. Goodbye."] : [`I heard: ${said}`, "\n", offer]
  }
  const party: ReturnType<typeof partyIn> = Object.assign({}, ...earlier.map(partyIn))
  if (party.people === undefined) return ["For how many people?"]
  if (party.time === undefined) return [`A table for ${party.people}. At what time?`]
  return ["Let me check.", { call: "find_table", arguments: party }]
}

const answer = (messages: ReadonlyArray<Prompt.Message>, tools: ReadonlyArray<string>): Answer => {
  const last = messages.at(-1)
  const { notes, said } = textsOf(last)
  if (!demoAgent.tools.every((tool) => tools.includes(tool.name))) {
    return said === "" ? ["Hello."] : [`I heard: ${said}`]
  }
  const call = messages
    .flatMap((message) => (message.role === "assistant" ? message.content : []))
    .findLast((part) => part.type === "tool-call")
  const result = last?.role === "tool" ? last.content.find((part) => part.type === "tool-result") : undefined
  if (result !== undefined) return afterTool(result, call?.params)
  const booked = notes.includes('"task.completed"') ? [`Your table ${inWords(call?.params)} is booked.`] : []
  if (said === "") return booked.length > 0 ? booked : [offer]
  const sinceTool = messages.slice(messages.findLastIndex((message) => message.role === "tool") + 1)
  const earlier = sinceTool.map((message) => textsOf(message).said)
  return [...booked, ...toCaller(said, earlier)]
}

export const demoRules = standInModel((messages, tools) => [
  ...(messages.some((message) => message.role === "assistant") ? [] : ["Hello, I am a demo that follows a few rules."]),
  ...answer(messages, tools)
])
