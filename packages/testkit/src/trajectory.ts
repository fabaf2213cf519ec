import { Duration, Effect, Layer, Option, type Scope, Stream } from "effect"
import { Agent, Harness, type Session, type VoiceProvider } from "effect-duplex"
import { Fold, type Messages, Report } from "effect-duplex/history"
import type { EventReplayUnavailable, SessionEvent } from "effect-duplex/protocol"
import { MemoryStore } from "effect-duplex/stores"
import { ScriptedProvider } from "./ScriptedProvider.ts"
import { TestkitError } from "./TestkitError.ts"

export interface Trajectory {
  readonly history: ReadonlyArray<SessionEvent>
  readonly messages: ReadonlyArray<Messages.Message>
  readonly report: Report.Report
}

/**
 * Holds one whole call of an agent with the provider in context, in a harness and a store of its own. `drive` plays the caller.
 * The call ends with the script, if the provider is scripted, and otherwise when `drive` returns. The timeout
 * (30 seconds) covers start-up too.
 */
export const runTrajectory = <const A extends Agent.Any, E = never, R = never>(
  options: A & {
    readonly id?: string
    readonly drive?: (session: Session.Session) => Effect.Effect<unknown, E, R>
    readonly timeout?: Duration.Input
  }
): Effect.Effect<
  Trajectory,
  E | TestkitError | Session.StartError | EventReplayUnavailable,
  VoiceProvider | Exclude<Agent.Services<A> | R, Harness | Scope.Scope>
> => {
  const { drive, id, timeout = "30 seconds", ...agent } = options
  const duration = Duration.fromInputUnsafe(timeout)

  const call = Effect.gen(function* () {
    const script = Option.getOrUndefined(yield* Effect.serviceOption(ScriptedProvider))
    const session = yield* Agent.answer(agent as Agent.Agent, undefined, { id })
    const driving = drive?.(session) ?? Effect.void
    // A script that fails ends the session, which fails `drive` too. The script's error is the one that explains.
    const scriptFailure = script === undefined ? Effect.never : Effect.andThen(script.completion, Effect.never)
    yield* Effect.raceFirst(scriptFailure, driving)
    if (script !== undefined) yield* Effect.andThen(script.completion, session.awaitEnd)
    yield* session.close("trajectory_complete")
    const history = yield* Stream.runCollect(session.events({ pcm: options.audioRetention !== "metadata" }))
    const report = Fold.over(Report.make, history)
    return { history, messages: report.messages, report }
  })

  const late = new TestkitError({
    reason: { _tag: "Timeout" },
    message: `The trajectory did not end within ${Duration.format(duration)}`
  })
  return call.pipe(
    Effect.scoped,
    Effect.timeoutOrElse({ duration, orElse: () => late }),
    Effect.provide(Layer.provide(Harness.layer(), MemoryStore.layer), { local: true })
    // The two exclusions are one, which the compiler cannot see for services that it does not know.
  ) as never
}
