import { Predicate, Result, type Schema } from "effect"
import type { ConnectOptions } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import type { Frame } from "../settings.ts"
import { TypedFrames } from "../typedFrames.ts"
import { makeUnknownEvents, wrongDialect } from "../unknownEvents.ts"
import { rateOf, announceExpiry, type Handler, malformed, on, type Outbox, route, type Wire } from "../wire.ts"
import { AgentSpeech } from "../agentSpeech.ts"
import { makeBilling } from "./billing.ts"
import { CallerTurns } from "./callerTurns.ts"
import { makeCallerWords } from "./callerWords.ts"
import { makeCommands, ownId } from "./commands.ts"
import { makeContinuity } from "./continuity.ts"
import type { Dialect } from "./dialect.ts"
import { describe, isAboutTruncation, isBusy, isFinal, isInvalidRequest, isNothingToCancel } from "./errors.ts"
import { Floor } from "./floor.ts"
import * as Frames from "./frames.ts"
import { makeHostedCalls } from "./hostedCalls.ts"
import { betaDialect, ignoredEvents, isBetaRefusal, otherDialectOf } from "./knownEvents.ts"
import { Responses } from "./responses.ts"
import { makeSideband } from "./sideband.ts"
import { makeSideResponses } from "./sideResponses.ts"
import { makeStatusNotes } from "./statusNotes.ts"

export interface Setup {
  readonly session: ConnectOptions
  readonly model: string | undefined
  /** The `session.update` that opens the connection, and the one for a handoff. */
  readonly frame: Frame
  readonly frameAfter: (change: Pick<ConnectOptions, "instructions" | "tools">) => Result.Result<Frame, ProviderError>
}

/** The Realtime protocol. */
export const makeRealtimeWire = (dialect: Dialect, setup: Setup, out: Outbox): Wire => {
  let { model } = setup
  let ready = false
  let closing = false
  /** Whether a probe is waiting for its answer. */
  let probing = false
  const frames = new TypedFrames(out)
  const floor = new Floor()
  const speech = new AgentSpeech(out, rateOf(setup.session.g711), setup.session.g711)
  const callerWords = makeCallerWords(out, dialect.revisesTranscripts)
  const billing = makeBilling(out, () => model, dialect.transcriptionModel)
  const responses = new Responses(out, floor, speech, billing.response)
  const commands = makeCommands(out, dialect, dialect.billsItems ? billing.item : () => {})
  const turns = new CallerTurns(dialect, out, commands, floor, responses)
  const hosted = makeHostedCalls(out, floor)
  const side = makeSideResponses(billing.response)
  const notes = dialect.billsItems ? makeStatusNotes((context) => commands.context(context)) : undefined
  const onUnknown = makeUnknownEvents(out, ignoredEvents)
  const continuity = makeContinuity(dialect, setup.session, out, { billing, commands })
  const sideband = makeSideband(setup.session, out, { commands, floor, responses })

  const cancel = () => {
    const response = responses.cancel()
    if (response !== undefined) commands.cancel(response.id)
  }

  /** Ends the session when a handoff cannot be sent. It is already logged, so this connection has the wrong agent. */
  const refuseToGoOn = (error: ProviderError) => {
    out.emit({ type: "provider.error", code: error.code, message: error.message, recoverable: false })
    return error
  }

  const startOver = (guidance: string | undefined) => {
    cancel()
    responses.end()
    floor.clear()
    floor.want(guidance)
  }

  /** Asks for a response if one is wanted and the floor is free, and says when to look again. */
  const advance = (now: number) => {
    if (closing) return
    sideband?.advance(now)
    out.wakeAt(Math.min(hosted.advance(now), dialect.thinksLong ? responses.think(now) : Infinity))
    const due = floor.take(now, commands.nextEventId)
    if (due !== undefined) {
      turns.beforeRequest()
      commands.respond(due.eventId, due.request.guidance)
    }
    out.wakeAt(
      Math.min(floor.deadline(), responses.deadline(), callerWords.deadline(), notes?.advance(now) ?? Infinity)
    )
  }

  /** Most frames are these, and they never change who has the floor. */
  const onAudio = ({ delta, item_id, response_id, type }: Schema.JsonObject & { readonly type: string }) => {
    const problem =
      Predicate.isString(delta) && Predicate.isString(item_id)
        ? speech.audio(item_id, delta, responses.isCancelled(Predicate.isString(response_id) ? response_id : undefined))
        : "it has no delta or no item_id"
    if (problem !== undefined) malformed(out, problem, type)
  }

  const onError = ({ error }: { readonly error: Frames.VendorError }, now: number) => {
    const { code, final, message, transient } = describe(error, "error")
    if (!ready) {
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
        ? isAboutTruncation(error) || (probing && isInvalidRequest(error))
        : purpose?.for === "tidying"
    probing = false
    if (!final && (retried || tidying || isNothingToCancel(error))) {
      return out.emit({ type: "provider.diagnostic", diagnostic: { kind: "harmless_refusal", code, message } })
    }
    if (purpose?.for === "result") out.emit({ type: "tool.delivery_failed", callId: purpose.callId, error: message })
    if (purpose?.for === "context") {
      out.emit({ type: "context.delivery", contextId: purpose.contextId, status: "failed", error: message })
    }
    out.emit({ type: "provider.error", code, message, recoverable: !final, ...(failedAnswer && { failedAnswer }) })
  }

  const onSpeechEnd = on(Frames.Speech, ({ item_id }, now) => turns.speechStopped(item_id ?? undefined, now))
  const onWords: Handler = (frame) => {
    // Without a schema, like audio: these are most of the other frames.
    const { delta, item_id } = frame as Schema.JsonObject
    if (!Predicate.isString(delta) || !Predicate.isString(item_id)) return "it has no delta or no item_id"
    return void speech.words(item_id, delta)
  }

  const handlers = {
    "response.output_audio_transcript.delta": onWords,
    "response.output_text.delta": onWords,
    "response.output_audio_transcript.done": on(Frames.TextDone, ({ item_id, response_id, transcript }) => {
      if (responses.isCancelled(response_id) && sideband === undefined) speech.markUnheard(item_id)
      speech.settle(item_id, transcript)
    }),
    "response.output_text.done": on(Frames.TextDone, ({ item_id, text }) => speech.settle(item_id, text)),
    "response.output_item.added": on(Frames.ItemEvent, ({ item }, now) => hosted.added(item, now)),
    "response.output_item.done": on(Frames.ItemEvent, ({ item, response_id }) => {
      hosted.done(item)
      responses.itemDone(item, response_id ?? undefined)
    }),
    "response.created": on(Frames.ResponseEvent, ({ response }, now) => {
      turns.responseStarted()
      const cancelNext = floor.isCalledOff()
      const isUnwanted = floor.responseStarted(now, dialect.speechInterrupts) || cancelNext
      responses.started(response.id ?? undefined, now)
      if (cancelNext) responses.stoppedByHost()
      if (isUnwanted && !closing) cancel()
    }),
    "response.done": on(Frames.ResponseEvent, (frame) => {
      responses.done(frame)
      continuity.offer()
    }),

    "input_audio_buffer.speech_started": on(Frames.Speech, ({ item_id }, now) =>
      turns.speechStarted(item_id ?? undefined, now)
    ),
    "input_audio_buffer.speech_stopped": onSpeechEnd,
    "input_audio_buffer.committed": onSpeechEnd,
    "conversation.item.input_audio_transcription.delta": on(Frames.Delta, ({ delta, item_id }) =>
      out.emit({ type: "transcript.delta", role: "user", delta, streamId: item_id })
    ),
    "conversation.item.input_audio_transcription.updated": on(Frames.Revised, ({ item_id, transcript }, now) =>
      callerWords.revise(item_id, transcript ?? "", "in_progress", now)
    ),
    "conversation.item.input_audio_transcription.completed": on(Frames.Transcribed, (frame, now) => {
      callerWords.revise(frame.item_id, frame.transcript, frame.status ?? undefined, now)
      billing.transcription(frame.usage)
    }),
    "conversation.item.input_audio_transcription.failed": on(Frames.Failure, ({ error }) => {
      const { code, message } = describe(error, "transcription_failed")
      out.emit({ type: "provider.error", code, message, recoverable: true })
    }),

    "conversation.item.added": on(Frames.ItemEvent, ({ item }) => {
      const id = ownId(item.id)
      const purpose = id === undefined && item.role === "system" ? commands.oldestContext() : commands.purposeOf(id)
      if (purpose?.for === "context") {
        out.emit({ type: "context.delivery", contextId: purpose.contextId, status: "acknowledged" })
      }
    }),
    "session.created": on(Frames.SessionEvent, (frame) => announceExpiry(out, frame.session?.expires_at)),
    "conversation.created": on(Frames.Conversation, ({ conversation }) => continuity.conversationIs(conversation.id)),
    "session.updated": on(Frames.SessionEvent, (frame) => {
      if (Predicate.isString(frame.session?.model)) model = frame.session.model
      if (!ready) {
        continuity.configured()
        const answersSpeech = dialect.answersSpeech && !dialect.manualTurns
        out.emit({ type: "provider.ready", model, ...(!answersSpeech && { answersSpeech }) })
      }
      ready = true
      probing = false
    }),
    error: on(Frames.Failure, onError)
  }

  return {
    open() {
      commands.configure(setup.frame)
      out.emit({ type: "provider.expiring", inMs: dialect.lifetimeMs })
    },
    receive(text, now) {
      const frame = frames.parse(text)
      if (frame === undefined) return
      const isAudio = frame.type === "response.output_audio.delta"
      if (!isAudio && side.takes(frame)) return
      sideband?.see(frame, now)
      // Pings and the answers to probes go on while a response is stuck.
      if (isAudio || frame.type.startsWith("response.")) responses.heard(now, frame.type)
      if (isAudio) return sideband === undefined ? onAudio(frame) : undefined
      if (!route(out, handlers, frame, now)) {
        const other = otherDialectOf(frame.type)
        if (other === undefined) onUnknown(frame.type)
        else wrongDialect(out, other)
      }
      advance(now)
    },
    audio(ms, base64, now) {
      turns.audioSent(ms, now)
      return `{"type":"input_audio_buffer.append","audio":"${base64}"}`
    },
    command(command, now) {
      switch (command.type) {
        case "message":
          commands.message(command)
          turns.itemSent()
          floor.want()
          break
        case "turn":
          if (command.again === true) startOver(command.guidance)
          else turns.handOver(command.guidance, now)
          break
        case "tool_result":
          commands.result(command)
          turns.itemSent()
          if (command.noReply === true) floor.callClosed(command.callId)
          else floor.callAnswered(command.callId, now)
          break
        case "context":
          if (notes === undefined) commands.context(command)
          else notes.add(command, now)
          if (command.kind === "say") floor.want()
          break
        case "configure": {
          const frame = setup.frameAfter({ instructions: command.instructions, tools: command.tools })
          if (Result.isFailure(frame)) return refuseToGoOn(frame.failure)
          commands.reconfigure(frame.success)
          break
        }
        case "interrupt":
          floor.callOff()
          responses.stoppedByHost()
          cancel()
          if (sideband !== undefined) commands.clearOutput()
          break
        case "truncate": {
          const atMs = speech.cutPointMs(command.streamId, command.heardThroughSample)
          if (atMs !== undefined) commands.truncate(command.streamId, atMs)
        }
      }
      return void advance(now)
    },
    sent: side.sent,
    tick(now) {
      callerWords.settleDue(now)
      if (now >= responses.deadline()) {
        cancel()
        responses.abandon()
      }
      if (floor.expire(now)) {
        const message = "The vendor neither started nor refused a response that was asked for"
        out.emit({ type: "provider.error", code: "response_not_started", message, recoverable: true })
      }
      advance(now)
    },
    probe() {
      // Before the connection is ready, a probe's answer would be mistaken for the answer to the configuration.
      if (!ready || closing) return
      probing = true
      commands.probe(dialect.noChange)
    },
    close(reason) {
      closing = true
      out.hangUp(reason)
    },
    closed({ code, reason }) {
      callerWords.settleDue(Infinity)
      speech.settleAll()
      if (isFinal(reason) || code === 1008) return { kind: "fatal" }
      // After any other close, attaching again shows whether the call is still there.
      return { kind: closing || (sideband !== undefined && code === 1000) ? "final" : "retryable" }
    }
  }
}
