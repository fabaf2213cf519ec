import { defineConfig } from "vitest/config"

// Vitest reports failures with Map.groupBy, which Node 20 lacks. On Node 22 you can delete this file.
if (!("groupBy" in Map)) {
  const groupBy = <T>(items: Iterable<T>, keyOf: (item: T) => unknown) => {
    const groups = new Map<unknown, Array<T>>()
    for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item])
    return groups
  }
  Object.assign(Map, { groupBy })
}

export default defineConfig({})
