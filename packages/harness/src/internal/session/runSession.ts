import { Context, Deferred, Effect, Exit, Fiber, Result, Scope } from "effect"
import type { Resampler } from "#audio/core"
import { g711Rate } from "#common/g711"
import { type JournalError, LogFormat } from "effect-duplex/protocol"
import type { Session, SessionEnd, StartError } from "../../model/session.ts"
import type { HistoryItem } from "../../VoiceProvider.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { patienceOf } from "../base/limits.ts"
import { invalid } from "#protocol/checks"
import { inTime, Journal, type JournalOptions, openJournal } from "../journal/Journal.ts"
import { earlierCall } from "../link/earlierCall.ts"
import type { LinkOptions } from "../link/connectionLoop.ts"
import { openProviderLink, ProviderLink } from "../link/ProviderLink.ts"
import { makeVendorEvents } from "../link/vendorEvents.ts"
import { AgentAudio } from "../media/agentAudio.ts"
import { CallerAudio } from "../media/callerAudio.ts"
import { ProviderFeed } from "../media/providerFeed.ts"
import { resumeWork } from "../tools/resumeWork.ts"
import { openTaskSupervisor, TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { openToolRuntime, ToolRuntime } from "../tools/ToolRuntime.ts"
import type { Toolbox } from "../tools/toolbox.ts"
import { applyGiven, isTextOnly, settingsFor } from "./agentSettings.ts"
import { checkAttaches, type Plan } from "./checkOptions.ts"
import { type Ending, suspended } from "./ending.ts"
import { FloorKeeper } from "./floorKeeper.ts"
import { OwedAnswers } from "./owedAnswers.ts"
import { makeSession } from "./publicSession.ts"
import { makeEventRouter } from "./routeEvents.ts"
import type { SessionParts } from "./sessionParts.ts"

/** What the harness gives each of its sessions. */
export interface Host extends Pick<
  JournalOptions,
  "store" | "batchTimer" | "backlog" | "traceContent" | "audioRetention" | "hideCards"
> {
  readonly resampler: Resampler["Service"]
}

const endOver = (error: JournalError): SessionEnd => ({
  reason: error.code === "taken_over" ? "taken_over" : "storage_error",
  by: "harness",
  error
})

/** Stops the work and the provider, within `closeTimeout`, and writes the log's last record. */
const windDown = Effect.fnUntraced(function* (parts: SessionParts, end: SessionEnd) {
  const { answers, journal, link, plan, tasks, tools } = parts
  const suspends = end.reason === suspended && end.by === "harness"
  const stops = [tools.stop(suspends), tasks.stop(suspends), link.close(end.reason)]
  const stopped = yield* awaitOrAbandon(Effect.all(stops, { concurrency: "unbounded" }), plan.bounds.closeTimeout)
  if (stopped === undefined || Exit.isFailure(stopped)) {
    const problem = "A handler or the provider did not stop cleanly in time, and was left behind"
    journal.record({ type: "provider.diagnostic", diagnostic: { kind: "unclean_close", problem } })
  }
  link.seal(end.reason)
  if (suspends) answers.suspend()
  journal.record(
    suspends
      ? { type: "session.suspended", reason: "draining" }
      : { type: "session.ended", reason: end.reason, by: end.by }
  )
  const stored = yield* Effect.result(journal.flushUnlessAway)
  if (Result.isFailure(stored)) return { end: endOver(stored.failure), unstored: undefined }
  return { end, unstored: stored.success }
})

/** Each part is opened on those before it, and closed before them. */
const openParts = Effect.fnUntraced(function* (journal: JournalOptions, link: LinkOptions, toolbox: Toolbox) {
  const logged = Context.make(Journal, yield* openJournal(journal))
  const linked = Context.add(logged, ProviderLink, yield* Effect.provideContext(openProviderLink(link), logged))
  const tasks = Context.add(linked, TaskSupervisor, yield* Effect.provideContext(openTaskSupervisor(toolbox), linked))
  return Context.add(tasks, ToolRuntime, yield* Effect.provideContext(openToolRuntime(toolbox), tasks))
})

const readEarlier = (host: Host, sessionId: string, timeoutMs: number) =>
  inTime(earlierCall(host.store, sessionId), timeoutMs)

/** A call that is under way goes on without an earlier one that has been erased, or cannot be read. */
const earlierOnResume = ({ state }: Journal["Service"], host: Host, timeoutMs: number) => {
  const sessionId = state.agent.started?.earlierSessionId
  return sessionId === undefined
    ? Effect.succeed([])
    : Effect.orElseSucceed(readEarlier(host, sessionId, timeoutMs), () => [])
}

const joinParts = Effect.fnUntraced(function* (plan: Plan, { batchTimer, resampler }: Host, ending: Ending) {
  const { bounds } = plan
  const [journal, link, tools, tasks] = [yield* Journal, yield* ProviderLink, yield* ToolRuntime, yield* TaskSupervisor]
  const feed = yield* ProviderFeed.make(resampler, plan.g711 ? g711Rate : plan.provider.inputSampleRate)
  const audio = new AgentAudio({ journal, link, batchTimer }, bounds.maxOutputBytes, isTextOnly({ plan, journal }))
  // Even after a defect, whoever reads the output comes to its end.
  yield* Effect.addFinalizer(() => Effect.sync(() => audio.output.finish(Exit.void)))
  const route = yield* makeEventRouter(audio)
  const floor = new FloorKeeper({ journal, link, feed, audio, resampler, route, maxHeldBytes: bounds.maxOutputBytes })
  const answers = new OwedAnswers({ journal, link, bounds, ending, onGiveUp: () => floor.gate.discard() })
  const vendorEvents = makeVendorEvents(plan.vendorEvents, journal.now)
  const input = new CallerAudio(journal, feed, bounds)
  return { plan, ending, journal, link, tools, tasks, input, feed, audio, floor, answers, vendorEvents, resampler }
})

const connect = Effect.fnUntraced(function* (parts: SessionParts, host: Host, earlier: ReadonlyArray<HistoryItem>) {
  const { answers, ending, feed, floor, journal, link, plan } = parts
  // A process may have died between making a log and writing to it.
  if (journal.state.agent.started === undefined) {
    const { capabilities, id } = plan.provider
    const about = { formatVersion: LogFormat.version, provider: id, capabilities }
    const { audioRetention, hideCards } = host
    journal.record({
      type: "session.started",
      ...about,
      ...plan.agent,
      audioRetention,
      ...(!hideCards && { hideCards })
    })
  }
  if (plan.resumes) applyGiven(parts, journal.record({ type: "session.resumed", epoch: journal.epoch }))
  if (plan.resumes) floor.resume(() => answers.repeatRequest())
  yield* Effect.tapError(journal.flush, (error) => Effect.sync(() => ending.request(endOver(error))))
  if (plan.resumes) yield* resumeWork(plan.toolbox)
  yield* link.open({
    settingsFor: (provider) => settingsFor(parts, provider),
    earlier: plan.resumes ? yield* earlierOnResume(journal, host, patienceOf(plan.bounds)) : earlier,
    beforeConnect: feed.recover,
    onReady: (connection) => answers.onConnected(feed.release(connection)),
    onGap: () => feed.pause(),
    onClosed: () => floor.gate.discard(),
    onEvent: (event) => floor.onEvent(event),
    onAudio: (chunk) => floor.gate.onAudio(chunk),
    onVendorEvent: parts.vendorEvents.add
  })
})

/** Connects, and runs until the end. Whatever becomes of that, `session.started` and a last record are in the log. */
const live = Effect.fnUntraced(function* (
  plan: Plan,
  host: Host,
  ending: Ending,
  earlier: ReadonlyArray<HistoryItem>,
  onStarted: (session: Session) => void
) {
  const parts: SessionParts = yield* joinParts(plan, host, ending)
  const { answers, audio, floor, journal } = parts
  const { bounds } = plan
  const session = makeSession(parts)
  yield* Deferred.succeed(plan.toolbox.session, session)

  // Each way in which connecting can fail has already asked for the end.
  const running = yield* connect(parts, host, earlier).pipe(
    Effect.flatMap(() => (onStarted(session), answers.enforceUntil(bounds.maxDuration))),
    Effect.map(() => ending.request({ reason: "max_duration_reached", by: "harness" })),
    Effect.forkChild({ startImmediately: true })
  )
  const asked = yield* ending.requested
  yield* Fiber.interrupt(running)
  audio.catchUp()
  if (ending.refusal !== undefined) floor.close(ending.refusal)
  if (ending.failing !== undefined) {
    yield* awaitOrAbandon(Fiber.await(ending.failing.fiber), bounds.closeTimeout)
    ending.failing.fiber.interruptUnsafe()
  }
  const { end, unstored } = yield* windDown(parts, asked)
  journal.telemetry.finish(end)
  journal.finish(unstored)
  parts.vendorEvents.finish()
  audio.output.finish(end.error === undefined ? Exit.void : Exit.fail(end.error))
  return unstored === undefined ? end : { ...end, error: end.error ?? unstored }
})

const release = Effect.fnUntraced(function* (scope: Scope.Closeable, { bounds, sessionId }: Plan) {
  const exit = yield* awaitOrAbandon(Scope.close(scope, Exit.void), bounds.closeTimeout)
  if (exit !== undefined && Exit.isSuccess(exit)) return
  yield* Effect.annotateLogs(Effect.logWarning("A session's resources were not all released"), { sessionId })
})

const openAndLive = Effect.fnUntraced(function* (
  plan: Plan,
  host: Host,
  ending: Ending,
  scope: Scope.Scope,
  onStarted: (session: Session) => void
): Effect.fn.Return<SessionEnd, StartError> {
  const { bounds, provider, resumes, sessionId, toolbox, wrapWriter } = plan
  const { earlierSessionId, instructions, vendorCallId } = plan.agent
  const toolNames = plan.agent.tools.map((tool) => tool.name)
  const onFailure = (error: JournalError) => ending.request(endOver(error))
  const onEnd = (reason: string, error: SessionEnd["error"]) =>
    ending.request({ reason, by: "harness", error }, provider.capabilities.scripted !== true)
  const onCallEnded = () => ending.request({ reason: "caller_hung_up", by: "client" })
  const earlier =
    resumes || earlierSessionId === undefined ? [] : yield* readEarlier(host, earlierSessionId, patienceOf(bounds))
  const built = yield* openParts(
    { ...host, sessionId, bounds, resumes, instructions, toolNames, wrapWriter, onFailure },
    { sessionId, vendorCallId, provider, bounds, onEnd, onCallEnded },
    toolbox
  ).pipe(Scope.provide(scope), (build) =>
    // Reading a long log takes a while. A resume that is called off before then has written nothing.
    resumes ? Effect.raceFirst(Effect.interruptible(build), ending.requested) : build
  )
  if (!Context.isContext(built)) return built
  const { started } = Context.get(built, Journal).state.agent
  yield* checkAttaches(provider, started?.vendorCallId)
  if (started !== undefined && vendorCallId !== undefined && vendorCallId !== started.vendorCallId) {
    return yield* invalid(`The session ${sessionId} is not that of the call ${vendorCallId}`)
  }
  return yield* Effect.provideContext(
    live(plan, host, ending, earlier, onStarted),
    Context.add(built, Scope.Scope, scope)
  )
})

/**
 * The whole life of a session, as one fiber that nothing interrupts: it is asked to end, and always gets there. The
 * session's parts are built afresh in a scope of their own, so a session started inside a tool shares none of them.
 */
export const runSession = (plan: Plan, shared: Host, ending: Ending, onStarted: (session: Session) => void) =>
  Effect.flatMap(Scope.make(), (scope) => {
    const { audioRetention = shared.audioRetention, hideCards = shared.hideCards } = plan
    const host = { ...shared, audioRetention, hideCards }
    return Effect.ensuring(openAndLive(plan, host, ending, scope, onStarted), release(scope, plan))
  })
