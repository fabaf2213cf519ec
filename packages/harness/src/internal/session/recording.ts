import { Effect, Schema } from "effect"
import { checker, checkKeys, sessionError } from "#protocol/checks"
import type { PauseOptions } from "../../model/session.ts"
import type { SessionParts } from "./sessionParts.ts"

const { Boolean, NonEmptyString, Struct, optional } = Schema

const maxPauses = 100

const checkShape = checker(
  "pause",
  Struct({
    name: optional(NonEmptyString.check(Schema.isMaxLength(256))),
    words: optional(Boolean),
    discard: optional(Boolean)
  })
)

/** A misspelt `words` must not leave them recorded. */
const check = (options: PauseOptions) =>
  Effect.andThen(checkKeys(options, ["name", "words", "discard"]), checkShape(options))

export const pauseRecording = Effect.fnUntraced(function* (
  { ending, journal }: SessionParts,
  options: PauseOptions = {}
) {
  const { discard = false, name = "host", words = false } = yield* check(options)
  yield* ending.whileOpen
  if (journal.state.host.pauses.all().filter((pause) => pause.name !== name).length >= maxPauses) {
    return yield* sessionError("LimitExceeded", `A recording can have ${maxPauses} pauses at once`)
  }
  journal.record({ type: "recording.paused", name, words: words || discard, ...(discard && { discards: true }) })
  yield* journal.flushUnlessAway
})

export const resumeRecording = Effect.fnUntraced(function* (
  { ending, journal }: SessionParts,
  options: PauseOptions = {}
) {
  const { name = "host" } = yield* check(options)
  yield* ending.whileOpen
  if (!journal.state.host.pauses.all().some((pause) => pause.name === name)) return
  journal.record({ type: "recording.resumed", name })
  yield* journal.flushUnlessAway
})
