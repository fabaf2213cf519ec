import { spawnSync } from "node:child_process"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect, Result } from "effect"
import { Wav } from "effect-duplex/audio"
import { tone } from "effect-duplex/testkit"
import { background, cli, duplex, folderWith, root } from "../support/files.ts"
import { reasonOf } from "../support/harness.ts"
import { ended, log, started } from "../support/records.ts"
import { jsonl } from "../support/stores.ts"

/** A process that runs `body` with the built package, on a JSONL store, and then stays. */
const spawn = (directory, body) =>
  background([
    "--input-type=module",
    "--eval",
    `import { writeSync } from "node:fs"
    import { Effect, Stream } from "effect"
    import { EventStore, Harness, Session } from "effect-duplex"
    import { NodePlatform } from "effect-duplex/node"
    import { JsonlStore } from "effect-duplex/stores"
    import { FakeProvider, tone } from "effect-duplex/testkit"
    const print = (value) => Effect.sync(() => writeSync(1, JSON.stringify(value) + "\\n"))
    await Effect.gen(function* () { ${body}; yield* Effect.sleep("1 minute") }).pipe(
      Effect.scoped,
      Effect.provide([Harness.layer(), FakeProvider.layer({ echo: true })]),
      Effect.provide(JsonlStore.layer(${JSON.stringify({ directory })})),
      Effect.provide(NodePlatform.layer),
      Effect.runPromise
    )`
  ])

it.live("a file that can grow no more ends a call that may not go unrecorded, which resumes once there is room", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({
      "in.wav": Wav.encode({ sampleRate: 24_000, channels: 1, data: tone(20_000) }),
      "strict.mjs": 'export default { limits: { persistenceTimeout: "10 seconds" } }'
    })
    const limited = spawnSync(
      "sh",
      [
        "-c",
        'ulimit -f 512; exec "$@"',
        "sh",
        process.execPath,
        cli,
        ..."run --input in.wav --pace instant --session-id a --agent strict.mjs".split(" ")
      ],
      { cwd, encoding: "utf8", env: {} }
    )
    expect([limited.status, limited.stderr]).toEqual([
      1,
      expect.stringMatching(/duplex: The log could not be written.*EFBIG/)
    ])
    const resumed = yield* duplex(
      "run --session-id a --resume --text hi --quiet-ms 0"
        .split(" ")
        .concat("--agent", join(root, "examples/agent.mjs")),
      { cwd }
    )
    expect([resumed.code, resumed.stdout]).toEqual([0, expect.stringContaining("caller_finished")])
  })
)

it.live("a killed process loses no event that its observer saw, and leaves a log that one writer can continue", () =>
  Effect.gen(function* () {
    const { directory, read, store } = yield* jsonl()
    const host = yield* spawn(
      directory,
      `const session = yield* Session.start({ id: "a" })
      yield* Effect.forkScoped(Stream.runForEach(session.events(), (event) => print([event.id, event.type, event.text ?? null])))
      for (let turn = 0; turn < 1000; turn++) {
        yield* session.sendAudio(tone(20))
        if (turn % 3 === 0) yield* session.sendText("turn " + turn)
        yield* Effect.sleep(2)
      }`
    )
    yield* host.until(/turn 30/)
    expect(yield* Effect.forEach([store.create("a"), store.takeOver("a")], reasonOf)).toEqual([
      "AlreadyExists",
      "WriterAlive"
    ])
    host.child.kill("SIGKILL")
    yield* host.exit

    const seen = host
      .output()
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
    const events = yield* read()
    expect(events.slice(0, seen.length).map((event) => [event.id, event.type, event.text ?? null])).toEqual(seen)
    expect(events.map((event) => event.sequence)).toEqual(events.map((_, index) => index + 1))

    yield* Effect.scoped(
      Effect.gen(function* () {
        const claims = yield* Effect.forEach([1, 2, 3], () => Effect.result(store.takeOver("a")), { concurrency: 3 })
        const writers = claims.filter(Result.isSuccess).map((claim) => claim.success)
        expect(writers).toMatchObject([{ epoch: 2, lastSequence: events.length }])
        yield* writers[0].append(log(...events.map(() => started), ended).slice(-1))
      })
    )
    expect([yield* read(events.length), readdirSync(directory)]).toMatchObject([
      [ended],
      ["a.agent.audio", "a.caller.audio", "a.jsonl"]
    ])
  })
)
