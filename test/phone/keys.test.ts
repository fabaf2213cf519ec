import { expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { HoldSound } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"
import { Line } from "effect-duplex/phone"
import { tone } from "effect-duplex/testkit"
import { reasonOf } from "../support/harness.ts"
import { done, exchange, heardMs, tool, wait } from "../support/phone.ts"
import { reportOf } from "../support/recordings.ts"

const card = "4111222233334444"
const beep = { data: tone(1000), sampleRate: 24_000, channels: 1 }

/** A call whose tool `ask` collects keys, and returns the whole result. */
const collecting = Effect.fnUntraced(function* (options, phone) {
  const got = []
  const keep = (result) => Effect.sync(() => got.push({ ...result, keys: Redacted.value(result.keys) }))
  const ask = tool("ask", () => Line.use((line) => Effect.tap(line.collectKeys(options), keep)))
  const made = yield* exchange({ agent: { tools: [ask] }, ...phone })
  return { ...made, got, caller: yield* made.ring() }
})

it.effect("keys are logged and told to the model: one soon, and several together", () =>
  Effect.gen(function* () {
    const { log, model, ring, sent } = yield* exchange()
    const caller = yield* ring()
    const told = () => sent("message").map(({ text }) => /: (.*)\)/.exec(text)[1])
    yield* Effect.all([model().speak("a", 5000), done(caller.press("1")), wait(1100)])
    expect([told(), (yield* heardMs(caller)) < 400]).toEqual([["1"], true])
    yield* Effect.all([done(caller.press("23")), wait(2000), done(caller.press("45#")), wait(1040)])
    expect(told()).toEqual(["1", "2345#"])
    expect((yield* log(caller.session.id, "key")).map(({ key }) => key).join("")).toBe("12345#")
  })
)

it.effect("a key that the caller hangs up on is logged", () =>
  Effect.gen(function* () {
    const { log, ring } = yield* exchange()
    const caller = yield* ring()
    yield* Effect.all([done(caller.press("9")), caller.hangUp, wait(100)])
    expect(yield* log(caller.session.id, "key|session.ended")).toMatchObject([
      { key: "9" },
      { reason: "caller_hung_up" }
    ])
  })
)

it.effect("with tellKeys off, keys are only logged", () =>
  Effect.gen(function* () {
    const { log, ring, sent } = yield* exchange({ tellKeys: false })
    const caller = yield* ring()
    yield* Effect.all([done(caller.press("7#")), wait(4000)])
    expect([sent("message"), (yield* log(caller.session.id, "key")).length]).toEqual([[], 2])
  })
)

it.effect("collected keys, their tones and any that follow reach neither the log nor the model", () =>
  Effect.gen(function* () {
    const { caller, got, log, model, request, sent } = yield* collecting({ length: 16 })
    yield* request("ask")
    yield* done(Effect.all([caller.press(`${card}9#`), caller.say(beep)], { concurrency: 2 }))
    yield* wait(3100)
    expect(got).toEqual([{ keys: card, endedBy: "length" }])
    const events = yield* log(caller.session.id)
    const audio = events.filter(({ type }) => type === "audio.input").map(({ chunk }) => chunk.data)
    expect([Buffer.concat(audio).length > 290 * 320, [...audio, ...model().audio].some(Pcm.isAudible)]).toEqual([
      true,
      false
    ])
    const words = JSON.stringify([events.filter(({ chunk }) => chunk === undefined), model().commands])
    expect(words).not.toMatch(/4111|key\.pressed|keypad/)
    expect(reportOf(events).milestones.at(-1).text).toBe("Collected 16 keys: complete")

    yield* Effect.all([done(caller.press("5#")), done(caller.say(beep)), wait(100)])
    expect([sent("message").length, model().audio.some(Pcm.isAudible)]).toEqual([1, true])
  })
)

it.effect.each([
  [{}, "12*3#", { keys: "12*3", endedBy: "terminator" }],
  [{ terminator: null, length: 3 }, "1#2", { keys: "1#2", endedBy: "length" }],
  [{ between: "2 seconds" }, "12", { keys: "12", endedBy: "timeout" }],
  [{ timeout: "2 seconds" }, "", { keys: "", endedBy: "timeout" }]
])("a collection with %j ends as it should after %j", ([options, keys, result]) =>
  Effect.gen(function* () {
    const { caller, got, request } = yield* collecting(options)
    yield* Effect.all([request("ask"), done(caller.press(keys)), wait(2100)])
    expect(got).toEqual([result])
  })
)

it.effect("the wait for the first key starts when the question has been heard, and late keys stay hidden", () =>
  Effect.gen(function* () {
    const { caller, got, log, model, request } = yield* collecting({ timeout: "1 second" })
    yield* Effect.all([model().speak("a", 3000), request("ask"), wait(3800)])
    expect(got).toEqual([])
    yield* Effect.all([wait(8000), done(caller.press(card))])
    expect([got, yield* log(caller.session.id, "key")]).toEqual([[{ keys: "", endedBy: "timeout" }], []])
  })
)

it.effect("the first key stops the prompt, and no hold sound plays over a collection", () =>
  Effect.gen(function* () {
    let session
    const prompt = Effect.suspend(() => session.play({ ...beep, data: tone(5000) }))
    const onSession = (made) => HoldSound.attach((session = made), { sound: beep, after: "1 second" })
    const { caller, got, request } = yield* collecting({ prompt }, { onSession })
    yield* Effect.all([request("ask"), wait(600), done(caller.press("1")), wait(4000)])
    expect(yield* heardMs(caller)).toBeLessThan(900)
    yield* Effect.all([done(caller.press("#")), wait(20)])
    expect(got).toEqual([{ keys: "1", endedBy: "terminator" }])
  })
)

it.effect("keys stay hidden when a node dies in the middle of a collection", () =>
  Effect.gen(function* () {
    const { addNode, caller, kill, log, request } = yield* collecting({}, { limits: { handoverTimeout: 0 } })
    yield* Effect.all([request("ask"), done(caller.press(card.slice(0, 4))), kill])
    const next = yield* addNode()
    yield* Effect.all([wait(400), done(caller.press(card.slice(4))), wait(3100)])
    expect([yield* log(caller.session.id, "key"), next.sent("message")]).toEqual([[], []])
    expect(yield* log(caller.session.id, "phone.settled")).toMatchObject([{ outcome: "interrupted" }])
  })
)

it.effect("keys are sent once the agent has been heard, the call goes on, and only their number is logged", () =>
  Effect.gen(function* () {
    const press = tool("press", () => Line.use((line) => line.sendKeys(Redacted.make("w8675#"))))
    const { log, model, request, requests, ring, sent } = yield* exchange({ agent: { tools: [press] } })
    const caller = yield* ring()
    yield* Effect.all([model().speak("a", 1000), request("press"), wait(900)])
    expect(requests).toEqual([])
    yield* wait(2000)
    expect([requests, sent("tool_result").length, sent("turn")]).toEqual([
      [{ type: "send_keys", keys: "w8675#" }],
      1,
      []
    ])
    yield* Effect.all([model().speak("b", 500), wait(600)])
    expect(yield* heardMs(caller)).toBeGreaterThan(1480)
    const events = yield* log(caller.session.id, "phone|tool")
    expect([JSON.stringify(events).includes("8675"), events.find(({ count }) => count).count]).toEqual([false, 5])
  })
)

it.effect("bad options are refused, and the line does one thing at a time", () =>
  Effect.gen(function* () {
    let line
    const { ring } = yield* exchange({ onStarted: () => Line.useSync((given) => (line = given)) })
    const caller = yield* ring()
    const bad = [
      ...["", "12a", '1"/><Dial>', "1".repeat(65), 5].map((keys) => line.sendKeys(keys)),
      ...[{ length: 0 }, { length: 65 }, { terminator: "##" }, { timeout: 0 }, { between: "1 hour" }].map(
        line.collectKeys
      )
    ]
    expect(new Set(yield* Effect.forEach(bad, reasonOf))).toEqual(new Set(["InvalidInput"]))
    const first = yield* Effect.forkChild(reasonOf(line.collectKeys()), { startImmediately: true })
    const others = [line.collectKeys(), line.sendKeys("1"), line.transfer("+15550100")]
    expect(yield* Effect.forEach(others, reasonOf)).toEqual(["InUse", "InUse", "InUse"])
    yield* Effect.all([caller.hangUp, wait(100)])
    expect([first.pollUnsafe().value, yield* reasonOf(line.sendKeys("1"))]).toEqual(["Ended", "Ended"])
  })
)
