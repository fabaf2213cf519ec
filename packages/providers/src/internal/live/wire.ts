import { Predicate, Record } from "effect"
import type { ProviderCommand } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { excerpt } from "#common/text"
import { describe, isFinal } from "../realtime/errors.ts"
import { SessionEvent } from "../realtime/frames.ts"
import { announceExpiry, answerText, makeMeter, malformed, on, type Outbox, route, type Wire } from "../wire.ts"
import { TypedFrames } from "../typedFrames.ts"
import { makeUnknownEvents, wrongDialect } from "../unknownEvents.ts"
import { channels, makeAppends } from "./appends.ts"
import { makeBackend } from "./backend.ts"
import { makeBackendInput } from "./backendInput.ts"
import { makeClientDelegation } from "./clientDelegation.ts"
import * as Frames from "./frames.ts"
import type { Law } from "#common/g711"
import { makeVoice } from "./voice.ts"

export interface LiveSetup {
  /** The `session.start`. */
  readonly frame: object
  readonly model: string
  readonly connection: number
  readonly g711: Law | undefined
  /** Whether the host does the delegated work, and not the vendor's backend. */
  readonly delegatesToClient: boolean
}

/** What the vendor's reason for ending a session means for another connection. */
const kindOf = (reason: string) =>
  reason === "content" ? "fatal" : reason === "close_requested" || reason === "remote_hangup" ? "final" : "retryable"

/** Events that the vendor documents, and that a session has no use for. */
const ignoredEvents = /^(session\.(updated|input_audio\.(un)?muted|output_audio\.fixture\.play(ing|ed))|decision\..+)$/

/** The vendor keeps an instruction for the rest of the call, so this one says plainly what it covers. */
const stopOnce =
  "Stop the sentence that you are saying at this moment. This is about that one sentence, and nothing later."

/** The OpenAI Live protocol. */
export const makeLiveWire = (setup: LiveSetup, out: Outbox): Wire => {
  let model = setup.model
  let ready = false
  let closing = false
  /** The vendor's reason, once it has confirmed the end. */
  let ended: string | undefined

  let count = 0

  const send = (type: string, fields: object) => {
    const event_id = `duplex_${++count}`
    out.write(JSON.stringify({ type, event_id, ...fields }))
    return event_id
  }

  const voice = makeVoice(out, setup.connection, setup.g711)
  const appends = makeAppends(out, send)
  const input = makeBackendInput(out, send)
  const onUnknown = makeUnknownEvents(out, ignoredEvents)
  const backend = makeBackend(out, input, onUnknown)
  const client = setup.delegatesToClient ? makeClientDelegation(out) : undefined

  const advance = (now: number) => {
    if (closing || ended !== undefined) return
    const stallAt = backend.advance(now)
    out.wakeAt(Math.min(stallAt, input.advance(now, backend.isBusy()), client?.advance(now) ?? Infinity))
  }

  const onFragment = (role: "user" | "assistant") =>
    on(Frames.Fragment, ({ delta: text, end_ms, start_ms }, now) => {
      if (text === "") return
      const times = { startMs: start_ms ?? undefined, endMs: end_ms ?? undefined }
      const fragment = { type: "transcript.fragment", role, text, ...times } as const
      client?.heard(fragment, now)
      out.emit(fragment)
    })

  const meter = makeMeter(out, () => model)
  const onBilled = on(Frames.Billed, ({ usage }) => void meter(usage.seconds))

  const onError = on(Frames.Failure, ({ error }, now) => {
    const { code, final, message, transient } = describe(error, "error")
    if (!ready) {
      // Nothing but the configuration has been sent, so this is its refusal.
      out.emit({ type: "provider.error", code, message, recoverable: transient && !final })
      return transient ? out.hangUp(message) : undefined
    }
    const eventId = error.client_event_id ?? undefined
    if (eventId !== undefined) appends.refused(eventId, message)
    if (input.refused(eventId, code, message, now) || (closing && code === "context_injection_incomplete")) {
      return out.emit({ type: "provider.diagnostic", diagnostic: { kind: "harmless_refusal", code, message } })
    }
    // Some failures of the backend come only as an error of the whole session.
    if (eventId === undefined && /handoff|delegat|backend|responses/i.test(`${code} ${message}`)) {
      backend.failAll(message)
    }
    out.emit({ type: "provider.error", code, message, recoverable: !final })
  })

  const handlers = {
    "session.started": on(SessionEvent, ({ session }) => {
      if (Predicate.isString(session?.model)) model = session.model
      announceExpiry(out, session?.expires_at)
      if (!ready) out.emit({ type: "provider.ready", model })
      ready = true
    }),
    "session.created": () => void wrongDialect(out, "speaks the Realtime protocol, and not Live: use OpenAiRealtime"),
    "session.input_transcript.delta": onFragment("user"),
    "session.output_transcript.delta": onFragment("assistant"),
    "session.delegation.created": on(Frames.Delegated, ({ delegation, offset_ms }, now) => {
      const { id: delegationId, target } = delegation
      const responseId = delegation.response_id ?? undefined
      out.emit({ type: "delegation.created", delegationId, target, responseId })
      if (target !== "client") return backend.delegated(delegationId, responseId, now)
      if (client !== undefined) return client.delegated(delegationId, offset_ms ?? 0, now)
      const message = "The model delegated to the client, and the session has no OpenAiLive.delegate tool"
      out.emit({ type: "provider.error", code: "delegation_unhandled", message, recoverable: true })
    }),
    "response.event": backend.onEvent,
    ...Record.mapEntries(channels, (channel, kind) => [
      `session.${channel}.appended`,
      on(Frames.Appended, ({ client_event_id }) => appends.acknowledged(kind, client_event_id))
    ]),
    "session.usage.updated": onBilled,
    "session.closed": (frame: unknown, now: number) => {
      onBilled(frame, now)
      const given = Predicate.hasProperty(frame, "reason") && frame.reason
      ended ??= Predicate.isString(given) ? given : "the vendor ended the session"
      return void out.hangUp(ended)
    },
    info: on(Frames.Info, ({ code = null, message }) =>
      out.emit({
        type: "provider.diagnostic",
        diagnostic: { kind: "info", code, message: excerpt(message ?? "", 2000) }
      })
    ),
    error: onError
  }

  const frames = new TypedFrames(out)

  const onResult = (result: Extract<ProviderCommand, { type: "tool_result" }>, now: number) => {
    const { answer, callId, name, noReply = false } = result
    const text = answerText(answer)
    if (input.isOpen(callId)) return void input.result(callId, text, noReply ? undefined : now)
    // With no backend to read it, or none that still waits for it, the voice model is told.
    const kind = noReply || answer.type === "accepted_task" ? "background" : "say"
    if (client === undefined) return appends.send(kind, `The tool ${name} answered: ${text}`)
    return appends.send(kind, text.trim() === "" ? "Done." : text, { delegationId: callId })
  }

  const perform = (command: ProviderCommand, now: number): ProviderError | undefined => {
    switch (command.type) {
      case "message": {
        client?.typed(command.text)
        if (client !== undefined) return appends.send("say", `Answer this, which the caller typed: ${command.text}`)
        // The backend answers it. The voice model, which will speak that answer, must know the question too.
        return input.message(command) ?? appends.send("background", `The caller typed: ${excerpt(command.text, 2000)}`)
      }
      case "turn":
        return appends.send(
          "say",
          command.guidance === undefined
            ? "Speak to the caller now, as your instructions and the conversation call for."
            : `Speak to the caller now. For this turn only, and ahead of your instructions: ${command.guidance}`
        )
      case "tool_result":
        return onResult(command, now)
      case "context": {
        // The vendor refuses a delegation's id unless the client does the work.
        const delegationId = client === undefined ? undefined : command.delegationId
        return appends.send(command.kind, command.text, { contextId: command.contextId, delegationId })
      }
      case "interrupt":
        return voice.interrupt() ? appends.send("instructions", stopOnce) : undefined
      default:
        return undefined
    }
  }

  return {
    open: () => void send("session.start", setup.frame),
    receive(text, now) {
      const frame = frames.parse(text)
      if (frame === undefined) return
      if (frame.type === "session.output_audio.delta") {
        const problem = Predicate.isString(frame.delta) ? voice.audio(frame.delta) : "it has no delta"
        return problem === undefined ? undefined : malformed(out, problem, frame.type)
      }
      if (!route(out, handlers, frame, now)) onUnknown(frame.type)
      advance(now)
    },
    audio: (_, base64) => `{"type":"session.input_audio.append","audio":"${base64}"}`,
    command(command, now) {
      const error = perform(command, now)
      advance(now)
      return error
    },
    tick: advance,
    // The output never pauses, so a quiet vendor is in trouble without being asked.
    probe() {},
    close(reason) {
      if (ready && ended === undefined) send("session.close", {})
      else out.hangUp(reason)
      closing = true
    },
    closed({ code, reason }) {
      appends.closed()
      if (!closing) backend.failAll("The connection closed")
      const finalized = ended !== undefined
      if (closing) return { kind: "final", finalized }
      return {
        kind: ended === undefined ? (isFinal(reason) || code === 1008 ? "fatal" : "retryable") : kindOf(ended),
        finalized
      }
    }
  }
}
