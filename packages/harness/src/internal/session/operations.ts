/**
 * What a host can do with a live session.
 */
import { Effect, Fiber, Predicate, Result, Schema, Stream } from "effect"
import { MessagePart, type SessionError } from "effect-duplex/protocol"
import { Count } from "#protocol/numbers"
import { collapsePart } from "#protocol/parts"
import { toJson } from "#common/json"
import { excerpt, utf8Length } from "#common/text"
import type { HostEvent, SessionControl } from "../../model/control.ts"
import type { AudioInput, EventsOptions, LiveTask, Session, Stats } from "../../model/session.ts"
import { checker, invalid, overLimit, sessionError, vendorHasAudio } from "#protocol/checks"
import { MessageId } from "../base/messageId.ts"
import { idsOf } from "../tools/TaskSupervisor.ts"
import { interruptionFields, protectionOf } from "./hostOperations.ts"
import type { SessionParts as Parts } from "./sessionParts.ts"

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

type Given<Name extends "requestTurn" | "appendContext" | "reportPlayout"> = Parameters<Session[Name]>[0]

const whenReady = ({ ending: { whileOpen }, link }: Parts) =>
  whileOpen.pipe(Effect.andThen(link.whenLive), Effect.andThen(whileOpen))

/** Waits until text can be sent, unless it is too much. */
const whenTextFits = Effect.fnUntraced(function* (
  parts: Parts,
  what: string,
  text: string,
  limit: "maxMessageBytes" | "maxTextBytes"
) {
  const { bounds } = parts.plan
  if (utf8Length(text) > bounds[limit]) yield* overLimit(`The ${what} is too large`, limit, bounds[limit])
  yield* whenReady(parts)
  if (parts.journal.pendingTextBytes() > bounds.maxPendingTextBytes) {
    yield* overLimit("Too much text is waiting for the store", "maxPendingTextBytes", bounds.maxPendingTextBytes)
  }
})

export const sendAudio = ({ ending, input, journal }: Parts, given: Uint8Array | AudioInput) => {
  if (ending.refusal !== undefined) return ending.refusal
  if (journal.state.agent.isAttached) return vendorHasAudio("the session takes none")
  // This very audio may overflow the journal, and end the session.
  return input.send(given instanceof Uint8Array ? { data: given } : given) ?? ending.refusal
}

export const sendMessage = Effect.fnUntraced(function* (session: Parts, given: ReadonlyArray<MessagePart>) {
  const { floor, journal, link } = session
  const parts = yield* checkParts(given)
  const text = parts.map(collapsePart).join("\n")
  if (text.trim() === "") return yield* invalid("A message cannot be blank")
  yield* whenTextFits(session, "message", JSON.stringify(parts), "maxMessageBytes")
  floor.speaker.cut("hold")
  const messageId = yield* MessageId
  journal.record({ type: "message.input", parts, text, ...(messageId !== undefined && { messageId }) })
  // It is in the log, so the model must get it even if whoever sent it goes away.
  yield* Fiber.join(yield* Effect.forkDetach(link.send({ type: "message", parts, text }), { startImmediately: true }))
})

export const requestTurn = Effect.fnUntraced(function* (parts: Parts, options: Given<"requestTurn">) {
  const { answers, floor, journal, link } = parts
  const { guidance, ...interruption } = yield* checkTurn(options ?? {})
  const protection = protectionOf(interruption)
  if (protection !== undefined && journal.state.agent.isAttached) {
    return yield* vendorHasAudio("no turn can be protected")
  }
  const ask = Effect.map(whenReady(parts), () => answers.request(guidance))
  yield* protection === undefined ? ask : floor.protectTurn(protection.drops, ask, () => answers.repeatRequest())
  yield* link.send({ type: "turn", guidance })
})

export const appendContext = Effect.fnUntraced(function* (parts: Parts, given: Given<"appendContext">) {
  const context = yield* checkContext(given)
  yield* whenTextFits(parts, "context", context.text, "maxTextBytes")
  return (yield* parts.link.appendContext(context)).contextId
})

export const reportPlayout = Effect.fnUntraced(function* ({ audio, ending }: Parts, given: Given<"reportPlayout">) {
  const report =
    "status" in given
      ? { type: "playout.range" as const, ...(yield* checkRange(given)) }
      : { type: "playout.progress" as const, ...(yield* checkProgress(given)) }
  yield* ending.whileOpen
  audio.reportPlayout(report)
})

export const record = Effect.fnUntraced(function* ({ ending }: Parts, control: SessionControl, event: HostEvent) {
  // It throws nothing else.
  const recorded = Result.try({ try: () => control.record(event), catch: (error) => error as SessionError })
  if ((yield* Effect.fromResult(recorded)) === undefined) yield* ending.whileOpen
})

export const sendFrame = Effect.fnUntraced(function* (parts: Parts, given: object) {
  const frame = toJson(given, parts.plan.bounds.maxMessageBytes)
  if (Result.isFailure(frame)) return yield* invalid(`The frame ${frame.failure.message}`)
  if (!Predicate.isObject(frame.success)) return yield* invalid("A frame must be a JSON object")
  yield* Effect.andThen(whenReady(parts), parts.link.sendFrame(frame.success as Schema.JsonObject))
  const { type } = frame.success
  const frameType = excerpt(Predicate.isString(type) ? type : Object.keys(frame.success).join(), 200)
  parts.journal.record({ type: "provider.diagnostic", diagnostic: { kind: "frame_sent", frameType } })
})

/** An ended session has none: any that a suspend left in the log belong to whoever resumes it. */
const liveTasks = ({ ending, journal }: Parts) => (ending.refusal === undefined ? journal.state.work.liveTasks() : [])

export const listTasks = (parts: Parts): ReadonlyArray<LiveTask> =>
  liveTasks(parts).map((task) => ({
    ...idsOf(task),
    status: task.last.type === "task.started" ? "running" : "accepted"
  }))

export const cancelTask = Effect.fnUntraced(function* (parts: Parts, taskId: string, reason = "cancelled_by_host") {
  yield* Effect.andThen(parts.ending.whileOpen, checkReason(reason))
  const task = liveTasks(parts).find((each) => each.taskId === taskId)
  if (task === undefined) return yield* sessionError("NotFound", `No task ${taskId} is live`)
  parts.tasks.cancel(task, reason)
})

export const events = ({ journal }: Parts, options: EventsOptions | undefined) =>
  Stream.unwrap(Effect.as(checkCursor(options?.afterSequence), journal.events(options)))

export const history = Effect.fnUntraced(function* ({ journal }: Parts, options: EventsOptions | undefined) {
  const after = (yield* checkCursor(options?.afterSequence)) ?? 0
  // After a failure of the store, what it did confirm can still be read.
  yield* Effect.ignore(journal.flush)
  const all = journal.events({ ...options, audio: true })
  const read = yield* Stream.runCollect(Stream.take(all, journal.stats().stored - after))
  return options?.audio === false ? read.filter((event) => !("chunk" in event)) : read
})

export const stats = (parts: Parts): Stats => {
  const { audio, feed, journal } = parts
  return {
    ...journal.stats(),
    sessionTimeMs: journal.now(),
    heldAudioBytes: feed.waiting(),
    unreadOutputBytes: audio.output.bytes,
    pendingCalls: journal.state.work.calls.size,
    liveTasks: liveTasks(parts).length,
    idleMs: Math.max(0, journal.now() - journal.state.idleSinceMs())
  }
}
