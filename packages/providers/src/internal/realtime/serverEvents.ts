/**
 * What each of the server's events does to a connection.
 */
import { Predicate, type Schema } from "effect"
import { wrongDialect } from "../unknownEvents.ts"
import { announceExpiry, type Handler, malformed, on as onAny } from "../wire.ts"
import { ownId } from "./commands.ts"
import { cancelResponse, type Connection } from "./connection.ts"
import { describe, isAboutTruncation, isBusy, isInvalidRequest, isNothingToCancel } from "./errors.ts"
import * as Frames from "./frames.ts"
import { betaDialect, isBetaRefusal } from "./knownEvents.ts"

const on = <A>(schema: Schema.Decoder<A>, handle: (connection: Connection, frame: A, now: number) => void) =>
  onAny<A, Connection>(schema, (frame, now, connection) => void handle(connection, frame, now))

const lacksDelta = "it has no delta or no item_id"

/** Most frames are these, and they never change who has the floor. */
export const onAudio = (
  { out, responses, speech }: Connection,
  frame: Schema.JsonObject & { readonly type: string }
) => {
  const { delta, item_id, response_id, type } = frame
  const problem =
    Predicate.isString(delta) && Predicate.isString(item_id)
      ? speech.audio(item_id, delta, responses.isCancelled(Predicate.isString(response_id) ? response_id : undefined))
      : lacksDelta
  if (problem !== undefined) malformed(out, problem, type)
}

/** Without a schema, like audio: these are most of the other frames. */
const onDelta =
  (handle: (connection: Connection, itemId: string, delta: string) => void): Handler<Connection> =>
  (frame, _, connection) => {
    const { delta, item_id } = frame as Schema.JsonObject
    if (!Predicate.isString(delta) || !Predicate.isString(item_id)) return lacksDelta
    return void handle(connection, item_id, delta)
  }

const onWords = onDelta(({ speech }, itemId, delta) => speech.words(itemId, delta))

/** Without a schema too, as a new connection gets one for each item of its history. */
const onItemAdded: Handler<Connection> = (frame, _, { commands, out }) => {
  const { item } = frame as Schema.JsonObject
  if (!Predicate.isObject(item)) return "it has no item"
  const id = Predicate.isString(item.id) ? ownId(item.id) : undefined
  const purpose = id === undefined && item.role === "system" ? commands.oldestContext() : commands.purposeOf(id)
  if (purpose?.for !== "context") return undefined
  return void out.emit({ type: "context.delivery", contextId: purpose.contextId, status: "acknowledged" })
}

const onSpeechEnd = on(Frames.Speech, ({ turns }, { item_id }, now) => turns.speechStopped(item_id ?? undefined, now))

const onError = on(Frames.Failure, ({ commands, floor, out, status }, { error }, now) => {
  const { code, final, message, transient } = describe(error, "error")
  if (!status.isReady) {
    if (isBetaRefusal(message)) return wrongDialect(out, betaDialect)
    // Nothing but the configuration has been sent, so this is its refusal.
    out.emit({ type: "provider.error", code, message, recoverable: transient && !final })
    return transient ? out.hangUp(message) : undefined
  }
  const eventId = ownId(error.event_id)
  const purpose = commands.purposeOf(eventId)
  const failedAnswer = floor.isRequest(eventId) || (transient && floor.isAsking())
  const retried = floor.refused(eventId, isBusy(error), now)
  const tidying =
    eventId === undefined
      ? isAboutTruncation(error) || (status.isProbing && isInvalidRequest(error))
      : purpose?.for === "tidying"
  status.isProbing = false
  if (!final && (retried || tidying || isNothingToCancel(error))) {
    return out.emit({ type: "provider.diagnostic", diagnostic: { kind: "harmless_refusal", code, message } })
  }
  if (purpose?.for === "result") out.emit({ type: "tool.delivery_failed", callId: purpose.callId, error: message })
  if (purpose?.for === "context") {
    out.emit({ type: "context.delivery", contextId: purpose.contextId, status: "failed", error: message })
  }
  out.emit({ type: "provider.error", code, message, recoverable: !final, ...(failedAnswer && { failedAnswer }) })
})

export const handlers: Readonly<Record<string, Handler<Connection>>> = {
  "response.output_audio_transcript.delta": onWords,
  "response.output_text.delta": onWords,
  "response.output_audio_transcript.done": on(Frames.TextDone, ({ responses, sideband, speech }, frame) => {
    if (responses.isCancelled(frame.response_id) && sideband === undefined) speech.markUnheard(frame.item_id)
    speech.settle(frame.item_id, frame.transcript)
  }),
  "response.output_text.done": on(Frames.TextDone, ({ speech }, { item_id, text }) => speech.settle(item_id, text)),
  "response.output_item.added": on(Frames.ItemEvent, ({ hosted }, { item }, now) => hosted.added(item, now)),
  "response.output_item.done": on(Frames.ItemEvent, ({ hosted, responses }, { item, response_id }) => {
    hosted.done(item)
    responses.itemDone(item, response_id ?? undefined)
  }),
  "response.created": on(Frames.ResponseEvent, (connection, { response }, now) => {
    const { dialect, floor, responses, status, turns } = connection
    turns.responseStarted()
    const cancelNext = floor.isCalledOff()
    const isUnwanted = floor.responseStarted(now, dialect.speechInterrupts) || cancelNext
    responses.started(response.id ?? undefined, now)
    if (cancelNext) responses.stoppedByHost()
    if (isUnwanted && !status.isClosing) cancelResponse(connection)
  }),
  "response.done": on(Frames.ResponseEvent, ({ continuity, responses }, frame) => {
    responses.done(frame)
    continuity.offer()
  }),

  "input_audio_buffer.speech_started": on(Frames.Speech, ({ turns }, { item_id }, now) =>
    turns.speechStarted(item_id ?? undefined, now)
  ),
  "input_audio_buffer.speech_stopped": onSpeechEnd,
  "input_audio_buffer.committed": onSpeechEnd,
  "conversation.item.input_audio_transcription.delta": onDelta(({ out }, streamId, delta) =>
    out.emit({ type: "transcript.delta", role: "user", delta, streamId })
  ),
  "conversation.item.input_audio_transcription.updated": on(Frames.Revised, ({ callerWords }, frame, now) =>
    callerWords.revise(frame.item_id, frame.transcript ?? "", "in_progress", now)
  ),
  "conversation.item.input_audio_transcription.completed": on(Frames.Transcribed, (connection, frame, now) => {
    connection.callerWords.revise(frame.item_id, frame.transcript, frame.status ?? undefined, now)
    connection.billing.transcription(frame.usage)
  }),
  "conversation.item.input_audio_transcription.failed": on(Frames.Failure, ({ out }, { error }) => {
    const { code, message } = describe(error, "transcription_failed")
    out.emit({ type: "provider.error", code, message, recoverable: true })
  }),

  "conversation.item.added": onItemAdded,
  "session.created": on(Frames.SessionEvent, ({ out }, frame) => announceExpiry(out, frame.session?.expires_at)),
  "conversation.created": on(Frames.Conversation, ({ continuity }, { conversation }) =>
    continuity.conversationIs(conversation.id)
  ),
  "session.updated": on(Frames.SessionEvent, ({ continuity, dialect, out, status }, frame) => {
    if (Predicate.isString(frame.session?.model)) status.model = frame.session.model
    if (!status.isReady) {
      continuity.configured()
      const answersSpeech = dialect.answersSpeech && !dialect.manualTurns
      out.emit({ type: "provider.ready", model: status.model, ...(!answersSpeech && { answersSpeech }) })
    }
    status.isReady = true
    status.isProbing = false
  }),
  error: onError
}
