/**
 * Where each after-call hook starts, in `.hooks.json`. The file is replaced whole, under a lock.
 */
import { Effect, Schema } from "effect"
import { type HookStart, startFrom } from "#harness/base/hookStart"
import { type Folder, idsIn, jsonDecoder, readText } from "./folder.ts"
import type { Notes } from "./notes.ts"

/** No session can have this id, so its lock is free for this use. */
const stem = ".hooks"

const decode = jsonDecoder(
  Schema.Array(Schema.Struct({ name: Schema.String, endedSinceMs: Schema.Finite, startedSinceMs: Schema.Finite }))
)

export const makeHookStart = (folder: Folder, notes: Notes) => {
  const [path, draft] = [`${folder.directory}/${stem}.json`, `${folder.directory}/${stem}.tmp`]
  const read = Effect.flatMap(readText(folder.fs, path), (text = "[]") => decode(path, text))

  const oldestNotedMs = Effect.fnUntraced(function* (name: string) {
    let oldestMs = Infinity
    for (const sessionId of idsIn(yield* folder.names, "notes")) {
      // One damaged file must not keep the hook from every other call.
      const all = yield* Effect.orElseSucceed(notes.read(sessionId), () => [])
      if (!all.some((note) => note.name === name)) continue
      const startedAtMs = yield* Effect.orElseSucceed(notes.startOf(sessionId), () => undefined)
      oldestMs = Math.min(oldestMs, startedAtMs ?? Infinity)
    }
    return oldestMs
  })

  const add = Effect.fnUntraced(function* (name: string, proposed: HookStart) {
    const start = { name, ...startFrom(proposed, yield* oldestNotedMs(name)) }
    yield* folder.make
    const held = yield* notes.lock(stem, { isFinished: () => false })
    const before = yield* read
    const found = before.find((hook) => hook.name === name)
    if (found !== undefined) return found
    const text = `${JSON.stringify([...before, start])}\n`
    return yield* Effect.as(
      folder.replace(path, draft, (write) => Effect.andThen(write(text), held.confirm)),
      start
    )
  }, Effect.scoped)

  return Effect.fnUntraced(function* (name: string, proposed: HookStart) {
    const { name: _, ...start } = (yield* read).find((hook) => hook.name === name) ?? (yield* add(name, proposed))
    return start
  })
}
