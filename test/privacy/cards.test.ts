import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Random, Schema } from "effect"
import { Tool } from "effect-duplex"
import { Redaction } from "effect-duplex/stores"
import { filesIn, jsonl } from "../support/stores.ts"
import { heardIn, host, labelsIn, textsIn } from "./talk.ts"

const visa = "4539148803436467"

const wholeTexts = (events) => textsIn(events.filter(({ type }) => type === "transcript" || type === "message.input"))

const typed = Effect.fnUntraced(function* (texts, options) {
  const { start, stored } = yield* host()
  const { session, type } = yield* start(options)
  yield* Effect.forEach(texts, type)
  yield* session.close()
  return wholeTexts(yield* stored())
})

describe("a payment card is hidden with no option set", () => {
  it.effect.each([
    [[visa], ["[card]"]],
    [["It is 4539 1488 0343 6467, thanks"], ["It is [card], thanks"]],
    [["5555-5555-5555-4444"], ["[card]"]],
    [["Amex 3782 822463 10005."], ["Amex [card]."]],
    [["30569309025904 or 4222222222222"], ["[card] or [card]"]],
    [["6205500000000000004"], ["[card]"]],
    [["卡号４５３９１４８８０３４３６４６７。"], ["卡号[card]。"]],
    [["٤٥٣٩ ١٤٨٨ ٠٣٤٣ ٦٤٦٧"], ["[card]"]],
    [["four five three nine, um, one four double eight, oh three four three, six four six seven"], ["[card]"]],
    [["forty-five thirty-nine fourteen eighty-eight oh three forty-three sixty four sixty seven"], ["[card]"]],
    [["vier fünf drei neun eins vier acht acht null drei vier drei sechs vier sechs sieben"], ["[card]"]],
    [["4539, sorry, 4539 1488 0343 6467"], ["[card], sorry, [card]"]],
    [["4539 1488 0343 6467 12/27 123"], ["[card]"]],
    [
      ["4539148803436467 exp 03/2029, CVC 987, and send $120 to room 204"],
      ["[card] exp [card], CVC [card], and send $120 to room 204"]
    ],
    [
      ["It starts 4539 1488", "one moment", "okay, and then after that it says 0343", "0343", "6467"],
      ["It starts [card]", "one moment", "okay, and then after that it says [card]", "[card]", "[card]"]
    ],
    [
      [
        visa,
        "December twenty twenty-seven",
        "one two three",
        "Come at 10:30 to 221 Baker Street, or ring 415 555 0123"
      ],
      ["[card]", "[card]", "[card]", "Come at 10:30 to 221 Baker Street, or ring 415 555 0123"]
    ]
  ])("%j", ([texts, expected]) => Effect.map(typed(texts), (found) => expect(found).toEqual(expected)))

  it.effect.each(
    [
      ["Ring +44 20 7946 0958 or +4930123456789 or (415) 555-0123"],
      ["On 2027-01-04 16:42:03, which is 1799080923000"],
      ["It came to $4,539,148.80, or 0.4539148803436467 of the fund"],
      ["Order 4539148803436468"],
      ["My id is 453914880343"],
      ["4539 1488", "0343"],
      "4539148803436467".split("").map((score) => `I give it ${score}`),
      ["45391488-0343-6467-8000-453914880343 and DE89 4539 1488 0343 6467 00"],
      ["My phone number is four five three nine one four eight eight zero three", "at four thirty six, four six seven"]
    ].map((texts) => [texts])
  )("%j is left alone", ([texts]) => Effect.map(typed(texts), (found) => expect(found).toEqual(texts)))

  it.effect("anywhere in a long text, whose end is left out if it has over 300 of them", () =>
    Effect.gen(function* () {
      const times = "1799080923000 and 7 more, ".repeat(4000)
      const [one, many] = yield* typed([`${times}${visa} 12/27 it is. ${times}`, `${visa} and `.repeat(400)])
      expect([one === `${times}[card] it is. ${times}`, /\d/.test(many), many.endsWith("[card]")]).toEqual([
        true,
        false,
        true
      ])
    })
  )

  it.effect("unless that is turned off, which holds after a resume too", () =>
    Effect.gen(function* () {
      expect(yield* typed([visa], { hideCards: false })).toEqual([visa])
      const { start, store, stored } = yield* host({ harness: { hideCards: false } })
      yield* start()
      yield* (yield* (yield* host({ store })).resume()).type(visa)
      expect(wholeTexts(yield* stored())).toEqual([visa])
    })
  )

  it.effect("in both sides' sound and in a tool's records, while the call itself has it all", () =>
    Effect.gen(function* () {
      const given = []
      const pay = Tool.make("pay", {
        description: "",
        parameters: Schema.Struct({
          number: Schema.String,
          expiry: Schema.String,
          cvc: Schema.Number,
          cents: Schema.Number
        }),
        handler: (card) => (given.push(card), { paid: card.cents, with: Number(card.number) })
      })
      const { start, stored } = yield* host()
      const { answer, emit, say, session, wait } = yield* start({ tools: [pay] })
      yield* Effect.all([say("I would like to pay", "before"), answer("Go ahead", "asks")])
      for (const group of visa.match(/..../g)) yield* Effect.all([say(group, "card"), answer(`${group}, yes`, "echo")])
      yield* Effect.all([say("twelve twenty-seven", "expiry"), say("the code is 123", "code")])
      const card = { number: visa, expiry: "2027-12", cvc: 123, cents: 4200 }
      yield* emit({ type: "tool.requested", call: { callId: "c", name: "pay", arguments: card } })
      yield* Effect.all([wait(100), answer("Paid with the card ending in 6467", "paid"), say("Thank you", "after")])
      const live = yield* session.history()
      yield* session.close()

      const events = yield* stored()
      expect([heardIn(events), heardIn(events, "audio.output")]).toEqual([
        ["before", "after"],
        ["asks", "paid"]
      ])
      expect(
        textsIn(events)
          .join(" ")
          .match(/\d{3,}|\b12\b|twelve/g)
      ).toEqual(["4200", "4200", "6467", "6467"])
      expect(events.find(({ type }) => type === "tool.requested").call.arguments).toEqual({
        number: "[card]",
        expiry: "[card]",
        cvc: "[card]",
        cents: 4200
      })
      expect(events.find(({ type }) => type === "tool.completed").outcome.result).toEqual({
        paid: 4200,
        with: "[card]"
      })
      expect([given, wholeTexts(live).slice(2, 5)]).toEqual([[card], ["4539", "4539, yes", "1488"]])
    })
  )

  it.effect("in the fragments of a model that has no turns", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host({ fake: { capabilities: { reportsSpeechLate: true } } })
      const { emit, session, sound, wait } = yield* start()
      const fragment = (text, label) =>
        Effect.all([sound(label), wait(300), emit({ type: "transcript.fragment", role: "user", text })])
      yield* Effect.all([fragment("Hello.", "before"), wait(6000)])
      for (const text of ["It is fo", "ur five three", " nine 14", "88 0343 ", "646", "7. Bye"]) {
        yield* fragment(text, "card")
      }
      yield* Effect.all([wait(2000), fragment(" now", "after"), session.close()])
      expect([textsIn(yield* stored()).join(""), heardIn(yield* stored())]).toEqual([
        "Hello.It is [card]. Bye now",
        ["before", "after"]
      ])
    })
  )

  it.effect("and a long number that turns out to be none is stored after all, with its sound", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { say, wait } = yield* start()
      yield* say("It is 4539 1488 0343", "id")
      expect([wholeTexts(yield* stored()), heardIn(yield* stored())]).toEqual([["It is [card]"], []])
      yield* Effect.all([wait("61 seconds"), say("Hello?", "after")])
      expect([wholeTexts(yield* stored()), heardIn(yield* stored())]).toEqual([
        ["It is 4539 1488 0343", "Hello?"],
        ["id", "after"]
      ])
    })
  )

  it.effect.each([
    ["Your card number, please?", []],
    ["Anything else?", ["last"]]
  ])("and a hang-up before the transcript, after %j, keeps %j", ([question, kept]) =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { answer, session, speak } = yield* start()
      yield* Effect.all([answer(question, "asks"), speak("last"), session.close()])
      expect(heardIn(yield* stored())).toEqual(kept)
    })
  )

  it.effect("across a crash in the middle of it", () =>
    Effect.gen(function* () {
      const first = yield* host()
      const before = yield* first.start()
      yield* Effect.all([before.say("Hello", "before"), before.say("4539 1488", "card"), before.speak("card")])
      first.life.writes = 0
      const after = yield* (yield* host({ store: first.store })).resume()
      // The model has been sent the last words again.
      yield* Effect.all([
        after.transcribe("user", "again", "0343"),
        after.say("6467", "card"),
        after.say("Bye", "after")
      ])
      expect([wholeTexts(yield* first.stored()), heardIn(yield* first.stored())]).toEqual([
        ["Hello", "[card]", "[card]", "[card]", "Bye"],
        ["before", "after"]
      ])
    })
  )
})

describe("what a redaction of the user's hides is silenced", () => {
  const wrapWriter = Redaction.writer(Redaction.text((text) => text.replace(/Quill|\b\d{9}\b/g, "[secret]")))

  it.effect("in speech, in the agent's answers and in key tones", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { answer, press, say, session, wait } = yield* start({ wrapWriter, hideCards: false })
      yield* Effect.all([
        say("Hello", "before"),
        say("I am Ada Quill", "name"),
        answer("Hello, Ms Quill", "name"),
        answer("Go on", "asks")
      ])
      yield* Effect.all([press("123456789#", "secret"), wait("31 seconds"), press("42#", "menu"), session.close()])
      const events = yield* stored()
      expect([heardIn(events), heardIn(events, "audio.output")]).toEqual([["before", "menu"], ["asks"]])
      expect(textsIn(events)).toEqual(["Hello", "I am Ada [secret]", "Hello, Ms [secret]", "Go on", "[secret]#", "42#"])
    })
  )

  it.effect("in keys that the agent talks over", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { answer, press, session } = yield* start({ wrapWriter })
      yield* Effect.all([press("12345", "secret"), answer("Go on", "asks"), press("6789#", "secret"), session.close()])
      expect(heardIn(yield* stored())).toEqual([])
    })
  )

  it.effect("also if the number was spelt out", () =>
    Effect.map(
      typed(["It is one, two, three, four five six, seven eight nine, not one two three"], { wrapWriter }),
      (found) => expect(found).toEqual(["It is [secret], not one two three"])
    )
  )

  it.effect("and keys that it holds back are not let out later, once they are known to be of a card", () =>
    Effect.gen(function* () {
      const { start, stored } = yield* host()
      const { press, session } = yield* start({ wrapWriter })
      yield* Effect.all([press(`${visa}#`, "card"), session.close()])
      expect([
        /\d{3}/.test(textsIn(yield* stored()).join("")),
        JSON.stringify(yield* stored()).includes("4539"),
        heardIn(yield* stored())
      ]).toEqual([false, false, []])
    })
  )
})

const names = "zero one two three four five six seven eight nine".split(" ")
const inWords = (digits) => digits.replace(/\d/g, (digit) => `${names[digit]} `).trim()
const pick = (items) => Effect.map(Random.nextIntBetween(0, items.length, { halfOpen: true }), (at) => items[at])
const digits = (count) =>
  Effect.map(Effect.replicateEffect(pick([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]), count), (all) => all.join(""))

const randomCard = Effect.gen(function* () {
  const [prefix, length] = yield* pick([
    ["4", 16],
    ["51", 16],
    ["2221", 16],
    ["37", 15],
    ["6011", 16],
    ["3530", 16],
    ["36", 14]
  ])
  const body = prefix + (yield* digits(length - prefix.length - 1))
  const sum = body
    .split("")
    .toReversed()
    .reduce((total, digit, at) => total + (at % 2 ? +digit : [0, 2, 4, 6, 8, 1, 3, 5, 7, 9][digit]), 0)
  return body + ((10 - (sum % 10)) % 10)
})

/** A call with a phone number, a time, a card in random groups and its details. Each sound is labelled with its digits. */
const payingCall = Effect.fnUntraced(
  function* (seed, store) {
    const first = yield* host({ store })
    const caller = yield* first.start({ id: `s${seed}` })
    const [card, phone, way] = [
      yield* randomCard,
      `415 555 ${yield* digits(4)}`,
      yield* pick(["say", "words", "type", "press"])
    ]
    const give = (text, label) => (way === "words" ? caller.say(inWords(text), label) : caller[way](text, label))
    const harmless = [`My phone number is ${phone}`, "Tuesday at 10:30 is fine"]
    yield* Effect.all([
      caller.say(harmless[0], "phone"),
      caller.say(harmless[1], "time"),
      caller.answer("Go ahead", "asks"),
      caller.wait(3000)
    ])

    const isKilled = seed % 4 !== 0
    if (isKilled) first.life.writes = yield* Random.nextIntBetween(0, { say: 35, words: 50, type: 8, press: 50 }[way])
    for (let at = 0, size; at < card.length; at += size) {
      size = yield* pick([2, 3, 4, 4, 4, 5, 6, 8, 16])
      const group = card.slice(at, at + size)
      yield* give(group, `card-${at}-${group.length}`)
      if (yield* Random.nextBoolean) yield* caller.answer("Go on", "asks")
    }
    yield* Effect.all([give("1229", "expiry"), give("737", "code"), caller.wait(6000)])
    yield* Effect.ignore(caller.session.close())
    const diedEarly = first.life.writes < 0
    const atKill = yield* first.stored(`s${seed}`)
    if (diedEarly) yield* (yield* host({ store: first.store })).sweep
    const events = yield* first.stored(`s${seed}`)

    const shown = events.flatMap(({ chunk, key, text, type }) =>
      type === "audio.input" ? labelsIn(chunk.data ?? []) : (text ?? key ?? [])
    )
    const about = `seed ${seed}: ${way} ${card} was stored as ${shown.join("|")}`
    for (const log of [atKill, events]) {
      expect(wholeTexts(log).slice(0, 2), about).toEqual(harmless)
      for (const type of ["transcript", "transcript.delta", "message.input", "key.pressed"]) {
        const own = log.filter(
          (event) => event.type === type && event.role !== "assistant" && event.sessionTimeMs > 9000
        )
        const left = names
          .reduce((text, name, digit) => text.replaceAll(name, digit), textsIn(own).join(""))
          .replace(/\D/g, "")
        // Eleven digits could be a phone number.
        expect(diedEarly ? card.slice(0, 11).startsWith(left) : left === "", `${about} left ${left}`).toBe(true)
      }
    }
    const heard = heardIn(events)
    const sounds = events.flatMap(({ chunk, type }) => (type === "audio.input" ? labelsIn(chunk.data ?? []) : []))
    const ofCard = sounds.filter((label) => label.startsWith("card"))
    // A spoken group has two sounds. The first is the 200 ms before the vendor tells of speech, which hold one digit.
    const digitsIn = (label, at) => (way !== "press" && ofCard[at - 1] === label ? Number(label.split("-")[2]) - 1 : 1)
    const heardDigits = ofCard.reduce((sum, label, at) => sum + digitsIn(label, at), 0)
    expect(
      heard.filter((label) => !label.startsWith("card")),
      about
    ).toEqual(["phone", "time"])
    expect(heardDigits, about).toBeLessThanOrEqual(diedEarly ? 11 : 0)
    return { diedEarly, heard }
  },
  (call, seed) => Random.withSeed(Effect.scoped(call), seed)
)

describe("cards that are said, keyed and typed in any grouping, with a kill at any write", () => {
  it.effect("leave no card in text or sound, and leave phone numbers and times", () =>
    Effect.gen(function* () {
      const count = Number(process.env.CARD_SEEDS ?? 120)
      const runs = yield* Effect.forEach(Array(count).keys(), (seed) => payingCall(seed))
      expect(runs.filter(({ diedEarly }) => diedEarly).length).toBeGreaterThan(count / 3)
    })
  )

  it.effect("leave none in a folder's bytes", () =>
    Effect.gen(function* () {
      const { directory, store } = yield* jsonl()
      for (let seed = 0; seed < 8; seed++) {
        const { heard } = yield* payingCall(seed, store)
        const own = filesIn(directory).filter((name) => name.startsWith(`s${seed}.`) && !name.includes("agent"))
        expect(labelsIn(Buffer.concat(own.map((name) => readFileSync(join(directory, name)))))).toEqual(heard)
      }
    })
  )
})
