import { Effect } from "effect"
import { Encryption, Retention } from "effect-duplex/stores"
import { copiesOf } from "#stores/retention/copies"
import { onEach } from "#stores/retention/onEach"
import type { Given } from "../usage.ts"
import { conclude, confirm, describe, isAtTerminal, sessionCount } from "../outcome.ts"
import { openExisting } from "../store.ts"
import { note, refuse } from "../terminal.ts"

const actions = {
  remove: { ask: "Delete", done: "Deleted" },
  strip: { ask: "Take the audio out of", done: "Stripped" }
}

const byId = (action: keyof typeof actions) =>
  Effect.fnUntraced(function* ({ ids, store, yes }: Given<"delete">) {
    const { logs, services } = yield* openExisting(store)
    if (ids.length > 1 && !yes && isAtTerminal()) yield* confirm(actions[action].ask, ids.length)
    // Before the deletion, which may cut the way from a call to the copy of its copy.
    const copies = yield* Effect.result(Effect.provideContext(copiesOf(ids), services))
    const remarks =
      copies._tag === "Failure"
        ? [`Replays and shadow runs could not be looked for: ${copies.failure.message}`]
        : copies.success.map(({ sessionId }) => `A copy is left as it is (a replay or a shadow run): ${sessionId}`)
    yield* conclude(yield* onEach(ids, logs[action]), actions[action].done, remarks)
  }, Effect.scoped)

export const remove = byId("remove")

export const strip = byId("strip")

export const prune = Effect.fnUntraced(function* (given: Given<"prune">) {
  const { services } = yield* openExisting(given.store)
  const action = given.strip ? "strip" : "remove"
  const run = (dryRun: boolean) =>
    Effect.provideContext(Retention.prune({ olderThan: given.olderThan, action, dryRun }), services)
  const asks = !given.dryRun && !given.yes && isAtTerminal()
  let pruned = yield* run(given.dryRun || asks)
  if (asks && pruned.sessionIds.length > 0) {
    yield* confirm(actions[action].ask, pruned.sessionIds.length)
    pruned = yield* run(false)
  }
  const remarks = pruned.unended.map((sessionId) => `${sessionId}: It was left, since it is live or may be resumed`)
  yield* conclude(pruned, given.dryRun ? "Would be pruned" : actions[action].done, remarks)
})

export const erase = Effect.fnUntraced(function* ({ dryRun, store, where, yes }: Given<"erase">) {
  if (Object.keys(where).length === 0) return yield* refuse("erase needs a filter, such as --where customer.id=42")
  const { place, services } = yield* openExisting(store)
  const run = (only: boolean) => Effect.provideContext(Retention.erase({ metadata: where, dryRun: only }), services)
  let erased = yield* run(dryRun || !yes)
  if (!dryRun && !yes) {
    const count = erased.sessionIds.length
    if (count > 0) {
      yield* isAtTerminal()
        ? confirm("Erase", count)
        : refuse(`This would erase ${sessionCount(count)} for good. Add --yes, or see which with --dry-run`)
    }
    erased = yield* run(false)
  }
  yield* conclude(erased, dryRun ? "Would be erased" : "Erased", [
    ...(erased.copies.length > 0 ? [`Replays and shadow runs among them: ${erased.copies.length}`] : []),
    ...erased.damaged.map(describe),
    ...(!dryRun && erased.sessionIds.length > 0 ? [erased.remains] : [])
  ])
  if (erased.sessionIds.length === 0) {
    yield* note(`No call in ${place} has that metadata. A value must match exactly: see duplex sessions`)
  }
})

export const encrypt = Effect.fnUntraced(function* ({ store }: Given<"encrypt">) {
  const { logs, services } = yield* openExisting(store)
  const done = yield* Effect.provideContext(Encryption.encryptAll, services)
  const remark = `Calls that were not encrypted have been written again, and their earlier form is erased. ${logs.remains}`
  yield* conclude(done, "Brought under the current key", done.sessionIds.length > 0 ? [remark] : [])
})
