/**
 * Who calls the agent in an eval. Each waits for the agent to finish before its next turn, unless it interrupts.
 */
import { Duration, Effect, Predicate, Schema, Stream } from "effect"
import { Harness } from "effect-duplex"
import type { Recording } from "effect-duplex/replay"
import { invalid, Model, problemIn, Time } from "./internal/errors.ts"
import type { Act, Part, Script, Talk } from "./internal/parts.ts"
import { playPersona } from "./internal/persona.ts"
import { clipOf, readTurns } from "./internal/recordedTurns.ts"

export interface Caller {
  /** Not public. */
  readonly "~caller": Part & { readonly load: Effect.Effect<Script, unknown, Harness> }
}

/** A string is typed, or spoken if the caller `speaks`. */
export type Turn =
  | string
  | (({ readonly say: string } | { readonly type: string } | { readonly press: string } | { readonly hangUp: true }) & {
      /** Acts when the agent has spoken for this long, or when it has finished if that is sooner. */
      readonly interruptAfter?: Duration.Input | undefined
    })
  | { readonly silence: Duration.Input }

export interface Voice {
  /** Whether it speaks through the `TextToSpeech` service, or with which of its voices. By default it types. */
  readonly speaks?: boolean | string | undefined
}

const { Struct, optional } = Schema

const Words = Schema.String.check(Schema.isPattern(/\S/, { expected: "some words" }), Schema.isMaxLength(8000))
const speaks = optional(Schema.Union([Schema.Boolean, Schema.NonEmptyString]))
const interruptAfter = optional(Time)

const turnShapes = {
  say: Struct({ say: Words, interruptAfter }),
  type: Struct({ type: Words, interruptAfter }),
  press: Struct({
    press: Schema.String.check(Schema.isPattern(/^[\d*#A-D]{1,64}$/, { expected: "keys of 0-9, *, # and A-D" })),
    interruptAfter
  }),
  hangUp: Struct({ hangUp: Schema.Literal(true), interruptAfter }),
  silence: Struct({ silence: Time })
}

const problemInTurn = (turn: unknown, index: number) => {
  const shape = Object.entries(turnShapes).find(([key]) => Predicate.hasProperty(turn, key))?.[1]
  if (shape !== undefined || typeof turn === "string") return problemIn(`turn ${index + 1}`, shape ?? Words, turn)
  return `turn ${index + 1} must be a string, or have one of ${Object.keys(turnShapes).join(", ")}`
}

const msOf = (time: Duration.Input | undefined) => (time === undefined ? undefined : Duration.toMillis(time))

const wordsOf = (voice: Voice | undefined) =>
  ({
    words: voice?.speaks ? "say" : "type",
    voice: typeof voice?.speaks === "string" ? voice.speaks : undefined
  }) as const

const actOf = (turn: Turn, words: "say" | "type"): Act => {
  if (typeof turn === "string") return { type: words, text: turn }
  if ("say" in turn) return { type: "say", text: turn.say }
  if ("type" in turn) return { type: "type", text: turn.type }
  if ("press" in turn) return { type: "press", text: turn.press }
  return "silence" in turn ? { type: "silence", ms: Duration.toMillis(turn.silence) } : { type: "hang_up" }
}

const take = (talk: Talk, act: Act, interruptAfterMs: number | undefined, voice?: string) =>
  Effect.flatMap(talk.prepare(act, voice), (perform) => Effect.andThen(talk.listen(interruptAfterMs), perform))

/** A caller who goes through a list, whatever the agent answers. */
export const turns = (list: ReadonlyArray<Turn>, options: Voice = {}): Caller => {
  const problem = Array.isArray(list)
    ? (list.map(problemInTurn).find(Predicate.isString) ?? problemIn("the caller", Struct({ speaks }), options))
    : "Caller.turns takes an array"
  const { voice, words } = wordsOf(options)
  const play = Effect.fnUntraced(function* (talk: Talk) {
    for (const turn of list) {
      const after = typeof turn === "object" && "interruptAfter" in turn ? turn.interruptAfter : undefined
      yield* take(talk, actOf(turn, words), msOf(after), voice)
    }
  })
  const needs = { voice: problem === undefined && list.some((turn) => actOf(turn, words).type === "say") }
  return { "~caller": { problem, needs, load: Effect.succeed({ play }) } }
}

const PersonaShape = Struct({
  /** What it wants from the call. */
  goal: Words,
  /** Who it is, what it knows and how it talks. */
  about: optional(Words),
  /** Whether it speaks through the `TextToSpeech` service, or with which of its voices. By default it types. */
  speaks,
  /** Makes it impatient: it takes its turn when the agent has spoken for this long. */
  interruptAfter,
  /** Who plays it. Default: the `LanguageModel` in context. */
  model: optional(Model)
})

export interface Persona extends Schema.Schema.Type<typeof PersonaShape> {}

/** A caller with a goal, played by a text model. It knows only what it has heard, and hangs up when it is done. */
export const persona = (options: Persona): Caller => ({
  "~caller": {
    problem: problemIn("the persona", PersonaShape, options),
    needs: { voice: Boolean(options?.speaks), model: options?.model === undefined },
    load: Effect.succeed({
      play: (talk) =>
        playPersona({ ...options, ...wordsOf(options), interruptAfterMs: msOf(options.interruptAfter) }, talk)
    })
  }
})

const isRecording = (value: unknown) => typeof value === "string" || Array.isArray(value) || Stream.isStream(value)

const RecordingShape = Struct({
  turns: optional(Schema.Int.check(Schema.isGreaterThanOrEqualTo(0))),
  next: optional(Schema.declare(Predicate.hasProperty("~caller"), { expected: "a Caller" }))
})

/**
 * The caller of a recorded call, in their own voice: a session's id in the store, or its records. With `turns`, only so
 * many are played, and `next`, such as a persona, takes over.
 */
export const recording = (
  source: string | Recording<unknown>,
  options: { readonly turns?: number | undefined; readonly next?: Caller | undefined } = {}
): Caller => {
  const next = options.next?.["~caller"]
  const problem = isRecording(source)
    ? (problemIn("the recording", RecordingShape, options) ?? next?.problem)
    : "Caller.recording takes a session's id, or its records"
  const load = Effect.gen(function* () {
    const records = typeof source === "string" ? (yield* Harness).store.read(source) : source
    const { isGreeted, turns: all } = yield* readTurns(records, true)
    if ((options.turns ?? 1) > all.length) {
      return yield* invalid(`The recorded caller has ${all.length} turns, and ${options.turns ?? 1} are needed`)
    }
    const rest = yield* next?.load ?? Effect.undefined
    const play = Effect.fnUntraced(function* (talk: Talk) {
      for (const turn of all.slice(0, options.turns)) {
        const { interruptAfterMs, text, type } = turn
        const act: Act =
          type === "speech"
            ? { type: "play", text, clip: clipOf(turn) }
            : { type: type === "keys" ? "press" : "type", text }
        yield* take(talk, act, interruptAfterMs)
      }
      yield* rest?.play(talk) ?? Effect.void
    })
    return { play, recording: records, isGreeted }
  })
  return { "~caller": { problem, needs: next?.needs ?? {}, load } }
}
