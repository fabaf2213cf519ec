import { Clock, Effect, FiberHandle } from "effect"
import { decodeBase64 } from "#common/base64"
import type { Emit } from "./realtimeResponse.ts"

const bytesPerMs = 48

/** Plays a call's responses in real time, one after the other, and tells of that as the vendor does. */
export const makeEarpiece = Effect.fnUntraced(function* (tell: Emit) {
  const clock = yield* Clock.Clock
  const schedule = yield* FiberHandle.makeRuntime<never, never, void>()
  let queue: Array<{ readonly id: string; ms: number; isWhole: boolean }> = []
  let beganAtMs = 0
  let playedMs = 0

  const frontMs = () => Math.min(clock.currentTimeMillisUnsafe() - beganAtMs, queue[0]?.ms ?? 0)

  const begin = () => {
    beganAtMs = clock.currentTimeMillisUnsafe()
    if (queue[0] !== undefined) tell("output_audio_buffer.started", { response_id: queue[0].id })
  }

  const awaitEnd = () => {
    const [front] = queue
    if (front?.isWhole !== true) return
    const stop = () => {
      if (queue[0] !== front) return
      playedMs += front.ms
      queue.shift()
      tell("output_audio_buffer.stopped", { response_id: front.id })
      begin()
      awaitEnd()
    }
    schedule(Effect.delay(Effect.sync(stop), front.ms - frontMs()))
  }

  return {
    heardMs: () => playedMs + frontMs(),
    add(id: string, base64: string) {
      const ms = (decodeBase64(base64)?.length ?? 0) / bytesPerMs
      const last = queue.at(-1)
      if (last?.id === id) last.ms += ms
      else if (queue.push({ id, ms, isWhole: false }) === 1) begin()
    },
    /** The response has no more audio. */
    finish(id: string) {
      for (const response of queue) response.isWhole ||= response.id === id
      awaitEnd()
    },
    clear() {
      const [front] = queue
      playedMs += frontMs()
      queue = []
      if (front !== undefined) tell("output_audio_buffer.cleared", { response_id: front.id })
    }
  }
})
