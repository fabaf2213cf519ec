import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Bytes, Effect } from "effect"
import { Wav } from "effect-duplex/audio"
import { Flite } from "effect-duplex/local"
import { openPage } from "../support/chromium.ts"
import { duplex, folderWith } from "../support/files.ts"
import { serve } from "../support/server.ts"
import { readSpeech, say, silence } from "../support/speech.ts"

const timeout = 180_000

it.live(
  "the demo of npm start hears a booking, makes it, is talked over, and ends",
  () =>
    Effect.gen(function* () {
      const { code, stdout } = yield* duplex(["run", "--provider", "cascade", "--json"], { cwd: yield* folderWith() })
      const party = { people: 2, time: "19:00" }
      expect([code, JSON.parse(stdout)]).toMatchObject([
        0,
        {
          end: { reason: "caller_finished" },
          calls: [{ arguments: party }, { arguments: party }],
          tasks: [{ status: "completed" }],
          interruptions: [{}],
          errors: []
        }
      ])
      expect(stdout).toMatch(/parking right behind/)
    }),
  timeout
)

it.live(
  "the local engines pass duplex check",
  () =>
    Effect.gen(function* () {
      const { code, stdout } = yield* duplex(["check", "--provider", "cascade"], { cwd: yield* folderWith() })
      expect([code, stdout.match(/^passed/gm).length, stdout.match(/^failed.*/gm)]).toEqual([0, 14, null])
    }),
  timeout
)

it.live(
  "in Chromium, a person talks to a cascade through the console",
  () =>
    Effect.gen(function* () {
      const booking = yield* Effect.provide(say("A table for five people at nine, please.", "slt"), Flite.layer())
      const person = yield* readSpeech("librivox-austen-16k-s16.wav")
      const data = Bytes.concat([silence(2), person, silence(13), booking, silence(30)])
      const cwd = yield* folderWith({ "mic.wav": Wav.encode({ sampleRate: 16_000, channels: 1, data }) })
      const { url } = yield* serve(["--provider", "cascade"], { cwd })
      const { page, problems } = yield* openPage(join(cwd, "mic.wav"))
      yield* Effect.promise(async () => {
        await page.goto(url)
        await page.getByRole("button", { name: "Start call" }).click()
        await page.getByText(/I heard: .*young man/).waitFor()
        await page.getByText(/we have a table for 5 at 9 o'clock/).waitFor()
      })
      expect(problems).toEqual([])
    }),
  timeout
)
