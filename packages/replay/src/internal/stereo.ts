import { Predicate, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import { ByteQueue } from "#audio/byteQueue"
import { bytesOf, samplesOf } from "#audio/samples"
import { layOut, type Placed } from "./track.ts"

export const stereo = { sampleRate: 24_000, channels: 2 } as const

/** One side, a second at a time, with silence after its end. */
const side = <E, R>(placed: Stream.Stream<Placed<never>, E, R>, fromMs: number, toMs: number, sampleRate: number) =>
  Stream.suspend(() => {
    const waiting = new ByteQueue()
    const padded = Stream.concat(placed, Stream.succeed({ atMs: toMs + 3000, cue: undefined }))
    return layOut(padded, { sampleRate, fromMs }).pipe(
      Stream.filter(Predicate.isUint8Array),
      Stream.map((pcm) => {
        waiting.push(pcm)
        return Array.from({ length: Math.floor(waiting.size / (2 * sampleRate)) }, () => waiting.take(2 * sampleRate))
      }),
      Stream.flattenIterable
    )
  })

const interleave = (left: Uint8Array, right: Uint8Array) => {
  const [caller, agent] = [samplesOf(left), samplesOf(right)]
  const both = new Int16Array(caller.length * 2)
  for (let i = 0; i < caller.length; i++) {
    both[2 * i] = caller[i] ?? 0
    both[2 * i + 1] = agent[i] ?? 0
  }
  return bytesOf(both)
}

/** The PCM of a stretch of a call, with the caller on the left. No clip may start before `fromMs`. */
export const mix = <E, R>(
  sides: { readonly caller: Stream.Stream<Placed<never>, E, R>; readonly agent: Stream.Stream<Placed<never>, E, R> },
  fromMs: number,
  toMs: number,
  sampleRate: number = stereo.sampleRate
): Stream.Stream<Uint8Array, E, R> => {
  const [size, secondBytes] = [Pcm.byteLength(toMs - fromMs, { sampleRate, channels: 2 }), 4 * sampleRate]
  return Stream.zipWith(
    side(sides.caller, fromMs, toMs, sampleRate),
    side(sides.agent, fromMs, toMs, sampleRate),
    interleave
  ).pipe(
    Stream.take(Math.ceil(size / secondBytes)),
    Stream.map((second, index) => second.subarray(0, size - index * secondBytes))
  )
}
