import { Effect, Fiber, Schema, Stream } from "effect"
import { MessagePart, type SessionError } from "effect-duplex/protocol"
import { Count } from "#protocol/numbers"
import { collapsePart } from "#protocol/parts"
import { utf8Length } from "#common/text"
import type { Session } from "../../Session.ts"
import type { makeConversation } from "../media/agentAudio.ts"
import type { Ending } from "./ending.ts"
import { checker, invalid, overLimit } from "../base/errors.ts"
import type { Feed } from "../media/providerFeed.ts"
import type { Input } from "../media/callerAudio.ts"
import { Journal } from "../journal/Journal.ts"
import { quietMs } from "../pauses.ts"
import { ProviderLink } from "../link/ProviderLink.ts"
import { Setup } from "../setup.ts"
import { TaskSupervisor } from "../tools/TaskSupervisor.ts"
import { ToolRuntime } from "../tools/ToolRuntime.ts"

const { Literals, NonEmptyString, Struct, optional } = Schema

const Id = NonEmptyString.check(Schema.isMaxLength(256))

const checkParts = checker("message", Schema.Array(MessagePart).check(Schema.isBetweenLength(1, 64)))
const checkTurn = checker(
  "guidance",
  Struct({ guidance: optional(Schema.String.check(Schema.isBetweenCodePoints(1, 4000))) })
)
const checkContext = checker(
  "context",
  Struct({ kind: Literals(["instructions", "background", "say"]), text: NonEmptyString, delegationId: optional(Id) })
)
const checkProgress = checker(
  "playout report",
  Struct({ streamId: Id, playedThroughSample: Count, playing: optional(Schema.Boolean) })
)
const checkRange = checker(
  "playout range",
  Struct({ streamId: Id, startSample: Count, endSample: Count, status: Literals(["played", "discarded"]) }).check(
    Schema.makeFilter((range) => range.endSample >= range.startSample || "endSample is before startSample")
  )
)
const checkHostEvent = checker(
  "event",
  Schema.Union([
    Struct({ type: Schema.Literal("key.pressed"), key: Id }),
    Struct({ type: Schema.Literal("client.resumable"), tokenHash: Id }),
    Struct({
      type: Schema.Literal("guardrail.tripped"),
      name: Id,
      role: Literals(["user", "assistant"]),
      action: Literals(["steer", "end"]),
      reason: Schema.String.check(Schema.isMaxLength(4000))
    })
  ])
)
const checkReason = checker("reason", Id)
const checkCursor = checker("afterSequence", Schema.UndefinedOr(Count))

/** What a host can do with a live session. */
export const makeOperations = Effect.fnUntraced(function* (parts: {
  readonly input: Input
  readonly feed: Feed
  readonly conversation: Effect.Success<ReturnType<typeof makeConversation>>
  readonly ending: Ending
}) {
  const { conversation, ending, feed, input } = parts
  const { bounds, sessionId } = yield* Setup
  const journal = yield* Journal
  const link = yield* ProviderLink
  const tools = yield* ToolRuntime
  const tasks = yield* TaskSupervisor

  const refuse = (error: SessionError | undefined) => (error === undefined ? Effect.void : Effect.fail(error))
  const whileOpen = Effect.suspend(() => refuse(ending.refusal))
  const whenReady = whileOpen.pipe(Effect.andThen(link.whenLive), Effect.andThen(whileOpen))

  const withinLimit = (what: string, text: string, limit: "maxMessageBytes" | "maxTextBytes") =>
    refuse(utf8Length(text) > bounds[limit] ? overLimit(`The ${what} is too large`, limit, bounds[limit]) : undefined)

  // Asked again afterwards, since this very audio may be what the journal could not take.
  const sendAudioUnsafe: Session["sendAudioUnsafe"] = (audio) =>
    ending.refusal ?? input.send(audio instanceof Uint8Array ? { data: audio } : audio) ?? ending.refusal

  const sendMessage = Effect.fnUntraced(function* (given: ReadonlyArray<MessagePart>) {
    const parts = yield* checkParts(given)
    const text = parts.map(collapsePart).join("\n")
    if (text.trim() === "") return yield* invalid("A message cannot be blank")
    yield* withinLimit("message", JSON.stringify(parts), "maxMessageBytes")
    yield* whenReady
    journal.record({ type: "message.input", parts, text })
    yield* link.send({ type: "message", parts, text })
  })

  return {
    id: sessionId,

    ready: link.ready,
    output: conversation.output.stream,
    forEachOutput: (sink) => conversation.output.forEach(sink),
    sendAudio: (audio) => Effect.suspend(() => refuse(sendAudioUnsafe(audio))),
    sendAudioUnsafe,
    sendMessage,
    sendText: (text) => sendMessage([{ type: "text", text }]),
    requestTurn: Effect.fnUntraced(function* (options) {
      const { guidance } = yield* checkTurn(options ?? {})
      yield* whenReady
      journal.record({ type: "assistant.turn.requested" })
      yield* link.send({ type: "turn", guidance })
    }),
    appendContext: Effect.fnUntraced(function* (given) {
      const context = yield* checkContext(given)
      yield* withinLimit("context", context.text, "maxTextBytes")
      yield* whenReady
      return yield* link.appendContext(context)
    }),
    reportPlayout: Effect.fnUntraced(function* (given) {
      const report =
        "status" in given
          ? { type: "playout.range" as const, ...(yield* checkRange(given)) }
          : { type: "playout.progress" as const, ...(yield* checkProgress(given)) }
      yield* whileOpen
      conversation.reportPlayout(report)
    }),
    record: Effect.fnUntraced(function* (given) {
      const event = yield* checkHostEvent(given)
      yield* whileOpen
      journal.record(event)
    }),

    interrupt: Effect.gen(function* () {
      yield* whileOpen
      // Generation stops first: a vendor may refuse to truncate what it is still adding to.
      const stopping = link.isLive()
        ? yield* Effect.forkChild(link.send({ type: "interrupt" }), { startImmediately: true })
        : undefined
      conversation.bargeIn()
      if (stopping !== undefined) yield* Fiber.join(stopping)
    }),
    decide: (callId, verdict) => Effect.andThen(whileOpen, tools.decide(callId, verdict)),
    tasks: Effect.sync(tasks.list),
    cancelTask: (taskId, reason = "cancelled_by_host") =>
      whileOpen.pipe(Effect.andThen(checkReason(reason)), Effect.andThen(tasks.cancel(taskId, reason))),
    events: (options) => Stream.unwrap(Effect.as(checkCursor(options?.afterSequence), journal.readers.events(options))),
    history: (options) =>
      Effect.gen(function* () {
        const after = (yield* checkCursor(options?.afterSequence)) ?? 0
        // After a failure of the store, what it did confirm can still be read.
        yield* Effect.ignore(journal.flush)
        const all = journal.readers.events({ ...options, audio: true })
        const events = yield* Stream.runCollect(Stream.take(all, journal.stats().stored - after))
        return options?.audio === false ? events.filter((event) => !("chunk" in event)) : events
      }),
    flush: journal.flush,
    stats: Effect.sync(() => ({
      ...journal.stats(),
      sessionTimeMs: journal.now(),
      heldAudioBytes: feed.waiting(),
      unreadOutputBytes: conversation.output.bytes,
      pendingCalls: tools.pending(),
      liveTasks: tasks.list().length,
      idleMs: tools.pending() + tasks.list().length > 0 ? 0 : Math.max(0, quietMs(journal))
    }))
  } satisfies Omit<Session, "close" | "awaitEnd" | "handOff" | "hangUp" | "provider" | "capabilities">
})
