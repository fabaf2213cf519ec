import { readdirSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Clock, Context, Deferred, Effect, Exit, Fiber, Scope, Stream } from "effect"
import { TestClock } from "effect/testing"
import { Processes } from "#stores/jsonl/lock"
import { pinned, recordsOf } from "../formats/pinned.ts"
import { folderWith, tempDirectory } from "../support/files.ts"
import { reasonOf } from "../support/harness.ts"
import { chunk, ended, log, said, started } from "../support/records.ts"
import { jsonlAt } from "../support/stores.ts"

describe("a long log", () => {
  const audio = (bytes) => ({
    type: "audio.output",
    chunk: chunk("out", 0, 0, { byteLength: bytes, audible: true, data: Buffer.alloc(bytes, 251).toString("base64") })
  })
  const turn = (n) => [
    audio(4000),
    audio(4002),
    { ...audio(n === 100 ? 40_000 : 4004), correlationId: "c" },
    said("user", `${n}`)
  ]
  const records = log(
    started,
    { type: "session.resumed", epoch: 4 },
    ...Array.from({ length: 200 }, (_, n) => turn(n)).flat()
  )
  const bare = records.map((each) => (each.chunk ? { ...each, chunk: { ...each.chunk, data: undefined } } : each))
  const lines = records.map((each) => JSON.stringify(each))
  const holding = Effect.fnUntraced(function* (text) {
    const directory = yield* tempDirectory
    writeFileSync(join(directory, "a.jsonl"), text)
    return { size: text.length, ...(yield* jsonlAt(directory)) }
  })

  it.live("is read once for a resume, and its audio is not decoded", () =>
    Effect.gen(function* () {
      const { bytesRead, size, store } = yield* holding(lines.join("\n"))
      const recall = Stream.runCollect(store.read("a", { pcm: false }))
      expect([(yield* store.takeOver("a")).epoch, yield* recall]).toEqual([5, bare])
      expect(bytesRead() / size).toBeLessThan(1.2)
      expect(yield* recall).toEqual(bare)
    })
  )

  it.live("is read from any sequence without what lies before, and its damage is still named by line", () =>
    Effect.gen(function* () {
      const { bytesRead, size, store } = yield* holding(`\ufeff${lines.join("\r\n\r\n")}\r\n\r\noops\r\n`)
      for (const afterSequence of [1, 2, 404, 405, 406, 700, 799]) {
        const next = Stream.runCollect(Stream.take(store.read("a", { afterSequence, pcm: false }), 2))
        expect(yield* next).toEqual(bare.slice(afterSequence, afterSequence + 2))
        expect(bytesRead() / size).toBeLessThan(0.4)
      }
      const seen = []
      const rest = Stream.runForEach(store.read("a", { afterSequence: 800 }), (each) =>
        Effect.sync(() => seen.push(each.sequence))
      )
      expect([(yield* Effect.flip(rest)).message, seen]).toEqual([expect.stringContaining("line 1605:"), [801, 802]])
    })
  )
})

describe("the writer in another container", () => {
  const records = log(started, said("user", "one"), said("user", "two"), ended)
  const late = { ...records[1], text: "late" }

  /** A store that can see no other's process, with a clock of its own that stands still until it is moved. */
  const container = Effect.fnUntraced(function* (directory, self, atMs, replace) {
    const clock = yield* TestClock.make({ warningDelay: "1 hour" })
    yield* clock.setTime(atMs)
    const processes = Context.make(Processes, { self, stateOf: () => Effect.succeed("unseen") })
    const { store } = yield* jsonlAt(directory, replace, processes)
    const run = Effect.provideService(Clock.Clock, clock)
    /** Lets time pass until the effect is done. */
    const meanwhile = (effect, stepMs) =>
      Effect.raceFirst(effect, Effect.forever(Effect.andThen(clock.adjust(stepMs), Effect.sleep(10))))
    return { clock, store, run, meanwhile }
  })

  const writing = Effect.fnUntraced(function* (replace) {
    const directory = yield* tempDirectory
    const old = yield* container(directory, "old", Date.now(), replace)
    const scope = yield* Scope.fork(yield* Effect.scope)
    const writer = yield* old.run(Scope.provide(old.store.create("a"), scope))
    yield* writer.append(records.slice(0, 1))
    const madeAtMs = statSync(join(directory, "a.1.lock")).mtimeMs
    const later = (ms) => container(directory, "new", madeAtMs + ms)
    return { directory, old, writer, later, close: Scope.close(scope, Exit.void) }
  })

  it.live("is waited out if it has died, and its log can then be ended with no file left", () =>
    Effect.gen(function* () {
      const { directory, later } = yield* writing()
      const { clock, meanwhile, run, store } = yield* later(12_000)
      const fromMs = clock.currentTimeMillisUnsafe()
      const resume = Effect.flatMap(store.takeOver("a"), (writer) => writer.append(records.slice(1)))
      yield* meanwhile(run(Effect.scoped(resume)), 200)
      expect(clock.currentTimeMillisUnsafe() - fromMs).toBeGreaterThanOrEqual(2999)
      expect([yield* Stream.runCollect(store.read("a")), readdirSync(directory)]).toEqual([records, ["a.jsonl"]])
    })
  )

  it.live("does not keep its log from being deleted once it has died", () =>
    Effect.gen(function* () {
      const { directory, later } = yield* writing()
      const { run, store } = yield* later(16_000)
      yield* run(store.remove("a"))
      expect(readdirSync(directory)).toEqual([])
    })
  )

  it.live("keeps its log while it lives, however long it writes nothing", () =>
    Effect.gen(function* () {
      const { directory, later, old, writer } = yield* writing()
      const lock = join(directory, "a.1.lock")
      const untilMs = Date.now() + 30_000
      yield* old.meanwhile(Effect.repeat(Effect.sleep(5), { until: () => statSync(lock).mtimeMs > untilMs }), 4000)
      const { run, store } = yield* later(20_000)
      expect(yield* run(Effect.forEach([store.takeOver("a"), store.remove("a")], reasonOf))).toEqual([
        "WriterAlive",
        "WriterAlive"
      ])
      yield* writer.append(records.slice(1, 2))
    })
  )

  it.live("goes on if its lock is deleted by hand", () =>
    Effect.gen(function* () {
      const { directory, old, writer } = yield* writing()
      rmSync(join(directory, "a.1.lock"))
      yield* Effect.andThen(old.clock.adjust(4000), Effect.sleep(50))
      yield* writer.append(records.slice(1, 2))
    })
  )

  it.live("cannot touch the log when it wakes from a long pause, even in the middle of a write", () =>
    Effect.gen(function* () {
      const wake = yield* Deferred.make()
      let pause = Effect.void
      const { close, directory, later, old, writer } = yield* writing((fs) => ({
        utimes: (...given) => Effect.andThen(pause, fs.utimes(...given)),
        open: (...given) =>
          Effect.map(fs.open(...given), (file) => {
            const writeAll = file.writeAll.bind(file)
            return Object.assign(file, { writeAll: (bytes) => Effect.andThen(pause, writeAll(bytes)) })
          })
      }))
      pause = Deferred.await(wake)
      const underWay = yield* Effect.forkChild(reasonOf(writer.append([late])), { startImmediately: true })
      yield* old.clock.adjust(16_000)
      const { run, store } = yield* later(16_000)
      const next = yield* run(store.takeOver("a"))
      yield* Effect.andThen(next.append(records.slice(1, 2)), Deferred.succeed(wake, 0))
      const outcomes = [Fiber.join(underWay), reasonOf(writer.append([late])), reasonOf(writer.flush)]
      expect(yield* Effect.all(outcomes)).toEqual(["TakenOver", "TakenOver", "TakenOver"])
      yield* Effect.andThen(close, next.append(records.slice(2, 3)))
      expect(yield* Stream.runCollect(store.read("a"))).toEqual(records.slice(0, 3))
      expect(readdirSync(directory).toSorted()).toEqual(["a.1.lock", "a.2.lock", "a.jsonl"])
      expect(statSync(join(directory, "a.jsonl")).mode & 0o777).toBe(0o600)
    })
  )

  it.live.each(["takeOver", "remove"])("leaves a log open to %s if it was a process of 0.1.0", (member) =>
    Effect.gen(function* () {
      const directory = yield* folderWith({
        "suspended.jsonl": pinned("v1", "suspended.jsonl"),
        "suspended.1.lock": "host pid:[4026531836]\t7\t1234"
      })
      utimesSync(join(directory, "suspended.1.lock"), 1000, 1000)
      const { store } = yield* jsonlAt(directory)
      yield* store[member]("suspended")
      if (member === "remove") return expect(readdirSync(directory)).toEqual([])
      const events = yield* Stream.runCollect(store.read("suspended"))
      expect(events).toHaveLength(recordsOf("v1", "suspended").length)
    })
  )
})
