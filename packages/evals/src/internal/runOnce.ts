/**
 * One call of one eval, from its start to its verdict.
 */
import { Cause, Duration, Effect, Exit, Fiber, Predicate, Stream } from "effect"
import { Policy, type Session } from "effect-duplex"
import type { Cost } from "effect-duplex/history"
import type { SessionEvent, ToolCall } from "effect-duplex/protocol"
import { Export } from "effect-duplex/replay"
import { excerpt, messageOf, oneLine } from "#common/text"
import { isAudible } from "#history/audible"
import { isFailure } from "#history/failed"
import { isHostStream } from "#protocol/hostStreams"
import { linesOf } from "#replay/lines"
import { makeSurvey } from "#replay/survey"
import { type AgentChoice, agentFor } from "./agentFor.ts"
import type { Eval } from "./definition.ts"
import { openDirect, openPhone } from "./ends.ts"
import { notHeld } from "./errors.ts"
import type { HeldCall, Finding, Script } from "./parts.ts"
import type { Outcome, Run } from "./results.ts"
import type { Spending } from "./spending.ts"
import { makeTalk, TooManyTurns } from "./talk.ts"
import { makeUnanswered, type Wait } from "./unanswered.ts"

export interface Setting extends AgentChoice {
  readonly prices: Cost.Prices
  readonly spending: Spending
}

const reasons = { complete: "eval_complete", turns: "eval_max_turns", stopped: "eval_failed" }

const maxLinesShown = 12

const explain = (cause: Cause.Cause<unknown>) => excerpt(oneLine(messageOf(Cause.squash(cause))), 1000)

/** Reads the log as it grows, and plays the person who is asked for approval. It gives the call once that has ended. */
const follow = Effect.fnUntraced(function* (session: Session.Session, { approve = true }: Eval, setting: Setting) {
  const { prices, spending } = setting
  const facts = makeSurvey({ prices })
  const unanswered = makeUnanswered()
  const calls = new Map<string, ToolCall>()
  const typed: Array<HeldCall["latencies"][number]> = []
  let typedAtMs: number | undefined

  const read = (event: SessionEvent) => {
    facts.add(event)
    unanswered.add(event)
    if (event.type === "usage" || event.type === "usage.duration") spending.add(event)
    else if (event.type === "tool.requested") calls.set(event.call.callId, event.call)
    else if (event.type === "message.input") typedAtMs = event.sessionTimeMs
    else if (event.type === "speech.started") typedAtMs = undefined
    else if (event.type === "audio.output" && typedAtMs !== undefined) {
      if (!isAudible(event.chunk) || isHostStream(event.chunk.streamId)) return Effect.void
      typed.push({ atMs: event.sessionTimeMs, ms: event.sessionTimeMs - typedAtMs })
      typedAtMs = undefined
    }
    const call = event.type === "tool.approval_requested" ? calls.get(event.callId) : undefined
    if (call === undefined) return Effect.void
    const isAllowed = Predicate.isFunction(approve) ? approve(call) : approve
    return Effect.ignore(session.decide(call.callId, isAllowed ? Policy.allow : Policy.deny("A person said no")))
  }
  yield* Stream.runForEach(session.events(), read)
  const survey = yield* facts.snapshot
  const { report } = survey
  const spoken = report.latenciesMs.map((ms, index) => ({ ms, atMs: report.answersAtMs[index] ?? 0 }))
  const call = { report, lines: linesOf(survey), latencies: [...spoken, ...typed], spending }
  return (waits: ReadonlyArray<Wait>): HeldCall => ({ ...call, unanswered: unanswered.after(waits) })
})

const hold = Effect.fnUntraced(function* (each: Eval, script: Script, setting: Setting, run: number) {
  const { maxTurns = 50, timeout = "10 minutes" } = each
  const agent = yield* agentFor(setting, each, script, run)
  const open = each.phone ? openPhone : openDirect
  const end = yield* open(agent, { ...each, greeting: each.greeting ?? script.isGreeted }, run)
  const { session } = end
  const following = yield* Effect.forkScoped(follow(session, each, setting))
  const talk = yield* makeTalk(end, maxTurns, setting.spending)
  const late = `The call had not ended after ${Duration.format(Duration.fromInputUnsafe(timeout))} (timeout)`
  const played = yield* Effect.raceAllFirst([
    Effect.all([session.ready, script.play(talk), talk.settle]),
    session.awaitEnd,
    Fiber.join(following),
    Effect.flatMap(setting.spending.exceeded, notHeld),
    Effect.andThen(Effect.sleep(timeout), notHeld(late))
  ]).pipe(Effect.exit)
  const isOutOfTurns = Exit.isFailure(played) && Cause.squash(played.cause) instanceof TooManyTurns
  const reason = isOutOfTurns ? reasons.turns : Exit.isFailure(played) ? reasons.stopped : reasons.complete
  const ended = yield* session.close(reason)
  const call = (yield* Fiber.join(following))(talk.waits)

  // A session that ends by itself cuts the caller short, and only the session knows whether that was a fault.
  const isWanted = each.expect.some((expectation) => expectation["~expectation"].wantsEnd?.(ended.reason))
  const error =
    ended.reason === reasons.stopped && Exit.isFailure(played)
      ? explain(played.cause)
      : isFailure(ended.reason) && !isWanted
        ? `The call ended as ${ended.reason}${ended.error ? `: ${ended.error.message}` : ""}`
        : undefined
  const tooLong = isOutOfTurns && !isWanted ? `the call is over within ${maxTurns} turns (maxTurns)` : undefined
  return { call, turns: talk.turns, error, tooLong }
}, Effect.scoped)

const textOf = (lines: HeldCall["lines"]) => lines.map((line) => excerpt(Export.text([line]).trimEnd(), 600))

/** A finding for people. One that failed has the turn in which it did. */
const outcomeOf = (
  expected: string,
  { atMs = Infinity, found, passed, restsOn }: Finding,
  { call, turns }: Effect.Success<ReturnType<typeof hold>>
): Outcome => {
  const judged = restsOn && { modelLabelled: true as const, restsOn: textOf(restsOn) }
  if (passed) return { expected, passed, found, ...judged }
  // A last turn in which the caller only left would show nothing.
  const spoken = turns.filter(
    (turn, index) => index === 0 || turn.hasWords || call.lines.some((line) => line.startMs >= turn.atMs)
  )
  const turn = spoken.findLastIndex((each) => each.atMs <= atMs) + 1
  const [own, fromMs, toMs] = [turns[turn - 1], turns[turn - 1]?.atMs ?? 0, turns[turn]?.atMs ?? Infinity]
  const lines = call.lines.filter(({ startMs }) => startMs >= fromMs && startMs < toMs)
  // The log has what the model made of speech, which may be other words or none.
  const isLogged = own === undefined || lines.some((line) => line.speaker === "caller" && line.text === own.text)
  const transcript = [
    ...(isLogged ? [] : [`The caller's turn: ${excerpt(own.text, 600)}`]),
    ...textOf(lines.slice(0, maxLinesShown))
  ]
  return { expected, passed, found, turn, transcript, ...judged }
}

const errorRun = (error: string): Run => ({ status: "error", error, durationMs: 0, costUsd: null, outcomes: [] })

export const runOnce = Effect.fnUntraced(
  function* (each: Eval, load: Eval["caller"]["~caller"]["load"], setting: Setting, run: number) {
    const refusal = setting.spending.refusal()
    if (refusal !== undefined) return errorRun(`Not run. ${refusal}`)
    const held = yield* hold(each, yield* load, setting, run)
    const { costUsd, durationMs, sessionId } = held.call.report
    const outcomes = held.tooLong === undefined ? [] : [outcomeOf(held.tooLong, { passed: false }, held)]
    let { error } = held
    for (const { description, "~expectation": parts } of error === undefined ? each.expect : []) {
      const finding = yield* Effect.exit(parts.check(held.call))
      if (Exit.isSuccess(finding)) outcomes.push(outcomeOf(description, finding.value, held))
      else error ??= explain(finding.cause)
    }
    const status = error !== undefined ? "error" : outcomes.every(({ passed }) => passed) ? "passed" : "failed"
    return { status, sessionId, error, durationMs, costUsd, outcomes } satisfies Run
  },
  Effect.catchCause((cause) =>
    Cause.hasInterruptsOnly(cause) ? Effect.interrupt : Effect.succeed(errorRun(explain(cause)))
  )
)
