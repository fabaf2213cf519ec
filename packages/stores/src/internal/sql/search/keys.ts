/**
 * How facts are stored in `duplex_index`. Stored rows depend on all of this, so a change needs a migration.
 *
 * PostgreSQL finds candidates by `keys`: hashes of a session's terms and of short runs of its words. That needs no
 * extension, and works in any script and locale. `terms` and `words` then decide, so a collision only costs time.
 */
import { type Conditions, conditionsOf, type Facts } from "#history/search/facts"

/** 32-bit FNV-1a, by UTF-16 code unit. */
const seed = 0x811c9dc5 | 0
const step = (hash: number, code: number) => Math.imul(hash ^ code, 0x01000193)

const hashOf = (text: string, from = 0, to = text.length) => {
  let hash = seed
  for (let at = from; at < to; at++) hash = step(hash, text.charCodeAt(at))
  return hash
}

const runsOf = (text: string, length: number) => {
  const hashes: Array<number> = []
  for (let at = 0; at + length <= text.length; at++) hashes.push(hashOf(text, at, at + length))
  return hashes
}

/**
 * Runs of three characters are too common to tell phrases apart, and all runs of five would be too many. So of every
 * three neighbours the lowest hash is kept (winnowing), which picks the same runs in a phrase as in a text that has it.
 */
const longRunsOf = (text: string) => {
  const hashes = runsOf(text, 5)
  return hashes.slice(2).map((hash, at) => Math.min(hash, hashes[at] ?? hash, hashes[at + 1] ?? hash))
}

/** Terms that a filter can ask to be absent, and whose absence has a key of its own. */
const flags = conditionsOf({ failed: false, damaged: false }).none

const termKeys = (present: ReadonlyArray<string>, absent: ReadonlyArray<string>) =>
  [...present.map((term) => `has ${term}`), ...absent.map((term) => `lacks ${term}`)].map((key) => hashOf(key))

export const keysOf = ({ terms, words }: Facts): ReadonlyArray<number> => {
  const absent = flags.filter((flag) => !terms.includes(flag))
  const keys = new Set(termKeys(terms, absent))
  for (const line of words.split("\n")) {
    for (const runs of [runsOf(line, 1), runsOf(line, 2), runsOf(line, 3), longRunsOf(line)]) {
      for (const key of runs) keys.add(key)
    }
  }
  return [...keys]
}

/** Each further key of a long phrase costs more than it narrows. */
const maxTextKeys = 16

/** Keys that every match has. */
export const keysFor = ({ all, none, text }: Conditions): ReadonlyArray<number> => {
  const runs = text === "" ? [] : [...longRunsOf(text), ...runsOf(text, Math.min(3, text.length))]
  const absent = none.filter((term) => flags.includes(term))
  return [...termKeys(all, absent), ...[...new Set(runs)].slice(0, maxTextKeys)]
}

/** Terms as lines of JSON, so that any character can be stored, and the text of one term is found only as a whole. */
export const linesOf = (terms: ReadonlyArray<string>): string =>
  `\n${terms.map((term) => `${JSON.stringify(term)}\n`).join("")}`

/** What fits in an entry of PostgreSQL's B-tree. A name that is cut off only makes a session a candidate. */
const maxNotedLength = 600

const { all: takesNotes, none: noted } = conditionsOf({ awaitsNote: "" })

export const isNoted = (term: string): boolean => noted.some((prefix) => term.startsWith(prefix))

/** The finished notes of a session that takes notes. It has few distinct values, so an index can find what is missing. */
export const notedOf = ({ terms }: Facts): string | null =>
  takesNotes.every((term) => terms.includes(term))
    ? linesOf(terms.filter(isNoted).toSorted()).slice(0, maxNotedLength).toWellFormed()
    : null
