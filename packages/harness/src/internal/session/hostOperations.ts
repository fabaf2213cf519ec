import { Effect, Schema, type Scope, Stream } from "effect"
import type { Pcm } from "#audio/core"
import type { Interruption, SpeechOptions } from "../../model/speech.ts"
import type { Session } from "../../model/session.ts"
import { checker, vendorHasAudio } from "#protocol/checks"
import { checkClip, framesOf, synthesize, Words } from "../media/clips.ts"
import { sharedFrames } from "../media/sharedFrames.ts"
import type { SessionParts } from "./sessionParts.ts"

const { Boolean, String, optional } = Schema

const Name = String.check(Schema.isBetweenLength(1, 256))

export const interruptionFields = {
  interruptible: optional(Boolean),
  meanwhile: optional(Schema.Literals(["answer", "drop"]))
}

const checkSpeech = checker(
  "speech",
  Schema.Struct({
    ...interruptionFields,
    cutIn: optional(Boolean),
    hold: optional(Boolean),
    loop: optional(Boolean),
    once: optional(Name),
    voice: optional(Name),
    text: optional(Words)
  })
)

export const protectionOf = ({ interruptible, meanwhile }: Interruption) =>
  interruptible === false ? { drops: meanwhile === "drop" } : undefined

const speak = Effect.fnUntraced(function* <E, R>(
  { ending, floor, journal }: SessionParts,
  given: SpeechOptions & { readonly text?: string | undefined },
  prepare: Effect.Effect<Stream.Stream<Pcm.Clip, E>, E, R | Scope.Scope>
) {
  const { cutIn, hold, once, text, ...rest } = yield* checkSpeech(given)
  yield* ending.whileOpen
  if (journal.state.agent.isAttached) return yield* vendorHasAudio("the host cannot speak on it")
  if (once !== undefined && journal.state.host.hasSaid(once)) return { heardMs: 0, whole: true }
  const frames = yield* prepare
  // The host can speak with no provider, so one that takes no command must not hold it up.
  if (cutIn === true) yield* Effect.forkScoped(Effect.ignore(floor.interrupt()), { startImmediately: true })
  const isFailing = ending.failing !== undefined
  const spoken = yield* floor.speaker.speak(
    { text, once, isHold: hold, goesFirst: cutIn, protects: protectionOf(rest) },
    frames
  )
  ending.hasApologised ||= isFailing && spoken.whole
  return spoken
}, Effect.scoped)

export const play = (parts: SessionParts, ...[clip, options = {}]: Parameters<Session["play"]>) =>
  Effect.flatMap(checkClip(clip), (checked) => {
    // Many calls play the same hold sound.
    const frames = options.hold === true ? sharedFrames(checked, parts.resampler) : Effect.succeed(framesOf(checked))
    const streamOf = (all: ReadonlyArray<Pcm.Clip>) =>
      options.loop === true ? Stream.forever(Stream.fromArray(all)) : Stream.fromArray(all)
    return speak(parts, options, Effect.map(frames, streamOf))
  })

export const say = (parts: SessionParts, ...[text, options]: Parameters<Session["say"]>) =>
  speak(parts, { ...options, text: text ?? "" }, synthesize(parts.journal, text, options?.voice))
