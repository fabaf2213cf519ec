import { createHmac } from "node:crypto"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Redacted } from "effect"
import { G711, Pcm } from "effect-duplex/audio"
import { Twilio } from "effect-duplex/bridge"
import { Simulator, tone } from "effect-duplex/testkit"
import { bridged } from "../support/bridge.ts"
import { logged, pass } from "../support/harness.ts"
import { base64 } from "../support/realtime.ts"
import { reportOf } from "../support/recordings.ts"
import { wireAlone } from "./twilioWire.ts"

const mediaFormat = { encoding: "audio/x-mulaw", sampleRate: 8000, channels: 1 }
const start = { event: "start", start: { streamSid: "MZ1", callSid: "CA1", mediaFormat } }
const media = (pcm) => ({ event: "media", media: { track: "inbound", payload: base64(G711.encode("mulaw", pcm)) } })

/** Twilio's side: it plays what it is sent 300 ms late, returns each mark when reached, and all of them on a clear. */
const phone = (client) => {
  const queue = []
  const line = { playedMs: 0, clears: 0, heard: [] }
  let read = 0
  let dueMs = -300
  const tick = Effect.fnUntraced(function* (pcm) {
    const marks = []
    for (const frame of client.frames.slice(read)) {
      if (frame.event !== "clear") queue.push(frame)
      else {
        line.clears++
        marks.push(...queue.splice(0).filter((each) => each.event === "mark"))
      }
    }
    read = client.frames.length
    dueMs = queue.length === 0 ? -300 : dueMs + 20
    while (queue.length > 0) {
      const bytes = Buffer.from(queue[0].media?.payload ?? "", "base64")
      if (bytes.length / 8 > dueMs) break
      dueMs -= bytes.length / 8
      line.playedMs += bytes.length / 8
      line.heard.push(G711.decode("mulaw", bytes))
      marks.push(...queue.splice(0, 1).filter((each) => each.event === "mark"))
    }
    yield* Effect.andThen(client.send(...marks, media(pcm)), pass(20))
  })
  const repeat = (pcm) => (ms) => Effect.replicateEffect(tick(pcm), ms / 20)
  return { line, talk: repeat(tone(20, { sampleRate: 8000, hertz: 250 })), listen: repeat(new Uint8Array(320)) }
}

it.effect("a phone call has a barge-in and a key press, and cleared audio never counts as heard", () =>
  Effect.gen(function* () {
    const scenario = { turns: [{ steps: [{ say: "A long answer", durationMs: 6000 }] }, { steps: [] }] }
    const { errors, open, services, sessions } = yield* bridged(
      {},
      { provider: Simulator.layerProvider({ scenario }) },
      wireAlone
    )
    const client = yield* open({ event: "connected" })
    yield* client.send(start)
    const { line, listen, talk } = phone(client)
    yield* Effect.all([talk(400), listen(2500), talk(400), listen(200)])
    yield* client.send({ event: "dtmf", dtmf: { digit: "5" } }, { event: "stop" })

    const report = reportOf(yield* sessions[0].history())
    const [cut] = (yield* Context.get(services, Simulator).received).filter((frame) => frame.type.endsWith("truncate"))
    expect(line).toMatchObject({ clears: 1 })
    expect(line.playedMs).toBeGreaterThan(1000)
    expect(Pcm.rms(Buffer.concat(line.heard))).toBeCloseTo(Pcm.rms(tone(100)), 1)
    for (const heardMs of [cut.audio_end_ms, report.audio.heardMs]) {
      expect(Math.abs(line.playedMs - heardMs)).toBeLessThan(10)
    }
    expect([report.end, errors]).toEqual([{ reason: "client_stopped", by: "client" }, []])
    expect(yield* logged(sessions[0], "key")).toMatchObject([{ key: "5" }])
    const shapes = new Set(client.frames.map((frame) => `${frame.streamSid} ${Object.keys(frame).join()}`))
    expect([...shapes]).toEqual(["MZ1 event,streamSid,media", "MZ1 event,streamSid,mark", "MZ1 event,streamSid"])
  })
)

it.effect("a mark stands for those before it, and one that was never sent or comes again counts for nothing", () =>
  Effect.gen(function* () {
    const { fake, open, sessions } = yield* bridged({}, {}, wireAlone)
    const client = yield* open(start)
    const model = yield* fake.latest
    yield* Effect.replicateEffect(model.speak("a", 1000), 4)
    yield* pass(4000)
    const marks = client.frames.filter(({ event }) => event === "mark")
    const named = (name) => ({ event: "mark", mark: { name } })
    yield* Effect.andThen(client.send(named("99"), named("x"), marks[29], marks[0], marks[29]), pass(2000))
    yield* sessions[0].close()
    expect(reportOf(yield* sessions[0].history()).audio).toMatchObject({ outputMs: 4000, heardMs: 3000 })
  })
)

it.effect("a bad frame is reported to the host alone, and another audio format is refused", () =>
  Effect.gen(function* () {
    const { errors, open } = yield* bridged({}, {}, wireAlone)
    const client = yield* open(start)
    yield* client.send("{", { event: "media" }, { event: "from the future" })
    expect([errors.length, client.frames, client.closedWith]).toEqual([2, [], undefined])
    const wide = yield* open({
      ...start,
      start: { ...start.start, mediaFormat: { ...mediaFormat, sampleRate: 16_000 } }
    })
    expect(wide.closedWith[1]).toBe("unsupported_format")
  })
)

it.effect("a signature covers the URL and the form, in any order", () =>
  Effect.gen(function* () {
    const url = "https://voice.example/twilio"
    const sign = (text) => createHmac("sha1", "token").update(text).digest("base64")
    const check = (signature) =>
      Twilio.isSigned({
        authToken: Redacted.make("token"),
        url,
        signature,
        parameters: new URLSearchParams("To=2&CallSid=1&Call=é")
      })
    const signatures = [
      sign(`${url}CalléCallSid1To2`),
      sign("https://voice.example:443/twilioCalléCallSid1To2"),
      sign(url),
      "%",
      undefined
    ]
    expect(yield* Effect.forEach(signatures, check)).toEqual([true, true, false, false, false])
  })
)

it.effect("a notice is heard whole on a phone while the caller talks, and finishes when Twilio has played it", () =>
  Effect.gen(function* () {
    const told = []
    const notice = { data: tone(2000), sampleRate: 24_000 }
    const onStarted = (session) =>
      Effect.map(session.play(notice, { interruptible: false }), (heard) => told.push(heard))
    const scenario = { turns: [{ steps: [{ say: "Yes?", durationMs: 1000 }] }] }
    const { errors, open } = yield* bridged(
      { onStarted },
      { provider: Simulator.layerProvider({ scenario }) },
      wireAlone
    )
    const client = yield* Effect.tap(open({ event: "connected" }), (each) => each.send(start))
    const { line, listen, talk } = phone(client)
    yield* Effect.all([listen(400), talk(1000), listen(700)])
    expect(told).toEqual([])
    yield* listen(400)
    expect(told).toEqual([{ heardMs: 2000, whole: true }])
    yield* listen(4000)
    expect([line.clears, Math.round(line.playedMs / 100), errors]).toEqual([0, 30, []])
  })
)
