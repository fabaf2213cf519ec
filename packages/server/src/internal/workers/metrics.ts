/**
 * Adds up the metrics of several processes, in Prometheus's text format.
 */

interface Family {
  /** Its HELP and TYPE lines. */
  readonly comments: Set<string>
  readonly values: Map<string, number>
}

const format = (value: number) =>
  String(value)
    .replace(/^Infinity/, "+Inf")
    .replace("Infinity", "Inf")

const isQuantile = (series: string) => /[{,]quantile="/.test(series)

/**
 * Quantiles cannot be added, so the largest is given. With `totalsOnly`, they and the gauges are left out, as for a
 * process that has exited.
 */
export const sumMetrics = (texts: ReadonlyArray<string>, { totalsOnly = false } = {}): string => {
  const families = new Map<string, Family>()
  let family: Family | undefined
  let isGauge = false
  for (const line of texts.flatMap((text) => text.split("\n")).filter(Boolean)) {
    const [, name, rest] = /^# (?:HELP|TYPE) (\S+) (.*)/.exec(line) ?? []
    if (name !== undefined) {
      family = families.get(name) ?? { comments: new Set(), values: new Map() }
      families.set(name, family)
      family.comments.add(line)
      isGauge = rest === "gauge"
      continue
    }
    const at = line.lastIndexOf(" ")
    const [series, value] = [line.slice(0, at), Number(line.slice(at).replace("Inf", "Infinity"))]
    if (totalsOnly && (isGauge || isQuantile(series))) continue
    const before = family?.values.get(series)
    family?.values.set(series, isQuantile(series) ? Math.max(before ?? value, value) : (before ?? 0) + value)
  }
  return [...families.values()]
    .flatMap(({ comments, values }) => [...comments, ...[...values].map(([key, value]) => `${key} ${format(value)}`)])
    .map((line) => `${line}\n`)
    .join("")
}
