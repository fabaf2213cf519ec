// node bench/console.mjs [--call phone|browser] [--hours 1] [--repeats 3] [--keep FOLDER] [--release FOLDER] [--no-list]
// It needs a build, and Chromium, on PATH or named by CHROMIUM.
// How long the console takes to show a long call, in a new server each time, and to list calls among 10,000.
import { execSync, spawn } from "node:child_process"
import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { parseArgs } from "node:util"
import { chromium } from "playwright-core"
import { callFlags, longCall, titleOf } from "./longCall.mjs"
import { capabilities, printTable, spread, tempFolder } from "./rig.mjs"

const { values } = parseArgs({ options: { ...callFlags, "no-list": { type: "boolean" } } })
const root = values.release ?? "."
const cli = join(root, "dist/cli/src/main.js")
const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim()
const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] })

async function withConsole(store, use) {
  const server = spawn(process.execPath, [cli, "serve", "--port", "0", "--store", store])
  const page = await browser.newPage()
  await page.goto(`${(await once(server.stdout, "data"))[0]}`.trim())
  await page.getByRole("button", { name: "Start call" }).waitFor()
  // A new page's processes are busy for a moment, and would take the server's core.
  await page.waitForTimeout(2000)
  const timed = async (act, shown) => {
    const from = performance.now()
    await act()
    await page.waitForFunction(shown, 600 * values.hours)
    return performance.now() - from
  }
  const result = await use(page, timed)
  server.kill("SIGKILL")
  await page.close()
  return result
}

const long = longCall(root, values)
execSync(`node "${cli}" sessions --store "${long}"`)
const opening = []
for (let round = 0; round < values.repeats; round++) {
  const isDrawn = (lines) =>
    document.querySelectorAll(".transcript li").length >= lines && document.querySelector(".wave[aria-valuemax]")
  opening.push(
    await withConsole(long, (page, timed) => timed(() => page.evaluate("location.hash = '#/calls/bench'"), isDrawn))
  )
}

printTable(["in Chromium", "ms"], [[`Until ${titleOf(values)} is drawn`, spread(opening, 0)]])
if (values["no-list"]) process.exit(await browser.close())

// A month of calls, of which one failed yesterday.
const many = tempFolder()
const noon = new Date().setHours(-12, 0, 0, 0)
for (let number = 0; number < 10_000; number++) {
  const [sessionId, atMs] = [`call-${number}`, number === 0 ? noon : Date.now() - number * 259_200]
  const failed = number === 0 || (number % 50 === 0 && Math.abs(atMs - noon) > 86_400_000)
  const records = [
    { type: "session.started", formatVersion: 1, provider: "bench", capabilities, tools: [] },
    { type: "transcript", role: "user", text: `A table for ${number}, please` },
    { type: "session.ended", reason: failed ? "provider_error" : "caller_hung_up", by: "client" }
  ].map((body, at) => ({
    id: `${sessionId}:${at + 1}`,
    sessionId,
    sequence: at + 1,
    recordedAtMs: atMs,
    sessionTimeMs: at,
    ...body
  }))
  writeFileSync(join(many, `${sessionId}.jsonl`), records.map((record) => `${JSON.stringify(record)}\n`).join(""))
}
await new Promise((resolve) => setTimeout(resolve, 2500))
execSync(`node "${cli}" sessions --limit 1 --store "${many}"`)
const finding = await withConsole(many, async (page, timed) => {
  const click = (name) => () => page.getByRole("link", { name, exact: true }).click()
  return [
    await timed(click("Calls"), () => document.body.innerText.includes("10,000 calls")),
    await timed(
      click("Failed yesterday"),
      () => document.querySelectorAll(".calls:not([hidden]) tbody tr").length === 1
    ),
    await timed(click("call-0"), () => document.querySelector(".transcript li"))
  ]
})
await browser.close()

printTable(
  ["in Chromium", "ms"],
  ["Calls, with the total of 10,000", "Failed yesterday", "That call"].map((name, at) => [
    `Click ${at + 1}: ${name}`,
    finding[at].toFixed(0)
  ])
)
