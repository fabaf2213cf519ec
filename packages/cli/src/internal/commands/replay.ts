import { Effect, Stream } from "effect"
import { Replay } from "effect-duplex/replay"
import type { Given } from "../usage.ts"
import { loadPrices, printReport } from "../reports.ts"
import { loadRerunAgent } from "../rerunAgent.ts"
import { openStore } from "../store.ts"
import { refuse } from "../terminal.ts"
import { showLive } from "../wording.ts"

export const replay = Effect.fnUntraced(function* (given: Given<"replay">) {
  const { open } = yield* loadRerunAgent(given)
  const store = yield* openStore(given.store)
  const { agent, services } = yield* open(store.harness)
  const { events } = store.open(given.recording)
  const show = given.pace === "realtime" ? showLive : () => Effect.void

  const report = yield* Replay.run(events, {
    ...agent,
    liveTools: given.liveTools,
    pace: given.pace,
    id: given.sessionId,
    prices: yield* loadPrices(given.prices),
    observe: (session) =>
      Effect.all([show(session), Effect.ignore(Stream.runDrain(session.output))], { concurrency: 2 })
  }).pipe(Effect.provideContext(services))
  yield* printReport(report, store.placeOf(report.sessionId), given.json)
  const failure = report.errors.find((error) => error.code === "replay_failed")
  if (failure !== undefined) return yield* refuse(failure.message)
})
