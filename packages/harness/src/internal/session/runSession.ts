import { Context, Deferred, Effect, Exit, Fiber, Layer, Scope } from "effect"
import { LogFormat } from "effect-duplex/protocol"
import type { Session, SessionEnd, StartError } from "../../Session.ts"
import { makeAgent } from "./handOff.ts"
import { awaitOrAbandon } from "../base/deadlines.ts"
import { makeConversation } from "../media/agentAudio.ts"
import { type Ending, suspended } from "./ending.ts"
import { Feed } from "../media/providerFeed.ts"
import { makeHangUp } from "./hangUp.ts"
import { Input } from "../media/callerAudio.ts"
import { Journal } from "../journal/Journal.ts"
import { makeOperations } from "./operations.ts"
import type { Plan } from "./checkOptions.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { recover } from "../tools/resumeWork.ts"
import { Setup } from "../setup.ts"

import { TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { ToolRuntime } from "../tools/ToolRuntime.ts"

/** Opens the log and connects. Whatever becomes of that, `session.started` and a `session.ended` are in the log. */
const live = Effect.fnUntraced(function* (plan: Plan, ending: Ending, onStarted: (session: Session) => void) {
  const { audioRetention, bounds, provider, self } = yield* Setup
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor
  const { past } = journal
  const agent = yield* makeAgent(plan, ending)
  const feed = yield* Feed.make
  const input = new Input(journal, feed, bounds)
  const conversation = yield* makeConversation(agent)
  const session: Session = {
    ...(yield* makeOperations({ input, feed, conversation, ending })),
    get provider() {
      return link.provider().id
    },
    get capabilities() {
      return link.provider().capabilities
    },
    handOff: agent.handOff,
    hangUp: yield* makeHangUp(ending),
    close: ending.close,
    awaitEnd: Deferred.await(ending.over)
  }
  yield* Deferred.succeed(self, session)

  const connect = Effect.gen(function* () {
    // A process may have died between making a log and writing to it.
    if (past?.started === undefined) {
      const { capabilities, id } = provider
      journal.record({
        type: "session.started",
        formatVersion: LogFormat.version,
        provider: id,
        capabilities,
        ...plan.agent,
        audioRetention
      })
    }
    if (past !== undefined) journal.record({ type: "session.resumed", epoch: journal.epoch })
    yield* journal.flush
    if (past !== undefined) yield* recover(past, plan.toolbox)
    yield* link.open(agent.settingsFor, {
      onReady: (connection) => feed.release(connection),
      onGap: () => feed.pause(),
      onEvent: conversation.onEvent,
      onAudio: conversation.onAudio
    })
    onStarted(session)
    yield* Effect.sleep(bounds.maxDuration - journal.now())
    ending.request({ reason: "max_duration_reached", by: "harness" })
  })

  // Each way in which connecting can fail has already asked for the end.
  const connecting = yield* Effect.forkChild(connect, { startImmediately: true })
  let end = yield* ending.requested
  yield* Fiber.interrupt(connecting)
  const suspends = end.reason === suspended && end.by === "harness"

  const stopped = yield* awaitOrAbandon(
    Effect.all([tools.stop(suspends), tasks.stop(suspends), link.close(end.reason)], {
      concurrency: "unbounded"
    }),
    bounds.closeTimeout
  )
  if (stopped === undefined || Exit.isFailure(stopped)) {
    const problem = "A handler or the provider did not stop cleanly in time, and was left behind"
    journal.record({ type: "provider.diagnostic", diagnostic: { kind: "unclean_close", problem } })
  }
  link.seal(end.reason)
  journal.record(
    suspends
      ? { type: "session.suspended", reason: "draining" }
      : { type: "session.ended", reason: end.reason, by: end.by }
  )
  const error = yield* Effect.match(journal.flush, { onSuccess: () => undefined, onFailure: (failure) => failure })
  if (error !== undefined) {
    end = { reason: error.code === "taken_over" ? "taken_over" : "storage_error", by: "harness", error }
  }
  journal.telemetry.finish(end)
  journal.readers.finish(Exit.void)
  conversation.output.finish(end.error === undefined ? Exit.void : Exit.fail(end.error))
  return end
})

/**
 * The whole life of a session, as one fiber that nothing interrupts: it is asked to end, and always gets there. The
 * session's parts are built afresh in a scope of their own, so a session started inside a tool shares none of them.
 */
export const runSession = Effect.fnUntraced(function* (
  plan: Plan,
  setup: Omit<Setup["Service"], "end" | "self">,
  ending: Ending,
  onStarted: (session: Session) => void
): Effect.fn.Return<SessionEnd, StartError> {
  const scope = yield* Scope.make()
  const parts = ToolRuntime.layer(plan.toolbox).pipe(
    Layer.provideMerge(TaskSupervisor.layer),
    Layer.provideMerge(ProviderLink.layer),
    Layer.provideMerge(Journal.layer),
    Layer.provideMerge(
      Layer.succeed(Setup, {
        ...setup,
        self: Deferred.makeUnsafe<Session>(),
        end: (reason, error) => ending.request({ reason, by: "harness", error })
      })
    )
  )
  const release = Effect.flatMap(awaitOrAbandon(Scope.close(scope, Exit.void), setup.bounds.closeTimeout), (exit) =>
    exit !== undefined && Exit.isSuccess(exit)
      ? Effect.void
      : Effect.logWarning("A session's resources were not all released").pipe(
          Effect.annotateLogs({ sessionId: setup.sessionId })
        )
  )
  return yield* Layer.buildWithScope(Layer.fresh(parts), scope).pipe(
    Effect.flatMap((services) =>
      Effect.provideContext(live(plan, ending, onStarted), Context.add(services, Scope.Scope, scope))
    ),
    Effect.ensuring(release)
  )
})
