/**
 * Where each after-call hook starts, in `.hooks.json`. The file is replaced whole, under a lock.
 */
import { Effect, Schema } from "effect"
import type { HookStart } from "#harness"
import { oneLine } from "#common/text"
import { startFrom } from "#harness/base/hookStart"
import { storeError } from "../contract.ts"
import { fileError, type Folder, idsIn, isMissing, replaceFile } from "./folder.ts"
import type { Notes } from "./notes.ts"

/** No session can have this id, so its lock is free for this use. */
const stem = ".hooks"

const decode = Schema.decodeUnknownEffect(
  Schema.fromJsonString(
    Schema.Array(Schema.Struct({ name: Schema.String, endedSinceMs: Schema.Finite, startedSinceMs: Schema.Finite }))
  )
)

export const makeHookStart = (folder: Folder, notes: Notes) => {
  const { directory, fs } = folder
  const [path, draft] = [`${directory}/${stem}.json`, `${directory}/${stem}.tmp`]

  const read = fs.readFileString(path).pipe(
    Effect.catchIf(isMissing, () => Effect.succeed("[]")),
    Effect.mapError(fileError("read", path)),
    Effect.flatMap((text) =>
      Effect.mapError(decode(text), ({ message }) => storeError("Damaged", `${path}: ${oneLine(message)}`))
    )
  )

  const oldestNotedMs = Effect.fnUntraced(function* (name: string) {
    let oldestMs = Infinity
    for (const sessionId of idsIn(yield* folder.names, "notes")) {
      // One damaged file must not keep the hook from every other call.
      const all = yield* Effect.orElseSucceed(notes.read(sessionId), () => [])
      if (!all.some((note) => note.name === name)) continue
      oldestMs = Math.min(
        oldestMs,
        (yield* Effect.orElseSucceed(notes.startOf(sessionId), () => undefined)) ?? Infinity
      )
    }
    return oldestMs
  })

  return Effect.fnUntraced(function* (name: string, proposed: HookStart) {
    const find = (all: Effect.Success<typeof read>) => all.find((hook) => hook.name === name)
    let found = find(yield* read)
    if (found === undefined) {
      const start = { name, ...startFrom(proposed, yield* oldestNotedMs(name)) }
      yield* folder.make
      const held = yield* notes.lock(stem, { isFinished: () => false })
      const before = yield* read
      found = find(before) ?? start
      if (found === start) {
        const bytes = new TextEncoder().encode(`${JSON.stringify([...before, start])}\n`)
        yield* replaceFile(fs, { path, draft }, (file) =>
          Effect.andThen(Effect.mapError(file.writeAll(bytes), fileError("write", draft)), held.confirm)
        )
        yield* folder.sync
      }
    }
    return { endedSinceMs: found.endedSinceMs, startedSinceMs: found.startedSinceMs }
  }, Effect.scoped)
}
