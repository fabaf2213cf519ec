import { Effect, Fiber, Predicate, Result, Schema, Stream } from "effect"
import { MessagePart, type SessionError } from "effect-duplex/protocol"
import { Count } from "#protocol/numbers"
import { collapsePart } from "#protocol/parts"
import { toJson } from "#common/json"
import { excerpt, utf8Length } from "#common/text"
import type { Resampler } from "#audio/core"
import type { SessionControl } from "../../model/control.ts"
import type { Session } from "../../model/session.ts"
import { checker, invalid, overLimit, sessionError, vendorHasAudio } from "#protocol/checks"
import type { Bounds } from "../base/limits.ts"
import { MessageId } from "../base/messageId.ts"
import { Journal } from "../journal/Journal.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import type { AgentAudio } from "../media/agentAudio.ts"
import type { CallerAudio } from "../media/callerAudio.ts"
import type { ProviderFeed } from "../media/providerFeed.ts"
import { idsOf, TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { ToolRuntime } from "../tools/ToolRuntime.ts"
import type { Ending } from "./ending.ts"
import type { FloorKeeper } from "./floorKeeper.ts"
import { interruptionFields, makeHostOperations, protectionOf } from "./hostOperations.ts"
import type { OwedAnswers } from "./owedAnswers.ts"

const { Literals, NonEmptyString, Struct, optional } = Schema

const Id = NonEmptyString.check(Schema.isMaxLength(256))

const checkParts = checker("message", Schema.Array(MessagePart).check(Schema.isBetweenLength(1, 64)))
const checkTurn = checker(
  "guidance",
  Struct({ ...interruptionFields, guidance: optional(Schema.String.check(Schema.isBetweenCodePoints(1, 4000))) })
)
const checkContext = checker(
  "context",
  Struct({ kind: Literals(["instructions", "background", "say"]), text: NonEmptyString, delegationId: optional(Id) })
)
const checkProgress = checker(
  "playout report",
  Struct({
    streamId: Id,
    playedThroughSample: Count,
    playing: optional(Schema.Boolean),
    rewound: optional(Schema.Boolean)
  })
)
const checkRange = checker(
  "playout range",
  Struct({ streamId: Id, startSample: Count, endSample: Count, status: Literals(["played", "discarded"]) }).check(
    Schema.makeFilter((range) => range.endSample >= range.startSample || "endSample is before startSample")
  )
)
const checkReason = checker("reason", Id)
const checkCursor = checker("afterSequence", Schema.UndefinedOr(Count))

/** What a host can do with a live session. */
export const makeOperations = Effect.fnUntraced(function* (parts: {
  readonly bounds: Bounds
  readonly input: CallerAudio
  readonly feed: ProviderFeed
  readonly audio: AgentAudio
  readonly floor: FloorKeeper
  readonly answers: OwedAnswers
  readonly ending: Ending
  readonly resampler: Resampler["Service"]
  readonly getControl: () => SessionControl
}) {
  const { answers, audio, bounds, ending, feed, floor, input } = parts
  const { whileOpen } = ending
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor
  const { state } = journal

  const refuse = (error: SessionError | undefined) => (error === undefined ? Effect.void : Effect.fail(error))
  const whenReady = whileOpen.pipe(Effect.andThen(link.whenLive), Effect.andThen(whileOpen))

  const withinLimit = (what: string, text: string, limit: "maxMessageBytes" | "maxTextBytes") =>
    refuse(utf8Length(text) > bounds[limit] ? overLimit(`The ${what} is too large`, limit, bounds[limit]) : undefined)

  const checkTextBacklog = Effect.suspend(() =>
    journal.pendingTextBytes() > bounds.maxPendingTextBytes
      ? overLimit("Too much text is waiting for the store", "maxPendingTextBytes", bounds.maxPendingTextBytes)
      : Effect.void
  )

  const takeAudio: CallerAudio["send"] = (audio) =>
    state.agent.isAttached ? vendorHasAudio("the session takes none") : input.send(audio)

  // `ending.refusal` is checked again afterwards, since this very audio may overflow the journal and end the session.
  const sendAudioUnsafe: Session["sendAudioUnsafe"] = (given) =>
    ending.refusal ?? takeAudio(given instanceof Uint8Array ? { data: given } : given) ?? ending.refusal

  const sendMessage = Effect.fnUntraced(function* (given: ReadonlyArray<MessagePart>) {
    const parts = yield* checkParts(given)
    const text = parts.map(collapsePart).join("\n")
    if (text.trim() === "") return yield* invalid("A message cannot be blank")
    yield* withinLimit("message", JSON.stringify(parts), "maxMessageBytes")
    yield* Effect.andThen(whenReady, checkTextBacklog)
    floor.speaker.cut("hold")
    const messageId = yield* MessageId
    journal.record({ type: "message.input", parts, text, ...(messageId !== undefined && { messageId }) })
    // It is in the log, so the model must get it even if whoever sent it goes away.
    yield* Fiber.join(yield* Effect.forkDetach(link.send({ type: "message", parts, text }), { startImmediately: true }))
  })

  // An ended session reports no live tasks: any that a suspend left in the log belong to whoever resumes it.
  const liveTasks = () => (ending.refusal === undefined ? state.work.liveTasks() : [])

  return {
    ...makeHostOperations(journal, floor, ending, parts.resampler),
    ready: link.ready,
    output: audio.output.stream,
    forEachOutput: (sink) => audio.output.forEach(sink),
    sendAudio: (given) => Effect.suspend(() => refuse(sendAudioUnsafe(given))),
    sendAudioUnsafe,
    sendMessage,
    sendText: (text) => sendMessage([{ type: "text", text }]),
    requestTurn: Effect.fnUntraced(function* (options) {
      const { guidance, ...interruption } = yield* checkTurn(options ?? {})
      const protection = protectionOf(interruption)
      if (protection !== undefined && state.agent.isAttached) return yield* vendorHasAudio("no turn can be protected")
      const ask = Effect.map(whenReady, () => answers.request(guidance))
      yield* protection === undefined ? ask : floor.protectTurn(protection.drops, ask, answers.repeatRequest)
      yield* link.send({ type: "turn", guidance })
    }),
    appendContext: Effect.fnUntraced(function* (given) {
      const context = yield* checkContext(given)
      yield* withinLimit("context", context.text, "maxTextBytes")
      yield* Effect.andThen(whenReady, checkTextBacklog)
      return (yield* link.appendContext(context)).contextId
    }),
    reportPlayout: Effect.fnUntraced(function* (given) {
      const report =
        "status" in given
          ? { type: "playout.range" as const, ...(yield* checkRange(given)) }
          : { type: "playout.progress" as const, ...(yield* checkProgress(given)) }
      yield* whileOpen
      audio.reportPlayout(report)
    }),
    record: (event) =>
      Effect.suspend(() => {
        // It throws nothing else.
        const recorded = Result.try({
          try: () => parts.getControl().record(event),
          catch: (error) => error as SessionError
        })
        return Effect.flatMap(Effect.fromResult(recorded), (record) => (record === undefined ? whileOpen : Effect.void))
      }),

    sendFrame: Effect.fnUntraced(function* (given) {
      const frame = toJson(given, bounds.maxMessageBytes)
      if (Result.isFailure(frame)) return yield* invalid(`The frame ${frame.failure.message}`)
      if (!Predicate.isObject(frame.success)) return yield* invalid("A frame must be a JSON object")
      yield* Effect.andThen(whenReady, link.sendFrame(frame.success as Schema.JsonObject))
      const { type } = frame.success
      const frameType = excerpt(Predicate.isString(type) ? type : Object.keys(frame.success).join(), 200)
      journal.record({ type: "provider.diagnostic", diagnostic: { kind: "frame_sent", frameType } })
    }),

    interrupt: Effect.andThen(whileOpen, floor.interrupt()),
    decide: (callId, verdict) => Effect.andThen(whileOpen, tools.decide(callId, verdict)),
    tasks: Effect.sync(() =>
      liveTasks().map((task) => ({
        ...idsOf(task),
        status: task.last.type === "task.started" ? "running" : "accepted"
      }))
    ),
    cancelTask: Effect.fnUntraced(function* (taskId, reason = "cancelled_by_host") {
      yield* Effect.andThen(whileOpen, checkReason(reason))
      const task = liveTasks().find((each) => each.taskId === taskId)
      if (task === undefined) return yield* sessionError("NotFound", `No task ${taskId} is live`)
      tasks.settle(task, { type: "task.cancelled", ...idsOf(task), reason })
    }),
    events: (options) => Stream.unwrap(Effect.as(checkCursor(options?.afterSequence), journal.events(options))),
    history: (options) =>
      Effect.gen(function* () {
        const after = (yield* checkCursor(options?.afterSequence)) ?? 0
        // After a failure of the store, what it did confirm can still be read.
        yield* Effect.ignore(journal.flush)
        const all = journal.events({ ...options, audio: true })
        const events = yield* Stream.runCollect(Stream.take(all, journal.stats().stored - after))
        return options?.audio === false ? events.filter((event) => !("chunk" in event)) : events
      }),
    flush: journal.flush,
    stats: Effect.sync(() => ({
      ...journal.stats(),
      sessionTimeMs: journal.now(),
      heldAudioBytes: feed.waiting(),
      unreadOutputBytes: audio.output.bytes,
      pendingCalls: state.work.calls.size,
      liveTasks: liveTasks().length,
      idleMs: Math.max(0, journal.now() - state.idleSinceMs())
    }))
  } satisfies Partial<Session>
})
