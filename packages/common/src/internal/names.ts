/** The longest name that every vendor takes, for a tool or a parameter. */
const maxLength = 64

/** `wanted`, with a number if that is in `taken`, to which it is added. */
export const takeName = (wanted: string, taken: Set<string>): string => {
  let name = wanted.slice(0, maxLength)
  // Thousands of names may clash, and must not each try every number.
  for (let count = 2; taken.has(name); count += count < 20 ? 1 : taken.size) {
    name = `${wanted.slice(0, maxLength - `_${count}`.length)}_${count}`
  }
  taken.add(name)
  return name
}

/**
 * A different name for each of `names`, as `clean` spells it, cut to 64 characters. Where two would be the same, one
 * that needed no change keeps its name, and the others get a number. The order of `names` makes no difference.
 */
export const distinctNames = (
  names: Iterable<string>,
  clean: (name: string) => string,
  taken = new Set<string>()
): ReadonlyMap<string, string> => {
  const sorted = [...names].sort().map((name) => ({ name, wanted: clean(name).slice(0, maxLength) }))
  const given = new Map<string, string>()
  const give = (isDue: (name: string, wanted: string) => boolean) => {
    for (const { name, wanted } of sorted) {
      if (!given.has(name) && isDue(name, wanted)) given.set(name, takeName(wanted, taken))
    }
  }
  give((name, wanted) => name === wanted && !taken.has(wanted))
  give((_, wanted) => !taken.has(wanted))
  give(() => true)
  return given
}
