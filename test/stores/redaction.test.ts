import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Guardrail, Policy, Session, Tool } from "effect-duplex"
import { RecordedTools, Replay, Shadow } from "effect-duplex/replay"
import { Redaction } from "effect-duplex/stores"
import { advanceUntilDone } from "effect-duplex/testkit"
import { diskFull, logged, pass, reasonOf, settle, silence } from "../support/harness.ts"
import { reportOf } from "../support/recordings.ts"
import { ended, log, started } from "../support/records.ts"
import { card, hideCards, hideDigits, redacting } from "../support/redaction.ts"

const request = (name, args = {}, callId = name) => ({
  type: "tool.requested",
  call: { callId, name, arguments: args }
})
const key = (pressed) => ({ type: "key.pressed", key: pressed })
const keys = (text, gapMs = 0) => text.split("").flatMap((each, index) => [1000 + index * gapMs, key(each)])
const fragment = (text, role = "user") => ({ type: "transcript.fragment", role, text })
const keysIn = (events) => events.filter(({ type }) => type === "key.pressed").map((event) => event.key)
const textsIn = (events) => events.flatMap((event) => event.text ?? event.key ?? [])
const releasedIn = (events) => events.flatMap((event) => event.released ?? [])

/** What is stored of a log that is written one record at a time. */
const storedOf = Effect.fnUntraced(function* (redact, ...steps) {
  const { store, stored } = yield* redacting(redact)
  const records = log(started, ...steps, ended)
  const writer = yield* store.create(records[0].sessionId)
  for (const record of records) yield* writer.append([record])
  return yield* stored(records[0].sessionId)
})

describe("a text redaction", () => {
  it.effect("keeps every value when keys become the same, and reads attachments that are text", () =>
    Effect.gen(function* () {
      const file = (bytes) => ({ type: "file", mediaType: "audio/mp3", data: Buffer.from(bytes).toString("base64") })
      const [, call, message] = yield* storedOf(hideDigits, request("pay", { line1: "a", line2: "b" }), {
        type: "message.input",
        text: "",
        parts: [file("Card 42"), file([255, 211, 77, 52])]
      })
      expect(call.call.arguments).toEqual({ "line#": "a", "line# (2)": "b" })
      expect(message.parts).toEqual([file("Card ##"), file([255, 211, 77, 52])])
    })
  )

  it.effect("keeps ids and digests that look like a card", () =>
    Effect.gen(function* () {
      const records = [
        request("pay", {}, `function-call-${card}`),
        { type: "client.resumable", tokenHash: card.repeat(4) }
      ]
      const stored = yield* storedOf(hideCards, ...records)
      expect([stored.slice(1, 3), stored.some((event) => event.redacted)]).toMatchObject([records, false])
    })
  )

  it.effect.each([hideDigits, Redaction.text(() => "hidden")])("leaves a log that resumes and replays: %#", (redact) =>
    Effect.gen(function* () {
      const { model, run, runAnew, stored } = yield* redacting(redact)
      let runs = 0
      const parameters = { type: "object", properties: { line1: { type: "string", maxLength: 80 } } }
      const tools = [
        Tool.make("look_v2", {
          description: "Version 2",
          repeatable: true,
          handler: () => Effect.suspend(() => (++runs === 1 ? Effect.never : Effect.succeed(7)))
        }),
        Tool.fromSpec({ name: "ship", description: "", parameters }, () => Effect.succeed(1))
      ]
      const first = yield* run(Session.start({ id: "a", tools, activeTools: ["look_v2"], instructions: "Line 1" }))
      yield* first.sendText("Order 66")
      yield* Effect.andThen((yield* model).emit(request("look_v2", {}, "call-1")), settle)
      const session = yield* runAnew(Session.resume("a", { tools }))
      yield* Effect.andThen(settle, session.close())

      const events = yield* stored()
      expect(events[0].tools[1].parameters).toEqual({ type: "object", properties: { line1: { type: "string" } } })
      const calls = [{ callId: "call-1", name: "look_v2", status: "completed" }]
      expect(reportOf(events)).toMatchObject({ provider: "fake", end: { reason: "closed" }, calls })
      const options = { ...(yield* RecordedTools.make(events, { pace: "instant" })), pace: "instant" }
      expect(yield* advanceUntilDone(run(Replay.run(events, options)))).toMatchObject({ calls, errors: [] })
    })
  )

  it.effect("finds a secret after a line break in quoted JSON", () =>
    Effect.gen(function* () {
      const hideWords = Redaction.text((text) => text.replace(/\b\d{16}\b/g, "[card]"))
      const quoted = [`Card:\n${card}`, "No\ncard"].map((text) => JSON.stringify(text))
      const [, { call }] = yield* storedOf(hideWords, request("pay", { quoted }))
      expect(call.arguments.quoted).toEqual(['"Card: [card]"', quoted[1]])
    })
  )

  it.effect("lets a resume give the real instructions again, without undoing a handoff", () =>
    Effect.gen(function* () {
      const { model, run, runAnew } = yield* redacting(hideCards)
      const instructions = `The card is ${card}`
      const resume = Effect.tap(runAnew(Session.resume("a", { instructions })), (session) => session.ready)
      yield* run(Session.start({ id: "a", instructions }))
      const session = yield* resume
      expect((yield* model).options.instructions).toBe(instructions)
      yield* Effect.andThen(session.handOff({ instructions: "Take the payment" }), session.flush)
      yield* resume
      expect((yield* model).options.instructions).toBe("Take the payment")
    })
  )

  it.effect("covers notes", () =>
    Effect.gen(function* () {
      const { store } = yield* redacting(hideCards)
      yield* store.create("a")
      const note = { name: "crm", version: 1, attempts: 1 }
      yield* store.notes.write("a", { ...note, value: { [card]: [Number(card)] }, error: `No ${card}` })
      expect(yield* store.notes.read("a")).toEqual([{ ...note, value: { "[card]": ["[card]"] }, error: "No [card]" }])
    })
  )
})

describe("a cut", () => {
  const spaced = "4929 1234 5678 1234"
  /** Text that is all secrets, so that one lies across any cut at some of the offsets. */
  const secrets = (offset) => `${"n".repeat(offset)} ${`${spaced}; `.repeat(1000)}`

  it.effect.each([0, 7, 14])("leaves no part of a secret in the store: offset %i", (offset) =>
    Effect.gen(function* () {
      const { model, run, stored } = yield* redacting(hideCards)
      const text = secrets(offset)
      const tools = ["fails", "denied"].map((name) =>
        Tool.make(name, { description: "", handler: () => Effect.fail(text) })
      )
      const policy = ({ name }) => Effect.succeed(name === "denied" ? Policy.deny(text) : Policy.allow)
      const session = yield* run(Session.start({ id: "a", tools, policy }))
      yield* Guardrail.attach(session, { name: "g", check: () => Effect.succeed(Guardrail.steer(text)) })
      yield* session.sendText("Hello")
      yield* (yield* model).emit(request("fails", { text }), request("denied"), request("fails", text, "other"))
      yield* Effect.andThen(pass(1000), session.close(text))

      const events = yield* stored()
      expect(events.map(({ type }) => type)).toEqual(
        expect.arrayContaining(["tool.failed", "tool.denied", "guardrail.tripped", "context.appended"])
      )
      expect(JSON.stringify(events)).not.toMatch(/[; ] 49|4929 |1234 /)
      expect(events.at(-1).reason).toMatch(/\[card\];.* \[…\]$/)
      const notes = events.filter(({ type }) => type === "context.appended").map((event) => JSON.parse(event.text))
      expect(notes.some((note) => note.argumentsTruncated)).toBe(true)
    })
  )

  it.effect("at the start of an excerpt, or in a long key, leaves none either", () =>
    Effect.gen(function* () {
      const args = { start: `[…] 5678 1234 ${"and so ".repeat(10)}on`, end: `Bad key ey${"J".repeat(200)} […]` }
      const [, { call }] = yield* storedOf(hideCards, request("pay", args))
      expect(call.arguments).toEqual({ start: "[…]  and so and so on", end: "Bad key  […]" })
    })
  )
})

describe("a number in pieces", () => {
  const sentence = "My card is 4929 1234 5678 1234, thanks."

  it.effect("is caught wherever the fragments are split, with the other side speaking between them", () =>
    Effect.gen(function* () {
      for (let size = 1; size <= sentence.length; size++) {
        const pieces = sentence.match(new RegExp(`.{1,${size}}`, "g"))
        const events = yield* storedOf(
          hideCards,
          ...pieces.flatMap((text) => [fragment(text), fragment("Mm", "assistant")])
        )
        expect(textsIn(events.filter(({ role }) => role === "user")).join("")).toBe("My card is [card], thanks.")
      }
    })
  )

  it.effect.each([0, 5000])("is caught in keys that are %i ms apart, also by a wrapped redaction", (gapMs) =>
    Effect.gen(function* () {
      for (const redact of [hideCards, (event) => hideCards(event)]) {
        const events = yield* storedOf(redact, ...keys(`${card}#`, gapMs))
        expect([keysIn(events).join(""), releasedIn(events)]).toEqual(["[card]#", []])
      }
    })
  )

  it.effect("is caught when the call ends on it, and when it is spelled out", () =>
    Effect.gen(function* () {
      expect(releasedIn(yield* storedOf(hideCards, ...keys(card)))).toEqual([{ sequence: 17, text: "[card]" }])
      const hidePin = Redaction.text((text) => text.replace("four nine two", "[pin]"))
      const events = yield* storedOf(hidePin, ...["It is four", " nine", " two", " okay"].map((text) => fragment(text)))
      expect(textsIn(events).join("")).toBe("It is [pin] okay")
    })
  )

  it.effect("that is harmless is stored later, with the place that it belongs to", () =>
    Effect.gen(function* () {
      const events = yield* storedOf(
        hideCards,
        fragment("Table for 4"),
        5000,
        fragment("At 8"),
        fragment(" please"),
        key("1")
      )
      expect(textsIn(events)).toEqual(["Table for ", "At ", "8 please", ""])
      expect(releasedIn(events)).toEqual([
        { sequence: 2, text: "4" },
        { sequence: 5, text: "1" }
      ])
    })
  )

  it.effect("that is harmless is back in its place in a report", () =>
    Effect.gen(function* () {
      const events = yield* storedOf(hideCards, fragment("Table for 4"), 5000, fragment("At 8."))
      expect(reportOf(events).messages.map(({ text }) => text)).toEqual(["Table for 4", "At 8."])
    })
  )

  it.effect("is not held for a redaction that hides single digits, or none", () =>
    Effect.gen(function* () {
      expect(keysIn(yield* storedOf(hideDigits, ...keys("42*")))).toEqual(["#", "#", "*"])
      expect(keysIn(yield* storedOf((event) => event, ...keys("42*")))).toEqual(["4", "2", "*"])
    })
  )

  it.effect("comes out the same when a batch is sent again", () =>
    Effect.gen(function* () {
      let tries = 0
      const flaky = (writer) => ({
        ...writer,
        append: (batch) => Effect.suspend(() => (tries++ % 2 === 0 ? Effect.fail(diskFull) : writer.append(batch)))
      })
      const { store, stored } = yield* redacting(hideCards, (plain) => ({
        ...plain,
        create: (id) => Effect.map(plain.create(id), flaky)
      }))
      const records = log(started, ...keys(`1234567#${card}#`))
      const writer = yield* store.create(records[0].sessionId)
      for (const record of records) {
        yield* Effect.andThen(Effect.flip(writer.append([record])), writer.append([structuredClone(record)]))
      }
      expect(keysIn(yield* stored(records[0].sessionId)).join("")).toBe("1234567#[card]#")
    })
  )
})

describe("readers of a live call", () => {
  it.effect("get the real text after it has left their window", () =>
    Effect.gen(function* () {
      const { model, run, stored } = yield* redacting(hideCards)
      const session = yield* run(Session.start({ id: "a", limits: { maxReplayEvents: 8 } }))
      yield* session.sendText(`It is ${card}`)
      yield* session.record(key("4"))
      yield* (yield* model).emit({ type: "transcript.delta", role: "user", delta: "It" })
      const early = yield* logged(session, "message|key|transcript")
      yield* Effect.replicateEffect(session.sendAudio(silence(20)), 20)
      expect(yield* logged(session, "message|key|transcript")).toEqual(early)
      expect([textsIn(early), textsIn(yield* stored())]).toEqual([
        [`It is ${card}`, "4"],
        ["It is [card]", ""]
      ])
    })
  )

  it.effect("are refused a record that the session no longer has, instead of getting other text", () =>
    Effect.gen(function* () {
      const { run } = yield* redacting((event) => (event.type === "context.appended" ? { ...event, text: "" } : event))
      const session = yield* run(Session.start({ id: "a" }))
      const context = { kind: "background", text: "x".repeat(1024 * 1024) }
      yield* Effect.replicateEffect(Effect.andThen(session.appendContext(context), session.flush), 33)
      expect(yield* reasonOf(session.history())).toBe("EventReplayUnavailable")
      const afterSequence = (yield* session.stats).stored - 20
      const recent = yield* Stream.runCollect(Stream.take(session.events({ afterSequence }), 20))
      expect(recent.some((event) => event.redacted)).toBe(false)
    })
  )
})

describe("a copy", () => {
  const metadata = { customer: "c-42", card, shadowOf: "older" }
  const pressed = [1000, key("4"), 1500, key("2"), 2000, key("#"), 4000, key("7")]

  it.effect.each([
    ["shadowOf", (events, options) => Shadow.run(events, { ...options, timeout: 5000 })],
    ["replayOf", Replay.run]
  ])("with %s has its original's metadata, and its keys at their times", ([origin, rerun]) =>
    Effect.gen(function* () {
      const plain = log({ ...started, metadata }, ...pressed, ended)
      const redacted = yield* storedOf(hideCards, ...pressed)
      for (const events of [plain, [plain[0], ...redacted.slice(1)]]) {
        const { run, stored } = yield* redacting(hideCards)
        const seen = []
        const observe = (session) =>
          Stream.runForEach(session.events({ audio: false }), (event) => Effect.sync(() => seen.push(event)))
        const running = yield* Effect.forkChild(run(rerun(events, { id: "a", observe, metadata: { by: "qa" } })))
        yield* Effect.andThen(Effect.replicateEffect(pass(100), 55), Fiber.join(running))

        const presses = seen.filter(({ type }) => type === "key.pressed")
        expect(keysIn(presses)).toEqual(["4", "2", "#", "7"])
        expect(presses.map(({ sessionTimeMs }) => Math.round(sessionTimeMs / 100))).toEqual([10, 15, 20, 40])
        const expected = {
          customer: "c-42",
          card: "[card]",
          "~redacted": { changed: ["card"] },
          by: "qa",
          [origin]: plain[0].sessionId
        }
        expect((yield* stored())[0].metadata).toEqual(expected)
      }
    })
  )

  it.effect("goes on naming its original when all digits are hidden", () =>
    Effect.gen(function* () {
      const [, { metadata: kept }] = yield* storedOf(hideDigits, {
        ...started,
        metadata: { replayOf: "call-1", n: "1" }
      })
      expect(kept).toEqual({ replayOf: "call-1", n: "#", "~redacted": { changed: ["n"] } })
    })
  )
})
