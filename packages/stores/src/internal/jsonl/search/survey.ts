/**
 * A look at the folder: which sessions it holds, and the stamps of their files.
 */
import { Clock, Effect } from "effect"
import { type Folder, idsIn } from "../folder.ts"
import { deleteNotes } from "../notes.ts"
import { isUnchanged, type Stamp, type Stamper } from "../stamps.ts"

/** Notes whose log was never seen are left for this long, since it may be on its way into the folder. */
const strayNotesMs = 10 * 60_000

/**
 * Gives the sessions, their stamps in the same order, and the `strays` that have notes but no log. Every log is looked
 * at each time, since nothing else shows that one was edited in place.
 */
export const makeSurvey = (folder: Folder, stamper: Stamper) => {
  /**
   * Lists the folder. Notes are only replaced by a rename, so this stays valid until the folder's own stamp changes.
   */
  const list = Effect.fnUntraced(function* (stamp: Stamp | undefined) {
    const names = yield* folder.names
    const [ids, noted] = [idsIn(names, "log"), idsIn(names, "notes")]
    const found = yield* stamper(noted.map((id) => folder.pathOf(id, "notes")))
    const logs = new Set(ids)
    return {
      stamp: found.every((each) => each?.settled) ? stamp : undefined,
      ids,
      paths: ids.map((id) => folder.pathOf(id, "log")),
      notes: new Map(noted.map((id, at) => [id, found[at]])),
      strays: [...noted, ...idsIn(names, "notesDraft")].filter((id) => !logs.has(id))
    }
  })

  let listing: Effect.Success<ReturnType<typeof list>> | undefined
  return Effect.gen(function* () {
    const [stamp] = yield* stamper([folder.directory])
    if (listing === undefined || !isUnchanged(listing.stamp, stamp)) listing = yield* list(stamp)
    const { ids, notes, paths, strays } = listing
    const logs = yield* stamper(paths)
    return { ids, strays, stamps: ids.map((id, at) => ({ log: logs[at], notes: notes.get(id) })) }
  })
}

/** Deletes the notes of a log that was deleted by hand. */
export const deleteStrayNotes = Effect.fnUntraced(function* (
  folder: Folder,
  stamper: Stamper,
  sessionId: string,
  logWasSeen: boolean
) {
  const [log, notes, draft] = yield* stamper(
    (["log", "notes", "notesDraft"] as const).map((kind) => folder.pathOf(sessionId, kind))
  )
  const ageMs = (yield* Clock.currentTimeMillis) - ((notes ?? draft)?.changedAtMs ?? Infinity)
  if (log === undefined && (logWasSeen || ageMs > strayNotesMs)) yield* Effect.ignore(deleteNotes(folder, sessionId))
})
