/**
 * Joins a carrier's protocol to a connection of the bridge.
 */
import { Effect, Predicate } from "effect"
import type { Session } from "effect-duplex"
import { G711, Pcm, type Resampler } from "effect-duplex/audio"
import { g711Rate } from "#common/g711"
import { KeyToneFilter } from "#audio/keyTones"
import { bytesOf } from "#common/bytes"
import { makeMarkedPlayout } from "#bridge/markedPlayout"
import type { Connection, Wire } from "#bridge/wire"
import { makeFrameDecoder } from "#common/base64"
import { excerpt, oneLine } from "#common/text"
import type { Carrier } from "../Carrier.ts"

/** 20 ms of G.711. */
const usualFrameBytes = 160

const lookEveryMs = 500

/** The wait before the first waiting tone, and between tones. */
const silenceMs = 3500

/** 240 ms at 425 Hz, which fades in and out. It is short, so a greeting never waits long behind it. */
const waitingTone = G711.encode(
  "mulaw",
  bytesOf(
    Int16Array.from({ length: 1920 }, (_, index) => {
      const level = 5000 * Math.min(1, index / 160, (1920 - index) / 160)
      return level * Math.sin((2 * Math.PI * 425 * index) / g711Rate)
    })
  )
)

export const makeMediaStream = Effect.fnUntraced(function* (
  connection: Omit<Connection<never>, "open">,
  resampler: Resampler["Service"],
  makeProtocol: (stream: Carrier.Stream) => Carrier.Protocol,
  { key, start, stop }: Pick<Carrier.Stream, "start" | "key" | "stop">
) {
  // A carrier tells of a key only after its tone, when it is too late to keep a secret one out of the audio.
  const keyTones = new KeyToneFilter()
  const decode = makeFrameDecoder(usualFrameBytes)
  let session: Session.Session | undefined
  let [hasPerson, hasSounded] = [false, false]

  // No protocol can carry an error, so only the host learns of one.
  const report = (problem: string) =>
    connection.report(new Error(`Invalid frame from the carrier: ${excerpt(oneLine(problem), 500)}`))
  const protocol = makeProtocol({
    send: connection.send,
    start(call, ...rest) {
      const isFirst = start(call, ...rest)
      if (isFirst) hasPerson = call.answeredBy !== "machine"
      return isFirst
    },
    audio(given) {
      const mulaw = Predicate.isString(given) ? decode(given) : given
      if (mulaw === undefined) return report("its audio is not base64")
      connection.audio({ data: keyTones.push(mulaw), sampleRate: g711Rate, encoding: "mulaw" })
    },
    key: (pressed) => (pressed.length === 1 ? key(pressed) : report("its key is not one character")),
    played: (mark) => playout.onMark(mark),
    stop,
    report,
    refuse: (problem) => (connection.lose("unsupported_format"), report(problem))
  })
  const playout = yield* makeMarkedPlayout(connection, resampler, protocol)

  /** Plays a tone now and then while the caller waits for a stream's first sound: for a session, a provider or an answer. */
  const playWaitingTones = Effect.gen(function* () {
    for (let waitedMs = 0; ;) {
      yield* Effect.sleep(lookEveryMs)
      if (hasSounded) return
      const state = session?.control.state
      // A caller who is speaking is not waiting.
      const isAwaited =
        !state?.isConnected || (state.isAnswerOwed && state.callerActiveAtMs < state.nowMs - lookEveryMs)
      waitedMs = hasPerson && isAwaited ? waitedMs + lookEveryMs : 0
      if (waitedMs > 0 && waitedMs % silenceMs === 0) protocol.play(waitingTone, "")
    }
  })
  yield* Effect.forkScoped(playWaitingTones)

  return {
    receive: protocol.receive,
    started(given) {
      playout.started((session = given))
      protocol.onSession?.(given)
    },
    output(item) {
      hasSounded ||= item.type === "audio" && Pcm.isAudible(item.chunk.data)
      playout.output(item)
    },
    error() {},
    closed() {}
  } satisfies Wire
})
