import { connect } from "node:net"
import { text } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { tone } from "effect-duplex/testkit"
import twilio from "twilio"
import { loopback } from "../node/loopback.ts"
import { duplex, folderWith } from "../support/files.ts"
import { silence } from "../support/harness.ts"
import { dial, eventually, http, serve } from "../support/server.ts"

const start = { type: "start", provider: "simulator" }
const statusOf = (url, options) => Effect.map(http(url, options), (response) => response.status)
const upgradeOf = (url, options) =>
  Effect.match(dial(url, options), { onSuccess: () => 101, onFailure: (status) => status })

describe.concurrent("duplex serve", { timeout: 120_000 }, () => {
  it.live("holds a call with a bare client, and serves its view, events, sound in ranges, and files", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({
        "s.json": { turns: [{ heard: "Hello", steps: [{ say: "Good day", durationMs: 600 }] }] }
      })
      const { url } = yield* serve(["--scenario", "s.json"], { cwd })
      const client = yield* dial(`${url}voice`)
      for (const frame of [start, tone(400), silence(600)]) client.send(frame)
      const { sessionId } = yield* client.until("started")
      const api = `${url}api/calls/${sessionId}`
      expect((yield* http(api)).json().live).toBe(true)
      expect((yield* http(`${url}metrics`)).text).toMatch(/^duplex_sessions_active 1$/m)
      expect((yield* client.until("transcript", (event) => event.role === "assistant")).text).toBe("Good day")
      expect(Buffer.concat(client.frames.flatMap((frame) => frame.pcm ?? [])).equals(tone(600))).toBe(true)
      expect(yield* statusOf(api, { method: "POST", body: '{"type":"close","reason":"enough"}' })).toBe(204)
      expect(yield* client.until("hung up")).toMatchObject({ code: 1000, reason: "enough" })

      const view = yield* eventually(Effect.map(http(api), (response) => response.json().report.end && response.json()))
      expect(view.lines.map((line) => line.text)).toEqual(["Hello", "Good day"])
      expect((yield* http(`${url}api/calls`)).json()).toMatchObject({
        calls: [{ sessionId, live: false }]
      })
      expect((yield* http(`${api}/events?filter=GOOD DAY`.replace(" ", "+"))).json().matches).toBe(1)
      const whole = (yield* http(`${api}/wav`)).bytes
      for (const from of [0, 96_100]) {
        const part = yield* http(`${api}/audio?ms=${view.lengthMs}`, {
          headers: { range: `bytes=${from}-${from + 19_999}` }
        })
        expect([part.status, part.bytes.subarray(44).equals(whole.subarray(from + 44, from + 20_000))]).toEqual([
          206,
          true
        ])
      }
      expect((yield* http(`${api}/jsonl`)).text.trim().split("\n")).toHaveLength(Number.parseInt(view.version))
      expect([yield* statusOf(`${url}api/calls/missing`), yield* statusOf(api, { method: "POST", body: "{" })]).toEqual(
        [404, 400]
      )

      const other = yield* dial(`${url}voice`)
      other.send({ ...start, provider: "openai-live" })
      expect((yield* other.until("error")).message).toBe("This server has the provider simulator")
    })
  )

  it.live("on SIGTERM tells a client that its call is suspended", () =>
    Effect.gen(function* () {
      const server = yield* serve(["--drain-ms", "0"], { cwd: yield* folderWith() })
      const client = yield* dial(`${server.url}voice`)
      client.send(start)
      yield* client.until("provider.ready")
      server.child.kill("SIGTERM")

      expect(yield* client.until("hung up")).toMatchObject({ code: 1012 })
      expect(client.frames.at(-2)).toEqual({ type: "closed", reason: "session_suspended" })
    })
  )

  it.live("without a token answers only its own pages, and only on loopback", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      const { url } = yield* serve([], { cwd })
      const proxied = [
        "x-forwarded-for",
        "x-forwarded-host",
        "x-forwarded-proto",
        "forwarded",
        "via",
        "x-real-ip",
        "cf-connecting-ip"
      ]
      const foreign = [
        { host: "elsewhere.example" },
        { origin: "https://elsewhere.example" },
        ...proxied.map((name) => ({ [name]: "203.0.113.9" }))
      ]
      for (const headers of foreign) {
        const statuses = yield* Effect.forEach(["", "api/calls", "metrics", "healthz"], (path) =>
          statusOf(url + path, { headers })
        )
        expect([headers, ...statuses, yield* upgradeOf(`${url}voice`, { headers })]).toEqual([
          headers,
          403,
          403,
          403,
          200,
          403
        ])
      }
      const { host, port } = new URL(url)
      const asNginx = connect(Number(port), "127.0.0.1")
      asNginx.write(`GET /api/calls HTTP/1.0\r\nHost: ${host}\r\n\r\n`)
      expect(yield* Effect.promise(() => text(asNginx))).toMatch(/^HTTP\S+ 403 [^]*needs a token/)
      expect([yield* statusOf(url), yield* upgradeOf(`${url}voice`, { origin: url.slice(0, -1) })]).toEqual([200, 101])
      expect((yield* duplex(["serve", "--host", "0.0.0.0"], { cwd })).stderr).toMatch(
        /^duplex: Recordings are private.*DUPLEX_TOKEN\n$/
      )
    })
  )

  it.live.each([
    [["--host", "0.0.0.0"], { DUPLEX_TOKEN: "" }, /Recordings are private|A token has/],
    [[], { DUPLEX_TOKEN: "          " }, /A token has/],
    [["--token", ""], {}, /A token has/],
    [["--token", "open-sesame", "--call-token", " "], {}, /A token has/],
    [["--token", "open-sesame", "--public-url", "https://voice.example"], {}, /--carrier twilio/],
    [["--trusted-proxy", "nginx"], {}, /A trusted proxy is an IP address/],
    [["--cluster", "--retain", "0d"], {}, /--retain takes an age above 0/]
  ])("refuses to start with %j and %j", ([flags, env, message]) =>
    Effect.gen(function* () {
      const ran = yield* duplex(["serve", "--port", "0", ...flags], { cwd: yield* folderWith(), env })
      expect([ran.code, ran.stderr]).toEqual([1, expect.stringMatching(message)])
    })
  )

  it.live("takes its limits for callers from its flags", () =>
    Effect.gen(function* () {
      const flags = ["--max-calls-per-address", "1", "--trusted-proxy", "none", "--idle-ms", "500"]
      const { url } = yield* serve(flags, { cwd: yield* folderWith(), env: { DUPLEX_TOKEN: "open-sesame" } })
      const from = (address) => dial(`${url}voice?token=open-sesame`, { headers: { "x-forwarded-for": address } })
      const [first, second] = [yield* from("203.0.113.1"), yield* from("203.0.113.2")]
      expect((yield* second.until("closed")).reason).toBe("at_capacity")
      first.send(start)
      expect((yield* first.until("closed")).reason).toBe("idle_timeout")
    })
  )

  it.live(
    "with a token guards the console, its data and calls, lets Twilio in by its signature, and exports no secret",
    () =>
      Effect.gen(function* () {
        const collector = yield* loopback()
        let exported = ""
        collector.http.on("request", async (request, response) => {
          const body = await text(request)
          exported += body
          response.end("{}")
        })
        const env = {
          DUPLEX_TOKEN: "open-sesame",
          TWILIO_ACCOUNT_SID: "AC1",
          TWILIO_AUTH_TOKEN: "twilio-secret",
          TWILIO_SHARED_KEY_SECRET: "shared",
          OTEL_TRACES_EXPORTER: "otlp",
          OTEL_LOGS_EXPORTER: "otlp",
          OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.port}`
        }
        const flags = ["--carrier", "twilio", "--public-url", "https://voice.example", "--drain-ms", "0"]
        const { child, exit, output, url } = yield* serve(flags, { cwd: yield* folderWith(), env })
        const paths = [
          "",
          "app.js",
          "api/calls",
          "api/calls?token=wrong",
          "api/calls?token=",
          "twilio",
          "healthz",
          "api/calls?token=open-sesame",
          "nothing?token=open-sesame"
        ]
        expect(yield* Effect.forEach(paths, (path) => statusOf(url + path))).toEqual([
          401, 401, 401, 401, 401, 401, 200, 200, 404
        ])
        const [cookie] = (yield* http(`${url}?token=open-sesame`)).headers["set-cookie"]
        expect(cookie).toMatch(/HttpOnly/)
        const tries = [{}, { cookie: cookie.split(";")[0] }, { authorization: "Bearer open-sesame" }]
        expect(yield* Effect.forEach(tries, (headers) => upgradeOf(`${url}voice`, { headers }))).toEqual([
          401, 101, 101
        ])

        const upgrade = (secret) =>
          upgradeOf(`${url}phone`, {
            headers: {
              "x-forwarded-for": "203.0.113.9",
              "x-twilio-signature": twilio.getExpectedTwilioSignature(
                secret,
                "wss://voice.example/phone",
                {},
                "HMAC_SHA256"
              ),
              "x-twilio-webhooks-signature-settings": "key=webhooks_sharedkey_1,algorithm=HMAC_SHA256"
            }
          })
        expect(yield* Effect.forEach(["shared", "other"], upgrade)).toEqual([101, 403])
        expect(yield* statusOf(`${url}phone?to=15550123`, { method: "POST", body: "From=1" })).toBe(403)

        const client = yield* dial(`${url}voice?token=open-sesame`)
        client.send(start)
        yield* client.until("started")
        child.kill("SIGTERM")
        yield* exit
        expect(exported).toContain("Session.start")
        expect(output() + exported).not.toMatch(/sesame|secret|15550123/)
      })
  )
})

// It runs by itself: among the others, the client that reads nothing may miss a ping before its buffer fills.
it.live(
  "duplex serve closes a client that floods, sends a huge frame or stops reading, while another call goes on",
  () =>
    Effect.gen(function* () {
      const scenario = {
        speed: 100,
        turns: [{ steps: [{ say: "Short", durationMs: 100 }] }, { steps: [{ say: "Endless", durationMs: 600_000 }] }]
      }
      const { url } = yield* serve(["--scenario", "s.json"], { cwd: yield* folderWith({ "s.json": scenario }) })
      const join = Effect.tap(dial(`${url}voice`), (client) =>
        Effect.suspend(() => (client.send(start), client.until("started")))
      )
      const [good, flood, huge, deaf] = yield* Effect.replicateEffect(join, 4)
      const endOf = ({ frames }) =>
        eventually(
          Effect.map(http(`${url}api/calls/${frames[0].sessionId}`), (response) => response.json().report.end?.reason)
        )

      for (let i = 0; i < 50_000; i++) flood.send(new Uint8Array(2))
      huge.send(new Uint8Array(20_000_000))
      deaf.send({ type: "text", text: "One" })
      yield* deaf.until("transcript")
      deaf.socket.pause()
      deaf.send({ type: "text", text: "Two" })
      expect(yield* Effect.forEach([flood, huge, deaf], endOf)).toEqual([
        "rate_exceeded",
        "frame_too_large",
        "client_too_slow"
      ])
      expect([(yield* flood.until("closed")).reason, (yield* huge.until("hung up")).code]).toEqual([
        "rate_exceeded",
        1009
      ])
      good.send({ type: "text", text: "Still there?" })
      expect((yield* good.until("transcript")).text).toBe("Short")
    })
)
