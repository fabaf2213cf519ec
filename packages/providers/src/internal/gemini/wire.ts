import { Predicate, Result } from "effect"
import type { ConnectOptions, ProviderCommand, SocketClose } from "effect-duplex"
import { parseJson } from "#common/json"
import { Recent } from "#common/recent"
import { excerpt } from "#common/text"
import { fitHistory } from "../history.ts"
import type { Frame } from "../settings.ts"
import { makeUnknownEvents, wrongDialect } from "../unknownEvents.ts"
import { answerJson, type Handler, makeWorkSignal, malformed, on, type Outbox, type Wire } from "../wire.ts"
import { answerMs, AwaitedReply, yieldMs } from "./awaitedReply.ts"
import { makeCallerSpeech } from "./callerSpeech.ts"
import { makeClientContent } from "./clientContent.ts"
import * as Frames from "./frames.ts"
import { makeReplies } from "./replies.ts"

export const inputRate = 16_000

/** How long a reply may go with nothing new. */
const stallMs = 60_000

/** The vendor holds the end of the caller's speech back until it gets more audio, or is told that none will come. */
const microphoneOffMs = 1000

const sayNothing = "This needs no reply. Say nothing, and wait for the caller."

const harmlessEnds = new Set(["TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT"])

/** A close's reason is cut to 123 bytes, so these match how one starts. */
const lastingReasons = /API key|exceeded your current quota|prepayment credits|billing/i

/** Once the setup has been taken, 1007 is about something that was sent later, which a new connection will not get. */
const isFatal = ({ code, reason }: SocketClose, ready: boolean) =>
  (!ready && (code === 1007 || code === 1008)) || lastingReasons.test(reason)

/** Keys that the vendor documents, and that a session has no use for. */
const ignoredKeys =
  /^(voiceActivityDetectionSignal|serverContent\.(interimInputTranscription|waitingForInput|(grounding|urlContext)Metadata))$/

export interface GeminiSetup {
  /** The frame that opens the connection. */
  readonly frame: Frame
  readonly model: string
  readonly session: ConnectOptions
  readonly resumes: boolean
  /** Whether the model waits for the results of its calls. */
  readonly blocks: boolean
}

/** The Gemini Live protocol. */
export const makeGeminiWire = ({ blocks, frame: opening, model, resumes, session }: GeminiSetup, out: Outbox): Wire => {
  const { connection, history, resumeHandle } = session
  const isSpoken = JSON.stringify(opening.setup?.generationConfig?.responseModalities) !== '["TEXT"]'
  const onUnknown = makeUnknownEvents(out, ignoredKeys)
  const caller = makeCallerSpeech(out, connection)
  const content = makeClientContent(out)
  const replies = makeReplies(out, connection, content.isWanted)
  const { turn } = replies
  const awaited = new AwaitedReply()
  /** Whether each open call has the vendor's id, and not one of ours. */
  const openCalls = new Recent<string, boolean>(1024)
  let ready = false
  let closing = false
  let calls = 0
  let handle: string | undefined
  let heardAt = 0
  let audioAt = Infinity
  /** The end of a turn that was cut off is still to be told. */
  let wasCutOff = false
  let hasUnspokenText = false
  const isBlocked = () => blocks && openCalls.size > 0
  const shortModel = model.replace(/^.*\//, "")
  const signal = makeWorkSignal(out)

  const fault = (code: string, message: string, failedAnswer = true) =>
    out.emit({ type: "provider.error", code, message, recoverable: true, ...(failedAnswer && { failedAnswer }) })

  /** Offers a resume handle, or withdraws it. Any new input or output withdraws it, since resuming would lose that. */
  const offer = (next?: string) => {
    if (resumes && next !== handle) out.emit({ type: "provider.resumable", handle: (handle = next) })
  }

  const onOutput = (now: number) => {
    offer()
    heardAt = now
    if (!turn.isOpen) {
      caller.replyStarted(awaited.isAwaited(), now)
      signal.restart(now)
      wasCutOff = false
    }
    if (!turn.isStopped) awaited.clear()
    replies.active()
  }

  const endTurn = () => {
    caller.replyEnded()
    replies.end()
  }

  const freeAt = () => {
    if (awaited.isAwaited() || caller.isSpeaking()) return Infinity
    if (!turn.isOpen || turn.isStopped) return 0
    // Sending content cancels any open tool call, so only a message that the caller typed may do that.
    if (openCalls.size === 0 || turn.isGenerating) return Infinity
    return blocks ? (content.typedAt() ?? Infinity) + yieldMs : 0
  }

  const onTurnComplete = (now: number) => {
    const [wasOpen, isOld] = [turn.isOpen, wasCutOff || turn.isStopped]
    const onlyWrote = hasUnspokenText && !turn.hasSound && openCalls.size === 0 && !awaited.isAwaited()
    wasCutOff = hasUnspokenText = false
    endTurn()
    if (onlyWrote && !isOld) return fault("unspoken_text", "The model wrote its reply, and did not speak it")
    if (!wasOpen && !isOld && openCalls.size === 0) {
      awaited.clear()
      return replies.empty()
    }
    awaited.turnEnded(now, isOld)
  }

  /** The session has waited long enough for whatever holds the floor. */
  const startOver = () => {
    awaited.clear()
    if (isBlocked()) return caller.settle()
    // The end of the turn that is given up may be on its way, and must not pass for an empty reply.
    wasCutOff ||= turn.isOpen
    endTurn()
    caller.settle()
  }

  // After generation, a turn is quiet for as long as its speech plays.
  const stallAt = () =>
    turn.isOpen && openCalls.size === 0 ? heardAt + stallMs * (turn.isGenerating ? 1 : 5) : Infinity

  const advance = (now: number) => {
    if (closing) return
    if (now >= freeAt() && content.flush()) awaited.expect(now, "fault")
    const flushAt = freeAt() > now ? freeAt() : Infinity
    out.wakeAt(Math.min(flushAt, stallAt(), caller.deadline(), awaited.untilMs, audioAt + microphoneOffMs))
  }

  const each = (items: ReadonlyArray<unknown> | null | undefined, handle: Handler, now: number) =>
    items?.map((item) => handle(item, now)).find(Predicate.isString)

  const onPart = on(Frames.Part, ({ inlineData, text, thought }, now) => {
    onOutput(now)
    if (thought === true) signal.working(now)
    // In a spoken turn, text is never voiced: the words come as its transcription.
    else if (text && isSpoken) hasUnspokenText = true
    else if (text) replies.words(text)
    return inlineData?.data ? replies.audio(inlineData.mimeType ?? "audio/pcm", inlineData.data) : undefined
  })

  const onCall = on(Frames.FunctionCall, ({ args, id, name }) => {
    const callId = id || `gemini-call-${connection}-${++calls}`
    openCalls.set(callId, callId === id)
    out.emit({ type: "tool.requested", call: { callId, name, arguments: args ?? {} } })
  })

  const when =
    (act: (now: number) => void): Handler =>
    (flag, now) =>
      void (flag === true && act(now))

  /** One frame may hold several keys. They are dealt with in the order of the table. */
  const keysOf =
    (prefix: string, handlers: Readonly<Record<string, Handler>>): Handler =>
    (frame, now) => {
      if (!Predicate.isObject(frame)) return "it is not an object"
      for (const key in handlers) {
        const problem = frame[key] == null ? undefined : handlers[key]?.(frame[key], now)
        if (problem !== undefined) malformed(out, problem, key)
      }
      for (const key in frame) if (!Object.hasOwn(handlers, key)) onUnknown(prefix + key)
      return undefined
    }

  const onContent = keysOf("serverContent.", {
    inputTranscription: on(Frames.Transcription, ({ finished, text }, now) => {
      offer()
      if (text) caller.words(text, now)
      if (finished === true) caller.settle()
    }),
    outputTranscription: on(Frames.Transcription, ({ text }, now) => {
      if (!text) return
      // Words may trail the end of generation.
      if (!turn.isOpen || turn.isGenerating || awaited.isAwaited()) onOutput(now)
      replies.words(text)
    }),
    modelTurn: on(Frames.ModelTurn, ({ parts }, now) => each(parts, onPart, now)),
    generationComplete: when(replies.generated),
    interrupted: when(() => {
      out.emit({ type: "barge_in" })
      wasCutOff = true
      endTurn()
    }),
    turnComplete: when(onTurnComplete),
    // A model that thinks at length completes a turn for each remark, and goes on.
    interactionStatus: (status, now) => {
      if (status === "IDLE") endTurn()
      if (status !== "IN_PROGRESS") return undefined
      heardAt = now
      // While a call is open, it is the call that is in progress.
      if (openCalls.size === 0) replies.active()
      return void signal.working(now)
    },
    turnCompleteReason: (reason) => {
      if (!Predicate.isString(reason) || harmlessEnds.has(reason)) return undefined
      const code = excerpt(reason.toLowerCase(), 200)
      fault(code, `The reply was cut short: ${code}`, awaited.seemsEmpty())
      return void (awaited.seemsEmpty() && awaited.clear())
    }
  })

  const onFrame = keysOf("", {
    type(type) {
      if (ready || !Predicate.isString(type)) return void onUnknown("type")
      return void wrongDialect(out, "speaks a protocol other than Gemini Live")
    },
    setup_complete: () => void wrongDialect(out, "speaks a dialect of Gemini Live with names in snake_case"),
    setupComplete() {
      if (ready) return undefined
      if (resumeHandle === undefined) content.recall(fitHistory(history, 400, 96_000))
      offer(resumeHandle)
      out.emit({ type: "provider.ready", model: shortModel, silentDuringCalls: blocks })
      return void (ready = true)
    },
    sessionResumptionUpdate: on(Frames.Resumption, ({ newHandle, resumable }) => {
      const isAtRest = !turn.isGenerating && openCalls.size === 0 && !awaited.isAwaited() && content.isEmpty()
      offer(resumable === true && isAtRest ? newHandle || undefined : undefined)
    }),
    goAway: on(Frames.GoAway, ({ timeLeft }) => {
      out.emit({ type: "provider.expiring", inMs: Math.max(1, Number.parseFloat(timeLeft ?? "") * 1000 || 0) })
    }),
    serverContent: onContent,
    voiceActivity: on(Frames.Activity, ({ type, voiceActivityType }, now) =>
      caller.activity((type ?? voiceActivityType) === "ACTIVITY_START", now)
    ),
    toolCall: on(Frames.ToolCall, ({ functionCalls }, now) => {
      onOutput(now)
      replies.endStream()
      return each(functionCalls, onCall, now)
    }),
    toolCallCancellation: on(Frames.Cancellation, ({ ids }) => {
      for (const callId of ids ?? []) {
        openCalls.delete(callId)
        out.emit({ type: "tool.withdrawn", callId })
      }
    }),
    usageMetadata: on(Frames.UsageMetadata, (given) => {
      const usage = Frames.usageOf(given)
      if (usage.totalTokens > 0) out.emit({ type: "usage", source: "response", model: shortModel, usage })
    })
  })

  const onResult = (result: Extract<ProviderCommand, { type: "tool_result" }>, now: number) => {
    const { answer, callId, name, noReply = false } = result
    const failed = answer.type === "failed" || answer.type === "denied"
    const id = openCalls.get(callId) === false ? undefined : callId
    const scheduling = blocks ? undefined : noReply ? "SILENT" : "WHEN_IDLE"
    // A model that waits for its results cannot be kept from going on, and can only be asked.
    const json = noReply && blocks ? { result: answerJson(answer), note: sayNothing } : answerJson(answer)
    const response = { [failed ? "error" : "output"]: json }
    out.write(JSON.stringify({ toolResponse: { functionResponses: [{ id, name, response, scheduling }] } }))
    openCalls.delete(callId)
    heardAt = now
    // The model goes on by itself.
    if (!isBlocked() && scheduling !== "SILENT") awaited.expect(now, turn.isGenerating ? "unknown" : "fault")
  }

  return {
    open: () => out.write(JSON.stringify(opening)),

    receive(text, now) {
      const parsed = parseJson(text)
      const problem = Result.isFailure(parsed) ? parsed.failure : onFrame(parsed.success, now)
      if (problem !== undefined) malformed(out, problem)
      advance(now)
    },

    audio(_, base64, now) {
      out.wakeAt((audioAt = now) + microphoneOffMs)
      return `{"realtimeInput":{"audio":{"mimeType":"audio/pcm;rate=${inputRate}","data":"${base64}"}}}`
    },

    command(command, now) {
      offer()
      if (command.type === "tool_result") onResult(command, now)
      else if (command.type === "interrupt") {
        // With a call open, the vendor would withdraw it, and an interruption must not stop work.
        if (turn.isOpen && !turn.isStopped && !isBlocked()) {
          content.stopReply()
          turn.isStopped = true
        }
      } else if (command.type === "message" || command.type === "turn" || command.type === "context") {
        if (command.type === "turn" && command.again === true) startOver()
        const error = content.add(command, now)
        if (error !== undefined) return error
      }
      return void advance(now)
    },

    tick(now) {
      if (now >= caller.deadline()) caller.settle()
      if (now >= audioAt + microphoneOffMs) {
        audioAt = Infinity
        out.write('{"realtimeInput":{"audioStreamEnd":true}}')
      }
      if (now >= stallAt()) {
        fault("response_stalled", "A reply sent nothing more, and was given up")
        endTurn()
      }
      const absence = now >= awaited.untilMs ? awaited.clear() : undefined
      if (absence === "fault") {
        fault("response_not_started", `The model did not reply within ${answerMs / 1000} s`, false)
      } else if (absence === "empty" && !turn.isOpen) replies.empty()
      advance(now)
    },

    close(reason) {
      closing = true
      out.hangUp(reason)
    },

    closed(close) {
      caller.settle()
      replies.settle()
      content.closed()
      if (closing) return { kind: "final" }
      // What the vendor could not take may be in the conversation that it keeps.
      if (close.code === 1007) offer()
      if (!isFatal(close, ready) || (!ready && resumeHandle !== undefined)) return { kind: "retryable" }
      // The close is the only form that this vendor's errors take.
      const hint = /Unknown name/.test(close.reason)
        ? ". The endpoint's version of the API lacks that: see apiVersion"
        : ""
      const message = (close.reason || `The vendor refused with close code ${close.code}`) + hint
      out.emit({ type: "provider.error", code: `close_${close.code}`, message, recoverable: false })
      return { kind: "fatal" }
    }
  }
}
