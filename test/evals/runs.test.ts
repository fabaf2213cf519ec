import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Caller, Eval, Expect } from "effect-duplex/evals"
import { evalRig, restaurant, say } from "./rig.ts"

const caller = Caller.turns(["Hello"])
const failsEvery = (nth) => Expect.that("luck holds", ({ metadata }) => metadata.eval.run % nth !== 0)

it.effect("an eval runs many times against a required pass rate, with its interval", () =>
  Effect.gen(function* () {
    const evals = [0.8, 0.81].map((passRate) =>
      Eval.make(`${passRate}`, { caller, runs: 10, passRate, expect: [failsEvery(5)] })
    )
    const results = yield* (yield* evalRig()).all(evals)
    expect(results).toMatchObject(["passed", "failed"].map((status) => ({ status, passed: 8, held: 10 })))
    expect(results[0].interval).toEqual([expect.closeTo(0.4902, 3), expect.closeTo(0.9433, 3)])
  })
)

it.effect("no more calls than the concurrency are held at once", () =>
  Effect.gen(function* () {
    let [live, most] = [0, 0]
    const onSession = () =>
      Effect.andThen(
        Effect.sync(() => (most = Math.max(most, ++live))),
        Effect.addFinalizer(() => Effect.sync(() => live--))
      )
    const evals = ["a", "b", "c"].map((name) => Eval.make(name, { caller, expect: [failsEvery(99)] }))
    const results = yield* (yield* evalRig()).all(evals, { agent: { onSession }, runs: 4, concurrency: 5 })
    expect([most, live, results.map(({ passed }) => passed)]).toEqual([5, 0, [4, 4, 4]])
  })
)

it.effect("past the cap on cost no run starts, and an unknown price does not lift the cap", () =>
  Effect.gen(function* () {
    const { all } = yield* evalRig()
    const many = Eval.make("many", { caller, runs: 6, expect: [failsEvery(99)] })
    const [
      {
        runs: [{ costUsd }]
      }
    ] = yield* all(many, { runs: 1 })
    const [{ runs, status }] = yield* all(many, { maxCostUsd: 2.5 * costUsd, concurrency: 1 })
    expect([status, runs.map((run) => run.error?.slice(0, 18) ?? run.status)]).toEqual([
      "error",
      ["passed", "passed", "The runs have cost", ...Array(3).fill("Not run. The runs ")]
    ])
    const [unpriced] = yield* all(many, { maxCostUsd: 100, prices: () => undefined, concurrency: 1 })
    expect([unpriced.held, unpriced.runs[0].error]).toEqual([0, expect.stringMatching(/cap on cost, and no price for/)])
  })
)

it.effect.each([
  ["the vendor refuses", { refuseConfiguration: true, turns: [] }, {}, {}, /provider/],
  [
    "the agent never stops",
    { turns: [{ steps: [say("And", 100_000)] }] },
    { timeout: "5 seconds" },
    {},
    /not ended after 5s/
  ],
  ["the host's hook fails", undefined, {}, { onSession: () => Effect.fail(new Error("No CRM")) }, /No CRM/]
])("a run is an error, whatever was expected, if %s", ([, scenario, settings, agent, why]) =>
  Effect.gen(function* () {
    const { once } = yield* evalRig(scenario)
    const run = yield* once(
      { caller, expect: [Expect.notCalled("book")], ...settings },
      { agent: { tools: restaurant(), ...agent } }
    )
    expect(run).toMatchObject({ status: "error", outcomes: [], error: expect.stringMatching(why) })
  })
)

it.effect("check fails a test with the turn that went wrong", () =>
  Effect.gen(function* () {
    const { within } = yield* evalRig()
    const expecting = (text) => within(Eval.check(Eval.make("asks", { caller, expect: [Expect.heard(text)] })))
    expect((yield* expecting("for when"))[0].status).toBe("passed")
    const { message, reason } = yield* Effect.flip(expecting("how many"))
    expect(reason._tag).toBe("Failed")
    expect(message).toMatch(
      /^failed asks\n {2}Expected that the caller hears "how many"\n {2}It was not said\n {2}In turn 1:\n.*caller: Hello\n.*agent: For when\?\n {2}Log: /
    )
  })
)

describe("a comparison", () => {
  const tally = (name, passed, held) => ({ name, passed, held })

  it.each([
    // Fisher's tea taster, and other two-sided values of his exact test.
    [[3, 4], [1, 4], 0.4857, "noise"],
    [[10, 10], [5, 10], 0.0325, "worse"],
    [[1, 10], [11, 14], 0.0028, "better"],
    [[10, 10], [8, 10], 0.4737, "noise"],
    [[1000, 1000], [1000, 1000], 1, "noise"],
    [[0, 0], [3, 3], 1, "noise"]
  ])("of %j with %j", (before, after, p, verdict) => {
    const { evals, overall } = Eval.compare([tally("a", ...before)], [tally("a", ...after)])
    expect([evals[0], overall]).toMatchObject(Array(2).fill({ p: expect.closeTo(p, 3), verdict }))
  })

  it("sees many single runs that all went one way, and does not cry wolf at one eval among many", () => {
    const side = (count, passed, held) => Array.from({ length: count }, (_, at) => tally(`${at}`, passed(at), held))
    const sign = Eval.compare(
      side(20, () => 1, 1),
      side(21, (at) => Number(at >= 6), 1)
    )
    expect([sign.overall.p, sign.overall.verdict, sign.unmatched]).toEqual([expect.closeTo(2 / 64, 6), "worse", ["20"]])
    const one = Eval.compare(
      side(20, () => 10, 10),
      side(20, (at) => (at === 0 ? 5 : 10), 10)
    )
    expect(one.evals[0]).toMatchObject({ p: expect.closeTo(0.65, 2), verdict: "noise" })
  })
})
