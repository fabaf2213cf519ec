import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Visibility } from "effect-duplex/bridge"
import { folderWith } from "../support/files.ts"
import { mediaProcesses } from "../support/mediaProcesses.ts"
import { eventually, http, serve } from "../support/server.ts"
import { bundle, client, raw, site, visit } from "./support/rig.ts"

const typed = () => seen.events.filter(({ type }) => type === "message.input").map(({ text }) => text)

describe.each(["websocket", "webrtc"])("in Chromium, over %s", (transport) => {
  it.live("both sides are heard, and a barge-in is cut at what the speaker played", () =>
    Effect.gen(function* () {
      const { interrupt, logged, pitch, sessions, speak, url } = yield* site(client)
      const { begin, problems, run, status, until } = yield* visit(url)
      expect(yield* begin({ transport, microphone: raw })).toMatchObject({ transport })
      const { hertz, sampleRate } = yield* pitch
      expect([Math.abs(hertz - 1000) < 60, sampleRate]).toEqual([true, 24_000])

      yield* Effect.all([speak(20), until("seen.soundMs > 1500"), interrupt, Effect.sleep(800)])
      const [[{ heardThroughSample }], soundMs] = [yield* logged("audio.interrupted"), yield* run("seen.soundMs")]
      expect(soundMs).toBeLessThan(2200)
      expect(Math.abs(heardThroughSample / 24 - soundMs)).toBeLessThan(200)

      yield* run("call.stop()")
      const reasons = [(yield* status("closed")).reason, (yield* sessions[0].awaitEnd).reason]
      expect([reasons, problems]).toEqual([["client_stopped", "client_stopped"], []])
    })
  )

  it.live("a long message arrives whole, and one that is refused is handed back while the call goes on", () =>
    Effect.gen(function* () {
      const { logged, url } = yield* site(client, { visibility: Visibility.all, limits: { maxFrameBytes: 900_000 } })
      const { begin, run, status, until } = yield* visit(url)
      yield* begin({ transport })
      const long = "Grüße 🙂 ".repeat(60_000)
      yield* run((texts) => texts.forEach(call.sendText), [long, "x".repeat(900_000), " ", "Last"])
      yield* until(() => seen.events.some(({ text }) => text === "Last"))
      expect(yield* run("seen.unsent")).toEqual([
        ["x".repeat(20), "A message may hold about 900000 bytes"],
        [" ", "A message cannot be blank"]
      ])
      const both = [yield* run(typed), (yield* logged("message.input")).map(({ text }) => text)]
      expect(both.map(([first, ...rest]) => [first === long, ...rest])).toEqual(Array(2).fill([true, "Last"]))

      yield* Effect.all([run("call.stop(); call.sendText('Too late')"), status("closed")])
      expect([yield* run("seen.unsent.slice(2)"), yield* run("seen.states.length")]).toEqual([
        [["Too late", "The call has ended"]],
        4
      ])
    })
  )

  it.live("a microphone that goes away is reported, and another can take its place", () =>
    Effect.gen(function* () {
      const { logged, url } = yield* site(client)
      const { begin, run, status, until } = yield* visit(url)
      yield* begin({ transport })
      // What a browser does when the device is pulled out.
      yield* run("seen.tracks[0].stop(); seen.tracks[0].dispatchEvent(new Event('ended'))")
      expect([(yield* status("live")).microphone, yield* run("seen.errors")]).toEqual([
        "lost",
        [expect.stringMatching(/unplugged or blocked/)]
      ])
      expect([yield* run("call.setMicrophone('none')"), yield* run("seen.errors[1]")]).toEqual([
        false,
        "That microphone is not there. Choose another."
      ])

      const [first, , other] = yield* run("VoiceClient.microphones()")
      const use = ({ id }) => run((deviceId) => call.setMicrophone(deviceId), id)
      yield* Effect.all([run("call.mute(true)"), use(first), use(other)])
      expect(yield* run("seen.tracks.map((track) => [track.label, track.readyState, track.enabled]).slice(1)")).toEqual(
        [
          [first.label, "ended", false],
          [other.label, "live", false]
        ]
      )
      expect((yield* status("live")).microphone).toBeUndefined()
      yield* Effect.sleep(500)
      const before = (yield* logged("audio.input")).length
      yield* Effect.all([run("call.mute(false)"), until("call.levels().input > 0.01")])
      const isLoud = ({ chunk }) =>
        new Int16Array(new Uint8Array(Buffer.from(chunk.data, "base64")).buffer).some((sample) => sample > 300)
      yield* eventually(Effect.map(logged("audio.input"), (events) => events.slice(before).some(isLoud)))
    })
  )

  it.live("a frozen server is noticed, nothing typed is lost or doubled, and stop does not wait for it", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "s.json": { turns: [] } })
      const { child, url } = yield* serve(["--webrtc", "--scenario", "s.json"], { cwd })
      const { begin, problems, run, status, until } = yield* visit(url, bundle(client))
      const { sessionId } = yield* begin({ transport })
      child.kill("SIGSTOP")
      yield* Effect.all([run("call.sendText('Unnoticed')"), status("reconnecting"), run("call.sendText('Noticed')")])
      child.kill("SIGCONT")
      expect(yield* status("live")).toMatchObject({ sessionId, transport })
      yield* until(() => seen.events.some(({ text }) => text === "Noticed"))
      const { events } = (yield* http(`${url}api/calls/${sessionId}/events?filter=message.input`)).json()
      expect([yield* run(typed), events.map(({ text }) => text)]).toEqual(Array(2).fill(["Unnoticed", "Noticed"]))

      child.kill("SIGSTOP")
      expect(yield* run("call.sendText('Never'); call.stop(); seen.tracks[0].readyState")).toBe("ended")
      // The browser's own timers keep their order, however busy the machine is.
      const state = yield* run("new Promise((resolve) => setTimeout(() => resolve(call.state()), 2000))")
      expect([state, yield* run("seen.unsent"), problems]).toEqual([
        { status: "closed", reason: "client_stopped", message: undefined },
        [["Never", "The call ended before the message was sent"]],
        []
      ])
    })
  )
})

it.live("a page whose callbacks throw or send again still gets to the end, and its choice of microphone holds", () =>
  Effect.gen(function* () {
    const { problems, run, status } = yield* visit((yield* site(client, { webRtc: false })).url)
    yield* run(() => {
      const onUnsent = (text) => {
        seen.unsent.push(text)
        call.sendText(text)
        throw new Error("Oops")
      }
      const started = window.begin({ onUnsent })
      for (const text of ["One", "Two"]) started.sendText(text)
      started.stop()
    })
    expect([(yield* status("closed")).reason, yield* run("seen.unsent"), problems]).toEqual([
      "client_stopped",
      ["One", "Two"],
      ["Oops", "Oops"]
    ])
    const choices = "Promise.all([begin().setMicrophone({ echoCancellation: false }), call.setMicrophone('none')])"
    expect([yield* run(choices), (yield* status("live")).microphone]).toEqual([[true, false], undefined])
    expect(yield* run("seen.tracks.map((track) => track.readyState)")).toEqual(["ended", "live"])
  })
)

it.live("a microphone at another rate than the context's is resampled, as older Firefox needs", () =>
  Effect.gen(function* () {
    const { pitch, url } = yield* site(client)
    const { begin, run } = yield* visit(url, () => {
      const join = Reflect.get(AudioContext.prototype, "createMediaStreamSource")
      AudioContext.prototype.createMediaStreamSource = function (stream) {
        if (this.sampleRate === 24_000) throw new DOMException("Different sample rates", "NotSupportedError")
        window.joinedAt = this.sampleRate
        return join.call(this, stream)
      }
    })
    yield* begin({ microphone: raw })
    expect([Math.abs((yield* pitch).hertz - 1000) < 60, (yield* run("joinedAt")) > 24_000]).toEqual([true, true])
  })
)

describe("WebRTC", () => {
  it.live.each([
    ["has none", { webRtc: false }],
    // The answer names a loopback address at which nothing listens.
    ["cannot be reached", { webRtc: { publicAddress: "127.0.0.9" } }]
  ])("falls back to the socket if the server %s", ([, options]) =>
    Effect.gen(function* () {
      const { sessions, url } = yield* site(client, options)
      const { begin, run } = yield* visit(url)
      expect(yield* begin({ transport: "webrtc" })).toMatchObject({ transport: "websocket" })
      expect([sessions.length, yield* run("seen.errors")]).toEqual([1, []])
    })
  )

  it.live("plays the rest of an answer after its media process is killed", () =>
    Effect.gen(function* () {
      const { sessions, speak, url } = yield* site(client)
      const { begin, run, status, until } = yield* visit(url)
      yield* Effect.all([begin({ transport: "webrtc" }), speak(5), until("seen.soundMs > 2000")])
      process.kill(mediaProcesses()[0], "SIGKILL")
      yield* Effect.andThen(status("reconnecting"), status("live"))
      yield* Effect.andThen(sessions[0].hangUp(), status("closed"))
      const soundMs = yield* run("seen.soundMs")
      expect([sessions.length, soundMs > 4500, soundMs < 6800]).toEqual([1, true, true])
    })
  )

  it.live("says why a server that is draining refuses, also to a page of another origin", () =>
    Effect.gen(function* () {
      const page = yield* site(client, { webRtc: false })
      const { harness, url } = yield* site("", { origins: [new URL(page.url).origin] })
      const { begin, run, status } = yield* visit(page.url)
      const options = { transport: "webrtc", url: `${url}voice`, resumable: false }
      expect(yield* begin(options)).toMatchObject({ transport: "webrtc" })
      yield* harness.drain(0)
      expect((yield* status("closed")).reason).toBe("session_suspended")
      yield* run((given) => void window.begin(given), options)
      expect(yield* status("closed")).toMatchObject({
        reason: "at_capacity",
        message: expect.stringMatching(/shutting down/)
      })
    })
  )
})
