import { Effect, Layer, type Scope } from "effect"
import { type Agent, Harness, type VoiceProvider } from "effect-duplex"
import { Fold, Report } from "effect-duplex/history"
import { Comparison, type Recording, Replay } from "effect-duplex/replay"
import { MemoryStore } from "effect-duplex/stores"
import type { RerunError } from "#replay/rerun"
import { eventsOf } from "#replay/survey"
import { TestkitError } from "./TestkitError.ts"

/**
 * A recorded call as a regression test: the given tools and policy run against the recorded model, at once, in a
 * harness and a store of their own. If a call comes to something else than it did, this fails with both calls side by
 * side. `ignore` names tools whose outcomes may differ, such as a clock.
 */
export const checkRecording = <E = never, R0 = never, const O extends Replay.Options = {}>(
  recording: Recording<E, R0>,
  given?: O & Replay.Options & { readonly ignore?: ReadonlyArray<string> }
): Effect.Effect<
  Report.Report,
  E | RerunError | TestkitError,
  Exclude<R0 | Agent.Services<O>, Harness | VoiceProvider | Scope.Scope>
> =>
  Effect.gen(function* () {
    const { ignore = [], ...options }: Replay.Options & { readonly ignore?: ReadonlyArray<string> } = given ?? {}
    const today = yield* Replay.run(recording, { pace: "instant", audioRetention: "metadata", ...options })
    const relevant = (report: Report.Report) => ({
      ...report,
      messages: report.messages.filter((message) => message.role !== "tool" || !ignore.includes(message.call.name))
    })
    const comparison = Comparison.make(relevant(yield* Fold.run(Report.make, eventsOf(recording))), relevant(today))
    if (comparison.differences.length === 0) return today
    const message = [
      "The call does not go as it was recorded (left: then, right: now)",
      ...Comparison.format(comparison)
    ].join("\n")
    return yield* new TestkitError({ reason: { _tag: "Mismatch" }, message })
    // As in `runTrajectory`.
  }).pipe(Effect.provide(Layer.provide(Harness.layer(), MemoryStore.layer), { local: true })) as never
