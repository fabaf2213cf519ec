import { Effect, Layer } from "effect"
import type { Report } from "effect-duplex/history"
import { Comparison, Shadow } from "effect-duplex/replay"
import { messageOf } from "#common/text"
import { submitToFleet } from "../fleet.ts"
import type { Given } from "../usage.ts"
import { makeProgress } from "../progress.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices, reportOn } from "../reports.ts"
import { loadRerunAgent } from "../rerunAgent.ts"
import { disclaimer } from "../simulation.ts"
import { openStore } from "../store.ts"
import { CommandError, note, print, printJson, refuse } from "../terminal.ts"
import { totalsLine, totalsOf } from "../totals.ts"

interface Run {
  readonly recording: string
  readonly status: "passed" | "different" | "failed"
  readonly error?: string | undefined
  readonly comparison?: Comparison.Comparison
  readonly reports?: readonly [Report.Report, Report.Report]
}

const failureOf = ({ end, errors }: Report.Report) =>
  end?.reason === "shadow_complete"
    ? undefined
    : (errors.findLast((error) => !error.recoverable)?.message ?? `It ended as ${end?.reason}`)

const conclude = Effect.fnUntraced(function* (runs: ReadonlyArray<Run>, json: boolean) {
  const count = (status: Run["status"]) => runs.filter((run) => run.status === status).length
  const side = (index: 0 | 1) => totalsOf(runs.flatMap((run) => run.reports?.[index] ?? []))
  const summary = {
    passed: count("passed"),
    different: count("different"),
    failed: count("failed"),
    before: side(0),
    after: side(1)
  }
  const linesOf = ({ comparison, error, recording }: Run) => [
    ...(comparison === undefined ? [] : Comparison.format(comparison, { width: process.stdout.columns })),
    ...(error === undefined ? [] : [`${recording} failed: ${error}`]),
    ""
  ]
  yield* json
    ? printJson({ runs: runs.map((run) => ({ ...run, reports: undefined })), summary })
    : print([
        ...runs.flatMap(linesOf),
        `${summary.passed} passed, ${summary.different} different, ${summary.failed} failed`,
        totalsLine("Recorded", summary.before),
        totalsLine("Shadow", summary.after)
      ])
  const failed = runs.find((run) => run.status === "failed")
  if (failed !== undefined) {
    return yield* refuse(`${summary.failed} of ${runs.length} runs failed. ${failed.recording}: ${failed.error}`)
  }
  if (summary.different > 0) {
    return yield* new CommandError({ message: `${summary.different} of ${runs.length} runs differ`, exitCode: 2 })
  }
})

export const shadow = Effect.fnUntraced(function* (given: Given<"shadow">) {
  const { cascadeModel, open } = yield* loadRerunAgent(given)
  const store = yield* openStore(given.store)
  const prices = yield* loadPrices(given.prices)

  const { agent, services } = yield* open(Layer.merge(providerLayer({ ...given, cascadeModel }), store.harness))
  const gates: ReadonlyArray<string> = given.failOn.length === 0 ? ["calls"] : given.failOn
  if (given.cluster && (given.agent !== undefined || given.provider !== "simulator")) {
    return yield* refuse(
      "With --cluster the runs use the fleet's agent and provider, so --agent and --provider do not apply"
    )
  }
  const onFleet = given.cluster ? yield* submitToFleet(given.store, store, given.recordings) : []
  if (given.provider === "simulator" && !given.cluster) yield* note(disclaimer)

  const runOne = Effect.fnUntraced(function* (recording: string, index: number): Effect.fn.Return<Run, unknown> {
    const log = store.open(recording)
    const before = yield* reportOn(log, prices)
    const remote = onFleet[index]
    const ran =
      remote !== undefined
        ? yield* reportOn(store.open(yield* remote), prices)
        : yield* Shadow.run(log.events, {
            ...agent,
            liveTools: given.liveTools,
            pace: given.pace,
            voice: given.voice ?? agent?.voice,
            quiet: given.quietMs,
            timeout: given.timeoutMs,
            prices
          }).pipe(Effect.provideContext(services))
    // A live session's report has the real text, which would differ from a redacted recording's.
    const after =
      before.redactedRecords > 0 && remote === undefined ? yield* reportOn(store.open(ran.sessionId), prices) : ran
    const comparison = Comparison.make(before, after)
    const error = failureOf(after)
    const differs = comparison.differences.some((kind) => gates.includes(kind))
    const status = error !== undefined ? "failed" : differs ? "different" : "passed"
    return { recording, status, error, comparison, reports: [before, after] }
  })

  const advance = yield* makeProgress(given.recordings.length)
  const attempt = (recording: string, index: number) =>
    runOne(recording, index).pipe(
      Effect.catch((error) => Effect.succeed<Run>({ recording, status: "failed", error: messageOf(error) })),
      Effect.tap(({ status }) => advance(`${recording}: ${status}`))
    )
  yield* conclude(yield* Effect.forEach(given.recordings, attempt, { concurrency: given.concurrency }), given.json)
})
