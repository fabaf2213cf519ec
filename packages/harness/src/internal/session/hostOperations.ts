import { Effect, Schema, type Scope, Stream } from "effect"
import type { Pcm, Resampler } from "#audio/core"
import type { Interruption, SpeechOptions } from "../../model/speech.ts"
import type { Session } from "../../model/session.ts"
import { checker, vendorHasAudio } from "#protocol/checks"
import type { Journal } from "../journal/Journal.ts"
import { checkClip, framesOf, synthesize, Words } from "../media/clips.ts"
import { sharedFrames } from "../media/sharedFrames.ts"
import type { Ending } from "./ending.ts"
import type { FloorKeeper } from "./floorKeeper.ts"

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

/** `session.play` and `session.say`. */
export const makeHostOperations = (
  journal: Journal["Service"],
  floor: FloorKeeper,
  ending: Ending,
  resampler: Resampler["Service"]
): Pick<Session, "play" | "say"> => {
  const speak = Effect.fnUntraced(function* <E, R>(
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

  return {
    play: (clip, options = {}) =>
      Effect.flatMap(checkClip(clip), (checked) => {
        // Many calls play the same hold sound.
        const frames = options.hold === true ? sharedFrames(checked, resampler) : Effect.succeed(framesOf(checked))
        const streamOf = (all: ReadonlyArray<Pcm.Clip>) =>
          options.loop === true ? Stream.forever(Stream.fromArray(all)) : Stream.fromArray(all)
        return speak(options, Effect.map(frames, streamOf))
      }),
    say: (text, options) => speak({ ...options, text: text ?? "" }, synthesize(journal, text, options?.voice))
  }
}
