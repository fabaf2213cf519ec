/**
 * Both sides of a call as one stream of stereo PCM, with the caller on the left.
 */
import { Effect, type Scope, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import { Converter, givenResampler } from "#audio/converter"
import { bytesOf, samplesOf } from "#common/bytes"
import type { Sound } from "./track.ts"

export const stereo = { sampleRate: 24_000, channels: 2 } as const

/** A clip, or a time before which no later clip starts. */
export type Part = Sound | { readonly settledMs: number }

/** In pairs of samples: 1 MB. */
const blockLength = 1 << 18

/** What lies further than this past the last settled time is left for another pass. */
const maxBlocks = 64

/** This much silence pushes the end of a clip out of a resampler. */
const tailMs = 50

type Write = (at: number, samples: Int16Array) => void

/** Copies samples into every second place of a block. */
const spread = (samples: Int16Array, from: number, to: number, block: Int16Array, at: number) => {
  for (let i = from, place = at; i < to; i++, place += 2) block[place] = samples[i] ?? 0
}

/** Turns one side's clips into samples of the output, counted from `fromMs`. */
const makeSide = (converter: Converter, fromMs: number, sampleRate: number, write: Write) => {
  let endMs = -Infinity
  let at = 0
  /** The rate of the sound that is under way. */
  let rate: number | undefined

  const push = (clip: Pcm.Clip) => {
    const samples = samplesOf(converter.push(clip))
    write(at, samples)
    at += samples.length
    endMs += Pcm.durationMs(clip.data.length, clip)
  }

  const quietUntil = (ms: number) => {
    if (rate === undefined || ms - endMs < 1) return
    const format = { sampleRate: rate, channels: 1 } as const
    const gapMs = ms - endMs
    push({ ...format, data: new Uint8Array(Pcm.byteLength(Math.min(gapMs, tailMs), format)) })
    if (gapMs > tailMs) rate = undefined
  }

  return {
    settle: (ms: number) => void (ms - endMs > tailMs && quietUntil(ms)),
    add(atMs: number, clip: Pcm.Clip) {
      quietUntil(atMs)
      if (rate === undefined) {
        converter.retarget(sampleRate)
        endMs = Math.max(endMs, atMs)
        at = Math.round(((endMs - fromMs) * sampleRate) / 1000)
      }
      rate = clip.sampleRate
      push(clip)
    }
  }
}

/** The PCM between two times. `parts` is read again if one side runs too far ahead to be held in memory. */
export const mix = <E, R>(
  parts: Stream.Stream<Part, E, R>,
  fromMs: number,
  toMs: number,
  sampleRate: number = stereo.sampleRate
): Stream.Stream<Uint8Array, E, R> => {
  const length = Pcm.byteLength(toMs - fromMs, { sampleRate, channels: 2 }) / 4
  const timeOf = (block: number) => fromMs + (block * blockLength * 1000) / sampleRate

  const pass = Effect.fnUntraced(function* (
    first: number
  ): Effect.fn.Return<Stream.Stream<Uint8Array, E, R>, never, Scope.Scope> {
    const blocks = new Map<number, Int16Array>()
    /** The blocks that this pass has still to give. */
    let next = first
    let end = Math.ceil(length / blockLength)

    const writer =
      (channel: number): Write =>
      (at, samples) => {
        for (let from = Math.max(0, next * blockLength - at); from < samples.length;) {
          const index = Math.floor((at + from) / blockLength)
          if (index >= next + maxBlocks) end = Math.min(end, index)
          if (index >= end) return
          const block = blocks.get(index) ?? new Int16Array(2 * blockLength)
          blocks.set(index, block)
          const to = Math.min(samples.length, (index + 1) * blockLength - at)
          spread(samples, from, to, block, 2 * (at + from - index * blockLength) + channel)
          from = to
        }
      }
    const converter = Converter.make(yield* givenResampler, sampleRate)
    const sides = {
      caller: makeSide(yield* converter, fromMs, sampleRate, writer(0)),
      agent: makeSide(yield* converter, fromMs, sampleRate, writer(1))
    }

    function* take(batch: ReadonlyArray<Part>) {
      for (const part of batch) {
        if ("clip" in part) {
          const { atMs, clip, side } = part
          const endMs = atMs + Pcm.durationMs(clip.data.length, clip)
          if (endMs > timeOf(next) - tailMs && atMs < timeOf(end) + tailMs) sides[side].add(atMs, clip)
          continue
        }
        for (; next < end && timeOf(next + 1) + 2 * tailMs <= part.settledMs; blocks.delete(next++)) {
          for (const side of Object.values(sides)) side.settle(part.settledMs)
          const block = blocks.get(next) ?? new Int16Array(2 * blockLength)
          yield bytesOf(block).subarray(0, 4 * (length - next * blockLength))
        }
      }
    }

    return Stream.chunks(Stream.concat(parts, Stream.succeed({ settledMs: Infinity }))).pipe(
      Stream.takeWhile(() => next < end || end * blockLength >= length),
      Stream.flatMap((batch) => Stream.fromIteratorSucceed(take(batch), 1)),
      Stream.concat(Stream.suspend(() => (end * blockLength < length ? Stream.unwrap(pass(end)) : Stream.empty)))
    )
  })
  return Stream.unwrap(pass(0))
}
