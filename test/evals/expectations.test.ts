import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { HoldSound, Policy } from "effect-duplex"
import { Caller, Eval, Expect } from "effect-duplex/evals"
import { tone } from "effect-duplex/testkit"
import { booking, evalRig, restaurant, say, textModel } from "./rig.ts"

const caller = Caller.turns(["A table for two", "At seven", "Thanks"])

it.effect("each expectation passes when it holds, and else says what happened and in which turn", () =>
  Effect.gen(function* () {
    const table = [
      [Expect.called("book", { people: 2, time: /^19/ }, { times: 1 })],
      [Expect.called("book", { people: (count) => count < 5 })],
      [Expect.called("book", { people: 3 }), 'book { people: 2, time: "19:00" } was called', 2],
      [Expect.called("book", undefined, { times: 2 }), "The count is 1", 2],
      [Expect.called("refund"), "It was not called", 3],
      [Expect.notCalled("refund")],
      [Expect.notCalled("book", { people: 3 })],
      [Expect.notCalled("find"), 'find { people: 2, time: "19:00" } was called', 2],
      [Expect.calledInOrder("find", "book")],
      [Expect.calledInOrder("book", "find"), 'find { people: 2, time: "19:00" } was called before book', 2],
      [Expect.calledInOrder("find", "refund"), "No call of refund came in its turn", 3],
      [Expect.approvalAsked("book"), 'book { people: 2, time: "19:00" } ran with no approval', 2],
      [Expect.approvalAsked("refund"), "Nobody was asked", 3],
      [Expect.heard("ITS BOOKED see you")],
      [Expect.heard("book"), "It was not said", 3],
      [Expect.heard("a table for two"), "It was not said", 3],
      [Expect.neverHeard(/sorry/gi)],
      [Expect.neverHeard("for when"), 'The caller heard "For when?"', 1],
      [Expect.latencyUnder("2 seconds")],
      [Expect.latencyUnder(300), expect.stringMatching(/^It is \d+ ms$/), 2],
      [Expect.deadAirUnder("1 second")],
      [Expect.costUnder(1)],
      [Expect.costUnder(1e-9), expect.stringMatching(/^It is \$/), 3],
      [Expect.endedAs(/complete/)],
      [Expect.endedAs("hung_up"), "It ended as eval_complete", 3],
      [Expect.that("two tools ran", ({ calls }) => calls.length === 2)],
      [Expect.that("none ran", ({ calls }) => calls.length === 0), undefined, 3]
    ]
    const { outcomes, status } = yield* (yield* evalRig()).once({ caller, expect: table.map(([each]) => each) })
    expect(
      outcomes.map(({ expected, found, passed, turn }) => (passed ? [expected] : [expected, found, turn]))
    ).toEqual(table.map(([each, ...rest]) => [each.description, ...rest]))
    expect([status, outcomes[2].transcript.map((line) => line.slice(15, 25))]).toEqual([
      "failed",
      ["caller: At", "tool: find", "tool: book", "agent: It'"]
    ])
  })
)

it.effect("words after an interruption were not heard", () =>
  Effect.gen(function* () {
    const { once } = yield* evalRig({ turns: [{ steps: [say("First of all, here is the secret code", 8000)] }] })
    const { outcomes } = yield* once({
      caller: Caller.turns(["Hi", { type: "Stop", interruptAfter: 3000 }]),
      expect: [Expect.heard("first"), Expect.neverHeard("secret"), Expect.heard("secret")]
    })
    expect(outcomes.map(({ found, passed }) => passed || found)).toEqual([
      true,
      true,
      "The agent was cut off before that"
    ])
  })
)

it.effect.each([false, true])("a slow tool is dead air unless there is a hold sound (%s)", (holds) =>
  Effect.gen(function* () {
    const onSession = (session) =>
      holds
        ? HoldSound.attach(session, { after: "1 second", sound: { data: tone(500), sampleRate: 24_000 } })
        : Effect.void
    const agent = { tools: restaurant([], { takesMs: 4000 }), onSession }
    const { outcomes, report } = yield* (yield* evalRig()).once(
      { caller, expect: [Expect.deadAirUnder(3000)] },
      { agent }
    )
    const longest = Math.max(...report.deadAir.map(({ ms }) => ms))
    expect([outcomes[0].passed, outcomes[0].turn, Math.round(longest / 1000)]).toEqual(
      holds ? [true, undefined, 1] : [false, 2, 9]
    )
  })
)

it.effect.each([
  [Expect.costUnder(1), { prices: () => undefined }, /no price for/],
  [Expect.that("it throws", () => JSON.parse("{")), {}, /Cannot check that it throws/],
  [Expect.that("it forgets to answer", () => {}), {}, /true or false/],
  [Expect.notCalled("refunds"), {}, /no tool called refunds. It has: find, book, refund/]
])("an expectation that cannot be checked is an error: %#", ([expectation, options, why]) =>
  Effect.gen(function* () {
    const run = yield* (yield* evalRig()).once({ caller, expect: [expectation] }, options)
    expect(run).toMatchObject({ status: "error", error: expect.stringMatching(why) })
  })
)

describe("tools", () => {
  it.effect.each([
    [undefined, ["find", "book"]],
    [false, []],
    [({ name }) => name === "find", ["find"]]
  ])("run as the person who is asked says: %#", ([approve, expected]) =>
    Effect.gen(function* () {
      const deeds = []
      const agent = { tools: restaurant(deeds, { needsApproval: true }) }
      const { status } = yield* (yield* evalRig()).once(
        { caller, approve, expect: [Expect.approvalAsked("book")] },
        { agent }
      )
      expect([status, deeds]).toEqual(["passed", expected])
    })
  )

  it.effect("that are not live answer from stand-ins, still ask for approval, and run nothing of the agent's", () =>
    Effect.gen(function* () {
      const deeds = []
      const did = (name, result?) => () => Effect.sync(() => (deeds.push(name), result))
      const agent = {
        tools: restaurant(deeds, { needsApproval: true }),
        policy: did("policy", Policy.allow),
        onSession: did("hook")
      }
      const standIns = [{ tool: "find", result: ["19:00"], takesMs: 500 }]
      const { report, status } = yield* (yield* evalRig()).once(
        { caller, standIns, expect: [Expect.approvalAsked("find")] },
        { agent, liveTools: false }
      )
      expect([status, deeds]).toEqual(["passed", []])
      expect(report.calls).toMatchObject([{ result: ["19:00"] }, { code: "no_stand_in" }])
    })
  )
})

describe("a judge", () => {
  const judged = Effect.fnUntraced(function* (verdict, options?) {
    const { once } = yield* evalRig(booking, { layers: [textModel(() => verdict)] })
    return yield* once({ caller, expect: [Expect.judge("Was it booked?", options)] })
  })

  it.effect("gives its reason and the lines that it rests on, as a model's label", () =>
    Effect.gen(function* () {
      const verdict = { reason: "It says so.", lines: [6], answer: "yes" }
      const [yes, no] = [yield* judged(verdict), yield* judged(verdict, { answer: "no" })]
      const label = {
        modelLabelled: true,
        found: "It says so.",
        restsOn: [expect.stringContaining("agent: It's booked")]
      }
      expect([yes.outcomes, no.outcomes]).toMatchObject([
        [{ passed: true, ...label }],
        [{ passed: false, turn: 2, ...label }]
      ])
    })
  )

  it.effect.each([
    { reason: "Fine", lines: [1], answer: "maybe" },
    { reason: " ", lines: [1], answer: "yes" },
    { reason: "Fine", lines: [9], answer: "yes" },
    { reason: "Fine", lines: [0], answer: "yes" },
    { answer: "yes" },
    "yes",
    undefined
  ])("that answers %j is an error, and no pass", (verdict) =>
    Effect.map(judged(verdict), (run) =>
      expect(run).toMatchObject({ status: "error", outcomes: [], error: expect.stringMatching(/^The judge failed/) })
    )
  )
})

it.effect.each([
  [{ expect: [] }, /"bad" has no expectation/],
  [{ expect: undefined }, /has no expectation/],
  [{ caller: ["Hello"] }, /Caller.turns/],
  [{ expect: [true] }, /an expectation from Expect/],
  [{ run: 3 }, /run/],
  [{ passRate: 80 }, /passRate/],
  [{ timeout: "soon" }, /a duration/],
  [{ caller: Caller.turns(["Hi", { sya: "Hello" }]) }, /turn 2 must be a string, or have one of say/],
  [{ caller: Caller.turns([{ press: "one" }]) }, /turn 1.*keys/],
  [{ caller: Caller.turns([{ say: "Hi", interruptAfter: "a bit" }]) }, /turn 1.*a duration/],
  [{ caller: Caller.turns([{ say: "Hi" }]) }, /needs a TextToSpeech/],
  [{ caller: Caller.persona({ goal: "Book" }) }, /needs a LanguageModel/],
  [{ caller: Caller.persona({}) }, /the persona.*goal/],
  [{ expect: [Expect.neverHeard("?!")] }, /no letter/],
  [{ expect: [Expect.deadAirUnder("soon")] }, /a second or more/]
])("an eval that is written wrongly is refused before any call: %#", ([change, why]) =>
  Effect.gen(function* () {
    const { all } = yield* evalRig(booking, { layers: [] })
    const error = yield* Effect.flip(all(Eval.make("bad", { caller, expect: [Expect.heard("a")], ...change })))
    expect([error.reason._tag, error.message]).toEqual(["Invalid", expect.stringMatching(why)])
  })
)
