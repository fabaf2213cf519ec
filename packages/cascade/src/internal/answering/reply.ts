import type { ToolAnswer } from "effect-duplex"
import type { Prompt, Response } from "effect/ai"
import { heardText } from "#history/heardText"

/** A tool call of the model's, and what is known of its outcome. */
export interface ToolUse {
  /** Its id in the log. A model's own ids may repeat. */
  readonly callId: string
  readonly part: Prompt.ToolCallPart
  /** The session's latest note on it, which stands in for the answer until that comes. */
  status?: string
  answer?: ToolAnswer
  /** Whether its answer asks for no reply. */
  noReply?: boolean
}

/** What the agent said and did in one response. */
export class Reply {
  readonly role = "assistant"
  readonly streamId: string
  readonly calls: Array<ToolUse> = []
  readonly reasoning: Array<Response.AnyPart> = []
  isOver = false
  /** Each piece of its text, with the time in its audio at which that ends. */
  #said: Array<{ readonly text: string; endMs: number }> = []

  constructor(streamId: string) {
    this.streamId = streamId
  }

  get text(): string {
    return this.#said.map((piece) => piece.text).join("")
  }

  /** Whether nothing of it has reached the caller or a tool. */
  get isEmpty(): boolean {
    return this.#said.length === 0 && this.calls.length === 0
  }

  addText(text: string): void {
    this.#said.push({ text, endMs: this.#said.at(-1)?.endMs ?? 0 })
  }

  /** The latest text is spoken for this much longer. */
  addSound(ms: number): void {
    const last = this.#said.at(-1)
    if (last !== undefined) last.endMs += ms
  }

  /** Forgets what came after the caller had heard this much. */
  cut(heardMs: number): void {
    const index = this.#said.findIndex((piece) => piece.endMs > heardMs + 1)
    const piece = this.#said[index]
    if (piece === undefined) return
    const startMs = this.#said[index - 1]?.endMs ?? 0
    const text = heardText(piece.text, { heardMs: heardMs - startMs, receivedMs: piece.endMs - startMs })
    this.#said = [...this.#said.slice(0, index), ...(text === "" ? [] : [{ text, endMs: heardMs }])]
  }
}
