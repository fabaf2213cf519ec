/**
 * What a session can be found by. Every store indexes the same terms and words, so a filter means the same on each.
 */
import type { Schema } from "effect"
import type { SessionEvent } from "effect-duplex/protocol"
import { textBytesOf } from "#common/text"
import * as Messages from "../../Messages.ts"
import { eachField, valuesAt } from "./fields.ts"
import { hasClearMetadata, isRealCall, originsOf } from "./marks.ts"
import { type Note, type SessionFilter, type SessionSummary, summarize } from "./model.ts"

export interface Facts {
  readonly summary: SessionSummary
  /** Exact properties, such as `tool:book`. They can hold any character. */
  readonly terms: ReadonlyArray<string>
  /** What was said, through `foldCase`, with a message on each line. */
  readonly words: string
}

/** How many characters of one message, and of one call, can be searched. */
const maxMessageLength = 65_536
const maxWordsLength = 2 * 1024 * 1024

/** How much of a call's text, with its tools' arguments and results, is looked at for those words. */
const maxFoldedBytes = 64 * 1024 * 1024

/** How many names of providers, agents and tools a call is found by, and by how many characters of each. */
const maxNames = 10_000
const maxNameLength = 256

/**
 * Each field's term repeats its path, so terms can be far larger than their JSON. Past this length a call has the term
 * `manyFields` instead, and a filter is compared with its summary.
 */
const maxFieldsLength = 64 * 1024
export const manyFields = "manyFields"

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

const fieldTerm = (kind: Field["kind"], path: string, text: string) => `${kind}:${JSON.stringify([path, text])}`

const fieldTerms = (kind: Field["kind"], fields: Schema.Json = {}) => {
  const terms: Array<string> = []
  let length = 0
  eachField(fields, (path, text) => {
    length += path.length + text.length + kind.length
    if (length <= maxFieldsLength) terms.push(fieldTerm(kind, path, text))
  })
  return length <= maxFieldsLength ? terms : [manyFields]
}

const named = (kind: string, name: string | undefined) =>
  name === undefined ? [] : [`${kind}:${name.slice(0, maxNameLength)}`]

/** Folding can make a text many times longer, so it stops at the limit. */
const wordsOf = (texts: ReadonlyArray<string>) => {
  let length = 0
  return texts
    .flatMap((text) => {
      if (length > maxWordsLength) return []
      const folded = foldCase(text.slice(0, maxMessageLength))
      length += folded.length + 1
      return [folded]
    })
    .join("\n")
    .slice(0, maxWordsLength)
    .toWellFormed()
}

/** Folds a log. Audio records may be left out, except for the log's last, which gives its length. */
export const makeFacts = (sessionId: string) => {
  const messages = Messages.make()
  const seen = new Set<string>()
  let foldedBytes = 0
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
      // Attachments cannot be searched.
      const said = event.type === "message.input" ? { ...event, parts: [] } : event
      if ((foldedBytes += textBytesOf(said)) <= maxFoldedBytes) messages.add(said)
      for (const term of termsIn(event)) if (seen.size < maxNames) seen.add(term)
    },
    /** `problem` says why the log could not be read to its end. */
    snapshot(problem?: string): Facts {
      const summary = { ...summarize(sessionId, first, last), ...(problem !== undefined && { problem, failed: true }) }
      const terms = [
        ...seen,
        ...named("end", summary.endReason),
        ...fieldTerms("metadata", summary.metadata),
        ...originsOf(summary).flatMap((origin) => named("copyOf", origin)),
        ...(isRealCall(summary) && summary.endReason !== undefined ? ["takesNotes"] : []),
        ...(first?.type === "session.started" && hasClearMetadata(first) ? ["clearMetadata"] : []),
        ...(summary.failed === true ? ["failed"] : []),
        ...(problem === undefined ? [] : ["damaged"])
      ]
      const said = messages.snapshot().flatMap((message) => (message.role === "tool" ? [] : message.text))
      return { summary, terms: [...new Set(terms)], words: wordsOf(said) }
    }
  }
}

/** The facts of a log together with those of its notes. */
export const withNotes = (facts: Facts, notes: ReadonlyArray<Note>): Facts => {
  const done = notes.filter((note) => note.dueAtMs === undefined)
  if (done.length === 0) return facts
  const values = Object.fromEntries(done.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])))
  const failedNotes = done.filter((note) => note.failed === true).map((note) => note.name)
  const texts: Array<string> = []
  eachField(values, (_, text) => void texts.push(text))
  return {
    summary: {
      ...facts.summary,
      ...(Object.keys(values).length > 0 && { notes: values }),
      ...(failedNotes.length > 0 && { failedNotes, failed: true })
    },
    terms: [
      ...facts.terms,
      ...done.flatMap(({ name }) => named("noted", name)),
      ...fieldTerms("note", values),
      ...(failedNotes.length > 0 ? ["failed"] : [])
    ],
    words: `${facts.words}\n${wordsOf(texts)}`
  }
}

/** A value that a session's metadata or notes must have. */
interface Field {
  readonly kind: "metadata" | "note"
  readonly path: string
  readonly text: string
  readonly term: string
}

const fieldsOf = (kind: Field["kind"], fields: SessionFilter["metadata"] = {}): ReadonlyArray<Field> =>
  Object.entries(fields).map(([path, value]) => ({
    kind,
    path,
    text: String(value),
    term: fieldTerm(kind, path, String(value))
  }))

export const hasField = (summary: SessionSummary, { kind, path, text }: Field): boolean =>
  valuesAt(kind === "note" ? summary.notes : summary.metadata, path).includes(text)

/** A filter as an index sees it. */
export interface Conditions {
  readonly sinceMs: number
  readonly untilMs: number
  /** Terms that a session must have, and those that it must not. */
  readonly all: ReadonlyArray<string>
  readonly none: ReadonlyArray<string>
  readonly fields: ReadonlyArray<Field>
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
      ...flagged(true),
      ...(filter.awaitsNote === undefined ? [] : ["takesNotes"])
    ],
    none: [
      ...flagged(false),
      ...named("noted", filter.awaitsNote),
      ...(filter.unclearMetadata === true ? ["clearMetadata"] : [])
    ],
    fields: [...fieldsOf("metadata", filter.metadata), ...fieldsOf("note", filter.notes)],
    text: foldCase(filter.text ?? "")
  }
}

export const isInPeriod = ({ startedAtMs = 0 }: SessionSummary, { sinceMs, untilMs }: Conditions): boolean =>
  startedAtMs >= sinceMs && startedAtMs < untilMs

export const matches = ({ summary, terms, words }: Facts, conditions: Conditions): boolean =>
  isInPeriod(summary, conditions) &&
  conditions.all.every((term) => terms.includes(term)) &&
  !conditions.none.some((term) => terms.includes(term)) &&
  conditions.fields.every(
    (field) => terms.includes(field.term) || (terms.includes(manyFields) && hasField(summary, field))
  ) &&
  words.includes(conditions.text)
