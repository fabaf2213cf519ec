import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { closedUrl } from "../node/loopback.ts"
import { account, mockTwilio } from "../phone/mockTwilio.ts"
import { background, cli, duplex, root, tempDirectory } from "../support/files.ts"
import { eventually, serve } from "../support/server.ts"

const setUp = Effect.gen(function* () {
  const twilio = yield* mockTwilio({ numbers: { "+15550101": "busy" } })
  const [{ port }, store] = [new URL(yield* closedUrl), yield* tempDirectory]
  const env = {
    TWILIO_ACCOUNT_SID: account.accountSid,
    TWILIO_AUTH_TOKEN: account.authToken,
    TWILIO_FROM: "+15550100",
    TWILIO_URL: twilio.api.url,
    DUPLEX_TOKEN: "a-long-secret"
  }
  const flags = ["--carrier", "twilio", "--port", port, "--public-url", `http://127.0.0.1:${port}`, "--store", store]
  const report = (id) => Effect.map(duplex(["report", id, "--store", store]), ({ stdout }) => stdout)
  return { ...twilio, env, flags, report }
})

it.live("dial holds the call that it makes, to its end", () =>
  Effect.gen(function* () {
    const { calls, env, flags, hangUp, report } = yield* setUp
    const agent = join(root, "examples/agent.mjs")
    const dialling = yield* background(
      [cli, "dial", "+1 555 0109", "--agent", agent, "--parameter", "a=b=c", ...flags],
      { env }
    )
    yield* Effect.andThen(
      dialling.until(/answered {2}twilio-CA1/),
      eventually(() => calls[0].frames.length > 0)
    )
    hangUp(calls[0])
    expect([yield* dialling.exit, dialling.output()]).toEqual([0, expect.stringContaining("Ended: caller_hung_up")])
    expect([yield* report("twilio-CA1"), calls[0].twiml[0]]).toEqual([
      expect.stringContaining("Connected by twilio: +15550100 called +15550109"),
      expect.stringContaining('name="a" value="b=c"')
    ])
  })
)

it.live("dial beside a server leaves the call to it, and exits with 2 if nobody answers", () =>
  Effect.gen(function* () {
    const { calls, env, flags } = yield* setUp
    yield* serve(flags, { env })
    const dial = (...args) => duplex(["dial", ...args, ...flags], { env })
    expect(yield* dial("+15550109")).toMatchObject({ code: 1, stderr: expect.stringContaining("add --no-serve") })
    const { code, stdout } = yield* dial("+15550109", "--no-serve", "--json")
    expect([code, JSON.parse(stdout)]).toEqual([
      0,
      { outcome: "answered", carrierCallId: "CA1", sessionId: "twilio-CA1" }
    ])
    yield* eventually(() => calls[0].frames.length > 0)
    expect(yield* dial("+15550101", "--no-serve")).toMatchObject({ code: 2, stdout: "busy  twilio-CA2\n" })
  })
)

it.live("dial names a missing setting", () =>
  Effect.gen(function* () {
    const args = ["dial", "+15550109", "--carrier", "asterisk", "--no-serve", "--store", yield* tempDirectory]
    expect(yield* duplex(args)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^duplex: .*ASTERISK_URL.*\n$/)
    })
  })
)
