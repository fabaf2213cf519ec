/** Typed messages that have no receipt yet. The server remembers more ids than this. */
const maxWaiting = 256

/** A message that the network cannot carry would otherwise cost the call every connection. */
const maxTries = 3

/** Keeps each typed message until the server has logged it, or hands it back. */
export const makeOutbox = (handBack: (text: string, why: string) => void) => {
  const waiting = new Map<number, { readonly text: string; tries: number }>()
  let lastId = 0

  const refuse = (id: number, why: string) => {
    const text = waiting.get(id)?.text
    if (waiting.delete(id) && text !== undefined) handBack(text, why)
  }

  return {
    refuse,
    waiting: () => [...waiting].map(([id, { text }]) => [id, text] as const),
    confirm: (id: number) => void waiting.delete(id),
    refuseAll: (why: string) => waiting.forEach((_, id) => refuse(id, why)),

    /** Counts a try, or hands the message back if it has had its last. */
    mayTry(id: number) {
      const message = waiting.get(id)
      if (message !== undefined && ++message.tries > maxTries) {
        refuse(id, "The connection was lost each time that it was sent")
      }
      return waiting.has(id)
    },

    /** Gives its id, if there is room for it. */
    add(text: string) {
      if (waiting.size >= maxWaiting) return void handBack(text, `At most ${maxWaiting} messages may wait to be sent`)
      waiting.set(++lastId, { text, tries: 0 })
      return lastId
    }
  }
}

export type Outbox = ReturnType<typeof makeOutbox>
