// A log of stretches gives the answers that a log of frames does.
import { expect, it } from "@effect/vitest"
import { Fold, Report } from "effect-duplex/history"
import { callOf, framesOf } from "../support/callerFrames.ts"
import { chunk, ended, fold, output, said, started } from "../support/records.ts"

const frames = framesOf(12_000, [
  [500, 2300],
  [4500, 6200],
  [9000, 9300]
])
const answers = [
  [2600, said("user", "One")],
  [3700, output("a", 1500)],
  [6500, said("user", "Two")],
  [6900, output("b", 500)]
]

it.each([
  ["tells when the caller speaks", [500, 2500, 4500, 6400]],
  ["does not", []]
])("latency, dead air, overlap and speech are the same, for a model that %s", (_, edges) => {
  const detected = edges.map((ms, at) => [ms, { type: at % 2 === 0 ? "speech.started" : "speech.stopped" }])
  const [ofFrames, ofStretches] = ["frames", "stretches"].map((shape) =>
    Fold.over(Report.make, callOf(shape, frames, [...detected, ...answers]).slice(0, -1))
  )
  expect(ofStretches).toEqual(ofFrames)
  expect(ofStretches).toMatchObject({
    latenciesMs: [1420, 720],
    deadAir: [{ atMs: 2280, ms: 1420 }],
    overlapMs: 700,
    durationMs: 11_980
  })
})

it("the report has each gap in the audio: whose it is, when it was to sound, and why it is lacking", () => {
  const input = (fromMs, lost) => ({ type: "audio.input", chunk: chunk("mic", 1000, fromMs, { lost }), spanMs: 980 })
  const steps = [
    [
      started,
      input(0),
      1000,
      input(1000, "not_stored"),
      output("a", 1000),
      1100,
      output("a", 1000, 1000, { lost: "damaged" })
    ],
    [
      2000,
      input(2000, "not_stored"),
      3000,
      input(3000, "missing"),
      4000,
      input(4000),
      5000,
      input(5000, "missing"),
      ended
    ]
  ]
  expect(fold(Report, ...steps.flat()).gaps).toEqual([
    { side: "caller", atMs: 1000, untilMs: 3000, ms: 2000, reason: "not_stored" },
    { side: "agent", atMs: 2000, untilMs: 3000, ms: 1000, reason: "damaged" },
    { side: "caller", atMs: 3000, untilMs: 4000, ms: 1000, reason: "missing" },
    { side: "caller", atMs: 5000, untilMs: 6000, ms: 1000, reason: "missing" }
  ])
  expect(fold(Report, started, input(0), ended).gaps).toBeUndefined()
})

it("speech played on for as long as the caller's last stretch shows that the process lived", () => {
  const input = { type: "audio.input", chunk: chunk("mic", 1000, 0, { audible: false }), spanMs: 980 }
  const report = fold(Report, started, output("a", 3000), input, 9000, { type: "session.resumed", epoch: 2 })
  expect([report.audio.heardMs, report.milestones[0].atMs]).toEqual([980, 980])
})
