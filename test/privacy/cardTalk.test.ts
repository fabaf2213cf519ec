import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Tool } from "effect-duplex"
import { heardIn, host, textsIn } from "./talk.ts"

const card = "{4539 1488 0343 6467}"
const inWords = "four five three nine one four eight eight zero three four three six four six seven"

const plain = (line) => line.replace(/[{}]/g, "")
const stored = (line) => line.replace(/\{.*?\}/g, "[card]")

/**
 * Plays a script, in which braces mark what is to be hidden. The agent's lines begin with "A: ", and a number is a wait in
 * seconds. A line is to be heard in the recording only if nothing of it is hidden.
 */
const keepsOnlyTheUnmarked = Effect.fnUntraced(function* (script) {
  const call = yield* host()
  const { answer, say, session, wait } = yield* call.start()
  const lines = script.filter((line) => typeof line === "string")
  for (const [at, line] of script.entries()) {
    if (typeof line === "number") yield* wait(line * 1000)
    else yield* line.startsWith("A: ") ? answer(plain(line.slice(3)), `l${at}`) : say(plain(line), `l${at}`)
  }
  yield* session.close()
  const events = yield* call.stored()
  expect(textsIn(events.filter(({ type }) => type === "transcript"))).toEqual(
    lines.map((line) => stored(line.replace(/^A: /, "")))
  )
  expect([...heardIn(events), ...heardIn(events, "audio.output")].toSorted()).toEqual(
    script.flatMap((line, at) => (typeof line === "string" && !line.includes("{") ? `l${at}` : [])).toSorted()
  )
})

const each = (scripts) =>
  it.effect.each(scripts.map((script) => [script]))("%j", ([script]) => keepsOnlyTheUnmarked(script))

describe("a card's number is hidden as people really say it", () => {
  each([
    ["For the order it's {4539 1488}", "{0343 6467}"],
    ["{4539} followed by {1488} followed by {0343} followed by {6467}"],
    ["The first four digits are {4539}", "the next four are {1488}", "{0343}", "and the last four, {6467}"],
    ["{4539 1488}", "just give me two seconds", "{0343 6467}"],
    ["{four five three nine one four eight eight o three four three six four six seven}"],
    ["{4539 14 double 8 0343 6467}"],
    ["{45 39 14 88 03:43 64 67}"],
    ["{4539 1488 0334}, sorry, {0343 6467}"],
    ["{4539}", "{1488}", "{0334}", "No sorry, {0343}", "{6467}"],
    ["{5555 5555 5555 4443}, I mean {4444}"],
    ["{4539 1488 0343 6461}", "A: That did not work. Again?", card],
    [`Oh, {${inWords}}, {twelve twenty-seven}`],
    ["A: What is your card number?", "{4539 1488}", "{0343 6461}", "{12/27}"],
    ["A: What is your card number?", "{4539 1488 0343}"]
  ])
})

describe("its expiry and code are hidden", () => {
  each([
    ["A: Security code?", "{123}", "A: Expiry?", "{12/27}", "A: And the number?", card],
    ["The CVV is {987}"],
    [card, "A: Expiry?", "{12:27}"],
    [card, "It's valid until {12/27}"],
    [card, "{March '29}", "{132}", "Sorry, it's {123}"],
    [card, "A: Billing address?", "221 Baker Street", "A: Expiry?", "{12/27}", "A: And the security code?", "{987}"],
    [card, "A: How much?", "150", "{12/27}", "{987}"],
    [card, "{12/27 987 94110}"],
    [card, 125, "The security code is {987} and it expires {12/27}"]
  ])

  it.effect("after a pause in which the number was given", () =>
    Effect.gen(function* () {
      const call = yield* host()
      const { say, session, wait } = yield* call.start()
      yield* Effect.all([session.pauseRecording({ words: true }), say(plain(card), "card"), session.resumeRecording()])
      yield* Effect.all([wait(5000), say("It expires 12/27, and the code is 987", "details"), session.close()])
      const events = yield* call.stored()
      expect([textsIn(events.filter(({ type }) => type === "transcript")), heardIn(events)]).toEqual([
        ["It expires [card], and the code is [card]"],
        []
      ])
    })
  )
})

describe("other numbers stay", () => {
  each([
    ["617 531 3773", "54039", "1991"],
    ["512-171-0883", "512-060-9822"],
    ["A: Your phone number?", "5121710883", "A: And your date of birth?", "060982"],
    ["A: What is your loyalty card number?", "4539 1488 0343 6461"],
    ["A: We have 4:30, 5:00, 5:30, 6:00 or 6:30"],
    ["My passport expires 12/27 and the door code is 4471"],
    [card, "{12/27}", "{987}", "A: Your table for 4 is on January 14, for 3 nights. Your confirmation code is 5521."],
    [card, "{12/27}", "{987}", "My zip code is 2000 and the door code is 4471", "A: Expect it in 2 weeks"],
    [card, "I was born in 1985, and I'd like 12 of them"]
  ])

  it.effect("in a tool's records beside a card", () =>
    Effect.gen(function* () {
      const result = { last4: "6467", code: 200, amount: 45, seats: 3 }
      const pay = Tool.make("pay", {
        description: "",
        parameters: Schema.Struct({ count: Schema.Number }),
        handler: () => result
      })
      const call = yield* host()
      const { emit, say, session, wait } = yield* call.start({ tools: [pay] })
      yield* say(plain(card), "card")
      yield* emit({ type: "tool.requested", call: { callId: "c", name: "pay", arguments: { count: 4 } } })
      yield* Effect.all([wait(100), session.close()])
      const events = yield* call.stored()
      expect(events.flatMap((event) => event.call?.arguments ?? event.outcome?.result ?? [])).toEqual([
        { count: 4 },
        result
      ])
    })
  )
})

describe("fragments that have no space between them", () => {
  it.effect.each([
    [["I want to pay", "4539", " 1488 0343 6467", "Thanks"], 300],
    [
      [
        "I want to pay",
        "four five three nine",
        "one four eight eight",
        "oh three four three",
        "six four six seven",
        "Thanks"
      ],
      2000
    ]
  ])("do not conceal a card: %j", ([texts, pauseMs]) =>
    Effect.gen(function* () {
      const call = yield* host({ fake: { capabilities: { reportsSpeechLate: true } } })
      const { emit, session, wait } = yield* call.start()
      for (const text of texts) {
        yield* Effect.all([wait(pauseMs), emit({ type: "transcript.fragment", role: "user", text })])
      }
      yield* session.close()
      expect(textsIn(yield* call.stored()).join("")).toBe("I want to pay[card]Thanks")
    })
  )
})
