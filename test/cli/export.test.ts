import { copyFileSync, mkdirSync, readFileSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { G711, Wav } from "effect-duplex/audio"
import { NodePlatform } from "effect-duplex/node"
import { LogFormat } from "effect-duplex/protocol"
import { JsonlStore } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { callOf, framesOf, soundsIn } from "../support/callerFrames.ts"
import { duplex, tempDirectory } from "../support/files.ts"
import { output, said } from "../support/records.ts"

const answer = output("x", 0, 0, { sampleRate: 8000, data: tone(1000, { sampleRate: 8000 }), byteLength: 16_000 })

const asOnPhone = ({ data, ...chunk }) => ({
  audible: true,
  ...chunk,
  law: "mulaw",
  data: new Uint8Array(G711.decode("mulaw", G711.encode("mulaw", data)))
})

const events = callOf("stretches", framesOf(5000, [[1000, 3000]]), [
  [3200, said("user", "Hello")],
  [3500, answer]
]).map((event) => (event.chunk ? { ...event, chunk: asOnPhone(event.chunk) } : event))

/** A folder whose store has the phone call `a`. */
const stored = Effect.gen(function* () {
  const cwd = yield* tempDirectory
  const store = Layer.provide(JsonlStore.layer({ directory: join(cwd, ".duplex") }), NodePlatform.layer)
  yield* EventStore.use((logs) => logs.create("a")).pipe(
    Effect.flatMap((writer) => Effect.andThen(writer.append(events.map(LogFormat.encode)), writer.flush)),
    Effect.scoped,
    Effect.provide(store)
  )
  return {
    path: (...names) => join(cwd, ...names),
    run: (...args) => duplex(args, { cwd }),
    wav: Effect.suspend(() => Wav.decode(readFileSync(join(cwd, "a.wav"))))
  }
})

it.live("--jsonl writes one file, which opens whole by its path and in another folder of logs", () =>
  Effect.gen(function* () {
    const { path, run, wav } = yield* stored
    expect(yield* run("export", "a", "--jsonl", ".duplex/a.caller.audio")).toMatchObject({ code: 1 })
    expect(yield* run("export", "a", "--jsonl", "one.jsonl")).toMatchObject({ code: 0, stderr: "Wrote one.jsonl\n" })
    rmSync(path(".duplex"), { recursive: true })
    expect(yield* Stream.runCollect(JsonlStore.readFile(path("one.jsonl")))).toEqual(events)
    expect(yield* run("replay", "one.jsonl")).toMatchObject({ code: 0 })
    mkdirSync(path("other"))
    copyFileSync(path("one.jsonl"), path("other/a.jsonl"))
    yield* run("export", "a", "--store", "other", "--wav", "a.wav", "--sample-rate", "16000")
    const clip = yield* wav
    expect([clip.sampleRate, soundsIn(clip, 0), soundsIn(clip, 1)]).toEqual([16_000, [1000, 3000], [3500, 4500]])
  }).pipe(Effect.provide(NodePlatform.layer))
)

it.live("a track that is damaged, short or gone costs only that audio, and the commands say what is lacking", () =>
  Effect.gen(function* () {
    const { path, run, wav } = yield* stored
    const [caller, agent] = ["caller", "agent"].map((side) => path(`.duplex/a.${side}.audio`))
    writeFileSync(caller, readFileSync(caller).fill(1, 9000, 9010))
    truncateSync(caller, 32_000)
    // As with a disk that fails, nothing but the samples shows the damage.
    utimesSync(caller, 0, 0)
    rmSync(agent)
    const missing = [
      "from 3.5 s to 4.5 s, 1.0 s of the agent's audio is lacking: it is missing from the store",
      "from 4.0 s to 5.0 s, 1.0 s of the caller's audio is lacking: it is missing from the store"
    ]
    const gapsIn = (text) => text.match(/(?<=^Gap +)from.*/gm)
    const [report, exported] = [yield* run("report", "a"), yield* run("export", "a", "--wav", "a.wav")]
    expect([report.code, report.stdout.includes("Hello"), gapsIn(report.stdout)]).toEqual([0, true, missing])
    expect([exported.code, gapsIn(exported.stderr)]).toEqual([
      0,
      ["from 1.0 s to 2.0 s, 1.0 s of the caller's audio is lacking: it is damaged", ...missing]
    ])
    expect([soundsIn(yield* wav, 0), soundsIn(yield* wav, 1)]).toEqual([[2000, 3000], []])
    rmSync(caller)
    expect(yield* run("replay", "a")).toMatchObject({ code: 0, stdout: expect.stringContaining("Hello") })
    expect(yield* run("export", "a", "--wav", "a.wav")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has no audio")
    })
  })
)
