import { Effect, Equal } from "effect"
import type { LogWriter } from "#harness"
import type { LogFormat, StoreError } from "effect-duplex/protocol"
import { type Released, releasedBy } from "#common/released"
import { apply, applyToStored, type Redact, type Redactable } from "#redaction/apply"
import { withPartyDigest } from "#redaction/metadata"
import { storeError } from "../contract.ts"
import { makePieces, type Pieces } from "./splitNumbers.ts"

type Stored = LogFormat.StoredEvent
type PieceRecord = Extract<Redactable, { type: "transcript.fragment" | "key.pressed" }>

/** The redactions that `Redaction.text` made. */
export const textRedactions = new WeakSet<Redact>()

/** A custom redaction is assumed to look for numbers if it hides this card number. */
const testCard = "4111111111111111"

/** The longest pause between fragments of one passage, and between keys of one entry. */
const joinMs = { "transcript.fragment": 800, "key.pressed": 3000 }

const isAudio = (event: Stored) => event.type === "audio.input" || event.type === "audio.output"

const isPiece = (event: Redactable) => event.type === "transcript.fragment" || event.type === "key.pressed"

const textOf = (event: PieceRecord) => (event.type === "key.pressed" ? event.key : event.text)

const withText = (event: PieceRecord, text: string): PieceRecord =>
  event.type === "key.pressed" ? { ...event, key: text } : { ...event, text }

/** The cause is left out, since it may quote what was to be hidden. */
export const attempt = <A>(redact: () => A): Effect.Effect<A, StoreError> =>
  Effect.try({
    try: redact,
    catch: () => storeError("Damaged", "The redaction threw, or gave a record that is not valid")
  })

/** Redacts the records of one log, each once and in order. */
const makeRedactor = (redact: Redact) => {
  const sources = new Map<string, Pieces | undefined>()

  const nameOf = (event: PieceRecord) => (event.type === "key.pressed" ? "keys" : event.role)

  const sourceOf = (event: PieceRecord) => {
    const name = nameOf(event)
    if (!sources.has(name)) {
      const replace = (text: string) => textOf(apply(redact, withText(event, text)))
      const findsNumbers = textRedactions.has(redact) || replace(testCard) !== testCard
      sources.set(name, findsNumbers ? makePieces(replace, joinMs[event.type]) : undefined)
    }
    return sources.get(name)
  }

  const next = (event: Redactable): Redactable => {
    const { sequence, sessionTimeMs: atMs } = event
    // What is held was said before the discard, and is in no record that the discard could blank.
    if (event.type === "recording.paused" && event.discards === true) sources.clear()
    // Nothing is released when a session is suspended: the rest of the number may come after the resume.
    const nowMs = event.type === "session.ended" ? Infinity : atMs
    const released: Array<Released[number]> = [...sources.values()].flatMap((source) => source?.release(nowMs) ?? [])
    let redacted = applyToStored(redact, event)
    if (isPiece(event) && isPiece(redacted)) {
      const piece = sourceOf(event)?.add({ sequence, atMs, text: textOf(event) })
      released.push(...(piece?.released ?? []))
      if (piece !== undefined && piece.text !== textOf(redacted)) {
        redacted = { ...withText(redacted, piece.text), redacted: true }
      }
    }
    if (released.length === 0) return redacted
    return Object.assign({}, redacted, { redacted: true, released: [...releasedBy(redacted), ...released] })
  }

  /** Pieces come again in another form, so what is held of their earlier one is dropped. */
  const again = (records: ReadonlyArray<Stored>) => {
    for (const event of records) if (!isAudio(event) && isPiece(event)) sources.delete(nameOf(event))
    return records.map((event) =>
      isAudio(event) ? event : isPiece(event) ? next(event) : applyToStored(redact, event)
    )
  }

  return { next, again }
}

/** `writer`, behind `redact`. */
export const redactingWriter = (redact: Redact, writer: LogWriter): LogWriter => {
  const redactor = makeRedactor(redact)
  const { amend } = writer
  /** The records of the latest batch, which must come out the same if it is sent again. */
  const latest = new Map<number, { readonly given: Stored; readonly stored: Stored }>()

  const redactBatch = (batch: ReadonlyArray<Stored>) => {
    for (const sequence of latest.keys()) if (sequence < (batch[0]?.sequence ?? 0)) latest.delete(sequence)
    return batch.map((given) => {
      if (isAudio(given)) return given
      const known = latest.get(given.sequence)
      if (known !== undefined && Equal.equals(known.given, given)) return known.stored
      const stored = redactor.next(given)
      latest.set(given.sequence, { given, stored })
      return stored
    })
  }

  return {
    ...writer,
    append: (batch) =>
      Effect.flatMap(
        attempt(() => redactBatch(batch)),
        (redacted) => {
          const [[given], [stored]] = [batch, redacted]
          return given?.type === "session.started" && stored?.type === "session.started" && stored !== given
            ? Effect.flatMap(withPartyDigest(given, stored), (first) => writer.append(redacted.with(0, first)))
            : writer.append(redacted)
        }
      ),
    amend:
      amend &&
      ((records) =>
        Effect.flatMap(
          attempt(() => redactor.again(records)),
          amend
        )),
    rewrites: {
      changed: (sequence) =>
        latest.get(sequence)?.stored !== latest.get(sequence)?.given || writer.rewrites?.changed(sequence) === true,
      preview(event) {
        const redacted = isAudio(event) ? event : applyToStored(redact, event)
        return writer.rewrites?.preview(redacted) ?? redacted
      }
    }
  }
}
