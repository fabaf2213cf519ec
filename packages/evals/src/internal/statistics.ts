export interface Count {
  readonly passed: number
  readonly runs: number
}

const z = 1.959_964

/** Wilson's 95% interval for a pass rate. */
export const intervalOf = ({ passed, runs }: Count): readonly [low: number, high: number] => {
  if (runs === 0) return [0, 1]
  const half = z * Math.sqrt((passed * (runs - passed)) / runs + (z * z) / 4)
  const bound = (side: number) => (passed + (z * z) / 2 + side * half) / (runs + z * z)
  return [passed === 0 ? 0 : bound(-1), passed === runs ? 1 : bound(1)]
}

const logChoose = (n: number, k: number) => {
  let sum = 0
  for (let i = 1; i <= k; i++) sum += Math.log((n - k + i) / i)
  return sum
}

/** The chance of each number of passes afterwards, if the same passes had fallen on either side at random. */
const chancesOf = ([before, after]: readonly [Count, Count]) => {
  const passes = before.passed + after.passed
  const ways = logChoose(before.runs + after.runs, passes)
  return Array.from({ length: after.runs + 1 }, (_, k) =>
    k > passes || passes - k > before.runs
      ? 0
      : Math.exp(logChoose(after.runs, k) + logChoose(before.runs, passes - k) - ways)
  )
}

/**
 * How likely chance alone is to move the passes this far, either way, with each eval compared only with itself. For one
 * eval it is Fisher's exact test, and for many that each ran once, the sign test. `shift` is the passes gained.
 */
export const exactTest = (pairs: ReadonlyArray<readonly [before: Count, after: Count]>) => {
  let totals = [1]
  for (const chances of pairs.map(chancesOf)) {
    const next = Array.from({ length: totals.length + chances.length - 1 }, () => 0)
    totals.forEach((a, i) => chances.forEach((b, j) => (next[i + j] = (next[i + j] ?? 0) + a * b)))
    totals = next
  }
  const observed = pairs.reduce((sum, [, after]) => sum + after.passed, 0)
  const asLikely = (totals[observed] ?? 0) * (1 + 1e-7)
  const p = totals.reduce((sum, chance) => (chance <= asLikely ? sum + chance : sum), 0)
  return { p: Math.min(1, p), shift: observed - totals.reduce((sum, chance, passes) => sum + chance * passes, 0) }
}

/** Holm's correction: among many evals, some would look changed by chance. */
export const adjusted = (ps: ReadonlyArray<number>): ReadonlyArray<number> => {
  const sorted = ps.toSorted((a, b) => a - b)
  const scaled = (p: number) => sorted.filter((other) => other <= p).map((other, rank) => other * (ps.length - rank))
  return ps.map((p) => Math.min(1, Math.max(0, ...scaled(p))))
}
