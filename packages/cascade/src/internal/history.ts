/**
 * The conversation as the language model is told it, within a limit on its size.
 */
import { Predicate } from "effect"
import type { HistoryItem } from "effect-duplex"
import { Prompt } from "effect/ai"
import { shorten, textBytesOf } from "#common/text"
import { fitHistory } from "#providers/history"
import { answerJson } from "#providers/wire"
import { type ToolUse, Reply } from "./answering/reply.ts"

interface TextEntry extends HistoryItem {
  readonly images?: ReadonlyArray<Prompt.FilePart>
}

type Entry = TextEntry | Reply

const maxEntries = 400
/** A history that is full is cut down to this share, so that its start, which vendors cache, changes seldom. */
const keptShare = 0.75

/** Of long messages and images, only the latest are kept whole. */
const maxWholeBytes = 16 * 1024 * 1024

/** Many models take a system message only at the start, so a later one goes as the user's, with this before it. */
export const notePrefix = "[From the system, not the caller] "

const resultOf = ({ answer, status = "requested" }: ToolUse) =>
  answer === undefined ? { status, note: "The result comes in a later note." } : answerJson(answer)

const textOf = (entry: Entry) =>
  entry instanceof Reply
    ? entry.text + entry.calls.map((call) => JSON.stringify([call.part.params, resultOf(call)])).join("")
    : entry.text

const replyMessages = (reply: Reply, maxBytes: number, isLatest: boolean): ReadonlyArray<Prompt.Message> => {
  const text = shorten(reply.text, maxBytes)
  const reasoning = Prompt.fromResponseParts(isLatest && reply.calls.length > 0 ? reply.reasoning : []).content
  const said = Prompt.assistantMessage({
    content: [
      ...reasoning.flatMap((message) => (message.role === "assistant" ? message.content : [])),
      ...(text === "" ? [] : [Prompt.textPart({ text })]),
      ...reply.calls.map((call) => call.part)
    ]
  })
  const results = reply.calls.map((call) => {
    const whole = resultOf(call)
    const json = Predicate.isString(whole) ? whole : JSON.stringify(whole)
    const brief = shorten(json, Math.floor(maxBytes / reply.calls.length))
    const isFailure = call.answer?.type === "failed" || call.answer?.type === "denied"
    const { id, name } = call.part
    return Prompt.toolResultPart({
      id,
      name,
      isFailure,
      result: brief === json ? whole : brief,
      providerExecuted: false
    })
  })
  return results.length === 0 ? [said] : [said, Prompt.toolMessage({ content: results })]
}

const textMessage = ({ images = [], role, text }: TextEntry, maxBytes: number, isLatest: boolean): Prompt.Message => {
  const part = Prompt.textPart({ text: `${role === "system" ? notePrefix : ""}${shorten(text, maxBytes)}` })
  return role === "assistant"
    ? Prompt.assistantMessage({ content: [part] })
    : Prompt.userMessage({ content: isLatest ? [part, ...images] : [part] })
}

/** Some models refuse two messages in a row from one side. */
const joined = (messages: ReadonlyArray<Prompt.Message>): ReadonlyArray<Prompt.Message> => {
  const join = <Part extends Prompt.Part>(parts: ReadonlyArray<Part>) => {
    const text = parts.flatMap((part: Prompt.Part) => (part.type === "text" ? part.text : [])).join("\n")
    const others = (isFirst: boolean) =>
      parts.filter((part) => part.type !== "text" && (part.type === "reasoning") === isFirst)
    return [...others(true), Prompt.textPart({ text }), ...others(false)]
  }
  const result: Array<Prompt.Message> = []
  for (const next of messages) {
    const last = result.at(-1)
    if (last?.role === "user" && next.role === "user") {
      result.splice(-1, 1, Prompt.userMessage({ content: join([...last.content, ...next.content]) }))
    } else if (last?.role === "assistant" && next.role === "assistant") {
      result.splice(-1, 1, Prompt.assistantMessage({ content: join([...last.content, ...next.content]) }))
    } else result.push(next)
  }
  return result
}

export class History {
  #entries: Array<Entry>
  readonly #maxBytes: number

  constructor(earlier: ReadonlyArray<HistoryItem>, maxBytes: number) {
    this.#entries = [...earlier]
    this.#maxBytes = maxBytes
  }

  add(entry: Entry): void {
    // Notes that need no answer may pile up with no prompt in between.
    if (this.#entries.length > 2 * maxEntries) this.#fit()
    this.#entries.push(entry)
    if (!(entry instanceof Reply) && (entry.images?.length || entry.text.length > 1024)) this.#abridge()
  }

  findReply(streamId: string): Reply | undefined {
    return this.#replies().findLast((reply) => reply.streamId === streamId)
  }

  /** `isLatest` says whether the agent has done nothing since. */
  findCall(callId: string): { readonly reply: Reply; readonly call: ToolUse; readonly isLatest: boolean } | undefined {
    const replies = this.#replies().filter((reply) => !reply.isEmpty)
    for (const reply of replies) {
      const call = reply.calls.find((each) => each.callId === callId)
      if (call !== undefined) return { reply, call, isLatest: reply === replies.at(-1) }
    }
    return undefined
  }

  /** It starts with the user, and ends with the user or a tool, as most models require. `guidance` is not kept. */
  prompt(instructions: string, guidance: string | undefined): Prompt.Prompt {
    this.#fit()
    const note = (text: string) => textMessage({ role: "system", text }, Infinity, true)
    // What the model has yet to answer is sent whole.
    const answered = this.#entries.findLastIndex(
      (entry) => entry.role === "assistant" && !(entry instanceof Reply && entry.calls.length > 0)
    )
    const messages = this.#entries.flatMap((entry, index) => {
      const maxBytes = index > answered ? Infinity : this.#maxEntryBytes
      return entry instanceof Reply
        ? replyMessages(entry, maxBytes, index > answered)
        : [textMessage(entry, maxBytes, index > answered)]
    })
    if (messages[0]?.role !== "user") messages.unshift(note("The call has begun."))
    if (guidance !== undefined) messages.push(note(guidance))
    else if (messages.at(-1)?.role === "assistant") messages.push(note("It is your turn to speak."))
    const system = instructions === "" ? [] : [Prompt.systemMessage({ content: instructions })]
    return Prompt.fromMessages([...system, ...joined(messages)])
  }

  get #maxEntryBytes(): number {
    return Math.floor(this.#maxBytes / 4)
  }

  #replies(): ReadonlyArray<Reply> {
    return this.#entries.filter((entry) => entry instanceof Reply)
  }

  #abridge(): void {
    let bytes = 0
    for (let index = this.#entries.length - 1; index >= 0; index--) {
      const entry = this.#entries[index]
      if (entry === undefined || entry instanceof Reply) continue
      if (bytes > maxWholeBytes) {
        this.#entries[index] = { role: entry.role, text: shorten(entry.text, this.#maxEntryBytes) }
      } else bytes += textBytesOf(entry)
    }
  }

  #fit(): void {
    const items = this.#entries
      .filter((entry) => !(entry instanceof Reply && entry.isEmpty && entry.isOver))
      .map((entry) => ({
        entry,
        // Tool calls are kept the longest, as notes are.
        role: entry instanceof Reply && entry.calls.length > 0 ? ("system" as const) : entry.role,
        text: shorten(textOf(entry), this.#maxEntryBytes - 8)
      }))
    const fits = fitHistory(items, maxEntries, this.#maxBytes).length === items.length
    const kept = fits ? items : fitHistory(items, maxEntries * keptShare, this.#maxBytes * keptShare)
    this.#entries = kept.map((item) => item.entry)
  }
}
