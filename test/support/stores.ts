import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { Context, Effect, FileSystem, Layer, PlatformError, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore } from "effect-duplex/stores"
import { tempDirectory } from "./files.ts"

/** A JSONL store whose folder does not exist yet. `wrap` may replace the methods of each file that it opens. */
export const jsonl = Effect.fnUntraced(function* (wrap = () => ({})) {
  const directory = join(yield* tempDirectory, "calls")
  const platform = yield* Layer.build(NodePlatform.layer)
  const fs = Context.get(platform, FileSystem.FileSystem)
  const open = (path, options) =>
    Effect.map(fs.open(path, options), (file) => ({
      stat: file.stat,
      sync: file.sync,
      read: file.read.bind(file),
      readAlloc: file.readAlloc.bind(file),
      seek: file.seek.bind(file),
      writeAll: file.writeAll.bind(file),
      ...wrap(file, path)
    }))
  const services = yield* Effect.provideContext(
    Layer.build(JsonlStore.layer({ directory })),
    Context.add(platform, FileSystem.FileSystem, { ...fs, open })
  )
  const store = Context.get(services, EventStore)
  const read = (afterSequence = 0, id = "a") => Stream.runCollect(store.read(id, { afterSequence }))
  return { directory, store, read, path: join(directory, "a.jsonl") }
})

/**
 * A store on `directory`, as another process would have it. `replace` may give other members of its file system, and
 * `services` other services. `bytesRead` counts what it has read of logs since the last time it was asked.
 */
export const jsonlAt = Effect.fnUntraced(function* (directory, replace = () => ({}), services = Context.empty()) {
  const platform = Context.merge(yield* Layer.build(NodePlatform.layer), services)
  const fs = Context.get(platform, FileSystem.FileSystem)
  let bytes = 0
  const count = (path, read) => void (path.endsWith(".jsonl") && (bytes += read?.length ?? 0))
  const counting = {
    open: (path, options) =>
      Effect.map(fs.open(path, options), (file) => {
        const [readInto, readAlloc] = [file.read.bind(file), file.readAlloc.bind(file)]
        file.read = (...given) => Effect.map(readInto(...given), (length) => (count(path, { length }), length))
        file.readAlloc = (...given) => Effect.map(readAlloc(...given), (read) => (count(path, read.value), read))
        return file
      })
  }
  const built = yield* Effect.provideContext(
    Layer.build(JsonlStore.layer({ directory })),
    Context.add(platform, FileSystem.FileSystem, { ...fs, ...counting, ...replace(fs) })
  )
  const store = Context.get(built, EventStore)
  return {
    store,
    use: Effect.provideService(EventStore, store),
    list: Stream.runCollect(store.list),
    bytesRead: () => [bytes, (bytes = 0)][0]
  }
})

/** Fails as the operating system would. */
export const refusal = (message) =>
  Effect.fail(
    PlatformError.systemError({ _tag: "Unknown", module: "FileSystem", method: "any", cause: new Error(message) })
  )

export const filesIn = (directory) =>
  readdirSync(directory, { recursive: true, encoding: "utf8" })
    .filter((name) => statSync(join(directory, name)).isFile())
    .toSorted((a, b) => (a < b ? -1 : 1))

/** The files whose name or content has that text, in any letter case. */
export const filesWith = (directory, text) =>
  filesIn(directory).filter((name) =>
    (name + readFileSync(join(directory, name), "utf8")).toLowerCase().includes(text.toLowerCase())
  )
