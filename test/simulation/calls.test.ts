import { createHash } from "node:crypto"
import { expect, it, onTestFinished, vi } from "@effect/vitest"
import { Effect, Fiber, FiberDiagnostics, Logger, Random, Supervisor } from "effect"
import { Resampler } from "effect-duplex/audio"
import { check } from "./checks.ts"
import { randomCall, toolTimeoutMs } from "./randomCall.ts"
import { dice, runInVirtualTime } from "./virtualTime.ts"

const only = Number(process.env.SEED)
const count = only ? 1 : Number(process.env.SEEDS ?? 300)
const first = only || Number(process.env.FIRST_SEED ?? 1)
/** With 4, and a first seed of 3, the host speaks in every call. */
const stride = Number(process.env.STRIDE ?? 1)

/** Calls that reach cases which the first few hundred do not. They hold only while the random steps stay as they are. */
const rareSeeds = [3298, 3381, 3602, 5691, 10_698, 11_866, 13_764, 13_914, 13_958, 14_780, 15_501, 17_381, 19_655]
const rareHostSeeds = [503, 935, 1203, 1823, 8259, 8511, 12_815, 13_007]

// Loading it takes real time.
const resampler = await Effect.runPromise(Effect.provide(Effect.service(Resampler), Resampler.layer))

const simulate = (seed) =>
  runInVirtualTime((time) =>
    Effect.gen(function* () {
      const fibers = FiberDiagnostics.makeUnsafe()
      const call = yield* randomCall(seed, dice(seed), time).pipe(
        Effect.scoped,
        Random.withSeed(seed),
        Effect.forkChild,
        Effect.provideService(Supervisor.Supervisor, fibers),
        Effect.flatMap((fiber) => Fiber.join(fiber))
      )
      // Frames that were on their way arrive.
      yield* Effect.sleep(200)
      const left = { fibers: FiberDiagnostics.snapshotUnsafe(fibers).length, timers: time.timers() }
      return { ...call, left: { ...left, defects: FiberDiagnostics.unjoinedDefectsUnsafe(fibers) } }
    }).pipe(Effect.provide(Logger.layer([])), Effect.provideService(Resampler, resampler))
  )

/** A call's steps and its log, with each run of audio as one line. */
const storyOf = ({ log, steps }) => {
  const lines = log.flatMap(({ chunk, sessionTimeMs, type, ...rest }, index) => {
    const {
      capabilities: _,
      causationId: _a,
      correlationId: _b,
      id: _c,
      recordedAtMs: _d,
      sessionId: _e,
      tools: _f,
      ...fields
    } = rest
    if (chunk === undefined) return `${sessionTimeMs} ${type} ${JSON.stringify(fields).slice(0, 170)}`
    const before = log.slice(Math.max(0, index - 40), index).findLast((event) => event.type === type)
    const goesOn = before?.chunk.audible && sessionTimeMs - before.sessionTimeMs < 1200
    return chunk.audible && !goesOn ? `${sessionTimeMs} ${type} ${chunk.streamId}` : []
  })
  return [steps.join(", "), ...lines].join("\n")
}

it("random calls keep every promise, on every wire", { timeout: 60_000 + 1000 * count }, async () => {
  // The platform's own takes real time, which would make a seed come out differently each time.
  const digest = vi
    .spyOn(crypto.subtle, "digest")
    .mockImplementation(async (_, data) => createHash("sha256").update(data).digest())
  onTestFinished(() => digest.mockRestore())
  const reached = new Set()
  const failures = []
  for (const seed of [
    ...Array.from({ length: count }, (_, index) => first + stride * index),
    ...(only ? [] : [...rareSeeds, ...rareHostSeeds])
  ]) {
    if (failures.length === 20) break
    try {
      const call = await simulate(seed)
      if (only) process.stdout.write(`${storyOf(call)}\n`)
      for (const event of call.log) {
        for (const name of [event.type, event.step, event.problem, event.code, event.reason]) reached.add(name)
      }
      check(call, toolTimeoutMs)
      expect(call.left, "nothing outlives the scope").toEqual({ fibers: 0, timers: 0, defects: [] })
    } catch (error) {
      if (only) throw error
      failures.push(`SEED=${seed} npm run drill:simulate: ${error.message.slice(0, 200)}`)
      process.stderr.write(`${failures.at(-1)}\n`)
    }
    // A mock keeps each call.
    digest.mockClear()
  }
  expect(failures.join("\n")).toBe("")
  if (count < 300) return
  const steps = [
    "ask",
    "reconnect",
    "fallback",
    "answer_failed",
    "session.resumed",
    "session.suspended",
    "turn.deferred"
  ]
  const troubles = ["not_started", "stalled", "failed", "no_sound", "tool_loop", "outcome_unknown", "tool.repeated"]
  const host = ["host.speech_ended", "floor.opened", "caller_silent", "guardrail.tripped"]
  expect([...reached], "the calls reach what matters").toEqual(expect.arrayContaining([...steps, ...troubles, ...host]))
})
