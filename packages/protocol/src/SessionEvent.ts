/**
 * Everything that can happen in a session. Names and fields are a stored format: they may be added to, never changed.
 */
import { Schema, Tuple } from "effect"
import { RecordedChunk } from "./AudioChunk.ts"
import { Capabilities } from "./Capabilities.ts"
import { Count, Elapsed, Ordinal } from "./internal/numbers.ts"
import { MessagePart } from "./MessagePart.ts"
import { ToolCall, ToolOutcome, ToolSpec } from "./ToolCall.ts"
import { Usage } from "./Usage.ts"

const { Boolean, Json, Literals, String, optional } = Schema

const event = <const Type extends string, const Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), ...fields })

const role = Literals(["user", "assistant"])
const phase = Literals(["started", "completed"])
const streamId = optional(String)
const call = { callId: String }
const task = { taskId: String, callId: String }
const phoneRequest = { requestId: String, action: String }
/** `error` is what the model is told; `detail` is for the host alone. */
const failure = { code: String, error: String, detail: optional(String) }

/** Safe as a file name, in a URL and in a terminal. */
export const SessionId = String.check(
  Schema.isPattern(/^[A-Za-z0-9_-]{1,128}$/, { expected: "1 to 128 letters, digits, hyphens or underscores" })
)

/** An event before the journal has added its id, sequence and times. */
export const EventBody = Schema.Union([
  event("session.started", {
    formatVersion: Ordinal,
    provider: String,
    capabilities: Capabilities,
    tools: Schema.Array(ToolSpec),
    /** Those of the tools that the model is offered at first, if not all. */
    activeTools: optional(Schema.Array(String)),
    instructions: optional(String),
    voice: optional(String),
    outputModalities: optional(Schema.Array(Literals(["audio", "text"]))),
    audioRetention: optional(Literals(["full", "metadata"])),
    /** False if payment cards are stored as they come. */
    hideCards: optional(Boolean),
    metadata: optional(Schema.JsonObject),
    /** The session whose conversation the model was given to start from. */
    earlierSessionId: optional(String),
    /** The call that the session is attached to, if the vendor has the audio. */
    vendorCallId: optional(String)
  }),
  event("session.suspended", { reason: String }),
  event("session.resumed", { epoch: Ordinal }),
  event("session.ended", { reason: String, by: Literals(["host", "client", "harness"]) }),

  /**
   * No audio is stored until the pause of this `name` is lifted, and with `words` no text. With `discards`, what the log
   * had of those is taken out.
   */
  event("recording.paused", { name: String, words: Boolean, discards: optional(Boolean) }),
  event("recording.resumed", { name: String }),

  /** A handoff. What it does not name stays as it was. */
  event("agent.changed", {
    agent: optional(String),
    instructions: optional(String),
    tools: optional(Schema.Array(String))
  }),
  /** `withheld` is what the agent was about to say, if the guardrail kept that from being heard. */
  event("guardrail.tripped", {
    name: String,
    role,
    action: Literals(["steer", "end"]),
    reason: String,
    withheld: optional(String)
  }),

  /** Whatever a plugin wants kept with the call. */
  event("plugin.recorded", { name: String, data: Json }),
  /** The call ended, or went on without the plugin, or was left for another try at resuming it. */
  event("plugin.failed", { name: String, error: String, action: Literals(["end", "skip", "suspend"]) }),

  event("provider.ready", {
    provider: String,
    model: optional(String),
    capabilities: Capabilities,
    connection: Ordinal,
    /** False if the model speaks only when it is asked to. */
    answersSpeech: optional(Boolean),
    /** Set if the model may say nothing until its tool calls have their results. */
    silentDuringCalls: optional(Boolean)
  }),
  event("provider.reconnecting", { attempt: Ordinal, reason: String }),
  event("provider.closed", { reason: String, finalized: optional(Boolean) }),
  /** With `failedAnswer`, the answer that was asked for, or was under way, will not come. */
  event("provider.error", {
    message: String,
    recoverable: Boolean,
    code: optional(String),
    failedAnswer: optional(Boolean)
  }),
  event("provider.diagnostic", { diagnostic: Json }),

  /** Its first frame came at the record's time, and its last `spanMs` later. */
  event("audio.input", { chunk: RecordedChunk, syntheticSilence: optional(Boolean), spanMs: optional(Elapsed) }),
  event("audio.output", { chunk: RecordedChunk }),
  event("audio.interrupted", { streamId: String, heardThroughSample: optional(Count) }),
  /**
   * With `playing`, the player goes on from there, so a barge-in before its next report can allow for that. With
   * `rewound`, it has gone back to there, since the caller may not have had what followed.
   */
  event("playout.progress", {
    streamId: String,
    playedThroughSample: Count,
    playing: optional(Boolean),
    rewound: optional(Boolean)
  }),
  event("playout.range", {
    streamId: String,
    startSample: Count,
    endSample: Count,
    status: Literals(["played", "discarded"])
  }),
  /** The vendor plays this stream to the caller itself, after any that it is playing, or has played it to its end. */
  event("playout.vendor", { streamId: String, playing: Boolean }),

  /** The host plays a clip, exact words or a hold sound. Its audio is the `audio.output` of that stream. */
  event("host.speech_started", { streamId: String, text: optional(String), once: optional(String) }),
  event("host.speech_ended", { streamId: String, heardMs: Elapsed, whole: Boolean }),
  /** Until `floor.opened` the model does not hear the caller. With `drops`, it does not get that audio afterwards. */
  event("floor.protected", { drops: Boolean, forTurn: Boolean }),
  event("floor.opened", {}),
  /** The caller has been silent, and is asked whether they are there or, at the last attempt, told goodbye. */
  event("caller.prompted", { attempt: Ordinal }),

  event("key.pressed", { key: String }),
  /** A carrier has put a phone call through to this session, for the first time or again. */
  event("phone.connected", {
    carrier: String,
    carrierCallId: String,
    direction: String,
    from: String,
    to: String,
    answeredBy: optional(String)
  }),
  /** The host asked something of a phone line. Of keys only the `count` is kept. `docs/phone.md` lists the values. */
  event("phone.requested", {
    ...phoneRequest,
    to: optional(String),
    summary: optional(String),
    count: optional(Count)
  }),
  event("phone.settled", {
    ...phoneRequest,
    outcome: String,
    error: optional(String),
    count: optional(Count),
    /** The call that a transfer or a dial made. */
    carrierCallId: optional(String)
  }),
  /** The SHA-256, in hex, of the token with which a client may re-attach. */
  event("client.resumable", { tokenHash: String }),

  event("assistant.turn.requested", {}),
  /** An answer that is owed did not come, and is sought again. `docs/failures.md` lists the values. */
  event("turn.retried", { cause: String, problem: String, attempt: Ordinal, step: String }),
  /** The guidance of a turn that is still owed when the session is suspended. */
  event("turn.deferred", { guidance: String }),
  /** `messageId` is a client's number for the message, by which one that is sent again is known. */
  event("message.input", { parts: Schema.Array(MessagePart), text: String, messageId: optional(Count) }),
  event("transcript", { role, text: String, streamId }),
  event("transcript.delta", { role, delta: String, streamId }),
  event("transcript.fragment", { role, text: String, startMs: optional(Elapsed), endMs: optional(Elapsed) }),
  /** With `queued`, what the host has asked for is still waiting, for a response after this one. */
  event("response.state", { state: Literals(["active", "idle"]), queued: optional(Boolean) }),
  /** The model is at work on something that makes no sound, such as a call's arguments. */
  event("response.working", {}),
  event("speech.started", { streamId }),
  event("speech.stopped", { streamId }),
  /** What was taken for speech had no words to answer. */
  event("speech.ignored", { streamId }),
  /** How long an answer waited for one stage of a provider that is made of several, such as `speech_to_text`. */
  event("stage.completed", { stage: String, durationMs: Elapsed, model: optional(String) }),

  event("usage", { source: Literals(["response", "backend", "transcription"]), model: optional(String), usage: Usage }),
  event("usage.duration", { seconds: Elapsed, source: optional(String), model: optional(String) }),

  event("context.appended", {
    contextId: String,
    kind: Literals(["instructions", "background", "say"]),
    text: String,
    delegationId: optional(String)
  }),
  event("context.delivery", {
    contextId: String,
    status: Literals(["acknowledged", "failed"]),
    error: optional(String)
  }),
  event("delegation.created", { delegationId: String, target: String, responseId: optional(String) }),
  event("backend.response", { responseId: String, phase, error: optional(String), wordless: optional(Boolean) }),
  event("backend.tool", { responseId: String, toolId: String, phase, name: optional(String), error: optional(String) }),

  event("tool.requested", { call: ToolCall }),
  /** The model repeated a tool call while the first, `firstCallId`, was still running. */
  event("tool.repeated", { ...call, firstCallId: String, action: Literals(["join", "refuse"]) }),
  event("tool.approval_requested", call),
  /** With `repeatable`, a resume can run it again, and the task that it starts. */
  event("tool.started", { ...call, name: String, repeatable: optional(Boolean) }),
  event("tool.progress", { ...call, update: Json }),
  event("tool.denied", { ...call, reason: String, detail: optional(String) }),
  event("tool.cancelled", { ...call, reason: String }),
  /** With `noReply`, the model is not asked to speak about the result. */
  event("tool.completed", { ...call, outcome: ToolOutcome, noReply: optional(Boolean) }),
  event("tool.failed", { ...call, ...failure }),
  event("tool.delivered", call),
  event("tool.delivery_failed", { ...call, error: String, source: Literals(["harness", "provider"]) }),

  event("task.accepted", task),
  event("task.started", task),
  event("task.progress", { ...task, update: Json }),
  event("task.completed", { ...task, result: Json }),
  event("task.failed", { ...task, ...failure }),
  event("task.cancelled", { ...task, reason: String }),
  event("task.delivery_failed", { ...task, phase: Literals(["progress", "terminal"]), error: String }),

  /** Never stored: it is how a reader holds a record of a type that it does not know. */
  event("unknown", { record: Schema.JsonObject })
])
export type EventBody<Type extends EventType = EventType> = Extract<typeof EventBody.Type, { readonly type: Type }>

export type EventType = (typeof EventBody.Type)["type"]

/** One record of a session's log. */
export const SessionEvent = EventBody.mapMembers(
  Tuple.map(
    Schema.fieldsAssign({
      /** `<sessionId>:<sequence>` */
      id: String,
      sessionId: String,
      /** From 1, with no gaps. */
      sequence: Ordinal,
      /** The wall clock. */
      recordedAtMs: Schema.Finite,
      /** A monotonic clock that starts with the session. */
      sessionTimeMs: Elapsed,
      /** For tool and task events, the call id. */
      correlationId: optional(String),
      /** The id of the record that led to this one. */
      causationId: optional(String),
      /** Set if a redaction changed the record before it was stored. */
      redacted: optional(Boolean)
    })
  )
)
export type SessionEvent<Type extends EventType = EventType> = Extract<
  typeof SessionEvent.Type,
  { readonly type: Type }
>
