import { Effect } from "effect"
import { EventStore } from "effect-duplex"
import { ended, found, said, writeLog } from "../support/search.ts"

/** Calls and notes in each state that the index can hold. */
export const writeIndexedCalls = Effect.gen(function* () {
  const { notes } = yield* EventStore
  const call = { callId: "c", name: "book", arguments: {} }
  const metadata = { customer: { id: 42 } }
  yield* writeLog("booked", { metadata }, said("Die Straße, 予約"), { type: "tool.requested", call }, ended())
  yield* writeLog("failed", { atMs: 2000 }, ended("provider_error"))
  yield* writeLog("copy", { atMs: 3000, metadata: { replayOf: "booked" } }, ended())
  yield* writeLog("unended", { atMs: 4000 }, said("Still here"))
  yield* notes.write("booked", { name: "crm", version: 1, attempts: 1, value: { outcome: "terrace" } })
  yield* notes.write("failed", { name: "crm", version: 1, attempts: 1, dueAtMs: 5000, error: "Timed out" })
  yield* found({})
  yield* writeLog("waiting", { atMs: 5000 }, said("Not indexed yet"), ended())
})
