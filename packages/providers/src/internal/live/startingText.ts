/**
 * The text that a session starts with, within the vendor's limits. Those are in tokens, and no token is under a byte.
 */
import type { ConnectOptions, HistoryItem } from "effect-duplex"
import { oneLine, shorten, utf8Length } from "#common/text"
import { fitHistory, messageOf } from "../history.ts"

/** The vendor takes 128 messages and 8,192 tokens, and each message adds a few of its own. */
const maxMessages = 128
const maxHistoryBytes = 7000
const maxItemBytes = 1500

/** The vendor takes 16,384 tokens. The host's own text is taken to have three bytes a token. */
const maxInstructionTokens = 16_000
const leastToolBytes = 1000

export const inputOf = (history: ReadonlyArray<HistoryItem>) => {
  const items = history.map(({ role, text }) => ({ role, text: shorten(text, maxItemBytes) }))
  const kept = fitHistory(items, maxMessages, maxHistoryBytes)
  return kept.length === 0 ? undefined : kept.map((item) => messageOf(item, "developer"))
}

const listOf = (tools: ConnectOptions["tools"], maxBytes: number) => {
  const whole = tools.map(({ description, name }) => `- ${name}: ${description}`).join("\n")
  if (utf8Length(whole) <= maxBytes) return whole
  const lineBytes = Math.floor(maxBytes / tools.length) - 8
  const longestName = Math.max(...tools.map(({ name }) => name.length))
  return lineBytes > longestName + 16
    ? tools.map(({ description, name }) => shorten(`- ${name}: ${oneLine(description)}`, lineBytes)).join("\n")
    : shorten(tools.map(({ name }) => name).join(", "), maxBytes - 8)
}

/** The voice model never sees the tools, so it has to be told what is worth delegating. The backend gets them whole. */
export const voiceInstructions = ({ instructions = "", tools }: ConnectOptions): string => {
  if (tools.length === 0) return instructions
  const room = Math.max(leastToolBytes, maxInstructionTokens - Math.ceil(utf8Length(instructions) / 3))
  const delegation = `# Delegation\nYou call no tools yourself. Delegate any request that needs one of these, and tell the caller that you are working on it:\n${listOf(tools, room)}`
  return instructions === "" ? delegation : `${instructions}\n\n${delegation}`
}
