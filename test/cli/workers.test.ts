import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { closedUrl, loopback } from "../node/loopback.ts"
import { account, mockTwilio } from "../phone/mockTwilio.ts"
import { duplex, folderWith } from "../support/files.ts"
import { eventually } from "../support/server.ts"
import { isRunning, talk, withWorkers } from "../support/workers.ts"

/** Each request has a connection of its own, so these reach both workers. */
const fromEach = (request) => Effect.replicateEffect(request, 6, { concurrency: "unbounded" })
const typesIn = (events, pattern) => events.map(({ type }) => type).filter((type) => pattern.test(type))
const post = (command) => ({ method: "POST", body: JSON.stringify(command) })

describe.concurrent("duplex serve --workers", { timeout: 120_000 }, () => {
  it.live("is one server to callers, the console, Prometheus and SIGTERM", () =>
    Effect.gen(function* () {
      const flags = ["--max-sessions", "3", "--max-calls-per-address", "2", "--drain-ms", "4000"]
      const server = yield* withWorkers(flags, { env: { DUPLEX_TOKEN: "a-long-secret" } })
      const { ask, call } = server
      const refusal = yield* call({ query: "?fail=1&attempt=a1" })
      expect(refusal.message).toBe("The call could not be started")
      for (const response of yield* fromEach(ask("api/attempts/a1"))) expect(response.text).toMatch(/No such customer/)

      const from = "203.0.113.1"
      const first = yield* call({ from })
      const second = yield* eventually(
        Effect.flatMap(call({ from }), (next) => {
          if (next.pid !== first.pid) return Effect.succeed(next)
          next.send({ type: "stop" })
          return Effect.as(next.until("hung up"), undefined)
        })
      )
      expect([first.pid, second.pid]).not.toContain(server.child.pid)
      expect((yield* call({ from })).message).toBe("There are too many calls from your address")
      const rush = yield* Effect.forEach([2, 3, 4, 5], (last) => call({ from: `203.0.113.${last}` }), {
        concurrency: 4
      })
      const [third, ...more] = rush.filter(({ sessionId }) => sessionId)
      expect([more, rush.filter(({ message }) => /no room/.test(message)).length]).toEqual([[], 3])

      const ids = [first, second, third].map(({ sessionId }) => sessionId).toSorted((a, b) => a.localeCompare(b))
      for (const response of yield* fromEach(ask("api/live"))) {
        expect(
          response
            .json()
            .map(({ sessionId }) => sessionId)
            .toSorted((a, b) => a.localeCompare(b))
        ).toEqual(ids)
      }
      expect(yield* fromEach(server.metric("duplex_sessions_active"))).toEqual(Array(6).fill(3))
      const api = `api/calls/${first.sessionId}`
      const sent = yield* fromEach(ask(api, post({ type: "context", kind: "background", text: "A regular" })))
      expect(sent.map(({ status }) => status)).toEqual(Array(6).fill(204))
      yield* fromEach(eventually(Effect.map(ask(`${api}/events?filter=regular`), (page) => page.json().matches === 6)))
      expect((yield* ask("api/calls/missing", post({ type: "close" }))).status).toBe(404)

      // Once the requests above no longer count as load, the worker with one call gets the next connection, to relay.
      yield* Effect.sleep(600)
      const moved = third.pid === first.pid ? first : second
      moved.socket.terminate()
      const back = yield* server.resume(moved)
      yield* talk(back)
      expect(typesIn(yield* server.log(moved.sessionId), /^session\./)).toEqual(["session.started"])
      expect((yield* server.resume({ ...moved, resumeToken: "x".repeat(43) })).message).toMatch(/no such call/)

      yield* ask(`api/calls/${third.sessionId}`, post({ type: "close", reason: "enough" }))
      expect(yield* third.until("hung up")).toMatchObject({ code: 1000, reason: "enough" })
      yield* server.until(new RegExp(`after ${third.sessionId}`))

      server.child.kill("SIGTERM")
      yield* eventually(Effect.map(ask("healthz"), ({ status, text }) => status === 503 && /draining/.test(text)))
      expect((yield* call()).message).toMatch(/shutting down/)
      // The worker that relays has now no call of its own, and must stay all the same.
      const other = moved === first ? second : first
      other.send({ type: "stop" })
      expect(yield* other.until("hung up")).toMatchObject({ code: 1000 })
      expect(yield* back.until("hung up")).toMatchObject({ code: 1012, reason: "session_suspended" })
      yield* server.exit
      const lines = server.output().split("\n")
      for (const once of [server.url, "Draining.", `after ${third.sessionId}`, `Suspended: ${moved.sessionId}`]) {
        expect(lines.filter((line) => line === once)).toEqual([once])
      }
      expect([first.pid, second.pid].filter(isRunning)).toEqual([])
    })
  )

  it.live("replaces a worker that is killed, keeps the other's calls, and does not outlive its primary", () =>
    Effect.gen(function* () {
      const server = yield* withWorkers()
      const calls = yield* Effect.replicateEffect(server.call(), 4, { concurrency: 4 })
      const [lost] = calls
      const kept = calls.find(({ pid }) => pid !== lost.pid)
      yield* Effect.all([talk(lost), talk(kept)])
      const writes = server.metric("duplex_store_lag_seconds_count")
      const before = yield* writes

      process.kill(lost.pid, "SIGKILL")
      yield* server.until(/A worker is being replaced[^]*SIGKILL/)
      expect(yield* writes).toBeGreaterThanOrEqual(before)
      expect(yield* server.metric("duplex_sessions_active")).toBe(calls.filter(({ pid }) => pid === kept.pid).length)
      expect((yield* server.ask("healthz")).status).toBe(200)
      yield* Effect.all([talk(yield* server.resume(lost)), talk(kept)])
      expect(typesIn(yield* server.log(lost.sessionId), /^session\./)).toEqual(["session.started", "session.resumed"])
      expect(typesIn(yield* server.log(kept.sessionId), /^session\./)).toEqual(["session.started"])

      const replacement = yield* eventually(
        Effect.flatMap(server.call(), (next) => {
          next.send({ type: "stop" })
          return Effect.as(Effect.sleep(300), next.pid !== kept.pid && next.pid)
        })
      )
      // One that cannot start is tried again later, and costs no call.
      writeFileSync(join(server.cwd, "agent.mjs"), 'throw new Error("Half deployed")')
      process.kill(replacement, "SIGKILL")
      yield* server.until(/Half deployed[^]*waitMs: 2000/)
      yield* talk(kept)

      server.child.kill("SIGKILL")
      expect(yield* kept.until("hung up")).toMatchObject({ code: 1012 })
      // The workers have the primary's stdout, so this waits for them too.
      yield* server.exit
    })
  )

  it.live("gives a phone call's next stream its session, limits dials for the whole server, and stops at Ctrl-C", () =>
    Effect.gen(function* () {
      const twilio = yield* mockTwilio({ numbers: { "+15550101": "busy" } })
      const { port } = new URL(yield* closedUrl)
      const env = {
        TWILIO_ACCOUNT_SID: account.accountSid,
        TWILIO_AUTH_TOKEN: account.authToken,
        TWILIO_FROM: "+15550100",
        TWILIO_URL: twilio.api.url,
        DUPLEX_TOKEN: "a-long-secret"
      }
      const source = `
        import { Phone } from ${JSON.stringify(new URL("../../dist/phone/src/index.js", import.meta.url))}
        export default {
          phone: { allow: ["+1555*"], limits: { maxDialsPerMinute: 1 } },
          forCall: () => ({ metadata: { pid: process.pid } }),
          onSession: (_, { run }) => void run(Phone.use((phone) => phone.dial("+15550101"))).then(
            ({ outcome }) => console.log("dial:", outcome),
            ({ message }) => console.log("dial:", message)
          )
        }`
      const flags = ["--carrier", "twilio", "--port", port, "--public-url", `http://127.0.0.1:${port}`]
      const server = yield* withWorkers([...flags, "--drain-ms", "600000"], { env, source })
      const streamsOf = (call, count) =>
        eventually(
          Effect.map(server.log(`twilio-${call.sid}`), (log) => typesIn(log, /^phone.connected/).length >= count)
        )

      const call = yield* twilio.ring(`${server.url}phone`)
      for (const count of [1, 2, 3]) {
        yield* Effect.andThen(streamsOf(call, count), Effect.sleep(300))
        call.socket.terminate()
      }
      yield* streamsOf(call, 4)
      // Twilio would have made up for a stream that was refused, by its next try.
      expect(server.output()).not.toMatch(/met an error/)
      expect(typesIn(yield* server.log("twilio-CA1"), /^session\./)).toEqual(["session.started"])

      const pid = yield* server.pidOf("twilio-CA1")
      yield* eventually(
        Effect.flatMap(twilio.ring(`${server.url}phone`), ({ sid }) =>
          Effect.map(server.pidOf(`twilio-${sid}`), (other) => other !== pid)
        )
      )
      yield* server.until(/dial: busy/)
      yield* eventually(
        () =>
          server.output().match(/^dial:/gm).length >=
          twilio.calls.filter(({ direction }) => direction === "inbound").length
      )
      expect(twilio.calls.filter(({ direction }) => direction === "outbound-api")).toHaveLength(1)
      expect(server.output()).toMatch(/dial: .*maxDialsPerMinute/)

      server.child.kill("SIGINT")
      yield* server.exit
      expect(server.output()).toMatch(/^Suspended: .*twilio-CA1/m)
    })
  )

  it.live("fails once, with the cause, if it cannot start", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "agent.mjs": 'throw new Error("No menu")' })
      const cases = [
        [["2", "--agent", "agent.mjs", "--port", "0"], /No menu/],
        [["auto", "--port", String((yield* loopback()).port)], /Cannot listen on 127.0.0.1/],
        [["0"], /from 1 to 256, or auto/],
        [["2", "--store", "sqlite:calls.db"], /needs a folder or PostgreSQL/],
        [["2", "--webrtc"], /not for --webrtc/],
        [["2", "--cluster"], /not for --cluster/]
      ]
      for (const [flags, cause] of cases) {
        const { code, stderr, stdout } = yield* duplex(["serve", "--workers", ...flags], { cwd })
        expect([code, stdout, stderr.trim().split("\n")]).toEqual([1, "", [expect.stringMatching(cause)]])
      }
    })
  )
})
