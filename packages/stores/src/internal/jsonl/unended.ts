import { Effect } from "effect"
import type { SessionSummary } from "#harness"
import { newestFirst, summarize } from "#history/search/model"
import { type Folder, idsIn, isMissing } from "./folder.ts"
import { readFirst, readLast } from "./reader.ts"
import { isUnchanged, type Stamp, type Stamper } from "./stamps.ts"

/** Finds the logs that have not ended by their first and last lines, so a process that only holds calls needs no index. */
export const makeUnended = ({ fs, names, pathOf }: Folder, stamper: Stamper) => {
  /** The logs that were last seen to have ended, which need not be opened again while they stay the same. */
  let ended = new Map<string, Stamp | undefined>()

  const summaryOf = Effect.fnUntraced(function* (sessionId: string) {
    const last = yield* readLast(fs, pathOf(sessionId, "log"))
    if (last?.type === "session.ended") return []
    return [summarize(sessionId, yield* readFirst(fs, pathOf(sessionId, "log")), last)]
  })

  const ifUnended = (sessionId: string): Effect.Effect<Array<SessionSummary>> =>
    Effect.catch(summaryOf(sessionId), (error) =>
      Effect.succeed(isMissing(error) ? [] : [{ sessionId, problem: error.message, failed: true }])
    )

  return Effect.gen(function* () {
    const ids = idsIn(yield* names, "log")
    const stamps = yield* stamper(ids.map((id) => pathOf(id, "log")))
    const changed = ids.filter((id, at) => !isUnchanged(ended.get(id), stamps[at]))
    const unended = (yield* Effect.forEach(changed, ifUnended, { concurrency: 8 })).flat()
    ended = new Map(ids.map((id, at) => [id, stamps[at]]))
    for (const { sessionId } of unended) ended.delete(sessionId)
    return unended.sort(newestFirst)
  })
}
