/**
 * Stands between a session and its log. It keeps out what is said in a pause and payment cards, and silences what any
 * redaction hides. Most of that is known only after its first part was stored, which is then amended.
 */
import { Effect, Result } from "effect"
import { LogFormat, type SessionEvent, type StoreError } from "effect-duplex/protocol"
import { lastTimeOf } from "#history/frames"
import { detailsMs } from "#redaction/cards/find"
import type { LogWriter } from "../../EventStore.ts"
import { discardsIn, Pausing } from "./pausing.ts"
import { isAudio, silenced, type Stored, type TextRecord } from "./records.ts"
import { Secrets } from "./secrets.ts"
import { type ReadLog, Silencer } from "./silencer.ts"

/** How many of an earlier writer's last records are looked at. */
const maxRecalled = 2000

const cannotAmend = Effect.logWarning(
  "This store cannot amend a log, so what was stored of a secret before it was known stays"
)

/** A redaction that throws ends the session, and until then hides all. */
const previewOf = ({ rewrites }: LogWriter) =>
  rewrites &&
  ((record: TextRecord) =>
    Result.getOrElse(
      Result.try(() => rewrites.preview(record) as TextRecord),
      () => ({ ...record, text: "", key: "" })
    ))

const isSame = (a: TextRecord, b: TextRecord) => a === b || JSON.stringify(a) === JSON.stringify(b)

export class PrivateWriter implements LogWriter {
  readonly epoch: number
  readonly lastSequence: number
  readonly flush: LogWriter["flush"]
  readonly rewrites: NonNullable<LogWriter["rewrites"]>
  readonly #inner: LogWriter
  readonly #read: ReadLog
  readonly #pausing = new Pausing()
  readonly #silencer = new Silencer()
  #secrets: Secrets
  #keepsAudio = true
  /** Whether anything that is said in this call may have to be hidden. */
  #hasSecrets: boolean
  /** The last record that has been looked at, and its time. A batch that is sent again is not looked at twice. */
  #seen: number
  #seenAtMs = 0
  #recalled: Array<TextRecord> | undefined
  /** The forms of the recent text records that are not stored as they were made. */
  #forms: Map<number, TextRecord> | undefined
  /** Of the batch that is being written: what a pause has taken out of it, and when each audio record ends. */
  #paused: Map<number, Stored | undefined> | undefined
  #endsMs: Array<number> = []
  /** Stored records that have to be amended, as they were made, and the last one that a discard covers. */
  #outdated: Map<number, TextRecord> | undefined
  #discardsThrough = 0
  #onAmended: (original: TextRecord) => void = () => {}

  /** A log that exists keeps its own `hideCards`. */
  constructor(inner: LogWriter, read: ReadLog, hideCards: boolean) {
    this.epoch = inner.epoch
    this.lastSequence = this.#seen = inner.lastSequence
    this.flush = inner.flush
    this.#inner = inner
    this.#read = read
    this.#secrets = new Secrets(hideCards, previewOf(inner))
    this.#hasSecrets = hideCards || inner.rewrites !== undefined
    this.rewrites = {
      changed: (sequence) =>
        this.#forms?.has(sequence) || this.#paused?.has(sequence) || inner.rewrites?.changed(sequence) === true,
      preview: (record) => inner.rewrites?.preview(this.#withoutCards(record)) ?? this.#withoutCards(record)
    }
  }

  hurry(): void {
    this.#inner.hurry?.()
  }

  /** Tells of each record that is about to lose text which it was stored with. */
  onAmended(listener: (original: TextRecord) => void): void {
    this.#onAmended = listener
  }

  /** Takes each record of the log that this writer continues, in order. */
  recall(event: SessionEvent): void {
    this.#seenAtMs = lastTimeOf(event)
    // Records without their samples have the same form as stored ones.
    const record = event.type === "unknown" ? LogFormat.encode(event) : (event as Stored)
    if (record.type === "session.started") {
      this.#secrets = new Secrets(record.hideCards !== false, previewOf(this.#inner))
      this.#hasSecrets = record.hideCards !== false || this.#inner.rewrites !== undefined
      this.#secrets.times.add(record)
    }
    this.#hasSecrets ||= record.redacted === true
    if (isAudio(record)) return void this.#look(record)
    this.#note(record)
    this.#pausing.text(record)
    const recalled = (this.#recalled ??= [])
    if (recalled.push(record) > 2 * maxRecalled) recalled.splice(0, maxRecalled)
  }

  append(batch: ReadonlyArray<Stored>): Effect.Effect<void, StoreError> {
    if ((batch.at(-1)?.sequence ?? 0) > this.#seen) this.#lookAt(batch)
    const isPlain = !this.#silencer.isActive && this.#outdated === undefined && this.#discardsThrough === 0
    if (isPlain && this.#forms === undefined && this.#paused === undefined) return this.#inner.append(batch)
    return Effect.gen({ self: this }, function* () {
      // First, so that a kill never leaves a card's words hidden and its sound stored.
      const amendments =
        this.#keepsAudio && this.#seen > batch.length ? yield* this.#silencer.amendments(this.#read) : []
      yield* this.#amend([
        ...amendments,
        ...Array.from(this.#outdated?.values() ?? [], (record) => this.#formOf(record))
      ])
      this.#silencer.applied()
      this.#outdated = undefined
      yield* this.#inner.append(batch.map((record, at) => this.#storable(record, at)))
      // After its record, by which a later writer knows to finish it.
      if (this.#discardsThrough > 0) {
        yield* Effect.flatMap(discardsIn(this.#read(0, false), this.#discardsThrough), (all) => this.#amend(all))
      }
      this.#discardsThrough = 0
    })
  }

  #amend(records: ReadonlyArray<Stored>): Effect.Effect<void, StoreError> {
    if (records.length === 0) return Effect.void
    return this.#inner.amend?.(records.toSorted((a, b) => a.sequence - b.sequence)) ?? cannotAmend
  }

  #formOf(record: TextRecord): TextRecord {
    return this.#forms?.get(record.sequence) ?? record
  }

  #storable(record: Stored, at: number): Stored {
    if (!isAudio(record)) return this.#forms?.get(record.sequence) ?? this.#paused?.get(record.sequence) ?? record
    if (!this.#keepsAudio) return record
    if (this.#paused?.has(record.sequence)) return silenced(record, "paused")
    return this.#silencer.takes(record, this.#endsMs[at] ?? 0) ? silenced(record, "redacted") : record
  }

  #withoutCards(record: Stored): Stored {
    if (isAudio(record) || !this.#hasSecrets) return record
    const alone = this.#secrets.alike()
    alone.add(record)
    return alone.judge(Infinity).forms[0]?.forms[0] ?? record
  }

  #note(record: TextRecord): void {
    if (record.type === "session.started") this.#keepsAudio = record.audioRetention !== "metadata"
    if (record.type === "recording.paused" && record.discards === true) this.#discardsThrough = record.sequence
  }

  /** Gives when an audio record ends. */
  #look(record: Extract<Stored, { readonly chunk: unknown }>): number {
    if (this.#pausing.takesAudio(record) && record.sequence > this.lastSequence) {
      ;(this.#paused ??= new Map()).set(record.sequence, undefined)
    }
    this.#secrets.times.addAudio(record)
    return this.#silencer.pass(record)
  }

  #lookAt(batch: ReadonlyArray<Stored>): void {
    const secrets = this.#secrets
    const storedThrough = this.#seen
    for (const record of this.#recalled ?? []) {
      if (this.#seenAtMs - record.sessionTimeMs < detailsMs) secrets.recall(record, this.#seenAtMs)
    }
    this.#recalled = this.#paused = undefined
    this.#endsMs = batch.map((record) => {
      const endMs = isAudio(record) ? this.#look(record) : (this.#lookAtText(record), 0)
      this.#seenAtMs = record.sessionTimeMs + (record.type === "audio.input" ? (record.spanMs ?? 0) : 0)
      return endMs
    })
    this.#seen = batch.at(-1)?.sequence ?? 0
    if (!this.#hasSecrets) return
    secrets.silence(secrets.times.takeOverdue(this.#seenAtMs))
    const hasEnded = batch.at(-1)?.type === "session.ended"
    if (hasEnded || this.#seenAtMs >= secrets.dueAtMs) this.#judge(hasEnded ? Infinity : this.#seenAtMs, storedThrough)
  }

  #lookAtText(given: TextRecord): void {
    const record = this.#pausing.text(given)
    if (record !== given) (this.#paused ??= new Map()).set(record.sequence, record)
    this.#note(record)
    if (!this.#hasSecrets) return
    const secrets = this.#secrets
    const { sessionTimeMs: atMs, type } = record
    if (this.#discardsThrough === record.sequence) secrets.clear()
    if (type === "session.resumed" || type === "provider.reconnecting") {
      secrets.times.carry(secrets.untranscribed(this.#seenAtMs), atMs)
    }
    // Speech that will never have a transcript cannot be judged.
    if (
      type === "session.ended" &&
      (record.reason === "abandoned" || secrets.times.isCarrying || secrets.expectsCard(atMs))
    ) {
      secrets.silence(secrets.untranscribed(atMs))
    }
    secrets.add(record)
  }

  #judge(nowMs: number, storedThrough: number): void {
    const { forms, spans } = this.#secrets.judge(nowMs)
    const changed = new Map<number, TextRecord>()
    for (const utterance of forms) {
      const isOutdated = utterance.records.some(
        (record, at) => record.sequence <= storedThrough && !isSame(this.#formOf(record), utterance.forms[at] ?? record)
      )
      utterance.records.forEach((record, at) => {
        const form = utterance.forms[at] ?? record
        if (form !== record) changed.set(record.sequence, form)
        // All of it, since a redaction of the user's judges its pieces together.
        if (!isOutdated || record.sequence > storedThrough) return
        ;(this.#outdated ??= new Map()).set(record.sequence, record)
        if (record.sequence > this.lastSequence) this.#onAmended(record)
      })
    }
    this.#forms = changed.size === 0 ? undefined : changed
    this.#silencer.set(spans)
  }
}
