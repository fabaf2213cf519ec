import { Recent } from "#common/recent"

export type StoredItem = { readonly id: string } & Readonly<Record<string, unknown>>

const kept = 4096

/** What responses add to, and what the client's later requests are checked against. It forgets its oldest items. */
export const makeConversation = () => {
  const items: Array<StoredItem> = []
  const indexOf = (id: string) => items.findLastIndex((item) => item.id === id)

  return {
    /** Milliseconds of audio in each of the agent's items. */
    audioMs: new Recent<string, number>(kept),
    calls: new Recent<string, true>(kept),
    /** All that the model has been given. */
    input: { audioMs: 0, characters: 0 },
    get: (id: string): StoredItem | undefined => items[indexOf(id)],
    /** The id of the item before this one. */
    before: (id: string) => items[indexOf(id) - 1]?.id ?? null,
    /** Adds an item after another one, first for `root`, or else last. */
    add(item: StoredItem, after?: string) {
      items.splice(after === undefined ? items.length : indexOf(after) + 1, 0, item)
      if (items.length > kept) items.shift()
    },
    change(id: string, fields: object) {
      const at = indexOf(id)
      if (at >= 0) items[at] = { ...items[at], ...fields, id }
    },
    /** Says whether there was such an item. */
    remove: (id: string) => indexOf(id) >= 0 && items.splice(indexOf(id), 1).length > 0
  }
}

export type Conversation = ReturnType<typeof makeConversation>
