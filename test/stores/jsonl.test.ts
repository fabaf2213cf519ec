import { appendFileSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, PlatformError, Stream } from "effect"
import { LogFormat } from "effect-duplex/protocol"
import { reasonOf } from "../support/harness.ts"
import { chunk, ended, log, said, started } from "../support/records.ts"
import { jsonl } from "../support/stores.ts"

const records = log(started, said("user", "één 🎉"), said("assistant", "two"), said("user", "three 🎉"))
const lines = records.map((record) => JSON.stringify(record))
const text = (some, lineBreak = "\n") => some.map((line) => line + lineBreak).join("")
const three = text(lines.slice(0, 3))
const onDisk = (path) =>
  readFileSync(path, "utf8")
    .split(/(?<=\n)/)
    .map((line) => JSON.parse(line))

const holding = Effect.fnUntraced(function* (content) {
  const made = yield* jsonl()
  mkdirSync(made.directory)
  writeFileSync(made.path, content)
  return made
})

it.live("a session is private files: a record on each line, and the samples in a track", () =>
  Effect.gen(function* () {
    const { directory, path, read, store } = yield* jsonl()
    const audio = (bytes, more) => ({
      type: "audio.input",
      chunk: chunk('a "mic"', 0, 0, {
        byteLength: bytes,
        audible: true,
        data: Buffer.alloc(bytes, 251).toString("base64")
      }),
      ...more
    })
    const linked = [audio(4, { correlationId: "c" }), audio(4, { causationId: "a:1" })]
    const all = log(started, audio(4), audio(4, { syntheticSilence: true }), ...linked, audio(100_000), ended)
    yield* Effect.scoped(
      Effect.flatMap(store.create("a"), (writer) => Effect.forEach([all.slice(0, 5), all], writer.append))
    )
    expect(onDisk(path).map(({ chunk }) => chunk && [chunk.offset, chunk.data])).toEqual([
      undefined,
      ...[0, 4, 8, 12, 16].map((offset) => [offset, undefined]),
      undefined
    ])
    expect((yield* read()).map(LogFormat.encode)).toEqual(all)
    const track = join(directory, "a.caller.audio")
    expect(readFileSync(track).equals(Buffer.alloc(100_016, 251))).toBe(true)
    expect(readdirSync(directory)).toEqual(["a.caller.audio", "a.jsonl"])
    expect([path, track, directory].map((each) => statSync(each).mode & 0o777)).toEqual([0o600, 0o600, 0o700])
  })
)

it.live("a new file's directory is synced, and the file itself on a flush alone", () =>
  Effect.gen(function* () {
    const synced = []
    const { directory, path, store } = yield* jsonl((file, name) => ({
      sync: Effect.map(file.sync, () => void synced.push(name))
    }))
    const writer = yield* store.create("a")
    yield* writer.append(records)
    expect(synced).toEqual([directory])
    yield* writer.flush
    expect(synced).toEqual([directory, path])
  })
)

describe("a last line that was torn", () => {
  for (const [where, rest] of [
    ["after its first byte", "{"],
    ["inside a character", Buffer.from(lines[3]).subarray(0, -4)],
    ["far into a large record", `{"text":"${"x".repeat(600_000)}`],
    ["by a power cut that left zeros", Buffer.alloc(4096)]
  ] as const) {
    it.live(`${where} is ignored by readers and cut off by the next writer`, () =>
      Effect.gen(function* () {
        const { path, read, store } = yield* holding(three)
        appendFileSync(path, rest)
        expect([yield* read(), yield* read(3), yield* read(9)]).toEqual([records.slice(0, 3), [], []])
        expect(yield* Stream.runCollect(store.list)).toEqual([
          { sessionId: "a", provider: "fake", startedAtMs: 5000, durationMs: 0 }
        ])
        yield* (yield* store.takeOver("a")).append(records.slice(3))
        expect(readFileSync(path, "utf8")).toBe(text(lines))
      })
    )
  }
})

describe("a write that fails", () => {
  const full = PlatformError.systemError({
    _tag: "Unknown",
    module: "FileSystem",
    method: "writeAll",
    cause: new Error("ENOSPC: no space left on device, write")
  })
  const one = Buffer.byteLength(lines[1])
  for (const [when, bytes] of [
    ["at once", 0],
    ["inside a record", 10],
    ["before a line break", one],
    ["in a later record", one + 10],
    ["after its last byte", Infinity]
  ] as const) {
    it.live(`${when} can be tried again, and leaves each record once`, () =>
      Effect.gen(function* () {
        let failing = false
        const { path, store } = yield* jsonl((file) => ({
          writeAll: (data) =>
            failing ? Effect.andThen(file.writeAll(data.subarray(0, bytes)), Effect.fail(full)) : file.writeAll(data)
        }))
        const writer = yield* store.create("a")
        yield* writer.append(records.slice(0, 1))
        failing = true
        expect(yield* Effect.flip(writer.append(records.slice(1)))).toMatchObject({
          reason: { _tag: "Unavailable" },
          message: `Cannot write ${path}: no space left on device (ENOSPC)`
        })
        failing = false
        yield* writer.append(records.slice(1))
        expect(readFileSync(path, "utf8")).toBe(text(lines))
      })
    )
  }
})

describe("damage", () => {
  for (const [what, content, line] of [
    ["a torn line in the middle", text(lines.with(1, lines[1].slice(0, 30))), 2],
    ["a bad last line that is whole", `${three}{"id":\n`, 4],
    ["a last line that was never a record", `${three}hello`, 4],
    ["JSON that is no record, after blank lines", `${three}\n\nnull\n`, 6],
    ["a record that lacks a field", text(lines.with(2, lines[2].replace('"role"', '"rôle"'))), 3],
    ["a missing record", text(lines.toSpliced(1, 1)), 2],
    ["a repeated record", text(lines.toSpliced(1, 0, lines[0])), 2],
    ["a record of another session", text(lines.with(2, lines[2].replace('"sessionId":"a"', '"sessionId":"b"'))), 3],
    ["Latin-1", Buffer.from(three, "latin1"), 2],
    ["UTF-16", Buffer.from(`\ufeff${three}`, "utf16le"), 1],
    ["lines that end in a carriage return alone", text(lines, "\r"), 1]
  ] as const) {
    it.live(`such as ${what} is an error that names file and line, and no writer touches the file`, () =>
      Effect.gen(function* () {
        const { directory, path, read, store } = yield* holding(content)
        const error = { reason: { _tag: "Damaged" }, message: expect.stringContaining(`${path}, line ${line}: `) }
        expect([yield* Effect.flip(read()), yield* Effect.flip(store.takeOver("a"))]).toMatchObject([error, error])
        expect([readFileSync(path), readdirSync(directory)]).toEqual([Buffer.from(content), ["a.jsonl"]])
      })
    )
  }

  it.live("does not hide the records before it", () =>
    Effect.gen(function* () {
      const { store } = yield* holding(`${three}oops\n`)
      expect(yield* Stream.runCollect(Stream.ignore(store.read("a")))).toEqual(records.slice(0, 3))
    })
  )

  it.live("in one log does not hide the others from the list, and stray files are left out", () =>
    Effect.gen(function* () {
      const { directory, store } = yield* holding(three)
      for (const name of ["bad.jsonl", "notes.txt", "a copy.jsonl"]) writeFileSync(join(directory, name), "oops\n")
      expect(yield* Stream.runCollect(store.list)).toMatchObject([
        { sessionId: "a", provider: "fake" },
        { sessionId: "bad", problem: expect.stringContaining("bad.jsonl, line 1") }
      ])
    })
  )
})

describe("a log that was saved with", () => {
  for (const [what, content] of [
    ["CRLF", text(lines.slice(0, 3), "\r\n")],
    ["a byte order mark", `\ufeff${three}`],
    ["blank lines", `\n${text(lines.slice(0, 3), "\n\n \t\r\n")}  `],
    ["blank lines that hold a byte order mark or a no-break space", text(lines.slice(0, 3), "\n\ufeff\n\u00a0\n")],
    ["no last line break", three.trimEnd()]
  ] as const) {
    it.live(`${what} reads as a clean one does, from any sequence, and can be continued`, () =>
      Effect.gen(function* () {
        const { read, store } = yield* holding(content)
        for (const after of [0, 1, 2, 3, 4]) expect(yield* read(after)).toEqual(records.slice(after, 3))
        const writer = yield* store.takeOver("a")
        yield* writer.append(records.slice(3))
        expect([writer.lastSequence, yield* read()]).toEqual([3, records])
      })
    )
  }
})

it.live("a log that was renamed can be read, but is not continued under its new name", () =>
  Effect.gen(function* () {
    const { directory, read, store } = yield* holding("")
    writeFileSync(join(directory, "b.jsonl"), text(lines))
    expect(yield* read(0, "b")).toEqual(records)
    expect(yield* Effect.flip(store.takeOver("b"))).toMatchObject({
      reason: { _tag: "Damaged" },
      message: expect.stringContaining("b.jsonl holds the session a")
    })
  })
)

it.live("a log of a newer format is neither read, from any sequence, nor continued", () =>
  Effect.gen(function* () {
    const { read, store } = yield* holding(three.replace('"formatVersion":1', '"formatVersion":3'))
    expect(yield* Effect.forEach([read(), read(2), store.takeOver("a")], reasonOf)).toEqual(
      Array(3).fill("NewerFormat")
    )
  })
)

it.live(
  "a lock whose owner cannot be seen is kept while it is renewed, even if it is signed while a claimant waits",
  () =>
    Effect.gen(function* () {
      const { directory, store } = yield* holding(three)
      const lock = join(directory, "a.1.lock")
      writeFileSync(lock, "")
      const sign = Effect.sync(() => writeFileSync(lock, "another machine\t1\t1\tboot\tlease 1"))
      yield* Effect.forkChild(Effect.forever(Effect.delay(sign, 100)))
      expect(yield* Effect.flip(store.takeOver("a"))).toMatchObject({
        reason: { _tag: "WriterAlive" },
        message: expect.stringContaining(`delete ${lock}`)
      })
    })
)

it.live("a takeover refuses an empty lock from the future, and names the file", () =>
  Effect.gen(function* () {
    const { directory, store } = yield* holding(three)
    const lock = join(directory, "a.1.lock")
    const madeAt = new Date(Date.now() + 3_600_000)
    writeFileSync(lock, "")
    utimesSync(lock, madeAt, madeAt)
    const error = yield* Effect.flip(store.takeOver("a"))
    expect([error.reason._tag, error.message]).toEqual(["WriterAlive", expect.stringContaining(lock)])
  })
)

it.live("a takeover waits out the empty lock of a process that has just died while making it", () =>
  Effect.gen(function* () {
    const { directory, store } = yield* holding(three)
    const lock = join(directory, "a.1.lock")
    const madeAt = new Date(Date.now() - 9700)
    writeFileSync(lock, "")
    utimesSync(lock, madeAt, madeAt)
    expect(yield* store.takeOver("a")).toMatchObject({ epoch: 2, lastSequence: 3 })
    expect(Date.now() - madeAt).toBeGreaterThanOrEqual(9999)
  })
)
