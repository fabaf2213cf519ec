// Starting the command costs over a second, so each call here checks all that it can.
import { spawn } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Pcm, Wav } from "effect-duplex/audio"
import { closedUrl, loopback, next } from "../node/loopback.ts"
import { background, cli, duplex, folderWith, root } from "../support/files.ts"

const key = "sk-not-a-real-key"
const hi = ["run", "--text", "hi", "--quiet-ms", "0"]
const turns = (...steps) => ({ turns: steps.map((step) => ({ steps: [step] })) })
const say = (words) => ({ say: words, durationMs: 200 })
const logOf = (cwd, id) =>
  readFileSync(join(cwd, ".duplex", `${id}.jsonl`), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
const lastLine = (output) => output.trimEnd().split("\n").at(-1)

const tone = (seconds) => {
  const samples = Int16Array.from({ length: seconds * 16_000 }, (_, i) => 8000 * Math.sin(i / 5))
  return { sampleRate: 16_000, channels: 1, data: new Uint8Array(samples.buffer) }
}

const expectRefusal = ({ code, stderr, stdout }, pattern) => {
  expect(stderr).toMatch(/^duplex: .+\n$/)
  expect(stderr.trimEnd()).toMatch(pattern)
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" })
}

describe.concurrent("duplex", { timeout: 120_000 }, () => {
  it.live("the demo call shows a tool, a task that reports back and a barge-in, then the report and the log", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      const { code, stderr, stdout } = yield* duplex(["run"], { cwd })
      expect(code).toBe(0)
      expect(stderr).toMatch(/^The simulator does not understand speech/)
      expect(stderr).toMatch(/caller +Hello.*tool +find_table.*runs in the background.*talks over.*is there parking/s)
      expect(stderr).toMatch(/task-1 -> {"booked":true.*agent +Your table is booked/s)
      expect(stdout).toMatch(/caller_finished.*\[cut off\].*Interruptions +1,.*calls: 2, background tasks: 1/s)
      const [, id] = /^Log +\.duplex\/(.+)\.jsonl$/.exec(lastLine(stdout))
      expect(logOf(cwd, id).at(-1).type).toBe("session.ended")
    })
  )

  it.live(
    "a file is sent unbroken, the answer is saved, and the call can be listed and reported, but not repeated",
    () =>
      Effect.gen(function* () {
        const speech = tone(20)
        const cwd = yield* folderWith({ "in.wav": Wav.encode(speech), "s.json": turns(say("Good day")) })
        const run = (line) => duplex(line.split(" "), { cwd })
        const call = yield* run(
          "run --input in.wav --pace instant --quiet-ms 0 --output out.wav --session-id one --scenario s.json"
        )
        expect(call.code).toBe(0)
        expect(call.stdout).toMatch(/caller +\[20\.0 s of speech.*agent +Good day/s)

        const log = logOf(cwd, "one")
        expect(readFileSync(join(cwd, ".duplex/one.caller.audio")).includes(speech.data)).toBe(true)
        const saved = yield* Wav.decode(readFileSync(join(cwd, "out.wav")))
        expect([Pcm.durationMs(saved.data.length, saved), Pcm.isAudible(saved.data)]).toEqual([200, true])

        const later = ["run --session-id one", "report one", "report .duplex/one.jsonl --json", "sessions"]
        const [repeat, byId, byFile, list] = yield* Effect.forEach(later, run, { concurrency: "unbounded" })
        expectRefusal(repeat, /one.*exists/)
        expect(logOf(cwd, "one")).toEqual(log)
        expect(byId.stdout).toBe(call.stdout)
        expect(JSON.parse(byFile.stdout).sessionId).toBe("one")
        expect(list.stdout).toMatch(/^ID .*\none +\S+Z +[\d.]+ s +simulator +caller_finished\n$/)
      })
  )

  it.live("an agent's tools get its layer, and it can neither spoil the JSON nor keep the command running", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "s.json": turns({ call: "soup" }, say("Pumpkin")) })
      const agent = join(root, "test/cli/agent.mjs")
      const { code, stderr, stdout } = yield* duplex([...hi, "--agent", agent, "--scenario", "s.json", "--json"], {
        cwd
      })
      const report = JSON.parse(stdout)
      expect(code).toBe(0)
      expect(report.calls).toMatchObject([{ name: "soup", result: "pumpkin" }])
      expect(report.messages.map((message) => message.text ?? message.role)).toEqual(["hi", "tool", "Pumpkin"])
      expect(stderr).toMatch(/agent loaded.*asking the kitchen/s)
      expect(logOf(cwd, report.sessionId)[0].instructions).toContain("Recommend the soup.")
    })
  )

  it.live("a separate simulator can be called, and control characters in what it says stay text", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "s.json": turns(say("a\x1b[2Jb\x9bc\u202ed\r\nLog e")) })
      const server = yield* background([cli, "simulate", "--port", "0", "--scenario", "s.json"], { cwd })
      const [url] = yield* server.until(/ws:\S+/)
      const { code, stderr, stdout } = yield* duplex([...hi, "--url", url], { cwd })
      expect(code).toBe(0)
      for (const output of [stdout, stderr]) expect(output).toContain("a\\u001b[2Jb\\u009bc\\u202ed Log e\n")
      server.child.kill("SIGINT")
      expect(yield* server.exit).toBe(130)
    })
  )

  it.live("Ctrl-C ends the log, and says where it is", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      const call = yield* background([cli, "run", "--text", "hi", "--session-id", "cut"], { cwd })
      yield* call.until(/caller +hi/)
      call.child.kill("SIGINT")
      expect(yield* call.exit).toBe(130)
      expect(lastLine(call.output())).toBe("Stopped. Log: .duplex/cut.jsonl")
      expect(logOf(cwd, "cut").at(-1)).toMatchObject({ type: "session.ended", reason: "owner_revoked" })
    })
  )

  it.live("a call that passes its timeout is reported, and exits 1", () =>
    Effect.gen(function* () {
      const { code, stderr, stdout } = yield* duplex([...hi, "--timeout-ms", "100"], { cwd: yield* folderWith() })
      expect(code).toBe(1)
      expect(stdout).toMatch(/Ended +call_timed_out/)
      expect(lastLine(stderr)).toBe("duplex: The call had not settled after 100 ms (--timeout-ms)")
    })
  )

  it.live("a call whose connection is lost exits 1, but only once a slow reader has its whole report", () =>
    Effect.gen(function* () {
      const long = {
        steps: [...Array(60).fill({ say: "x".repeat(8000), durationMs: 0 }), { waitMs: 200 }, { fault: "drop" }]
      }
      const cwd = yield* folderWith({ "s.json": { turns: [long] } })
      const child = yield* Effect.acquireRelease(
        Effect.sync(() =>
          spawn(process.execPath, [cli, ...hi, "--scenario", "s.json", "--json", "--no-reconnect"], { cwd, env: {} })
        ),
        (started) => Effect.sync(() => started.kill("SIGKILL"))
      )
      const exited = next(child, "exit")
      let stderr = ""
      yield* Effect.callback((resume) => {
        child.stderr.on("data", (data) => (stderr += data).includes("duplex: ") && resume(Effect.void))
      })
      expect(JSON.parse(yield* Effect.promise(() => text(child.stdout))).end.reason).toBe("provider_closed")
      expect((yield* exited)[0]).toBe(1)
      expect(lastLine(stderr)).toMatch(/^duplex: .*connection was lost$/)
    })
  )

  const quoting = { code: "invalid_api_key", message: `Incorrect API key provided: ${key}` }
  const withKey = Effect.fnUntraced(function* (url) {
    const cwd = yield* folderWith()
    const flags = ["--provider", "openai-realtime", "--url", url, "--session-id", "k"]
    const result = yield* duplex([...hi, ...flags], { cwd, env: { OPENAI_API_KEY: key } })
    expect(JSON.stringify([result, logOf(cwd, "k")])).not.toContain(key)
    return result
  })

  it.live("a key that a refused handshake quotes is neither shown nor logged", () =>
    Effect.gen(function* () {
      const { url } = yield* loopback(({ refuse }) => refuse(401, JSON.stringify({ error: quoting })))
      expectRefusal(yield* withKey(url), /HTTP 401: Incorrect API key provided: <redacted>$/)
    })
  )

  it.live("a provider's error exits 1, and a key that it quotes is neither shown nor logged", () =>
    Effect.gen(function* () {
      const { sockets, url } = yield* loopback()
      sockets.on("connection", (peer) => {
        peer.send(JSON.stringify({ type: "error", error: quoting }))
        peer.close(3000, key)
      })
      const { code, stderr } = yield* withKey(url)
      expect([code, lastLine(stderr)]).toEqual([1, "duplex: Incorrect API key provided: <redacted>"])
    })
  )

  it.live("a refused connection is one clear line, and leaves no output file", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      const result = yield* duplex([...hi, "--url", yield* closedUrl, "--output", "out.wav"], { cwd })
      expectRefusal(result, /Cannot connect to 127\.0\.0\.1:\d+: .*ECONNREFUSED/)
      expect(readdirSync(cwd)).toEqual([".duplex"])
    })
  )

  const files = {
    "notes.txt": "not audio",
    "typo.json": turns({ sya: "Hi" }),
    "typo.mjs": "export default { tool: [] }",
    "throws.mjs": 'throw new Error("no\\ndatabase")'
  }
  for (const [what, flags, pattern] of [
    ["a missing file", "--input gone.wav", /Cannot read gone\.wav: no such file/],
    ["a file that is not WAV", "--input notes.txt", /Cannot use notes\.txt: not a WAV file/],
    ["a missing key", "--provider openai-realtime", /set OPENAI_API_KEY$/],
    ["an unwritable store", "--store notes.txt/calls", /notes\.txt\/calls: not a directory/],
    ["an unwritable output", "--output .", /Cannot write \.: .*directory/],
    ["an unknown flag", "--loud", /--loud.*duplex run --help/],
    ["a misspelt scenario", "--scenario typo.json", /typo\.json: [^[]+\["turns"]\[0]\["steps"]\[0]\["sya"]$/],
    ["a misspelt agent", "--agent typo.mjs", /typo\.mjs: .*no option called tool$/],
    ["an agent that throws", "--agent throws.mjs", /Cannot load throws\.mjs: no database$/]
  ]) {
    it.live(`${what} is one clear line, before any call`, () =>
      Effect.gen(function* () {
        expectRefusal(yield* duplex(["run", ...flags.split(" ")], { cwd: yield* folderWith(files) }), pattern)
      })
    )
  }
})

it.effect("a WAV file with 24-bit samples in four bytes is refused, not played as noise", () =>
  Effect.gen(function* () {
    const file = Buffer.from(Wav.encode(tone(1)))
    file.writeUInt16LE(4, 32)
    file.writeUInt16LE(24, 34)
    expect((yield* Effect.flip(Wav.decode(file))).message).toMatch(/^24-bit samples padded to 32 bits/)
  })
)
