import { Effect, Equal, Result, Struct } from "effect"
import type { LogWriter } from "#harness"
import { LogFormat, type StoreError } from "effect-duplex/protocol"
import { type Released, releasedBy } from "#common/released"
import type { Redact, Redactable } from "../../Redaction.ts"
import { storeError } from "../contract.ts"
import { redactStart, withPartyDigest } from "./metadata.ts"
import { makePieces, type Pieces } from "./splitNumbers.ts"

type Stored = LogFormat.StoredEvent
type PieceRecord = Extract<Redactable, { type: "transcript.fragment" | "key.pressed" }>

/** The redactions that `Redaction.text` made. */
export const textRedactions = new WeakSet<Redact>()

/** A custom redaction is assumed to look for numbers if it hides this card number. */
const testCard = "4111111111111111"

/** The longest pause between fragments of one passage, and between keys of one entry. */
const joinMs = { "transcript.fragment": 800, "key.pressed": 3000 }

const envelope = ["id", "sessionId", "sequence", "recordedAtMs", "sessionTimeMs", "type"] as const

const isAudio = (event: Stored) => event.type === "audio.input" || event.type === "audio.output"

const isPiece = (event: Redactable) => event.type === "transcript.fragment" || event.type === "key.pressed"

const textOf = (event: PieceRecord) => (event.type === "key.pressed" ? event.key : event.text)

const withText = (event: PieceRecord, text: string): PieceRecord =>
  event.type === "key.pressed" ? { ...event, key: text } : { ...event, text }

const checked = <A extends Redactable>(record: A): A =>
  Result.getOrThrow(Result.map(LogFormat.decode(JSON.parse(JSON.stringify(record))), () => record))

/** What `redact` makes of a copy of a record. It throws if that is not valid. */
export const apply = <A extends Redactable>(redact: Redact, event: A): A => {
  // The type is the given one, and the rest is checked.
  const changed = {
    ...redact(structuredClone(event)),
    ...Struct.pick<Redactable, typeof envelope>(event, envelope)
  } as A
  return Equal.equals(changed, event) ? event : checked({ ...changed, redacted: true })
}

const applyToStored = (redact: Redact, event: Redactable): Redactable =>
  event.type === "session.started" ? redactStart(event, (started) => apply(redact, started)) : apply(redact, event)

/** The cause is left out, since it may quote what was to be hidden. */
export const attempt = <A>(redact: () => A): Effect.Effect<A, StoreError> =>
  Effect.try({
    try: redact,
    catch: () => storeError("Damaged", "The redaction threw, or gave a record that is not valid")
  })

/** Redacts the records of one log, each once and in order. */
const makeRedactor = (redact: Redact) => {
  const sources = new Map<string, Pieces | undefined>()

  const sourceOf = (event: PieceRecord) => {
    const name = event.type === "key.pressed" ? "keys" : event.role
    if (!sources.has(name)) {
      const replace = (text: string) => textOf(apply(redact, withText(event, text)))
      const findsNumbers = textRedactions.has(redact) || replace(testCard) !== testCard
      sources.set(name, findsNumbers ? makePieces(replace, joinMs[event.type]) : undefined)
    }
    return sources.get(name)
  }

  return (event: Redactable): Redactable => {
    const { sequence, sessionTimeMs: atMs } = event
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
}

/** `writer`, behind `redact`. */
export const redactingWriter = (redact: Redact, writer: LogWriter): LogWriter => {
  const redactNext = makeRedactor(redact)
  /** The records of the latest batch, which must come out the same if it is sent again. */
  const latest = new Map<number, { readonly given: Stored; readonly stored: Stored }>()

  const redactBatch = (batch: ReadonlyArray<Stored>) => {
    for (const sequence of latest.keys()) if (sequence < (batch[0]?.sequence ?? 0)) latest.delete(sequence)
    return batch.map((given) => {
      if (isAudio(given)) return given
      const known = latest.get(given.sequence)
      if (known !== undefined && Equal.equals(known.given, given)) return known.stored
      const stored = redactNext(given)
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
