import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { TwilioCarrier } from "effect-duplex/phone"
import { FetchHttpClient } from "effect/http"
import twilio from "twilio"
import { reasonOf } from "../support/harness.ts"
import { phoneServer } from "../support/phoneServer.ts"
import { dial, eventually } from "../support/server.ts"
import { account, mockTwilio, post } from "./mockTwilio.ts"

const { VoiceResponse } = twilio.twiml
const settings = { ...account, authToken: Redacted.make(account.authToken), from: "+15550100" }
const numbers = {
  "+15550101": "busy",
  "+15550102": "no-answer",
  "+15550103": "failed",
  "+15550104": "machine_end_beep",
  "+15550105": "hangs up"
}
const markup = `</Say><Dial>+1900</Dial> "quoted" & 'so' é`

const setUp = Effect.fnUntraced(function* (mock, more, phone) {
  const carrier = yield* mockTwilio({ numbers, ...mock })
  const server = yield* phoneServer(
    (publicUrl) => TwilioCarrier.layer({ ...settings, publicUrl, url: carrier.api.url, ...more }),
    phone
  )
  const answer = Effect.fnUntraced(function* (query = "", from) {
    return { call: yield* carrier.ring(server.url + query, from), line: yield* server.line() }
  })
  return { ...carrier, server, answer }
})

/** The official package's account of a request's TwiML. `write` adds what comes before the streams. */
const official = (xml, server, parameters, write) => {
  const response = new VoiceResponse()
  write?.(response)
  for (let index = 0; index < xml.split("<Connect>").length - 1; index++) {
    if (index % 5 === 3) response.say("One moment, please.")
    else if (index > 1) response.pause({ length: 1 })
    const stream = response.connect().stream({ url: server.socketUrl })
    const token = /"duplex-token" value="([\w-]{43})"/.exec(xml)[1]
    const { from = "+15550123", ...own } = parameters
    const all = {
      ...own,
      "duplex-token": token,
      "duplex-from": from,
      "duplex-to": "+15550100",
      "duplex-direction": "inbound"
    }
    for (const [name, value] of Object.entries(all)) stream.parameter({ name, value })
  }
  if (write) response.redirect(`${server.url}?duplex-again=`)
  else response.say("Sorry, we cannot take your call now. Please try again later.")
  if (!write) response.hangup()
  return response.toString()
}

it.live("a call is answered with the TwiML that the official package makes, in which a caller's text stays text", () =>
  Effect.gen(function* () {
    const { answer, server } = yield* setUp()
    const { call, line } = yield* answer(`?desk=${encodeURIComponent(markup.replaceAll("'", ""))}`, markup)
    const desk = markup.replaceAll("'", "")
    expect(call.twiml[0]).toBe(official(call.twiml[0], server, { desk, from: markup }))
    expect(line.call).toMatchObject({ carrier: "twilio", carrierCallId: "CA1", from: markup, parameters: { desk } })
    yield* Effect.andThen(server.model().speak("a", 200), line.session.hangUp())
    yield* eventually(() => call.status === "completed")
    expect([call.frames[0], call.said, server.errors]).toMatchObject([{ event: "media", streamSid: "MZ1" }, [], []])
  })
)

it.live("our requests are those of the official package", () =>
  Effect.gen(function* () {
    const { answer, api, server } = yield* setUp({ callbacks: false })
    const { call, line } = yield* answer()
    yield* line.sendKeys("1w#")
    yield* line.transfer("+15550101", { summary: "Hello", timeout: "7 seconds" })
    yield* server.phone.dial("+15550102", { parameters: { a: "b c" }, message: "Hi", timeout: "9 seconds" })
    yield* Effect.andThen(
      line.session.close(),
      eventually(() => call.status === "completed")
    )
    const shapeOf = ({ authorization, body, method, path, query }) =>
      JSON.stringify([
        method,
        path,
        authorization,
        ...[query, body].map((fields) =>
          Array.from(new URLSearchParams(fields), (pair) => JSON.stringify(pair)).toSorted()
        )
      ])
    const url = api.requests.map(({ body }) => new URLSearchParams(body).get("Url")).find(Boolean)
    const ours = new Set(api.requests.splice(0).map(shapeOf))

    const client = twilio(account.accountSid, account.authToken)
    client.api.baseUrl = api.url
    api.answer = () => [200, { calls: [], next_page_uri: null }]
    const [, keys, transfer] = call.twiml
    const [reference] = /twilio-CA1\.\d+/.exec(transfer)
    const number = {
      url: `${server.url}?duplex-summary=${reference}`,
      statusCallback: `${server.url}?duplex-status=${reference}`,
      statusCallbackEvent: ["answered", "completed"]
    }
    yield* Effect.promise(async () => {
      await client.calls("CA1").update({ twiml: official(keys, server, {}, (each) => each.play({ digits: "1w#" })) })
      await client.calls("CA1").update({
        twiml: official(transfer, server, {}, (each) => each.dial({ timeout: 7 }).number(number, "+15550101"))
      })
      await client.calls.list({ parentCallSid: "CA1", pageSize: 1 })
      await client.calls.create({
        to: "+15550102",
        from: "+15550100",
        url,
        timeout: 9,
        machineDetection: "DetectMessageEnd",
        statusCallback: `${server.url}?duplex-status=`,
        statusCallbackEvent: ["answered", "completed"]
      })
      await Promise.all([client.calls("CA1").fetch(), client.calls("CA3").fetch()])
      await client.calls("CA1").update({ status: "completed" })
    })
    expect(ours).toEqual(new Set(api.requests.map(shapeOf)))
  })
)

it.live("every webhook and socket must be signed, and a stream must have its own call's token", () =>
  Effect.gen(function* () {
    const { answer, server } = yield* setUp()
    const { call, line } = yield* answer()
    for (const query of ["", "?duplex-status=", "?duplex-summary=twilio-CA1.1", "?duplex-again="]) {
      const other = twilio.getExpectedTwilioSignature(account.authToken, server.url + query, { CallSid: "CA2" })
      for (const signature of ["", other]) {
        expect((yield* Effect.promise(() => post(server.url + query, { CallSid: "CA1" }, signature))).status).toBe(403)
      }
    }
    expect(yield* Effect.flip(dial(server.socketUrl))).toBe(403)

    const headers = { "x-twilio-signature": twilio.getExpectedTwilioSignature(account.authToken, server.socketUrl, {}) }
    const another = yield* Effect.promise(async () => (await post(server.url, { CallSid: "CA9" })).text())
    const customParameters = { "duplex-token": /"duplex-token" value="(.*?)"/.exec(another)[1] }
    const thief = yield* dial(server.socketUrl, { headers })
    thief.send({ event: "start", start: { streamSid: "MZ9", callSid: "CA1", customParameters } })
    yield* thief.until("hung up")
    expect([call.socket.readyState, (yield* server.log(line.session.id, "phone")).length]).toEqual([1, 1])
  })
)

it.live.each([true, false])("transfers and dials have their outcomes (callbacks reach this node: %s)", (callbacks) =>
  Effect.gen(function* () {
    const { answer, calls, server } = yield* setUp({ callbacks })
    const { call, line } = yield* answer()
    const outcomes = []
    for (const to of ["+15550101", "+15550102", "+15550105"]) {
      outcomes.push((yield* line.transfer(to, { summary: markup })).outcome)
    }
    outcomes.push((yield* line.transfer("sip:desk@example.com")).outcome)
    expect(outcomes).toEqual(["busy", "no_answer", "no_answer", "answered"])
    expect([calls[3].said, (yield* line.session.awaitEnd).reason, call.status]).toEqual([
      [markup],
      "transferred",
      "in-progress"
    ])
    calls[4].hangUp()
    yield* eventually(() => call.status === "completed")

    const dials = ["+15550101", "+15550103", "+15550104", "+15550109"].map((to) =>
      server.phone.dial(to, { detectMachine: true })
    )
    const results = yield* Effect.all(dials, { concurrency: 4 })
    expect([results.map(({ outcome }) => outcome), call.said, server.errors]).toEqual([
      ["busy", "failed", "machine", "answered"],
      [],
      []
    ])
  })
)

it.live("a call with the most parameters still fits in a request, and goes on at the next process", () =>
  Effect.gen(function* () {
    const { answer, hangUp, server } = yield* setUp()
    const parameters = Object.fromEntries(Array.from({ length: 16 }, (_, index) => [`p${index}`, '"'.repeat(19)]))
    const { call, line } = yield* answer(`?${new URLSearchParams(parameters).toString()}`)
    yield* line.sendKeys("1")
    yield* server.restart
    const next = yield* server.line(2)
    yield* eventually(Effect.map(server.log("twilio-CA1", "phone.connected"), ({ length }) => length === 3))
    call.socket.send(JSON.stringify({ event: "dtmf", dtmf: { digit: "#" } }))
    yield* eventually(() => server.model().commands.some(({ type }) => type === "message"))
    hangUp(call)
    expect([next.call, (yield* next.session.awaitEnd).reason]).toEqual([line.call, "caller_hung_up"])
  })
)

it.live("a dial's parameters and message reach its call, and are in no URL", () =>
  Effect.gen(function* () {
    const { api, calls, server } = yield* setUp()
    const [parameters, message] = [{ patient: "Lovelace" }, `Biopsy ${"語".repeat(393)}`]
    yield* server.phone.dial("+15550109", { parameters, message })
    const line = yield* server.line()
    yield* line.sendKeys("1")
    yield* server.phone.dial("+15550104", { parameters, message })
    yield* eventually(() => JSON.stringify(server.model().commands).includes(message))
    const urls = [
      ...api.requests.flatMap(({ body }) => new URLSearchParams(body).getAll("Url")),
      /<Redirect>(.*?)</.exec(calls[0].twiml[1])[1].replaceAll("&amp;", "&")
    ]
    expect([line.call.parameters, urls.length, urls.filter((url) => /Lovelace|Biopsy/.test(url))]).toEqual([
      parameters,
      3,
      []
    ])
    const again = yield* Effect.promise(async () => (await post(urls[2], { CallSid: "CA1" })).text())
    const forged = yield* Effect.promise(() => post(`${server.url}?duplex-sealed=AAAA`, { CallSid: "CA1" }))
    expect([again.includes('value="Lovelace"'), forged.status]).toEqual([true, 400])
  })
)

it.live.each([
  ["cannot start", { agent: () => Effect.fail("no such tenant") }],
  ["reaches a limit", { agent: { limits: { maxDuration: 100 } } }]
])("Twilio says sorry, once, for a call that %s", ([, phone]) =>
  Effect.gen(function* () {
    const { ring, server } = yield* setUp({}, {}, phone)
    const call = yield* ring(server.url)
    yield* eventually(() => call.status === "completed")
    expect(call.said).toEqual([expect.stringContaining("Sorry")])
  })
)

it.live("a draining node sends new calls to the fallback URL", () =>
  Effect.gen(function* () {
    const { server } = yield* setUp()
    yield* server.harness.drain(0)
    const statusOf = (query) => Effect.promise(async () => (await post(server.url + query, { CallSid: "CA1" })).status)
    expect(yield* Effect.forEach(["", "?duplex-again=", "?duplex-again=&a-b=c"], statusOf)).toEqual([503, 200, 400])
  })
)

it.live(
  "Twilio's error, nonsense or silence is a typed error with no secret, and the caller stays with the agent",
  () =>
    Effect.gen(function* () {
      const { answer, api, server } = yield* setUp({}, { timeout: "300 millis" })
      const { call, line } = yield* answer()
      api.answer = ({ authorization, body }) => [401, { message: `${authorization} ${account.authToken} ${body}` }]
      const errors = yield* Effect.forEach(
        [server.phone.dial("+15550109"), line.transfer("+15550109"), line.sendKeys("8675")],
        Effect.flip
      )
      expect(errors.map(({ reason, status }) => `${reason._tag} ${status}`)).toEqual(Array(3).fill("Refused 401"))
      expect(errors[0].message).toContain("Basic <redacted> <redacted> To=<number>&From=<number>")
      expect(errors[2].message).toBe("Twilio answered with HTTP 401")
      api.answer = () => [200, "<html>"]
      expect(yield* reasonOf(server.phone.dial("+15550109"))).toBe("OutcomeUnknown")
      api.answer = () => undefined
      api.requests.length = 0
      expect(yield* Effect.forEach([server.phone.dial("+15550109"), line.transfer("+15550109")], reasonOf)).toEqual([
        "Timeout",
        "Timeout"
      ])
      expect([api.requests.length, call.socket.readyState]).toEqual([2, 1])
    })
)

it.effect.each([
  { accountSid: "SK1/.." },
  { authToken: Redacted.make("a b") },
  { publicUrl: "voice.example.com" },
  { from: "me" }
])("a setting that cannot work is refused as the layer is built: %j", (change) =>
  Effect.gen(function* () {
    const layer = TwilioCarrier.layer({ ...settings, publicUrl: "https://voice.example.com/phone", ...change })
    expect(yield* reasonOf(Layer.build(Layer.provide(layer, FetchHttpClient.layer)))).toMatch(/^Invalid/)
  })
)
