/**
 * What a session can be found by. Every store indexes the same terms and words, so a filter means the same on each.
 */
import { Effect, Predicate, type Schema, Stream } from "effect"
import type { Note, SessionFilter, SessionSummary } from "effect-duplex"
import { Messages } from "effect-duplex/history"
import type { SessionEvent, StoreError } from "effect-duplex/protocol"
import { summarize } from "./contract.ts"

export interface Facts {
  readonly summary: SessionSummary
  /** Exact properties, such as `tool:book`. They can be long, and hold any character. */
  readonly terms: ReadonlyArray<string>
  /** What was said, through `foldCase`, with a message on each line. */
  readonly words: string
}

/** How many characters of one message, and of one call, can be searched. */
const maxMessageLength = 65_536
const maxWordsLength = 2 * 1024 * 1024

/** The metadata fields that name the session from which another was made. */
const originKeys = ["replayOf", "shadowOf"]

/** Text without its letter case and with single spaces. Upper case comes last, since that joins ß with ss and ς with σ. */
const foldCase = (text: string): string =>
  text
    .toWellFormed()
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("i\u0307", "i")
    .toUpperCase()
    .normalize("NFC")
    .replace(/[\s\0]+/g, " ")
    .trim()

/** Each plain value in some JSON, as text, with the keys that lead to it joined by dots. A list's items share its path. */
const fieldsOf = (value: Schema.Json, path?: string): Array<readonly [path: string, text: string]> => {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, path))
  if (!Predicate.isObject(value)) return [[path ?? "", String(value as string)]]
  return Object.entries(value as Schema.JsonObject).flatMap(([key, item]) =>
    fieldsOf(item, path === undefined ? key : `${path}.${key}`)
  )
}

const fieldTerms = (kind: "metadata" | "note", fields: Schema.Json = {}) =>
  fieldsOf(fields).map((field) => `${kind}:${JSON.stringify(field)}`)

const named = (kind: string, name: string | undefined) => (name === undefined ? [] : [`${kind}:${name}`])

const wordsOf = (texts: ReadonlyArray<string>) =>
  texts
    .map((text) => foldCase(text.slice(0, maxMessageLength)))
    .join("\n")
    .slice(0, maxWordsLength)
    .toWellFormed()

/** The sessions that this one is a replay or a shadow run of. */
export const originsOf = ({ metadata }: SessionSummary): ReadonlyArray<string> =>
  originKeys.map((key) => metadata?.[key]).filter(Predicate.isString)

/** Folds a log. Audio records may be left out, except for the log's last, which gives its length. */
export const makeFacts = (sessionId: string) => {
  const messages = Messages.make()
  const seen = new Set<string>()
  let first: SessionEvent | undefined
  let last: SessionEvent | undefined
  const termsIn = (event: SessionEvent) => {
    if (event.type === "session.started" || event.type === "provider.ready") return named("provider", event.provider)
    if (event.type === "agent.changed") return named("agent", event.agent)
    if (event.type === "backend.tool") return named("tool", event.name)
    return event.type === "tool.requested" ? named("tool", event.call.name) : []
  }
  return {
    add(event: SessionEvent): void {
      first ??= event
      last = event
      if ("chunk" in event) return
      messages.add(event)
      for (const term of termsIn(event)) seen.add(term)
    },
    /** `problem` says why the log could not be read to its end. */
    snapshot(problem?: string): Facts {
      const summary = { ...summarize(sessionId, first, last), ...(problem !== undefined && { problem, failed: true }) }
      const origins = originsOf(summary)
      const terms = [
        ...seen,
        ...named("end", summary.endReason),
        ...fieldTerms("metadata", summary.metadata),
        ...origins.flatMap((origin) => named("copyOf", origin)),
        ...(origins.length === 0 && summary.endReason !== undefined ? ["takesNotes"] : []),
        ...(summary.failed === true ? ["failed"] : []),
        ...(problem === undefined ? [] : ["damaged"])
      ]
      const said = messages.snapshot().flatMap((message) => (message.role === "tool" ? [] : message.text))
      return { summary, terms: [...new Set(terms)], words: wordsOf(said) }
    }
  }
}

/** The facts of a log, or of as much of it as can be read. A store that cannot be reached is still an error. */
export const readFacts = (
  sessionId: string,
  events: Stream.Stream<SessionEvent, StoreError>,
  knownProblem?: string
): Effect.Effect<Facts, StoreError> =>
  Effect.suspend(() => {
    const facts = makeFacts(sessionId)
    return Stream.runForEachArray(events, (some) => Effect.sync(() => some.forEach((event) => facts.add(event)))).pipe(
      Effect.map(() => facts.snapshot(knownProblem)),
      Effect.catchIf(
        ({ reason }) => knownProblem !== undefined || reason._tag === "Damaged" || reason._tag === "NewerFormat",
        ({ message }) => Effect.succeed(facts.snapshot(message))
      )
    )
  })

/** The facts of a log together with those of its notes. */
export const withNotes = (facts: Facts, notes: ReadonlyArray<Note>): Facts => {
  const done = notes.filter((note) => note.dueAtMs === undefined)
  if (done.length === 0) return facts
  const values = Object.fromEntries(done.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])))
  return {
    summary: Object.keys(values).length === 0 ? facts.summary : { ...facts.summary, notes: values },
    terms: [...facts.terms, ...done.flatMap(({ name }) => named("noted", name)), ...fieldTerms("note", values)],
    words: `${facts.words}\n${wordsOf(fieldsOf(values).map(([, text]) => text))}`
  }
}

/** A filter as an index sees it. */
export interface Conditions {
  readonly sinceMs: number
  readonly untilMs: number
  /** Terms that a session must have, and those that it must not. */
  readonly all: ReadonlyArray<string>
  readonly none: ReadonlyArray<string>
  /** What its `words` must hold. It may be empty. */
  readonly text: string
}

export const conditionsOf = (filter: SessionFilter): Conditions => {
  const flagged = (is: boolean) => (["failed", "damaged"] as const).filter((flag) => filter[flag] === is)
  return {
    sinceMs: filter.sinceMs ?? -Infinity,
    untilMs: filter.untilMs ?? Infinity,
    all: [
      ...named("end", filter.endReason),
      ...(["provider", "agent", "tool", "copyOf"] as const).flatMap((kind) => named(kind, filter[kind])),
      ...fieldTerms("metadata", filter.metadata),
      ...fieldTerms("note", filter.notes),
      ...flagged(true),
      ...(filter.awaitsNote === undefined ? [] : ["takesNotes"])
    ],
    none: [...flagged(false), ...named("noted", filter.awaitsNote)],
    text: foldCase(filter.text ?? "")
  }
}

export const isInPeriod = ({ startedAtMs = 0 }: SessionSummary, { sinceMs, untilMs }: Conditions): boolean =>
  startedAtMs >= sinceMs && startedAtMs < untilMs

export const matches = ({ summary, terms, words }: Facts, conditions: Conditions): boolean =>
  isInPeriod(summary, conditions) &&
  conditions.all.every((term) => terms.includes(term)) &&
  !conditions.none.some((term) => terms.includes(term)) &&
  words.includes(conditions.text)
