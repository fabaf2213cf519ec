// What was heard is the same in the report, the transcript and the sound.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { Pcm } from "effect-duplex/audio"
import { Fold, Report } from "effect-duplex/history"
import { Export } from "effect-duplex/replay"
import { advanceUntilDone, runTrajectory, Simulator, tone } from "effect-duplex/testkit"
import { chunk, cut, ended, log, output, said, started } from "../support/records.ts"

const speech = (streamId, ms) => output(streamId, ms, 0, { data: tone(ms) })
const played = (streamId, ms) => ({ type: "playout.progress", streamId, playedThroughSample: ms * 24 })
const resumed = { type: "session.resumed", epoch: 2 }
const long = [speech("a", 20_000), said("assistant", "word ".repeat(60), "a")]
const queued = [speech("b", 3000), said("assistant", "And another thing", "b")]

/** The three accounts of a call: how much of the agent each says was heard, and how long the call was. */
const accounts = Effect.fnUntraced(function* (records) {
  const report = Fold.over(Report.make, records)
  const lines = (yield* Export.transcript(records)).filter(({ speaker }) => speaker === "agent")
  const samples = new Int16Array((yield* Stream.mkUint8Array(yield* Export.wav(records))).slice(44).buffer)
  const right = new Uint8Array(samples.filter((_, at) => at % 2 === 1).buffer)
  const frames = Array.from({ length: right.length / 960 }, (_, at) => right.subarray(960 * at, 960 * (at + 1)))
  const heardMs = [
    report.audio.heardMs,
    lines.reduce((sum, line) => sum + line.endMs - line.startMs, 0),
    20 * frames.filter((frame) => Pcm.isAudible(frame)).length
  ]
  return { report, lines, heardMs, lengthMs: right.length / 48 }
})

it.effect.each([
  ["the clock", [], 5000],
  ["a player's reports", [4000, played("a", 3800)], 3800]
])("a caller who hangs up 5 s into a long answer heard no more, by %s", ([, reports, ms]) =>
  Effect.gen(function* () {
    const { heardMs, lengthMs, lines, report } = yield* accounts(
      log(started, ...long, ...queued, ...reports, 5000, ended)
    )
    expect([heardMs, lengthMs, report.interruptions]).toEqual([[ms, ms, ms], 5000, []])
    expect(report.messages.map(({ interrupted }) => interrupted.heardMs)).toEqual([ms, 0])
    expect(lines.map(({ endMs, heardText }) => [endMs <= 5000, heardText.length < 80])).toEqual(
      Array(2).fill([true, true])
    )
  })
)

it.effect("a goodbye whose last report missed the end is not said to be cut off", () =>
  Effect.gen(function* () {
    const { heardMs, report } = yield* accounts(log(started, ...queued, 2900, played("b", 2900), 3100, ended))
    expect([heardMs, report.messages[0].interrupted]).toEqual([[2900, 2900, 2900], undefined])
  })
)

describe("when the server dies 0.4 s into an answer", () => {
  const before = [started, ...long, 400, said("user", "")]

  it.effect.each([
    ["is resumed", [4400, resumed, 30_000, ended], [{ type: "outage", atMs: 400, untilMs: 4400 }]],
    ["is abandoned", [300_000, { ...ended, reason: "abandoned" }], []]
  ])("and the call %s, 0.4 s was heard", ([, after, outages]) =>
    Effect.gen(function* () {
      const { heardMs, report } = yield* accounts(log(...before, ...after))
      expect([heardMs, report.messages[0].interrupted.heardMs]).toEqual([[400, 400, 400], 400])
      expect(report.milestones.filter(({ type }) => type === "outage")).toMatchObject(outages)
    })
  )

  it.effect("a browser that played on by itself is believed", () =>
    Effect.gen(function* () {
      const { heardMs, report } = yield* accounts(
        log(...before, played("a", 300), 4400, resumed, 20_100, played("a", 20_000), ended)
      )
      expect([heardMs[0], report.messages[0].interrupted]).toEqual([20_000, undefined])
    })
  )
})

it("a barge-in on an answer with another queued behind it is one interruption, and a later one is another", () => {
  const steps = [started, ...long, ...queued, 2000, cut("a", 2000), cut("b", 0), 4000, speech("c", 1000), cut("c", 0)]
  expect(Fold.over(Report.make, log(...steps)).interruptions.map(({ streamId }) => streamId)).toEqual(["a", "c"])
})

it("words on a noisy line are placed shortly before they came, and never on earlier words' sound", () => {
  const noise = (fromMs, toMs) =>
    Array.from({ length: (toMs - fromMs) / 100 }, (_, at) => [
      fromMs + 100 * at,
      { type: "audio.input", chunk: chunk("mic", 100, fromMs + 100 * at, { audible: true }) }
    ]).flat()
  const steps = [started, ...noise(0, 60_000), said("user", "One"), ...noise(60_000, 70_000), said("user", "Two")]
  const [one, two] = Fold.over(Report.make, log(...steps)).callerSpeech
  expect([one.atMs > 50_000, two.atMs >= one.endMs, two.atMs > 65_000]).toEqual([true, true, true])
})

const hold = (wire, turns, script) =>
  runTrajectory({
    timeout: "2 minutes",
    drive: Effect.fnUntraced(function* (session) {
      yield* session.ready
      for (const [isLoud, ms] of script) {
        const frame = isLoud ? tone(20) : new Uint8Array(960)
        yield* Effect.replicateEffect(Effect.delay(session.sendAudio(frame), 20), ms / 20)
      }
    })
  }).pipe(Effect.provide(Simulator.layerProvider({ wire, scenario: { turns } })), (call) => advanceUntilDone(call, 20))

it.effect.each(["gemini-live", "openai-live", "openai-realtime", "grok-voice"])(
  "on %s, the caller's line is their speech",
  (wire) =>
    Effect.gen(function* () {
      const turns = ["One", "Two"].map((heard) => ({ heard, steps: [{ say: "Yes.", durationMs: 1000 }] }))
      const { history } = yield* hold(wire, turns, [
        [false, 2000],
        [true, 1500],
        [false, 4000],
        [true, 1000],
        [false, 4000]
      ])
      const lines = (yield* Export.transcript(history)).filter(({ speaker }) => speaker === "caller")
      expect(lines.map(({ startMs, text }) => [text, Math.round(startMs / 500) * 500])).toEqual([
        ["One", 2000],
        ["Two", 7500]
      ])
      expect(lines.map(({ endMs, startMs }) => endMs - startMs > 800 && endMs - startMs < 2300)).toEqual([true, true])
    })
)

it.effect.each([
  ["talks the agent to a stop", 3000, 1],
  ["speaks once it has finished", 11_000, 0]
])("on Live, only speech counts as heard, and a caller who %s is told apart", ([, afterMs, cuts]) =>
  Effect.gen(function* () {
    const turns = [{ steps: [{ say: `${"and then ".repeat(10)}the end.`, durationMs: 8000 }] }, { steps: [] }]
    const { report } = yield* hold("openai-live", turns, [
      [true, 1000],
      [false, afterMs],
      [true, 1500],
      [false, 12_000]
    ])
    const answer = report.messages.find(({ role }) => role === "assistant")
    expect([report.interruptions.length, answer.interrupted !== undefined]).toEqual([cuts, cuts === 1])
    expect(report.audio.heardMs).toBeGreaterThan(cuts ? 1500 : 7500)
    expect(report.audio.heardMs).toBeLessThan(cuts ? 3500 : 8500)
  })
)
