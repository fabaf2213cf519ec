/** Typed messages that have no receipt yet. The server remembers more ids than this. */
const maxWaiting = 256

export const textFrame = (text: string, id: number) => JSON.stringify({ type: "text", text, id })

/** Keeps each typed message until the server has logged it, or hands it back. */
export const makeOutbox = (handBack: (text: string, why: string) => void) => {
  const waiting = new Map<number, string>()
  let lastId = 0

  const refuse = (id: number, why: string) => {
    const text = waiting.get(id)
    if (waiting.delete(id) && text !== undefined) handBack(text, why)
  }

  return {
    refuse,
    waiting: () => [...waiting],
    confirm: (id: number) => void waiting.delete(id),
    refuseAll: (why: string) => waiting.forEach((_, id) => refuse(id, why)),

    /** Gives its id, if there is room for it. */
    add(text: string) {
      if (waiting.size >= maxWaiting) return void handBack(text, `At most ${maxWaiting} messages may wait to be sent`)
      waiting.set(++lastId, text)
      return lastId
    }
  }
}

export type Outbox = ReturnType<typeof makeOutbox>
