/** A map that forgets its oldest keys, for state that must stay flat over a call of many hours. */
export class Recent<K, V> extends Map<K, V> {
  readonly #capacity: number

  constructor(capacity: number) {
    super()
    this.#capacity = capacity
  }

  override set(key: K, value: V): this {
    super.set(key, value)
    for (const oldest of this.keys()) {
      if (this.size <= this.#capacity) break
      this.delete(oldest)
    }
    return this
  }
}
