/**
 * When the caller's audio sounded. Its arrival is uneven, and a late arrival can be a pause in capture or a stall on the
 * way. Only what comes next tells them apart, so a place that was given may be moved.
 */
import { Pcm } from "#audio/core"
import type { RecordedChunk, SessionEvent } from "effect-duplex/protocol"
import { isAudible } from "./audible.ts"
import { maxGatheredMs, usualFrameMs } from "./frames.ts"

/** Audio that is no later than this follows on without a pause. */
const jitterMs = 250

/** The two sides are in step if they are within this of each other. */
const stepMs = 40

/** How long audio must come at its own pace to show that it is ahead of its place, and to show that it is not. */
const steadyMs = { ahead: 200, settled: 1000 }

/** Pieces that arrive within this time came together, and only the first tells of the pace. */
const burstMs = 5

/** Quiet is shortened only past this length. */
const keptQuietMs = 1000

/** A line that has had no such quiet for this long is noisy, and gives up a hundredth of its sound instead. */
const noisyMs = 30_000

const maxOpenPauses = 64

export const endOf = (chunk: RecordedChunk): number => chunk.startSample + chunk.byteLength / (chunk.channels * 2)

export interface Place {
  readonly atMs: number
  readonly endMs: number
  /** The samples at the start that are left out, to get back in step. */
  readonly dropped: number
}

/**
 * Gives the place of each of the caller's records, all of which it must see in order. `onMove` is told when all that was
 * placed from `fromMs` on turns out to have sounded `byMs` earlier.
 */
export const makeCallerClock = (onMove: (fromMs: number, byMs: number) => void) => {
  const expected = new Map<string, number>()
  /** The pauses that may yet turn out to have been stalls. */
  let pauses: Array<{ readonly endMs: number; readonly ms: number; readonly isStart: boolean }> = []
  /** Audio that has come at its own pace, and by how much its place lay after its arrival. */
  let steady: { readonly sinceMs: number; readonly leadMs: number; least: number; most: number } | undefined
  let nextMs = 0
  let arrivedAtMs = -Infinity
  /** What is to be taken out of the coming quiet or, if negative, added to it. */
  let surplusMs = 0
  let quietMs = 0
  let longQuietAtMs = 0

  const pausedMs = () => pauses.reduce((sum, { ms }) => sum + ms, 0)

  /** A backlog is no longer than the stall that it built up in. More than that was a clip, sent at once. */
  const catchUp = (aheadMs: number) => {
    const isBacklog = aheadMs <= pausedMs() + jitterMs
    surplusMs = aheadMs
    steady = undefined
    if (!isBacklog) pauses = []
    for (let pause; surplusMs > stepMs && (pause = pauses.pop());) {
      const byMs = pause.ms - surplusMs > (pause.isStart ? 0 : jitterMs) ? surplusMs : pause.ms
      // Places are sums of fractions, so the bound is put well inside the pause.
      onMove(pause.endMs - Math.min(1, pause.ms), byMs)
      if (byMs < pause.ms) pauses.push({ ...pause, endMs: pause.endMs - byMs, ms: pause.ms - byMs })
      nextMs -= byMs
      surplusMs -= byMs
    }
    if (Math.abs(surplusMs) <= stepMs) surplusMs = 0
  }

  const observe = (atMs: number, placeMs: number) => {
    const isBurst = atMs - arrivedAtMs < burstMs
    arrivedAtMs = atMs
    if (isBurst) return
    const leadMs = placeMs - atMs
    if (steady === undefined || Math.abs(leadMs - steady.leadMs) > jitterMs) {
      steady = { sinceMs: atMs, leadMs, least: leadMs, most: leadMs }
    }
    steady.least = Math.min(steady.least, leadMs)
    steady.most = Math.max(steady.most, leadMs)
    const forMs = atMs - steady.sinceMs
    if (forMs < steadyMs.ahead || Math.abs(leadMs - steady.leadMs) > forMs / 10) return
    if (steady.least > stepMs) return catchUp(steady.least)
    if (forMs < steadyMs.settled) return
    pauses = []
    surplusMs = steady.most < -stepMs ? steady.most : 0
    steady = undefined
  }

  /** How much of the surplus a record of this length can make up. */
  const adjustment = (chunk: RecordedChunk, ms: number) => {
    quietMs = isAudible(chunk) ? 0 : quietMs + ms
    if (quietMs > keptQuietMs) longQuietAtMs = nextMs
    const roomMs = Math.max(Math.min(ms, quietMs - keptQuietMs), nextMs - longQuietAtMs > noisyMs ? ms / 100 : 0)
    return surplusMs < 0 && quietMs > keptQuietMs ? surplusMs : Math.max(0, Math.min(surplusMs, roomMs))
  }

  return ({ chunk, sessionTimeMs, spanMs = 0 }: SessionEvent<"audio.input">): Place => {
    const { sampleRate, startSample, streamId } = chunk
    const ms = Pcm.durationMs(chunk.byteLength, chunk)
    const isStart = expected.size === 0
    nextMs += (Math.max(0, startSample - (expected.get(streamId) ?? startSample)) * 1000) / sampleRate
    expected.set(streamId, endOf(chunk))
    // Silence that was gathered began that much before it came.
    const heldMs = isStart || isAudible(chunk) ? 0 : Math.max(0, Math.min(ms - spanMs, maxGatheredMs) - usualFrameMs)
    const beganAtMs = sessionTimeMs - heldMs
    if (isStart || beganAtMs - nextMs > jitterMs) {
      pauses = [...pauses.slice(-maxOpenPauses), { endMs: beganAtMs, ms: beganAtMs - nextMs, isStart }]
      nextMs = beganAtMs
      steady = undefined
      surplusMs = 0
    }
    const goesOnFromBurst = sessionTimeMs - arrivedAtMs < burstMs && spanMs >= steadyMs.ahead
    observe(sessionTimeMs, nextMs + heldMs)
    if (spanMs > 0) observe(sessionTimeMs + spanMs, nextMs + ms - usualFrameMs)
    // One stretch can hold both the end of a backlog and the even audio after it.
    const aheadMs = nextMs + ms - usualFrameMs - arrivedAtMs
    if (goesOnFromBurst && aheadMs > jitterMs && Math.abs(aheadMs - pausedMs()) <= stepMs) catchUp(aheadMs)

    const samples = Math.round((adjustment(chunk, ms) * sampleRate) / 1000)
    const byMs = (samples * 1000) / sampleRate
    if (samples !== 0) steady = undefined
    surplusMs -= byMs
    const atMs = nextMs - Math.min(0, byMs)
    nextMs += ms - byMs
    return { atMs, endMs: nextMs, dropped: Math.max(0, samples) }
  }
}
