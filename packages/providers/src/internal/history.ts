import type { HistoryItem } from "effect-duplex"
import { oneLine, utf8Length } from "#common/text"
import type { MessagePart } from "effect-duplex/protocol"
import { collapsePart } from "#protocol/parts"

/**
 * The latest of a history that fits a vendor's limits. Notes, which hold the tool calls, get up to half the room
 * first: a model that forgets what was said asks again, and one that forgets a booking makes it again.
 */
export const fitHistory = <Item extends HistoryItem>(
  history: ReadonlyArray<Item>,
  maxItems: number,
  maxBytes: number
): ReadonlyArray<Item> => {
  const kept = new Set<HistoryItem>()
  let bytes = 0
  const take = (items: ReadonlyArray<HistoryItem>, share: number) => {
    for (const item of items.toReversed()) {
      if (kept.has(item)) continue
      const size = utf8Length(item.text)
      if (kept.size + 1 > maxItems * share || bytes + size > maxBytes * share) return
      kept.add(item)
      bytes += size
    }
  }
  take(
    history.filter((item) => item.role === "system"),
    0.5
  )
  take(history, 1)
  return history.filter((item) => kept.has(item))
}

/** An item in the form that OpenAI's protocols take. */
export const messageOf = ({ role, text }: HistoryItem, systemRole: string) => ({
  type: "message",
  role: role === "system" ? systemRole : role,
  content: [{ type: role === "assistant" ? "output_text" : "input_text", text }]
})

/** A typed message in that form. An image that the vendor does not take is described. */
export const contentOf = (parts: ReadonlyArray<MessagePart>, takesImage = (_mediaType: string) => true) =>
  parts.map((part) =>
    part.type === "image" && takesImage(part.mediaType)
      ? { type: "input_image", image_url: `data:${part.mediaType};base64,${part.data}` }
      : { type: "input_text", text: collapsePart(part) }
  )

const speakers = { user: "Caller", assistant: "You", system: "Note" }

/** A history as one text, for a vendor that bills each item or may refuse the model's own. Each item is one line. */
export const transcriptOf = (history: ReadonlyArray<HistoryItem>): string =>
  [
    "This is the call so far. Do not answer it.",
    ...history.map(({ role, text }) => `${speakers[role]}: ${oneLine(text)}`)
  ].join("\n")
