import { Effect, Predicate } from "effect"
import type { SessionFilter } from "effect-duplex"
import { invalid } from "#protocol/checks"
import { checkFilter } from "#stores/filters"

/** Whoever is signed in. */
export interface Operator {
  /** Who they are, for the log of access. */
  readonly name?: string | undefined
  /** With a `name` and no `filter`, this says that they may see all calls. */
  readonly seesAll?: true | undefined
  /** The calls that they may see and act on, such as `{ metadata: { clinic: "north" } }`. */
  readonly filter?: Omit<SessionFilter, "text">
}

const isEmpty = (value: unknown) =>
  Predicate.isObject(value) && Object.getPrototypeOf(value) === Object.prototype && Reflect.ownKeys(value).length === 0

/** Takes an answer of `authorize` for an operator only if it says what they may see. A gap in it must not mean "all". */
export const checkOperator = Effect.fnUntraced(function* (answer: unknown) {
  if (isEmpty(answer)) return {} as Operator
  const name = Predicate.hasProperty(answer, "name") && Predicate.isString(answer.name) ? answer.name : undefined
  const seesAll = Predicate.hasProperty(answer, "seesAll") && answer.seesAll === true
  if (seesAll && !("filter" in answer)) return { name } as Operator
  const filter = Predicate.hasProperty(answer, "filter") ? answer.filter : undefined
  if (!Predicate.isObject(filter) || Object.keys(filter).length === 0) {
    return yield* invalid(
      "authorize must give { filter } with a condition, or {} or { name, seesAll: true } for an operator who may see all calls"
    )
  }
  yield* checkFilter(filter)
  const [gap] =
    Object.entries(filter).find(
      ([name, value]) =>
        name === "text" || value === undefined || (Predicate.isObject(value) && Object.keys(value).length === 0)
    ) ?? []
  if (gap === undefined) return { name, filter } as Operator
  return yield* invalid(
    gap === "text" ? "An operator's filter cannot have text" : `The operator's filter has no value for ${gap}`
  )
})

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
    ...allowed,
    metadata: { ...asked.metadata, ...allowed.metadata },
    notes: { ...asked.notes, ...allowed.notes },
    sinceMs: bound(Math.max, "sinceMs"),
    untilMs: bound(Math.min, "untilMs")
  }
}
