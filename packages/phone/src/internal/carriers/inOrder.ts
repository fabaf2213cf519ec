/** With frames of 20 ms, a missing one is waited for for 100 ms. */
const maxEarly = 5

/** Delivers numbered frames in order. One that comes too late is dropped, and one with no number goes straight through. */
export const makeOrder = () => {
  const early = new Map<number, () => void>()
  let next: number | undefined
  return (place: number, deliver: () => void): void => {
    if (!Number.isSafeInteger(place)) return deliver()
    next ??= place
    if (place >= next) early.set(place, deliver)
    if (early.size > maxEarly) next = Math.min(...early.keys())
    for (let due = early.get(next); due !== undefined; due = early.get(next)) {
      early.delete(next++)
      due()
    }
  }
}
