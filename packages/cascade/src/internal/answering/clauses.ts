/**
 * Cuts a model's text, as it is written, into clauses that can be spoken one by one.
 */
import { speakable, url } from "./speakable.ts"

const maxClauseLength = 300
/** After the first clause, whole sentences sound better, so a comma ends a clause only from this length. */
const longClauseLength = 80

/** Blocks that are not for the ear, by what opens and what closes them: code, and a local model's thinking. */
const blocks: Readonly<Record<string, string>> = { "```": "```", "<think>": "</think>" }

const boundary =
  /(?<block>```|<think>)|\n|[。！？]+[」』”）]*(?=[^。！？」』”）])|(?<stop>[.!?…]+)["'”’)\]*_]*(?=\s)|(?<comma>(?<!\d),|[;:])[*_]*(?=\s)/g

const abbreviation =
  /(?:^|[^\p{L}'’])(?:Mrs?|Ms|Mx|Dr|Prof|Rev|Sgt|Capt|Lt|Gen|St|Mt|Ft|Sr|Jr|Ave|Rd|Blvd|Apt|Dept|Inc|Ltd|Co|Corp|vs|approx|ext|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|\p{Lu}|(?:\p{L}{1,2}\.)+\p{L})$/u

/** Whether a full stop after this text ends a sentence, and not an abbreviation or the number of a list's item. */
const endsSentence = (before: string) => !abbreviation.test(before.slice(-16)) && !/^\s*\d{1,3}$/.test(before)

export class ClauseSplitter {
  #text = ""
  #isFirst = true
  /** What closes the block that the text is in, if it is in one. */
  #closing: string | undefined

  /** The clauses that this text completes. */
  push(delta: string): ReadonlyArray<string> {
    this.#text += delta
    const clauses: Array<string> = []
    for (let next = this.#next(); next !== undefined; next = this.#next()) clauses.push(...this.#spoken(next))
    return clauses
  }

  /** Whether what is held is a whole sentence, unless the next character makes it "example.com". */
  mayBeComplete(): boolean {
    const stop = /(?<!\d)\.$|[!?…。！？]$/.exec(this.#text)
    if (stop === null || this.#closing !== undefined) return false
    const lastWord = /\S*$/.exec(this.#text.slice(-maxClauseLength))?.[0] ?? ""
    return endsSentence(this.#text.slice(0, stop.index)) && !/[/@]|^www/.test(lastWord)
  }

  /** What is held, when no more will come or the model turns to a tool. */
  flush(): ReadonlyArray<string> {
    const rest = this.#take(this.#text.length)
    return this.#closing === undefined ? this.#spoken(rest) : []
  }

  #next(): string | undefined {
    if (this.#closing !== undefined) {
      const at = this.#text.indexOf(this.#closing)
      this.#take(at < 0 ? Math.max(0, this.#text.length - this.#closing.length) : at + this.#closing.length)
      if (at < 0) return undefined
      this.#closing = undefined
    }
    for (const { 0: found, groups = {}, index } of this.#text.matchAll(boundary)) {
      if (groups.block !== undefined) {
        this.#closing = blocks[found]
        return this.#take(index + found.length).slice(0, index)
      }
      if (groups.stop === "." && !endsSentence(this.#text.slice(0, index))) continue
      if (groups.comma !== undefined && !this.#isFirst && index < longClauseLength) continue
      return this.#take(index + found.length)
    }
    if (this.#text.length <= maxClauseLength) return undefined
    const space = this.#text.lastIndexOf(" ", maxClauseLength)
    if (space > 0) return this.#take(space)
    // A long URL is kept whole, so that all of it is left out.
    const isUrl = this.#text.search(url) >= 0
    const end = isUrl ? this.#text.indexOf(" ", 1) : maxClauseLength
    return end < 0 ? undefined : this.#take(end)
  }

  #take(length: number): string {
    const taken = this.#text.slice(0, length)
    this.#text = this.#text.slice(length)
    return taken
  }

  /** A sentence that came in one piece may be longer than a voice takes. */
  #spoken(text: string): ReadonlyArray<string> {
    const parts = speakable(text).match(
      new RegExp(`\\S.{0,${maxClauseLength - 1}}(?=\\s|$)|\\S{1,${maxClauseLength}}`, "gu")
    )
    if (parts !== null) this.#isFirst = false
    return parts ?? []
  }
}
