import { Effect } from "effect"
import { Prompt } from "effect/cli"
import { Retention } from "effect-duplex/stores"
import { copiesOf } from "#stores/copies"
import { onEach } from "#stores/onEach"
import type { Given } from "../usage.ts"
import { openStore } from "../store.ts"
import { CommandError, note, print } from "../terminal.ts"

const describe = ({ message, sessionId }: Retention.Pruned["failures"][number]) => `${sessionId}: ${message}`

const conclude = Effect.fnUntraced(function* (
  { failures, sessionIds }: Retention.Pruned,
  done: string,
  remarks: ReadonlyArray<string> = []
) {
  if (sessionIds.length > 0) yield* print(sessionIds)
  yield* Effect.forEach([`${done}: ${sessionIds.length}`, ...remarks], note)
  if (failures.length > 0) return yield* new CommandError({ message: failures.map(describe).join("; ") })
})

const byId = (action: "remove" | "strip", done: string) =>
  Effect.fnUntraced(function* (given: Given<"delete">) {
    const { logs, services } = yield* openStore(given.store)
    // Before the deletion, which may cut the way from a call to the copy of its copy.
    const copies = yield* Effect.result(Effect.provideContext(copiesOf(given.ids), services))
    const remarks =
      copies._tag === "Failure"
        ? [`Replays and shadow runs could not be looked for: ${copies.failure.message}`]
        : copies.success.map((sessionId) => `A copy is left as it is (a replay or a shadow run): ${sessionId}`)
    yield* conclude(yield* onEach(given.ids, logs[action]), done, remarks)
  }, Effect.scoped)

export const remove = byId("remove", "Deleted")

export const strip = byId("strip", "Stripped")

export const prune = Effect.fnUntraced(function* (given: Given<"prune">) {
  const { services } = yield* openStore(given.store)
  const pruned = yield* Effect.provideContext(
    Retention.prune({ ...given, action: given.strip ? "strip" : "remove" }),
    services
  )
  yield* conclude(pruned, given.dryRun ? "Would be pruned" : given.strip ? "Stripped" : "Deleted")
})

const confirm = Effect.fnUntraced(function* (count: number) {
  const what = `${count} session${count === 1 ? "" : "s"}`
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    return yield* new CommandError({
      message: `This would erase ${what} for good. Add --yes, or see which with --dry-run`
    })
  }
  const agreed = yield* Effect.orElseSucceed(Prompt.Confirm({ message: `Erase ${what} for good?` }), () => false)
  if (!agreed) return yield* new CommandError({ message: "Nothing was erased" })
})

export const erase = Effect.fnUntraced(function* ({ dryRun, store, where, yes }: Given<"erase">) {
  if (Object.keys(where).length === 0) {
    return yield* new CommandError({ message: "erase needs a filter, such as --where customer.id=42" })
  }
  const { services } = yield* openStore(store)
  const run = (only: boolean) => Effect.provideContext(Retention.erase({ metadata: where, dryRun: only }), services)
  const count = dryRun || yes ? 0 : (yield* run(true)).sessionIds.length
  if (count > 0) yield* confirm(count)
  // With nothing to confirm, a call that has only just been stored is not erased unasked.
  const erased = yield* run(dryRun || (!yes && count === 0))
  yield* conclude(erased, dryRun ? "Would be erased" : "Erased", [
    ...(erased.copies.length > 0 ? [`Replays and shadow runs among them: ${erased.copies.length}`] : []),
    ...erased.damaged.map(describe)
  ])
  if (erased.sessionIds.length === 0 && erased.failures.length === 0) {
    yield* note("No call has that metadata. A value must match exactly: see duplex sessions")
  }
})
