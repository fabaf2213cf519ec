/**
 * The store's marks, each in a `<name>.mark`.
 */
import { Effect } from "effect"
import type { StoreMarks } from "#harness"
import { deleteFile, type Folder, idsIn, readText } from "./folder.ts"
import type { Notes } from "./notes.ts"

export const makeMarks = (folder: Folder, notes: Notes): StoreMarks => {
  const { fs, pathOf } = folder
  // If a file is in the folder's place, whatever is tried next says so.
  const read = (name: string) =>
    Effect.catchIf(
      readText(fs, pathOf(name, "mark")),
      ({ message }) => message.endsWith("(ENOTDIR)"),
      () => Effect.undefined
    )
  return {
    read,
    names: Effect.map(folder.names, (names) => idsIn(names, "mark")),
    write: Effect.fnUntraced(function* (name, text, options) {
      yield* folder.make
      if (options?.unlessThere === true) {
        // No session can have this id, so its lock is free for this use.
        yield* notes.lock(".marks", { isFinished: () => false })
        if ((yield* read(name)) !== undefined) return
      }
      yield* folder.replace(pathOf(name, "mark"), pathOf(name, "markDraft"), (write) => write(text))
    }, Effect.scoped),
    remove: (name) => deleteFile(fs, pathOf(name, "mark"))
  }
}
