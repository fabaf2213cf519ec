import { Effect } from "effect"
import type { Session } from "effect-duplex"
import { G711, Pcm } from "effect-duplex/audio"
import { bytesOf } from "#audio/samples"
import { phoneSampleRate } from "#bridge/markedPlayout"
import type { Wire } from "#bridge/wire"
import type { PhoneWire } from "./carrier.ts"

const lookEveryMs = 500

/** The wait before the first tone, and between tones. */
const silenceMs = 3500

/** 240 ms at 425 Hz, which fades in and out. It is short, so a greeting never waits long behind it. */
const tone = G711.encode(
  "mulaw",
  bytesOf(
    Int16Array.from({ length: 1920 }, (_, index) => {
      const level = 5000 * Math.min(1, index / 160, (1920 - index) / 160)
      return level * Math.sin((2 * Math.PI * 425 * index) / phoneSampleRate)
    })
  )
)

const isAwaited = (session: Session.Session | undefined) =>
  session === undefined || !session.control.state.isConnected || session.control.state.isAnswerOwed

/**
 * Plays a short tone now and then while the caller waits for a stream's first sound: for a session, a provider or an
 * answer. It needs none of them. `hasPerson` says whether there is anyone to hear it.
 */
export const withWaitingTone = Effect.fnUntraced(function* (wire: PhoneWire, hasPerson: () => boolean) {
  let session: Session.Session | undefined
  let hasSounded = false

  const watch = Effect.gen(function* () {
    for (let waitedMs = 0; ;) {
      yield* Effect.sleep(lookEveryMs)
      if (hasSounded) return
      waitedMs = hasPerson() && isAwaited(session) ? waitedMs + lookEveryMs : 0
      if (waitedMs > 0 && waitedMs % silenceMs === 0) wire.playUnlogged(tone)
    }
  })
  yield* Effect.forkScoped(watch)

  return {
    ...wire,
    started: (given, token) => wire.started((session = given), token),
    output(item) {
      hasSounded ||= item.type === "audio" && Pcm.isAudible(item.chunk.data)
      wire.output(item)
    }
  } satisfies Wire
})
