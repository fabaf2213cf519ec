import {
  appendFileSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync
} from "node:fs"
import { join } from "node:path"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Stream } from "effect"
import { JsonlStore } from "effect-duplex/stores"
import { TestClock } from "effect/testing"
import { tempDirectory } from "../support/files.ts"
import { reasonOf } from "../support/harness.ts"
import { chunk, started } from "../support/records.ts"
import { ended, found, recordsOf, said } from "../support/search.ts"
import { filesIn, filesWith, jsonlAt, refusal } from "../support/stores.ts"

const audio = { type: "audio.input", chunk: chunk("mic", 20, 0, { audible: true, data: "A".repeat(1280) }) }
const linesOf = (id, sequence, ...bodies) => recordsOf(id, sequence, 1000, bodies).map((each) => JSON.stringify(each))
const textOf = (...given) => `${linesOf(...given).join("\n")}\n`
const call = (id, words) => textOf(id, 1, { ...started, metadata: { who: words } }, audio, said(words), audio, ended())
const note = (value) => ({ name: "crm", version: 1, attempts: 1, value })

/** A file that changed a moment ago is not yet trusted to stay the same. */
const settle = Effect.sleep(50)

/** Enough logs for an index on disk, with one of them about a zebra. */
const folder = Effect.gen(function* () {
  const directory = yield* tempDirectory
  const pathOf = (id) => join(directory, `${id}.jsonl`)
  for (let n = 0; n < 24; n++) writeFileSync(pathOf(`call-${n}`), call(`call-${n}`, "hello"))
  writeFileSync(pathOf("marked"), call("marked", "zebra"))
  yield* settle
  return { directory, pathOf, ...(yield* jsonlAt(directory)) }
})

const indexed = Effect.tap(folder, ({ list }) => list)
const indexFiles = (directory) => filesIn(directory).filter((name) => name.startsWith(".index"))

it.live("no log is read twice, by this process or a new one, and the index is private", () =>
  Effect.gen(function* () {
    const { bytesRead, directory, list, store } = yield* folder
    yield* Effect.andThen(store.notes.write("marked", note("striped")), settle)
    const all = yield* list
    const other = yield* jsonlAt(directory)
    bytesRead()
    expect([yield* list, yield* other.list, yield* other.use(found({ text: "striped" }))]).toEqual([
      all,
      all,
      ["marked"]
    ])
    expect([all.length, bytesRead(), other.bytesRead()]).toEqual([25, 0, 0])
    expect(new Set(indexFiles(directory).map((name) => statSync(join(directory, name)).mode & 0o777))).toEqual(
      new Set([0o600])
    )
  })
)

describe("an index that is", () => {
  const eachFile = (change) => (directory) => {
    for (const name of indexFiles(directory)) {
      writeFileSync(join(directory, name), change(readFileSync(join(directory, name), "utf8")))
    }
  }
  const remove = (directory) => rmSync(join(directory, ".index"), { recursive: true })
  for (const [what, spoil] of [
    ["deleted", remove],
    ["replaced by a file", (directory) => (remove(directory), writeFileSync(join(directory, ".index"), "x"))],
    ["emptied", eachFile(() => "")],
    ["cut short", eachFile((text) => text.slice(0, -20))],
    ["changed, but still JSON", eachFile((text) => text.replaceAll("ZEBRA", "HORSE"))]
  ] as const) {
    it.live(`${what} is rebuilt`, () =>
      Effect.gen(function* () {
        const first = yield* indexed
        for (const { use } of [yield* jsonlAt(first.directory), first]) {
          yield* settle
          spoil(first.directory)
          expect(yield* use(found({ text: "zebra" }))).toEqual(["marked"])
          const next = yield* jsonlAt(first.directory)
          expect([(yield* next.list).length, next.bytesRead()]).toEqual([25, 0])
        }
      })
    )
  }
})

it.live("logs that are copied in, replaced, edited or deleted by hand show as they are", () =>
  Effect.gen(function* () {
    const { directory, list, pathOf, store, use } = yield* folder
    utimesSync(pathOf("call-2"), 5, 5)
    yield* Effect.all([store.notes.write("marked", note("zebra")), settle, list])
    writeFileSync(pathOf("copied"), `\ufeff\r\n${call("copied", "horse").replaceAll("\n", "\r\n\r\n")}`)
    writeFileSync(join(directory, "new"), call("call-1", "horse"))
    renameSync(join(directory, "new"), pathOf("call-1"))
    // The same file, of the same size and with the same time.
    writeFileSync(pathOf("call-2"), call("call-2", "horse"))
    utimesSync(pathOf("call-2"), 5, 5)
    rmSync(pathOf("marked"))
    for (const each of [(yield* jsonlAt(directory)).use, use]) {
      expect(yield* each(found({ text: "horse", failed: false }))).toEqual(["copied", "call-2", "call-1"])
      expect([yield* each(found({ text: "zebra" })), filesWith(directory, "zebra")]).toEqual([[], []])
    }
  })
)

it.live("it follows the folder with no help from the platform", () =>
  Effect.gen(function* () {
    const { directory, pathOf } = yield* folder
    const services = yield* Layer.build(Layer.provide(JsonlStore.layer({ directory }), NodeFileSystem.layer))
    const zebras = Effect.provideContext(found({ text: "zebra" }), services)
    expect(yield* zebras).toEqual(["marked"])
    writeFileSync(pathOf("call-1"), call("call-1", "zebra"))
    expect(yield* zebras).toEqual(["marked", "call-1"])
  })
)

it.live("notes stay with their log: they wait for one that is being copied in, and do not pass to a new one", () =>
  Effect.gen(function* () {
    const [from, to] = [yield* folder, yield* folder]
    yield* from.store.notes.write("marked", note("striped"))
    rmSync(to.pathOf("marked"))
    renameSync(join(from.directory, "marked.notes.json"), join(to.directory, "marked.notes.json"))
    yield* to.list
    renameSync(from.pathOf("marked"), to.pathOf("marked"))
    expect(yield* to.use(found({ text: "striped" }))).toEqual(["marked"])
    writeFileSync(to.pathOf("marked"), call("marked", "zebra").replace(":1000,", ":999,"))
    expect([yield* to.use(found({ text: "striped" })), yield* to.store.notes.read("marked")]).toEqual([[], []])
  })
)

it.live("a live log is read from where the last look left off, unless it was rewritten", () =>
  Effect.gen(function* () {
    const { bytesRead, pathOf, use } = yield* indexed
    const talk = (words, length) => textOf("live", 1, started, said(words), ...Array(length).fill(audio))
    const finds = (text) => Effect.map(use(found({ text })), (ids) => ids.includes("live"))
    writeFileSync(pathOf("live"), talk("one", 198))
    expect(yield* finds("one")).toBe(true)
    bytesRead()
    const [next] = linesOf("live", 201, said("two"))
    for (const [piece, isThere] of [
      [next.slice(0, 30), false],
      [next.slice(30), true],
      ["\n", true]
    ]) {
      appendFileSync(pathOf("live"), piece)
      expect([yield* finds("two"), yield* finds("one")]).toEqual([isThere, true])
    }
    expect(bytesRead()).toBeLessThan(20_000)
    writeFileSync(pathOf("live"), talk("three", 300))
    expect([yield* finds("three"), yield* finds("one"), yield* use(found({ damaged: true }))]).toEqual([
      true,
      false,
      []
    ])
  })
)

describe("a log that is damaged in the middle, by", () => {
  for (const [what, spoil] of [
    ["a torn line", (line) => line.slice(0, 500)],
    ["zeros in its samples", (line) => line.replace("AAAA", "\0\0\0\0")],
    ["a stray character in its samples", (line) => line.replace("AAAA", "AA!A")],
    ["lost samples", (line) => line.replace("AAAA", "")],
    ["a rate that cannot be", (line) => line.replace("24000", "24")],
    ["a time that cannot be", (line) => line.replace('"sessionTimeMs":', '"sessionTimeMs":-')],
    ["a lost field", (line) => line.replace("startSample", "start")],
    ["a lost line", () => ""]
  ] as const) {
    it.live(`${what}, is listed with what came before, and can be removed`, () =>
      Effect.gen(function* () {
        const directory = yield* tempDirectory
        const { list, store, use } = yield* jsonlAt(directory)
        const lines = call("a", "zebra").split("\n")
        writeFileSync(join(directory, "a.jsonl"), lines.with(3, spoil(lines[3])).join("\n"))
        const { message } = yield* Effect.flip(Stream.runDrain(store.read("a")))
        const problem = expect.stringContaining(/.*line \d/.exec(message)[0])
        expect(yield* list).toMatchObject([{ metadata: { who: "zebra" }, failed: true, problem }])
        expect(yield* use(found({ text: "zebra", damaged: true }))).toEqual(["a"])
        yield* store.remove("a")
        expect(filesIn(directory)).toEqual([])
      })
    )
  }
})

it.live("damaged notes are reported, and not written over", () =>
  Effect.gen(function* () {
    const { directory, store, use } = yield* indexed
    writeFileSync(join(directory, "marked.notes.json"), "{")
    expect(yield* use(found({ damaged: true, text: "zebra" }))).toEqual(["marked"])
    expect(yield* reasonOf(store.notes.write("marked", note(1)))).toBe("Damaged")
  })
)

it.live("of stores that write notes at once, one wins each version and no note is lost", () =>
  Effect.gen(function* () {
    const { directory, store } = yield* folder
    const stores = yield* Effect.forEach([0, 1, 2, 3, 4, 5], () => jsonlAt(directory))
    const write = (each, at) => each.store.notes.write("marked", { ...note(at), name: `hook-${at % 2}` })
    const won = yield* Effect.forEach(stores, write, { concurrency: "unbounded" })
    const kept = (yield* store.notes.read("marked")).map(({ value }) => value)
    expect([kept.length, new Set(kept)]).toEqual([2, new Set(won.flatMap((did, at) => (did ? at : [])))])
    expect(statSync(join(directory, "marked.notes.json")).mode & 0o777).toBe(0o600)
  })
)

describe("a remove leaves nothing in any file", () => {
  const leftIn = (directory) => ["marked", "zebra", "striped"].flatMap((text) => filesWith(directory, text))

  it.live("and costs the other logs no second reading", () =>
    Effect.gen(function* () {
      const { directory, list, store } = yield* folder
      yield* Effect.all([store.notes.write("marked", note("striped")), settle, list])
      for (const left of ["marked.stripping", "marked.notes.tmp", ".index/0.x.tmp"]) {
        writeFileSync(join(directory, left), "zebra")
      }
      yield* (yield* jsonlAt(directory)).store.remove("marked")
      expect(leftIn(directory)).toEqual([])
      const next = yield* jsonlAt(directory)
      expect([(yield* next.list).length, next.bytesRead(), (yield* list).length, leftIn(directory)]).toEqual([
        24,
        0,
        24,
        []
      ])
    })
  )

  it.live("if the log itself was already deleted by hand", () =>
    Effect.gen(function* () {
      const { directory, pathOf, store } = yield* indexed
      yield* store.notes.write("marked", note("striped"))
      rmSync(pathOf("marked"))
      expect([yield* reasonOf(store.remove("marked")), leftIn(directory)]).toEqual(["NotFound", []])
    })
  )

  for (const step of ["writeFileString", "writeFile", "rename"]) {
    it.live(`if another store is about to save the index, and has got to ${step}`, () =>
      Effect.gen(function* () {
        const { directory, store } = yield* indexed
        const [file] = filesWith(directory, "zebra")
        rmSync(join(directory, file))
        const [reached, goOn] = [yield* Deferred.make(), yield* Deferred.make()]
        const pause = Effect.andThen(Deferred.succeed(reached, 0), Deferred.await(goOn))
        const other = yield* jsonlAt(directory, (fs) => ({
          [step]: (...given) => Effect.andThen(pause, fs[step](...given))
        }))
        const listing = yield* Effect.forkChild(other.list)
        yield* Effect.all([
          Deferred.await(reached),
          store.remove("marked"),
          Deferred.succeed(goOn, 0),
          Fiber.join(listing)
        ])
        expect(leftIn(directory)).toEqual([])
      })
    )
  }
})

describe("a folder that is", () => {
  const full = refusal("ENOSPC: no space left on device, write")
  const readOnly = refusal("EROFS: read-only file system, open")
  const refusing =
    (error, { creates, deletes }) =>
    (fs) => {
      const write = (method) => (path, data, options) =>
        creates && data === "" ? fs[method](path, data, options) : error
      return {
        writeFile: write("writeFile"),
        writeFileString: write("writeFileString"),
        remove: deletes ? fs.remove : () => error,
        open: (path, options) => {
          if (options?.flag === undefined) return fs.open(path)
          return creates
            ? Effect.map(fs.open(path, options), (file) => Object.assign(file, { writeAll: () => error }))
            : error
        }
      }
    }

  for (const [what, replace, code] of [
    ["read-only", refusing(readOnly, {}), "EROFS"],
    ["full", refusing(full, { creates: true, deletes: true }), "ENOSPC"],
    ["out of inodes", refusing(full, { deletes: true }), "ENOSPC"]
  ] as const) {
    it.live(`${what} can be listed, and fails the check`, () =>
      Effect.gen(function* () {
        const { directory } = yield* folder
        const { bytesRead, list, store } = yield* jsonlAt(directory, replace)
        expect(yield* list).toHaveLength(25)
        bytesRead()
        expect([(yield* list).length, bytesRead()]).toEqual([25, 0])
        expect((yield* Effect.flip(store.check)).message).toMatch(new RegExp(`${directory}.*${code}`))
        expect([yield* reasonOf(store.create("new")), filesIn(directory).length]).toEqual(["Unavailable", 25])
      })
    )

    if (code !== "ENOSPC") continue
    it.live(`${what} can be deleted from, though not under a live writer, and says why it cannot be stripped`, () =>
      Effect.gen(function* () {
        const first = yield* indexed
        yield* first.store.create("live")
        const { store } = yield* jsonlAt(first.directory, replace)
        expect((yield* Effect.flip(store.strip("marked"))).message).toMatch(/no room for the stripped copy of marked/)
        yield* store.remove("marked")
        expect(filesWith(first.directory, "marked")).toEqual([])
        if (what === "full") expect(yield* reasonOf(store.remove("live"))).toBe("WriterAlive")
      })
    )
  }
})

it.live("the check leaves nothing behind, and fails for a file or a disk that hangs", () =>
  Effect.gen(function* () {
    const directory = yield* tempDirectory
    const check = (...given) => Effect.flatMap(jsonlAt(...given), ({ store }) => store.check)
    yield* Effect.all([check(directory), check(join(directory, "not/yet"))])
    expect(readdirSync(directory)).toEqual([])
    writeFileSync(join(directory, "file"), "")
    for (const path of ["file", "file/calls"]) {
      expect((yield* Effect.flip(check(join(directory, path)))).message).toMatch(/not a directory/)
    }
    const hangs = () => ({ exists: () => Effect.uninterruptible(Effect.never) })
    const { store } = yield* jsonlAt(directory, hangs)
    const hung = yield* Effect.gen(function* () {
      const checking = yield* Effect.forkChild(Effect.flip(store.check))
      return yield* Effect.andThen(TestClock.adjust(3000), Fiber.join(checking))
    }).pipe(Effect.provide(TestClock.layer()))
    expect(hung.message).toMatch(/did not answer/)
  })
)

it.live("the search for logs that have not ended reads an ended one once, and sees it replaced", () =>
  Effect.gen(function* () {
    const { bytesRead, directory, pathOf, store } = yield* folder
    const unended = Stream.runCollect(Stream.map(store.unended, ({ sessionId }) => sessionId))
    yield* unended
    bytesRead()
    expect([yield* unended, bytesRead(), indexFiles(directory)]).toEqual([[], 0, []])
    writeFileSync(pathOf("marked"), textOf("marked", 1, started))
    expect(yield* unended).toEqual(["marked"])
  })
)
