import { Context, Deferred, Effect, Exit, Fiber, Result, Scope } from "effect"
import type { Resampler } from "#audio/core"
import { g711Rate } from "#common/g711"
import { type JournalError, LogFormat } from "effect-duplex/protocol"
import type { SessionControl } from "../../model/control.ts"
import type { Session, SessionEnd, StartError } from "../../model/session.ts"
import type { HistoryItem } from "../../VoiceProvider.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { patienceOf } from "../base/limits.ts"
import { invalid } from "#protocol/checks"
import { inTime, Journal, type JournalOptions } from "../journal/Journal.ts"
import { earlierCall } from "../link/earlierCall.ts"
import type { LinkOptions } from "../link/connectionLoop.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { makeVendorEvents } from "../link/vendorEvents.ts"
import { makeAgentAudio } from "../media/agentAudio.ts"
import { CallerAudio } from "../media/callerAudio.ts"
import { ProviderFeed } from "../media/providerFeed.ts"
import { resumeWork } from "../tools/resumeWork.ts"
import { TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { ToolRuntime } from "../tools/ToolRuntime.ts"
import type { Toolbox } from "../tools/toolbox.ts"
import { makeAgentSettings } from "./agentSettings.ts"
import { checkAttaches, type Plan } from "./checkOptions.ts"
import { makeControl } from "./control.ts"
import { type Ending, suspended } from "./ending.ts"
import { FloorKeeper } from "./floorKeeper.ts"
import { makeHangUp } from "./hangUp.ts"
import { makeOperations } from "./operations.ts"
import { makeOwedAnswers } from "./owedAnswers.ts"
import { makeEventRouter } from "./routeEvents.ts"

/** What the harness gives each of its sessions. */
export interface Host extends Pick<
  JournalOptions,
  "store" | "batchTimer" | "backlog" | "traceContent" | "audioRetention"
> {
  readonly resampler: Resampler["Service"]
}

const endOver = (error: JournalError): SessionEnd => ({
  reason: error.code === "taken_over" ? "taken_over" : "storage_error",
  by: "harness",
  error
})

/** Stops the work and the provider, within `closeTimeout`, and writes the log's last record. */
const windDown = Effect.fnUntraced(function* (end: SessionEnd, closeTimeout: number, onSuspend: () => void) {
  const journal = yield* Journal
  const link = yield* ProviderLink
  const suspends = end.reason === suspended && end.by === "harness"
  const stops = [(yield* ToolRuntime).stop(suspends), (yield* TaskSupervisor).stop(suspends), link.close(end.reason)]
  const stopped = yield* awaitOrAbandon(Effect.all(stops, { concurrency: "unbounded" }), closeTimeout)
  if (stopped === undefined || Exit.isFailure(stopped)) {
    const problem = "A handler or the provider did not stop cleanly in time, and was left behind"
    journal.record({ type: "provider.diagnostic", diagnostic: { kind: "unclean_close", problem } })
  }
  link.seal(end.reason)
  if (suspends) onSuspend()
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
  const logged = Context.make(Journal, yield* Journal.open(journal))
  const linked = Context.add(logged, ProviderLink, yield* Effect.provideContext(ProviderLink.open(link), logged))
  const tasks = Context.add(linked, TaskSupervisor, yield* Effect.provideContext(TaskSupervisor.open(toolbox), linked))
  return Context.add(tasks, ToolRuntime, yield* Effect.provideContext(ToolRuntime.open(toolbox), tasks))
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

/** Connects, and runs until the end. Whatever becomes of that, `session.started` and a last record are in the log. */
const live = Effect.fnUntraced(function* (
  plan: Plan,
  host: Host,
  ending: Ending,
  earlier: ReadonlyArray<HistoryItem>,
  onStarted: (session: Session) => void
) {
  const { bounds, provider, toolbox } = plan
  const journal = yield* Journal
  const link = yield* ProviderLink
  const settings = yield* makeAgentSettings(plan, ending)
  const feed = yield* ProviderFeed.make(host.resampler, plan.g711 ? g711Rate : provider.inputSampleRate)
  const audio = yield* makeAgentAudio(bounds.maxOutputBytes, settings.isTextOnly, host.batchTimer)
  const [route, { resampler }] = [yield* makeEventRouter(audio), host]
  const floor = new FloorKeeper({ journal, link, feed, audio, resampler, route, maxHeldBytes: bounds.maxOutputBytes })
  const answers = yield* makeOwedAnswers(bounds, ending, () => floor.gate.discard())
  const vendorEvents = makeVendorEvents(plan.vendorEvents, journal.now)
  const input = new CallerAudio(journal, feed, bounds)
  const fork = Effect.runForkWith(toolbox.services)
  let control: SessionControl | undefined
  const getControl = () =>
    (control ??= makeControl({
      journal,
      state: journal.state,
      keeper: floor,
      ending,
      input,
      audio,
      bounds,
      provider,
      fork
    }))
  const session: Session = {
    get control() {
      return getControl()
    },
    id: plan.sessionId,
    ...(yield* makeOperations({ bounds, input, feed, audio, floor, answers, ending, resampler, getControl })),
    metadata: structuredClone((journal.state.agent.started ?? plan.agent).metadata ?? {}),
    get provider() {
      return link.provider().id
    },
    get capabilities() {
      return link.provider().capabilities
    },
    vendorEvents: vendorEvents.stream,
    handOff: settings.handOff,
    hangUp: makeHangUp(journal, floor, ending),
    close: ending.close,
    awaitEnd: Deferred.await(ending.over)
  }
  yield* Deferred.succeed(toolbox.session, session)

  const run = Effect.gen(function* () {
    // A process may have died between making a log and writing to it.
    if (journal.state.agent.started === undefined) {
      const { capabilities, id } = provider
      const about = { formatVersion: LogFormat.version, provider: id, capabilities }
      journal.record({ type: "session.started", ...about, ...plan.agent, audioRetention: host.audioRetention })
    }
    if (plan.resumes) settings.applyGiven(journal.record({ type: "session.resumed", epoch: journal.epoch }))
    if (plan.resumes) floor.resume(answers.repeatRequest)
    yield* Effect.tapError(journal.flush, (error) => Effect.sync(() => ending.request(endOver(error))))
    if (plan.resumes) yield* resumeWork(toolbox)
    yield* link.open({
      settingsFor: settings.settingsFor,
      earlier: plan.resumes ? yield* earlierOnResume(journal, host, patienceOf(bounds)) : earlier,
      beforeConnect: feed.recover,
      onReady: (connection) => answers.onConnected(feed.release(connection)),
      onGap: () => feed.pause(),
      onClosed: () => floor.gate.discard(),
      onEvent: (event) => floor.onEvent(event),
      onAudio: (chunk) => floor.gate.onAudio(chunk),
      onVendorEvent: vendorEvents.add
    })
    onStarted(session)
    yield* answers.enforceUntil(bounds.maxDuration)
    ending.request({ reason: "max_duration_reached", by: "harness" })
  })

  // Each way in which connecting can fail has already asked for the end.
  const running = yield* Effect.forkChild(run, { startImmediately: true })
  const asked = yield* ending.requested
  yield* Fiber.interrupt(running)
  audio.catchUp()
  if (ending.refusal !== undefined) floor.close(ending.refusal)
  if (ending.failing !== undefined) {
    yield* awaitOrAbandon(Fiber.await(ending.failing.fiber), bounds.closeTimeout)
    ending.failing.fiber.interruptUnsafe()
  }
  const { end, unstored } = yield* windDown(asked, bounds.closeTimeout, answers.suspend)
  journal.telemetry.finish(end)
  journal.finish(unstored)
  vendorEvents.finish()
  audio.output.finish(end.error === undefined ? Exit.void : Exit.fail(end.error))
  return unstored === undefined ? end : { ...end, error: end.error ?? unstored }
})

/**
 * The whole life of a session, as one fiber that nothing interrupts: it is asked to end, and always gets there. The
 * session's parts are built afresh in a scope of their own, so a session started inside a tool shares none of them.
 */
export const runSession = Effect.fnUntraced(function* (
  plan: Plan,
  shared: Host,
  ending: Ending,
  onStarted: (session: Session) => void
): Effect.fn.Return<SessionEnd, StartError> {
  const { bounds, provider, resumes, sessionId, toolbox, wrapWriter } = plan
  const host = { ...shared, audioRetention: plan.audioRetention ?? shared.audioRetention }
  const { instructions, vendorCallId } = plan.agent
  const toolNames = plan.agent.tools.map((tool) => tool.name)
  const onFailure = (error: JournalError) => ending.request(endOver(error))
  const onEnd = (reason: string, error: SessionEnd["error"]) =>
    ending.request({ reason, by: "harness", error }, provider.capabilities.scripted !== true)
  const onCallEnded = () => ending.request({ reason: "caller_hung_up", by: "client" })
  const scope = yield* Scope.make()
  const release = Effect.flatMap(awaitOrAbandon(Scope.close(scope, Exit.void), bounds.closeTimeout), (exit) =>
    exit !== undefined && Exit.isSuccess(exit)
      ? Effect.void
      : Effect.annotateLogs(Effect.logWarning("A session's resources were not all released"), { sessionId })
  )
  const build = openParts(
    { ...host, sessionId, bounds, resumes, instructions, toolNames, wrapWriter, onFailure },
    { sessionId, vendorCallId, provider, bounds, onEnd, onCallEnded },
    toolbox
  ).pipe(Scope.provide(scope))
  return yield* Effect.gen(function* () {
    const { earlierSessionId } = plan.agent
    const earlier =
      resumes || earlierSessionId === undefined ? [] : yield* readEarlier(host, earlierSessionId, patienceOf(bounds))
    // Reading a long log takes a while. A resume that is called off before then has written nothing.
    const built = yield* resumes ? Effect.raceFirst(Effect.interruptible(build), ending.requested) : build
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
  }).pipe(Effect.ensuring(release))
})
