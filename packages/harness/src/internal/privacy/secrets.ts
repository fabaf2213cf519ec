/**
 * Follows the recent talk of a call, and says what of it must be kept out of the log: as text, and as sound.
 */
import { cardLabel, findCards, joinMs, type Line, namesCardCode, tooManyDigits } from "#redaction/cards/find"
import { mayHaveNumber } from "#redaction/cards/numbers"
import { hasWords } from "#redaction/wordless"
import { isOpen, stillNeeded } from "./recentTalk.ts"
import { Questions } from "./questions.ts"
import type { TextRecord } from "./records.ts"
import type { Span } from "./silencer.ts"
import { type Period, SpeechTimes } from "./speechTimes.ts"
import { Utterance, wordPauseMs } from "./utterance.ts"

/** Fragments or keys make one utterance until there is a pause of so long, a new question, or so many characters. */
const pauseMs = { "transcript.fragment": 5000, "key.pressed": 30_000 }
const maxLength = 2000

const aboutCards = /\b(?:card|carte|carta|cartão|tarjeta|cvv|cvc)|karte|kaart/i

/** Whether any string or number of some JSON, but for its ids, may be part of a card. */
const hasDigits = (value: unknown, key = ""): boolean => {
  if (typeof value === "string") return !/^id$|Id$|^tokenHash$/.test(key) && mayHaveNumber(value)
  if (typeof value === "number") return !/^sequence$|Ms$/.test(key)
  if (typeof value !== "object" || value === null) return false
  return Object.entries(value).some(([name, item]) => hasDigits(item, name) || /\d{4}/.test(name))
}

export class Secrets {
  readonly times = new SpeechTimes()
  /** The session time at which to `judge` again. */
  dueAtMs = Infinity
  #utterances: Array<Utterance> = []
  /** The cards of this call, and when the last was found or asked for. */
  #cards: ReadonlyArray<string> | undefined
  #cardAtMs = -Infinity
  #hiddenBeforeResumeAtMs: number | undefined
  #hasPausedWords = false
  readonly #questions = new Questions()
  /** Sound that is silenced for want of a transcript. */
  #unheard: ReadonlyArray<Span> = []
  readonly #hidesCards: boolean
  readonly #preview: ((record: TextRecord) => TextRecord) | undefined

  constructor(hidesCards: boolean, preview: ((record: TextRecord) => TextRecord) | undefined) {
    this.#hidesCards = hidesCards
    this.#preview = preview
  }

  /** One that knows nothing yet, and looks only for cards. */
  alike(): Secrets {
    return new Secrets(this.#hidesCards, undefined)
  }

  add(record: TextRecord): void {
    const atMs = record.sessionTimeMs
    this.#questions.add(record)
    this.#hasPausedWords ||= record.type === "recording.paused" && record.words === true
    switch (record.type) {
      case "transcript":
      case "transcript.delta": {
        const { role, streamId } = record
        const source = role === "user" ? "caller" : "agent"
        const open = this.#utterances.findLast(
          (each) => !each.isSettled && each.source === source && each.streamId === streamId
        )
        const text = record.type === "transcript" ? record.text : record.delta
        const utterance = open ?? (this.#matters(source, text) ? this.#begin(source, streamId) : undefined)
        if (utterance !== undefined) {
          if (record.type === "transcript") utterance.setWhole(record)
          else utterance.addPiece(record)
          utterance.period = this.times.of(role, streamId, atMs)
          this.#changed(utterance)
        }
        if (record.type !== "transcript") return
        if (source === "agent" && aboutCards.test(text)) this.#cardAtMs = atMs
        return this.times.settle(role, streamId, atMs)
      }
      case "transcript.fragment":
      case "key.pressed": {
        const source = record.type === "key.pressed" ? "keys" : record.role === "user" ? "caller" : "agent"
        const last = this.#utterances.findLast((each) => each.source === source)
        const goesOn =
          last?.records.at(-1)?.type === record.type &&
          (source !== "caller" || atMs - last.atMs <= wordPauseMs || last.question === this.#questions.at(atMs)) &&
          atMs - last.atMs < pauseMs[record.type] &&
          last.text.length < maxLength
        const utterance = goesOn ? last : this.#begin(source)
        utterance.addPiece(record)
        if (source === "caller") this.times.settle("user", undefined, atMs)
        return this.#changed(utterance)
      }
      default: {
        this.times.add(record)
        const source =
          record.type === "message.input" ? "caller" : record.type === "host.speech_started" ? "agent" : "other"
        const isSpoken = record.type === "host.speech_started" && record.text !== undefined
        const matters =
          source === "other"
            ? this.#hidesCards && hasWords(record) && hasDigits(record)
            : this.#matters(source, "text" in record ? (record.text ?? "") : "") || hasDigits(record)
        if (!matters) return
        const utterance = this.#begin(source, isSpoken ? record.streamId : undefined)
        utterance.setWhole(record)
        if (isSpoken) utterance.period = { fromMs: atMs, untilMs: atMs }
        this.#changed(utterance)
      }
    }
  }

  /** `add` for a record that an earlier writer stored, whose log ends at `endMs`. */
  recall(record: TextRecord, endMs: number): void {
    const isMasked = record.redacted === true && JSON.stringify(record).includes(cardLabel)
    if (isMasked) this.#cardAtMs = this.#hiddenBeforeResumeAtMs = record.sessionTimeMs
    this.add(record)
    if (record.type !== "key.pressed") return
    // A redaction may have been holding this key, or the next may have made too many digits. That one may have sounded.
    const digits = this.#utterances.findLast(({ source }) => source === "keys")?.text.replace(/\D/g, "") ?? ""
    if (record.redacted !== true && digits.length !== tooManyDigits - 1) return
    const atMs = record.sessionTimeMs
    this.silence({
      fromMs: record.redacted === true ? atMs - 3000 : atMs,
      untilMs: Math.min(endMs, atMs + pauseMs["key.pressed"])
    })
  }

  /** The caller's speech that has had no transcript. In the middle of a number, any sound may be more of it. */
  untranscribed(atMs: number): Period | undefined {
    return this.times.untranscribed(atMs, this.#lastNumber(atMs) !== "" || this.expectsCard(atMs))
  }

  /** Whether the talk was of a card a moment ago, or groups of four digits are under way. */
  expectsCard(atMs: number): boolean {
    const isUnderWay = /^(?:\d{4})+$/.test(this.#lastNumber(atMs))
    return this.#hidesCards && (atMs - this.#cardAtMs < joinMs || isUnderWay)
  }

  #lastNumber(atMs: number): string {
    const last = this.#utterances.findLast(({ source }) => source === "caller")
    return last !== undefined && atMs - last.atMs < joinMs ? (last.runs.at(-1)?.digits ?? "") : ""
  }

  silence(period: Period | undefined): void {
    if (period === undefined) return
    this.#unheard = [...this.#unheard.slice(-63), { side: "audio.input", ...period, isSure: true }]
    this.dueAtMs = 0
  }

  /** The recent records of each utterance with the forms in which they may be stored, and the audio to silence. */
  judge(nowMs: number) {
    const all = this.#utterances
    const digits = all.reduce((sum, { runs }) => runs.reduce((more, run) => more + run.digits.length, sum), 0)
    const mayHaveHadCard = this.#hasPausedWords || this.#hiddenBeforeResumeAtMs !== undefined
    const mayHaveCard =
      digits >= tooManyDigits ||
      mayHaveHadCard ||
      this.#cardAtMs > -Infinity ||
      all.some(({ hidden, text }) => hidden.length > 0 || namesCardCode(text))
    if (this.#hidesCards && mayHaveCard) {
      const earlier = { cards: this.#cards ?? [], hiddenAtMs: this.#hiddenBeforeResumeAtMs, mayHaveHadCard }
      const { cards, hidden } = findCards(all, nowMs, earlier)
      if (cards.at(-1) !== this.#cards?.at(-1)) [this.#cards, this.#cardAtMs] = [cards, all.at(-1)?.atMs ?? 0]
      for (const each of all) each.hide(hidden.get(each) ?? [])
    }
    const spans = [...this.#unheard, ...all.flatMap((each) => each.spans())]
    const hasCard = this.#cards !== undefined
    const forms = all.map((each) => ({ records: each.records, forms: each.forms(hasCard) }))

    this.#unheard = []
    this.#utterances = stillNeeded(all, nowMs)
    this.dueAtMs = this.#utterances.some(isOpen)
      ? nowMs + 1000
      : this.#utterances.length > 0
        ? nowMs + joinMs
        : Infinity
    return { forms, spans }
  }

  /** Forgets all, as what was stored has been discarded. */
  clear(): void {
    this.#utterances = []
    this.dueAtMs = 0
  }

  #matters(source: Line["source"], text: string): boolean {
    if (this.#preview !== undefined) return true
    return this.#hidesCards && (mayHaveNumber(text) || this.#utterances.some((each) => each.source === source))
  }

  #begin(source: Line["source"], streamId?: string): Utterance {
    const utterance = new Utterance(source, streamId)
    this.#utterances.push(utterance)
    return utterance
  }

  #changed(utterance: Utterance): void {
    if (utterance.source === "caller" || utterance.source === "keys") {
      const { fromMs = utterance.atMs, untilMs = utterance.atMs } = utterance.period ?? {}
      utterance.question = this.#questions.at((fromMs + untilMs) / 2)
    }

    if (this.#preview !== undefined) utterance.preview(this.#preview)
    this.dueAtMs = 0
  }
}
