import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { Wav } from "effect-duplex/audio"
import { SimulatorServer } from "effect-duplex/node"
import { Simulator } from "effect-duplex/testkit"
import { openPage } from "../support/chromium.ts"
import { folderWith, root, shared } from "../support/files.ts"
import { ended, log, output, said, started } from "../support/records.ts"
import { http, serve } from "../support/server.ts"

/** Taps all that goes to the speaker, and counts how much of it is sound. */
const tapSpeaker = () => {
  const connect = Reflect.get(AudioNode.prototype, "connect")
  AudioNode.prototype.connect = function (target) {
    if (target === this.context.destination) {
      const tap = this.context.createScriptProcessor(1024, 1, 1)
      tap.onaudioprocess = ({ inputBuffer }) => {
        window.playedMs =
          (window.playedMs ?? 0) + inputBuffer.getChannelData(0).filter((sample) => sample !== 0).length / 24
      }
      connect.call(connect.call(this, tap), target)
    }
    return connect.call(this, target)
  }
}

it.live("in Chromium the answer plays, talking over it stops it, and the vendor is told what was played", () =>
  Effect.gen(function* () {
    const clip = yield* Wav.decode(readFileSync(shared("audio/speech/one-two-three-44k-s16.wav")))
    const pause = (seconds) => new Uint8Array(seconds * 2 * clip.sampleRate)
    const cwd = yield* folderWith({
      "mic.wav": Wav.encode({ ...clip, data: Buffer.concat([pause(1), clip.data, pause(3), clip.data, pause(30)]) })
    })
    const turns = [
      { heard: "One two three", steps: [{ say: "A very long answer indeed", durationMs: 20_000 }] },
      ...Array(5).fill({ heard: "Again", steps: [] })
    ]
    const simulator = yield* Layer.build(Simulator.layer({ scenario: { turns, latencyMs: 700 } }))
    const { url } = yield* serve(["--url", yield* Effect.provideContext(SimulatorServer.serve(), simulator)], { cwd })
    const { page, problems } = yield* openPage(join(cwd, "mic.wav"))
    const playedMs = yield* Effect.promise(async () => {
      await page.addInitScript(tapSpeaker)
      await page.goto(url)
      await page.getByRole("button", { name: "Start call" }).waitFor()
      for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key)
      await page.getByText(/^Interrupted/).waitFor()
      await page.waitForTimeout(1000)
      await page.keyboard.press("Enter")
      await page.getByText("The call has ended.").waitFor()
      return page.evaluate(() => window.playedMs)
    })
    const cuts = (yield* Context.get(simulator, Simulator).received).filter((frame) => frame.type.endsWith("truncate"))

    expect(playedMs).toBeGreaterThan(500)
    expect(Math.abs(cuts[0].audio_end_ms - playedMs)).toBeLessThan(100)
    expect(problems).toEqual([])
  })
)

it.live("a denied microphone is said to be, and typing still works", () =>
  Effect.gen(function* () {
    const { url } = yield* serve([], { cwd: yield* folderWith() })
    const { page } = yield* openPage()
    yield* Effect.promise(async () => {
      await page.goto(url)
      await page.getByRole("button", { name: "Start call" }).click()
      expect(await page.getByRole("alert").textContent()).toMatch(/microphone is blocked/)
      await page.getByLabel("Message", { exact: true }).fill("Hello")
      await page.keyboard.press("Enter")
      await page.getByText("find_table").waitFor()
    })
  })
)

it.live("an hour-long call opens with none of its audio, shows HTML as text, and plays from anywhere by keyboard", () =>
  Effect.gen(function* () {
    const html = '<img src=x onerror="document.title=1"><b>bold</b>'
    const speech = (id) => output(id, 3000, 0, { data: Buffer.alloc(3000 * 48, 40).toString("base64") })
    const records = log(
      started,
      said("user", html),
      speech("a"),
      3_590_000,
      speech("b"),
      said("assistant", "At last", "b"),
      3_600_000,
      ended
    )
    const { url } = yield* serve([], {
      cwd: yield* folderWith({ ".duplex/a.jsonl": records.map((record) => JSON.stringify(record)).join("\n") })
    })
    const { page, problems } = yield* openPage()
    const sizes = []
    page.on("response", (response) => sizes.push([response.url(), Number(response.headers()["content-length"])]))
    yield* Effect.promise(async () => {
      await page.goto(`${url}#/calls`)
      await page.getByRole("link", { name: "a", exact: true }).press("Enter")
      expect(await page.locator(".transcript p").first().textContent()).toBe(html)
      expect(await page.locator("main img").count()).toBe(0)
      expect(sizes.filter(([address, size]) => address.includes("/audio") || size > 200_000)).toEqual([])

      await page.getByRole("button", { name: "Go to 59:50.0" }).press("Enter")
      await page.getByRole("slider", { name: "Position" }).press(" ")
      await page.getByText(/^59:51\.\d \//).waitFor()
      expect(await page.locator("li[aria-current] p").textContent()).toBe("At last")
      expect(sizes.reduce((sum, [, size]) => sum + (size || 0), 0)).toBeLessThan(20e6)
    })
    expect(problems).toEqual([])
  })
)

it.live.each(["SIGTERM", "SIGKILL"])(
  "in Chromium a call goes on after the server is stopped with %s and started again",
  (signal) =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({
        "s.json": { turns: ["Before", "After"].map((say) => ({ steps: [{ say, durationMs: 300 }] })) }
      })
      const flags = ["--scenario", "s.json", "--drain-ms", "1500"]
      const first = yield* serve(flags, { cwd })
      const { page, problems } = yield* openPage()
      const exchange = (text, answer) =>
        Effect.promise(async () => {
          await page.getByLabel("Message", { exact: true }).fill(text)
          await page.keyboard.press("Enter")
          await page.getByText(answer, { exact: true }).waitFor()
          await page.waitForTimeout(500)
        })
      yield* Effect.promise(() => page.goto(first.url))
      yield* exchange("One", "Before")
      first.child.kill(signal)
      if (signal === "SIGTERM") {
        yield* first.until(/Draining/)
        expect(yield* http(`${first.url}healthz`)).toMatchObject({ status: 503, text: '{"status":"draining"}' })
      }
      yield* Effect.andThen(
        first.exit,
        Effect.promise(() => page.getByText("Reconnecting").waitFor())
      )
      const { url } = yield* serve([...flags, "--port", new URL(first.url).port], { cwd })
      yield* exchange("Two", "After")
      expect(yield* Effect.promise(() => page.locator(".transcript p").allTextContents())).toEqual([
        "One",
        "Before",
        "Two",
        "After"
      ])
      const { calls } = (yield* http(`${url}api/calls`)).json()
      const suspensions = (yield* http(`${url}api/calls/${calls[0].sessionId}/events?filter=suspended`))
        .json()
        .events.filter(({ type }) => type === "session.suspended")
      expect([calls.length, suspensions.length, problems]).toEqual([1, signal === "SIGTERM" ? 1 : 0, []])
    })
)

it.live("in Chromium a call can be ended while its server is frozen", () =>
  Effect.gen(function* () {
    const { child, url } = yield* serve([], { cwd: yield* folderWith() })
    const { page } = yield* openPage()
    yield* Effect.promise(async () => {
      await page.goto(url)
      await page.getByLabel("Message", { exact: true }).fill("Hello")
      await page.keyboard.press("Enter")
      await page.getByText("find_table").waitFor()
    })
    yield* Effect.acquireRelease(
      Effect.sync(() => child.kill("SIGSTOP")),
      () => Effect.sync(() => child.kill("SIGCONT"))
    )
    yield* Effect.promise(async () => {
      await page.getByRole("button", { name: "End call" }).click()
      await page.getByText("The call has ended.").waitFor({ timeout: 15_000 })
    })
  })
)

it.live("a call that needs approval is approved in the console", () =>
  Effect.gen(function* () {
    const agent = `import { Effect } from ${JSON.stringify(import.meta.resolve("effect"))}
      import { Tool } from ${JSON.stringify(join(root, "dist/harness/src/index.js"))}
      const handler = () => Effect.as(Tool.handOff({ agent: "office" }), "refunded")
      export default { tools: [Tool.make("refund", { description: "Refunds", needsApproval: true, handler })] }`
    const cwd = yield* folderWith({ "a.mjs": agent, "s.json": { turns: [{ steps: [{ call: "refund" }] }] } })
    const { url } = yield* serve(["--agent", "a.mjs", "--scenario", "s.json"], { cwd })
    const { page } = yield* openPage()
    yield* Effect.promise(async () => {
      await page.goto(url)
      await page.getByLabel("Message", { exact: true }).fill("Refund me")
      await page.keyboard.press("Enter")
      await page.getByRole("button", { name: "Approve" }).press("Enter")
      await page.getByText('"refunded"').waitFor()
      expect(await page.locator(".transcript").textContent()).toMatch(/approved.*Handed off to office/)
    })
  })
)
