import { type Context, Effect, type Fiber, MutableList } from "effect"

/** Work that is done in order, by a fiber that exists only while there is some. */
export class Lane<Item> {
  readonly #items = MutableList.make<Item>()
  #worker: { readonly context: Context.Context<never>; readonly work: (item: Item) => Effect.Effect<void> } | undefined
  #fiber: Fiber.Fiber<void> | undefined

  get size(): number {
    return this.#items.length
  }

  get isIdle(): boolean {
    return this.#fiber === undefined && this.size === 0
  }

  add(item: Item): void {
    MutableList.append(this.#items, item)
    this.#wake()
  }

  /** Until then, items only wait. */
  start(context: Context.Context<never>, work: (item: Item) => Effect.Effect<void>): void {
    this.#worker = { context, work }
    this.#wake()
  }

  stop(): void {
    this.#worker = undefined
    this.#fiber?.interruptUnsafe()
  }

  #wake(): void {
    if (this.#fiber !== undefined || this.#worker === undefined || this.size === 0) return
    const { context, work } = this.#worker
    // An item is added inside a socket's callback, which has to return first.
    const next: Effect.Effect<void> = Effect.flatMap(Effect.yieldNow, () => {
      const item = MutableList.take(this.#items)
      if (item !== MutableList.Empty) return Effect.andThen(work(item), next)
      this.#fiber = undefined
      return Effect.void
    })
    this.#fiber = Effect.runForkWith(context)(next)
  }
}
