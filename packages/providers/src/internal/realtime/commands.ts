import { Equal, Predicate } from "effect"
import type { HistoryItem, ProviderCommand } from "effect-duplex"
import { Recent } from "#common/recent"
import { contentOf, messageOf } from "../history.ts"
import { answerText, framed, type Outbox } from "../wire.ts"
import type { Frame } from "../settings.ts"
import type { Billing } from "./billing.ts"
import type { Dialect } from "./dialect.ts"

type Command<Type> = Extract<ProviderCommand, { type: Type }>

/** What a client event was for, in case the vendor refuses it. */
export type Purpose =
  | { readonly for: "result"; readonly callId: string }
  | { readonly for: "context"; readonly contextId: string }
  | { readonly for: "tidying" | "history" }

const tidying: Purpose = { for: "tidying" }

const idPrefix = "duplex_"

/** The id, if it is one of ours. A vendor may put an id of its own where ours should be. */
export const ownId = (id: string | null | undefined) => (id?.startsWith(idPrefix) === true ? id : undefined)

/** Writes the client's events, and remembers what each was for. */
export class Commands {
  readonly #purposes = new Recent<string, Purpose>(512)
  #count = 0
  /** The session's settings, as the vendor was last sent them. */
  #standing: Frame = {}
  /**
   * Whether a result, history or text to say came after the last typed message. Forcing a tool call then could repeat
   * it.
   */
  #hasNews = false
  readonly #out: Outbox
  readonly #dialect: Dialect
  readonly #billing: Billing

  constructor(out: Outbox, dialect: Dialect, billing: Billing) {
    this.#out = out
    this.#dialect = dialect
    this.#billing = billing
  }

  readonly nextEventId = () => `${idPrefix}${++this.#count}`

  /** Gives, once, the purpose of an event, or of the item that was given its id. */
  purposeOf(id: string | undefined): Purpose | undefined {
    const purpose = this.#purposes.get(id ?? "")
    this.#purposes.delete(id ?? "")
    return purpose
  }

  /** Items are added in the order they were sent, which tells them apart if the vendor replaces their ids. */
  oldestContext(): Purpose | undefined {
    for (const [id, purpose] of this.#purposes) {
      if (purpose.for === "context" || purpose.for === "history") return this.purposeOf(id)
    }
    return undefined
  }

  configure(frame: Frame): void {
    this.#standing = { ...frame.session }
    this.#send("session.update", frame)
  }

  /** Only what has changed goes with the instructions and the tools: some settings are refused once there is audio. */
  reconfigure(frame: Frame): void {
    const before = this.#standing
    this.#standing = { ...frame.session }
    const changes = Object.entries(this.#standing).filter(
      ([name, value]) => name === "instructions" || name === "tools" || !Equal.equals(value, before[name])
    )
    this.#send("session.update", { ...frame, session: { ...this.#dialect.noChange, ...Object.fromEntries(changes) } })
  }

  probe(): void {
    this.#send("session.update", { session: this.#dialect.noChange }, tidying)
  }

  commit(): void {
    this.#send("input_audio_buffer.commit", {})
  }

  clear(): void {
    this.#send("input_audio_buffer.clear", {}, tidying)
  }

  clearOutput(): void {
    this.#send("output_audio_buffer.clear", {}, tidying)
  }

  /** Adds an empty note, and gives its id. The vendor's answer names the item before it. */
  bookmark(): string {
    return this.#addMessage({ role: "system", text: "." }, tidying)
  }

  retrieve(itemId: string): void {
    this.#send("conversation.item.retrieve", { item_id: itemId }, tidying)
  }

  remove(itemId: string): void {
    this.#send("conversation.item.delete", { item_id: itemId }, tidying)
  }

  message({ parts }: Command<"message">): void {
    const { takesImages } = this.#dialect
    const content = contentOf(parts, (mediaType) => !!takesImages && /^image\/(png|jpeg)$/i.test(mediaType))
    this.#send("conversation.item.create", { item: { type: "message", role: "user", content } })
    this.#hasNews = false
    this.#billItem()
  }

  result({ answer, callId }: Command<"tool_result">): void {
    const item = { type: "function_call_output", call_id: callId, output: answerText(answer) }
    this.#send("conversation.item.create", { item }, { for: "result", callId })
    this.#hasNews = true
  }

  context({ contextId, kind, text }: Command<"context">): void {
    this.#addMessage({ role: "system", text: framed({ kind, text }) }, { for: "context", contextId })
    this.#hasNews ||= kind === "say"
    this.#billItem()
  }

  recall(earlier: HistoryItem): void {
    this.#addMessage(earlier, earlier.role === "system" ? { for: "history" } : undefined)
    this.#hasNews = true
    this.#billItem()
  }

  respond(eventId: string, guidance: string | undefined): void {
    // A response's instructions replace the session's, so these have to be repeated.
    const always = Predicate.isString(this.#standing.instructions) ? this.#standing.instructions : ""
    const instructions = `${always}\n\nFor this turn only, and ahead of anything above that conflicts with it:\n${guidance}`
    const response = {
      ...(guidance !== undefined && { instructions: instructions.trimStart() }),
      ...(this.#dialect.forcesCalls && this.#hasNews && { tool_choice: "auto" })
    }
    this.#send("response.create", Object.keys(response).length === 0 ? {} : { response }, undefined, eventId)
  }

  cancel(responseId: string | undefined): void {
    this.#send("response.cancel", { response_id: responseId }, tidying)
  }

  truncate(itemId: string, atMs: number): void {
    this.#send("conversation.item.truncate", { item_id: itemId, content_index: 0, audio_end_ms: atMs }, tidying)
  }

  #send(type: string, fields: object, purpose?: Purpose, eventId = this.nextEventId()): void {
    if (purpose !== undefined) this.#purposes.set(eventId, purpose)
    this.#out.write(JSON.stringify({ type, event_id: eventId, ...fields }))
  }

  /** Adds a message that has its event's id, and gives that. */
  #addMessage(message: HistoryItem, purpose: Purpose | undefined): string {
    const id = this.nextEventId()
    this.#send("conversation.item.create", { item: { id, ...messageOf(message, "system") } }, purpose, id)
    return id
  }

  #billItem(): void {
    if (this.#dialect.billsItems) this.#billing.item()
  }
}
