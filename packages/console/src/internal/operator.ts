import type { SessionFilter } from "effect-duplex"

/** Whoever is signed in. */
export interface Operator {
  /** The calls that they may see and act on, such as `{ metadata: { clinic: "north" } }`. Without it, all. */
  readonly filter?: Omit<SessionFilter, "text"> | undefined
}

const exact = ["endReason", "failed", "damaged", "provider", "agent", "tool", "copyOf", "awaitsNote"] as const

/** What was asked for, within what the operator may see. It is nothing if the two cannot both hold. */
export const within = ({ filter: allowed }: Operator, asked: SessionFilter): SessionFilter | undefined => {
  if (allowed === undefined) return asked
  const differ = (one: unknown, other: unknown) =>
    one !== undefined && other !== undefined && `${one as string}` !== `${other as string}`
  const fieldsDiffer = (kind: "metadata" | "notes") =>
    Object.entries(allowed[kind] ?? {}).some(([path, value]) => differ(value, asked[kind]?.[path]))
  if (exact.some((name) => differ(allowed[name], asked[name])) || fieldsDiffer("metadata") || fieldsDiffer("notes")) {
    return undefined
  }
  const bound = (pick: (...times: Array<number>) => number, name: "sinceMs" | "untilMs") => {
    const times = [allowed[name], asked[name]].filter((time) => time !== undefined)
    return times.length === 0 ? undefined : pick(...times)
  }
  return {
    ...asked,
    ...Object.fromEntries(Object.entries(allowed).filter(([, value]) => value !== undefined)),
    metadata: { ...asked.metadata, ...allowed.metadata },
    notes: { ...asked.notes, ...allowed.notes },
    sinceMs: bound(Math.max, "sinceMs"),
    untilMs: bound(Math.min, "untilMs")
  }
}
