import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Pcm, Resampler, Wav } from "effect-duplex/audio"
import { Moonshine } from "effect-duplex/local"
import { notice } from "../../examples/restaurant/host.ts"
import { node, root, tempDirectory } from "../support/files.ts"
import { hear, wordsOf } from "../support/speech.ts"

const run = (name, cwd) => node([join(root, "node_modules/tsx/dist/cli.mjs"), join(root, "examples", name)], { cwd })

it.live("the first agent answers, and leaves its log", () =>
  Effect.gen(function* () {
    const cwd = yield* tempDirectory
    expect(yield* run("first-agent.ts", cwd)).toEqual({ code: 0, stdout: "Clear and cold.\n", stderr: "" })
    expect(readdirSync(join(cwd, "calls"))).toEqual(
      [/\.agent\.audio$/, /\.jsonl$/].map((name) => expect.stringMatching(name))
    )
  })
)

it.live("the background task reports back", () =>
  Effect.gen(function* () {
    const { code, stdout } = yield* run("background-task.ts", yield* tempDirectory)
    expect(code).toBe(0)
    expect(stdout).toMatch(/task.started\n[^]*task.completed\n[^]*agent: It comes on Friday.\n$/)
  })
)

it.live(
  "the restaurant's call runs from one command, and its sound file has the whole notice, the music and the prompts",
  () =>
    Effect.gen(function* () {
      const cwd = yield* tempDirectory
      const { code, stdout } = yield* run("restaurant/main.ts", cwd)
      expect(stdout).toMatch(/host: This call.*joined.*cut off.*chef.*charged \[card\] twice.*Refunded/s)
      expect(stdout).toMatch(/(host: Are you still there\?\n.*){2}host: I cannot hear you.*ended as caller_silent/s)
      expect(code).toBe(0)

      const { data } = yield* Wav.decode(readFileSync(join(cwd, "restaurant.wav")))
      const samples = new Int16Array(Uint8Array.from(data).buffer)
      const side = (channel, fromMs, toMs) =>
        new Uint8Array(samples.slice(48 * fromMs, 48 * toMs).filter((_, at) => at % 2 === channel).buffer)
      const timeOf = (words) => 1000 * Number(new RegExp(`00:00:([\\d.]+)\\] ${words}`).exec(stdout)[1])
      const [askedAtMs, toolAtMs] = [Math.round(timeOf("caller: A table")), Math.round(timeOf("tool: find_table"))]
      const opening = yield* Resampler.convert({ data: side(1, 0, askedAtMs), sampleRate: 24_000, channels: 1 }, 16_000)
      expect(wordsOf(yield* hear(opening.data))).toEqual(wordsOf(notice))
      const isLoud = (...part) => Pcm.rms(side(...part)) > 0.01
      expect(isLoud(0, askedAtMs - 2500, askedAtMs - 1500), "the caller talks over the notice").toBe(true)
      expect([isLoud(1, toolAtMs, toolAtMs + 900), isLoud(1, toolAtMs + 1500, toolAtMs + 2900)]).toEqual([false, true])
    }).pipe(Effect.provide([Moonshine.layer, Resampler.layer])),
  120_000
)
