// The console as an operator meets it, in Chromium.
import { readFileSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Wav } from "effect-duplex/audio"
import { loopback } from "../node/loopback.ts"
import { openPage } from "../support/chromium.ts"
import { duplex, folderWith } from "../support/files.ts"
import { cut, output, said } from "../support/records.ts"
import { serve } from "../support/server.ts"
import { speech, storeOf } from "./calls.ts"

const axe = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8")

/** `duplex serve` on these files, and a page with a silent microphone. */
const open = Effect.fnUntraced(function* (files, flags = []) {
  const cwd = yield* folderWith({
    ...files,
    "mic.wav": Wav.encode({ sampleRate: 8000, channels: 1, data: new Uint8Array(16_000) })
  })
  const server = yield* serve(flags, { cwd })
  const { page, problems } = yield* openPage(join(cwd, "mic.wav"))
  yield* Effect.addFinalizer(() => Effect.sync(() => expect(problems).toEqual([])))
  page.setDefaultTimeout(25_000)
  return {
    ...server,
    cwd,
    page,
    go: (hash = "") => page.goto(server.url + hash),
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    button: (name) => page.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name, exact: true }),
    type: (text) =>
      page
        .getByLabel("Message", { exact: true })
        .fill(text)
        .then(() => page.keyboard.press("Enter")),
    focused: () => page.evaluate(() => document.activeElement.textContent)
  }
})

const needsApproval = {
  "a.mjs": `import { Effect } from "effect"
    import { Tool } from "effect-duplex"
    export default { tools: [Tool.make("refund", { description: "", needsApproval: true, handler: () => Effect.succeed("refunded") })] }`,
  "s.json": { turns: [{ steps: [{ call: "refund" }] }] }
}

const error = (number) => ({ type: "provider.error", message: `Trouble ${number}`, recoverable: true })

it.live(
  "a vendor that refuses or never answers is named, with a link to that call and not the last one's transcript",
  () =>
    Effect.gen(function* () {
      let answer
      const vendor = yield* loopback((upgrade) => answer(upgrade))
      const { button, go, link, page, see, type } = yield* open(
        { "a.mjs": "export default { limits: { readyTimeout: 500, maxReconnectAttempts: 1 } }" },
        ["--url", vendor.url, "--agent", "a.mjs"]
      )
      yield* Effect.promise(async () => {
        await go()
        answer = ({ accept }) => accept()
        vendor.sockets.on("connection", (peer) => peer.send('{"type":"session.updated","session":{}}'))
        await type("Earlier words")
        await see("Earlier words")
        await button("End call").click()
        for (const [refusal, words] of [
          [({ refuse }) => refuse(401, "bad key"), /refused the key \(HTTP 401\)/],
          [({ refuse }) => refuse(429, "slow down"), /rate limit or its quota \(HTTP 429\)/],
          [() => {}, /did not answer/]
        ]) {
          answer = refusal
          await button("Start call").click()
          await see(words)
          expect(await page.locator(".transcript li").count()).toBe(0)
        }
        await link("Look inside this call →").click()
        await see("The voice model could not be reached")
        expect(await page.locator("h1 .badge").textContent()).toBe("Failed")
      })
    })
)

it.live("an operator finds yesterday's failed call in three actions, and the filter stays in the URL", () =>
  Effect.gen(function* () {
    const noon = new Date().setHours(-12, 0, 0, 0)
    const others = Array.from({ length: 30 }, (_, at) => [
      `good-${at}`,
      [{ atMs: noon - at * 1000, metadata: { odd: at % 2 } }]
    ])
    const { cwd, focused, go, link, page, see } = yield* open(
      storeOf({
        ...Object.fromEntries(others),
        lost: [
          { atMs: noon, reason: "provider_closed", metadata: { customer: { id: 42 } } },
          said("user", "100% sure")
        ],
        older: [{ atMs: noon - 86_400_000, reason: "provider_error" }]
      })
    )
    const listed = () => page.locator(".calls:not([hidden]) tbody a").allTextContents()
    yield* Effect.promise(async () => {
      await go()
      await link("Calls").click()
      await see("32 calls")
      await link("Failed yesterday").click()
      await see(/^1 call$/)
      expect(await page.locator("tbody tr").innerText()).toMatch(
        /lost[^]*Failed\s+The connection to the voice model ended/
      )
      await link("lost").click()
      await see("customer.id")
      const [saved] = await Promise.all([page.waitForEvent("download"), link("Save as an eval").click()])
      expect(readFileSync(await saved.path(), "utf8")).toMatch(/Caller.turns\(\[\s+"100% sure"/)

      await page.goBack().then(() => page.reload())
      await see(/^1 call$/)
      expect(await page.getByLabel("Only failed").isChecked()).toBe(true)
      await link("No filter").click()
      await link("Older →").click()
      await link("older").waitFor()
      expect((await listed()).length).toBe(7)
      await page.getByLabel("Metadata").fill("odd=1")
      await page.getByLabel("Search").fill("GOOD-2")
      await page.keyboard.press("Enter")
      await see("5 calls")
      expect([page.url().split("#")[1], await page.evaluate(() => document.activeElement.value)]).toEqual([
        "/calls?search=GOOD-2&where=odd%3D1",
        "GOOD-2"
      ])

      await link("good-23").focus()
      writeFileSync(
        join(cwd, ".duplex/good-200.jsonl"),
        Object.values(storeOf({ "good-200": [{ metadata: { odd: 1 } }] }))[0]
      )
      await link("good-200").waitFor()
      expect(await focused()).toBe("good-23")
    })
  })
)

it.live(
  "a damaged, holed, stripped or deleted call says so, and all of a call's errors and events can be reached",
  () =>
    Effect.gen(function* () {
      const many = Array.from({ length: 5300 }, (_, at) => ({ type: "key.pressed", key: `k${at}` }))
      const files = storeOf({
        torn: [{}, said("user", "Before the damage"), said("user", "Cut here"), said("user", "After it")],
        holed: [{}, speech("a", 500), 1000, output("b", 2000, 0, { lost: "not_stored" }), 4000],
        open: [{}, speech("a", 500), said("assistant", "Private words", "a"), 1000],
        busy: [
          {},
          ...Array.from({ length: 8 }, (_, at) => error(at + 1)),
          ...many.map((each) => ({ ...each, type: "provider.diagnostic", diagnostic: each.key }))
        ]
      })
      files[".duplex/torn.jsonl"] = files[".duplex/torn.jsonl"].replace(/Cut here.*/, "Cu")
      const { button, cwd, go, page, see } = yield* open(files)
      const act = (...args) => Effect.runPromise(duplex(args, { cwd }))
      yield* Effect.promise(async () => {
        await go("#/calls")
        await page
          .getByRole("row", { name: /torn.*Damaged/ })
          .getByRole("link")
          .click()
        await Promise.all([see(/^Damaged: the log cannot be read past/), see("Before the damage")])

        await go("#/calls/holed")
        await Promise.all([see("2.0 s of audio is lacking, in 1 gap"), see(/of the agent's audio is lacking/)])

        await go("#/calls/busy")
        await Promise.all([see("Trouble 1"), see("Trouble 8")])
        await button("Last").click()
        await Promise.all([see("5201 to 5310 of 5310"), see("k5299")])

        await go("#/calls/open")
        await see("Private words")
        await act("strip", "open").then(() => page.reload())
        await see("This call has no audio")
        await act("delete", "open")
        await see("There is no call open")
        expect(await page.content()).not.toContain("Private words")
      })
    })
)

it.live("a server that goes away is said to have, and playing, following and signing in recover", () =>
  Effect.gen(function* () {
    const flags = ["--token", "first-token"]
    const { button, child, cwd, exit, go, link, page, see, type, url } = yield* open(
      storeOf({ a: [{}, speech("a", 5000), 5000] }),
      flags
    )
    const again = (more) => serve([...more, "--port", new URL(url).port], { cwd })
    const other = yield* Effect.promise(async () => {
      await go("?token=first-token")
      await type("Hello")
      await link("Look inside this call →").click()
      await page.locator("h1").getByText("Live").waitFor()
      const tab = await page.context().newPage()
      await tab.goto(`${url}#/calls/a`)
      await tab.getByRole("button", { name: "Play" }).waitFor()
      return tab
    })
    child.kill("SIGINT")
    yield* exit
    yield* Effect.promise(async () => {
      await Promise.all([see("The server cannot be reached"), page.locator("h1").getByText("Not known").waitFor()])
      await other.getByRole("button", { name: "Play" }).click()
      await other.getByText("The audio could not be loaded").waitFor()
      await other.getByLabel("Filter events").fill("session")
      await other.getByText("The server cannot be reached.", { exact: true }).waitFor()
      await other.getByText("Trying again").waitFor()
    })
    const second = yield* again(flags)
    yield* Effect.promise(async () => {
      for (const tab of [page, other]) {
        await tab.getByText("The server cannot be reached").first().waitFor({ state: "hidden" })
      }
      await other.getByRole("button", { name: "Play" }).click()
      await other.getByText(/^0:01\.\d \//).waitFor()
      await link("Talk").click()
      await button("End call").click()
      await link("Calls").click()
    })
    second.child.kill("SIGKILL")
    yield* Effect.andThen(second.exit, again(["--token", "another-token"]))
    yield* Effect.promise(() => see("Your sign-in has expired"))
  })
)

it.live("an approval that does not get through keeps its buttons, and one that does keeps the focus near", () =>
  Effect.gen(function* () {
    const { button, focused, go, page, see, type } = yield* open(needsApproval, [
      "--agent",
      "a.mjs",
      "--scenario",
      "s.json"
    ])
    yield* Effect.promise(async () => {
      await go()
      await type("Refund me")
      await page.route("**/api/calls/*", (route) =>
        route.request().method() === "POST" ? route.abort() : route.continue()
      )
      await button("Approve").press("Enter")
      await see("That did not get through. The server cannot be reached.")
      await page.unrouteAll()
      await button("Approve").press("Enter")
      await see('"refunded"')
      expect(await focused()).toMatch(/refund.*approved/)
    })
  })
)

it.live("a double click starts one call, mute says its state, and the transcript follows after Back", () =>
  Effect.gen(function* () {
    const turns = Array.from({ length: 2 }, (_, at) => ({
      steps: [{ say: `${"Many words. ".repeat(400)}End ${at}`, durationMs: 200 }]
    }))
    const { button, go, link, page, see, type } = yield* open({ "s.json": { turns } }, ["--scenario", "s.json"])
    yield* Effect.promise(async () => {
      await go()
      await button("Start call").dblclick()
      await see(/^Live$/)
      await button("Mute").click()
      await Promise.all([see("Live. You are muted"), button("Unmute").waitFor()])
      await type("One").then(() => see(/End 0/))
      await link("Look inside this call →").click()
      await page.goBack()
      await type("Two").then(() => see(/End 1/))
      const below = await page
        .locator(".transcript")
        .evaluate((list) => list.scrollHeight - list.scrollTop - list.clientHeight)
      expect(below).toBeLessThan(40)
    })
  })
)

it.live("every screen passes axe, at desktop and phone width, in light and dark, and shows what it should", () =>
  Effect.gen(function* () {
    const steps = [
      said("user", "מה השעה? 12:30"),
      speech("a", 8000),
      said("assistant", "The answer that is cut", "a"),
      speech("b", 1000),
      said("assistant", "Queued behind it", "b"),
      3000,
      cut("a", 3000),
      cut("b", 0),
      error(1),
      754_000
    ]
    const files = {
      ...needsApproval,
      ...storeOf({ a: [{ reason: "provider_error", metadata: { name: "دينا" } }, ...steps] })
    }
    const { button, go, page, see, type } = yield* open(files, ["--agent", "a.mjs", "--scenario", "s.json"])
    yield* Effect.promise(async () => {
      await go()
      await type("Refund me")
      const found = []
      for (const [hash, text] of [
        ["#/talk", "Approve"],
        ["#/calls", "2 calls"],
        ["#/overview", "Dead air per call"],
        ["#/calls/a", "12 min 34 s"]
      ]) {
        await go(hash).then(() => see(text))
        for (const [width, colorScheme, fontSize] of [
          [1280, "light", ""],
          [360, "dark", "200%"]
        ]) {
          await Promise.all([page.setViewportSize({ width, height: 800 }), page.emulateMedia({ colorScheme })])
          await page.evaluate((size) => void (document.documentElement.style.fontSize = size), fontSize)
          const { violations } = await page.evaluate(`${axe}; axe.run()`)
          const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical")
          found.push(...serious.map(({ id, nodes }) => `${hash} at ${width}: ${id} ${nodes[0].html}`))
          if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) {
            found.push(`${hash} is wider than ${width}`)
          }
          if (hash === "#/calls") {
            await page
              .getByRole("cell", { name: String(new Date().getFullYear()) })
              .last()
              .waitFor()
          }
        }
      }
      expect(found).toEqual([])
      expect(
        await page
          .getByText("מה השעה")
          .first()
          .evaluate((line) => getComputedStyle(line).direction)
      ).toBe("rtl")
      await page.getByRole("slider", { name: "Position" }).press("ArrowRight")
      expect(await page.locator("li[aria-current] p").textContent()).toBe("The answer that is cut")
      expect([await page.locator(".figures").innerText(), await button("Play").isEnabled()]).toEqual([
        expect.stringMatching(/Interruptions\s+1\s/),
        true
      ])
    })
  })
)

it.live("an after-call hook that has given up shows as failed, in the list and on its call", () =>
  Effect.gen(function* () {
    const agent = `export default { afterCall: { name: "crm", sinceMs: 0, maxAttempts: 1, run() { throw new Error("No CRM") } } }`
    const { go, see } = yield* open({ ...storeOf({ a: [] }), "a.mjs": agent }, ["--agent", "a.mjs"])
    yield* Effect.promise(async () => {
      await go("#/calls")
      await see("Hook failed")
      await go("#/calls/a")
      await see(/^Failed: .*No CRM/)
    })
  })
)
