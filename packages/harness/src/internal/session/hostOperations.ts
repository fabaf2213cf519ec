import { Effect, Schema, type Scope, Stream } from "effect"
import type { Interruption, SpeechOptions } from "../../HostSpeech.ts"
import type { Session } from "../../Session.ts"
import { checker, vendorHasAudio } from "../base/errors.ts"
import type { Journal } from "../journal/Journal.ts"
import { checkClip, type Frame, framesOf, synthesize } from "../media/clips.ts"
import type { Ending } from "./ending.ts"
import type { FloorKeeper } from "./floorKeeper.ts"

const { Boolean, String, optional } = Schema

const Name = String.check(Schema.isBetweenLength(1, 256))

export const Words = String.check(
  Schema.isMaxLength(8000),
  Schema.makeFilter((text) => text.trim() !== "" || "it is blank")
)

export const interruptionFields = {
  interruptible: optional(Boolean),
  meanwhile: optional(Schema.Literals(["answer", "drop"]))
}

const checkSpeech = checker(
  "speech",
  Schema.Struct({
    ...interruptionFields,
    cutIn: optional(Boolean),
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
  ending: Ending
): Pick<Session, "play" | "say"> => {
  const speak = Effect.fnUntraced(function* <E, R>(
    given: SpeechOptions & { readonly text?: string | undefined },
    prepare: Effect.Effect<Stream.Stream<Frame, E>, E, R | Scope.Scope>
  ) {
    const { cutIn, once, text, ...rest } = yield* checkSpeech(given)
    yield* ending.whileOpen
    if (journal.state.agent.isAttached) return yield* vendorHasAudio("the host cannot speak on it")
    if (once !== undefined && journal.state.host.hasSaid(once)) return { heardMs: 0, whole: true }
    const frames = yield* prepare
    // The host can speak with no provider, so one that takes no command must not hold it up.
    if (cutIn === true) yield* Effect.forkScoped(Effect.ignore(floor.interrupt()), { startImmediately: true })
    const isFailing = ending.failing !== undefined
    const spoken = yield* floor.speaker.speak({ text, once, goesFirst: cutIn, protects: protectionOf(rest) }, frames)
    ending.hasApologised ||= isFailing && spoken.whole
    return spoken
  }, Effect.scoped)

  return {
    play: (clip, options) =>
      Effect.flatMap(checkClip(clip), (checked) =>
        speak(options ?? {}, Effect.succeed(Stream.fromArray(framesOf(checked))))
      ),
    say: (text, options) => speak({ ...options, text: text ?? "" }, synthesize(journal, text, options?.voice))
  }
}
