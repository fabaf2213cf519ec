import { describe, expect, it } from "@effect/vitest"
import { Result, Schema } from "effect"
import { AudioChunk, EventBody, LogFormat, SessionEvent, SessionId } from "effect-duplex/protocol"
import { capabilities, chunk, ended, log, said, started } from "../support/records.ts"

const call = { callId: "c" }
const task = { taskId: "t", callId: "c" }
const pcm = chunk("s", 0, 0, { byteLength: 4, data: "AQID/w==" })
const tokens = { inputTokens: 9, outputTokens: 5, totalTokens: 14 }
const details = {
  cachedInputTokens: 4,
  inputAudioTokens: 3,
  cachedInputAudioTokens: 2,
  outputAudioTokens: 1,
  reasoningTokens: 1
}
const parts = [
  { type: "text", text: "look" },
  { type: "image", mediaType: "image/png", data: "AQID" },
  { type: "file", mediaType: "application/pdf", data: "AQ==", name: "menu.pdf" }
]

/** For each type, the fields that it must have and those that it may. */
const samples = {
  "session.started": [
    { formatVersion: 1, provider: "p", capabilities, tools: [{ name: "n", description: "d", parameters: {} }] },
    { instructions: "i", voice: "v", outputModalities: ["text"], metadata: { user: 7 } }
  ],
  "host.speech_started": [{ streamId: "s" }, { text: "t", once: "notice" }],
  "host.speech_ended": [{ streamId: "s", heardMs: 5, whole: true }],
  "floor.protected": [{ drops: true, forTurn: false }],
  "floor.opened": [{}],
  "caller.prompted": [{ attempt: 1 }],
  "recording.paused": [{ name: "host", words: true }, { discards: true }],
  "recording.resumed": [{ name: "host" }],
  "session.suspended": [{ reason: "r" }],
  "session.resumed": [{ epoch: 2 }],
  "session.ended": [{ reason: "any_reason_at_all", by: "client" }],
  "provider.ready": [{ provider: "p", capabilities, connection: 1 }, { model: "m" }],
  "assistant.turn.requested": [{}],
  "provider.reconnecting": [{ attempt: 1, reason: "r" }],
  "provider.closed": [{ reason: "r" }, { finalized: true }],
  "provider.error": [{ message: "m", recoverable: false }, { code: "c" }],
  "provider.diagnostic": [{ diagnostic: { list: [1, null] } }],
  "audio.input": [{ chunk: pcm }, { syntheticSilence: true }],
  "audio.output": [{ chunk: chunk("s", 20) }, { chunk: pcm }],
  "audio.interrupted": [{ streamId: "s" }, { heardThroughSample: 0 }],
  "playout.progress": [{ streamId: "s", playedThroughSample: 5 }],
  "playout.range": [{ streamId: "s", startSample: 0, endSample: 5, status: "played" }, { status: "discarded" }],
  "playout.vendor": [{ streamId: "s", playing: true }, { playing: false }],
  "message.input": [{ parts, text: "look" }],
  transcript: [{ role: "user", text: "t" }, { streamId: "s" }],
  "transcript.delta": [{ role: "assistant", delta: "d" }, { streamId: "s" }],
  "transcript.fragment": [
    { role: "user", text: "t" },
    { startMs: 0, endMs: 1.5 }
  ],
  "response.state": [{ state: "active" }, { state: "idle" }],
  "speech.started": [{}, { streamId: "s" }],
  "speech.stopped": [{}, { streamId: "s" }],
  "speech.ignored": [{}, { streamId: "s" }],
  "response.working": [{}, {}],
  "stage.completed": [{ stage: "speech_to_text", durationMs: 120 }, { model: "m" }],
  "turn.retried": [{ cause: "speech", problem: "stalled", attempt: 1, step: "ask" }, {}],
  "turn.deferred": [{ guidance: "Say goodbye" }, {}],
  usage: [
    { source: "backend", usage: tokens },
    { model: "m", usage: { ...tokens, ...details } }
  ],
  "usage.duration": [{ seconds: 1.5 }],
  "context.appended": [{ contextId: "x", kind: "say", text: "t" }, { delegationId: "d" }],
  "context.delivery": [
    { contextId: "x", status: "acknowledged" },
    { status: "failed", error: "e" }
  ],
  "delegation.created": [{ delegationId: "d", target: "t" }, { responseId: "r" }],
  "backend.response": [
    { responseId: "r", phase: "started" },
    { phase: "completed", error: "e" }
  ],
  "backend.tool": [
    { responseId: "r", toolId: "t", phase: "completed" },
    { name: "n", error: "e" }
  ],
  "tool.requested": [{ call: { ...call, name: "n", arguments: { a: 1 } } }],
  "agent.changed": [{}, { agent: "a", instructions: "i", tools: ["n"] }],
  "plugin.recorded": [{ name: "n", data: { a: 1 } }],
  "plugin.failed": [{ name: "n", error: "e", action: "skip" }],
  "guardrail.tripped": [{ name: "n", role: "user", action: "steer", reason: "r" }],
  "phone.connected": [
    { carrier: "c", carrierCallId: "i", direction: "inbound", from: "1", to: "2" },
    { answeredBy: "human" }
  ],
  "phone.requested": [
    { requestId: "r", action: "transfer" },
    { to: "1", summary: "s", count: 2 }
  ],
  "phone.settled": [
    { requestId: "r", action: "dial", outcome: "busy" },
    { error: "e", count: 2, carrierCallId: "i" }
  ],
  "key.pressed": [{ key: "1" }],
  "client.resumable": [{ tokenHash: "h" }],
  "tool.repeated": [{ ...call, firstCallId: "f", action: "join" }],
  "tool.approval_requested": [call],
  "tool.started": [{ ...call, name: "n" }],
  "tool.progress": [{ ...call, update: 0.5 }],
  "tool.denied": [{ ...call, reason: "r" }],
  "tool.cancelled": [{ ...call, reason: "r" }],
  "tool.completed": [
    { ...call, outcome: { type: "completed", result: null } },
    { outcome: { type: "accepted_task", taskId: "t" } }
  ],
  "tool.failed": [{ ...call, code: "c", error: "e" }, { detail: "d" }],
  "tool.delivered": [call],
  "tool.delivery_failed": [{ ...call, error: "e", source: "harness" }, { source: "provider" }],
  "task.accepted": [task],
  "task.started": [task],
  "task.progress": [{ ...task, update: "u" }],
  "task.completed": [{ ...task, result: [1] }],
  "task.failed": [{ ...task, code: "c", error: "e" }, { detail: "d" }],
  "task.cancelled": [{ ...task, reason: "r" }],
  "task.delivery_failed": [{ ...task, phase: "progress", error: "e" }, { phase: "terminal" }]
}

const record = (body) => log(body)[0]
const read = (stored) => Result.getOrThrow(LogFormat.decode(stored))
const verdict = (stored) =>
  Result.match(LogFormat.decode(stored), { onSuccess: () => "read", onFailure: (error) => error.reason._tag })

describe("events", () => {
  it("every type that can be stored has a sample here", () => {
    const types = EventBody.members.map((member) => member.fields.type.literal)
    expect(types.toSorted()).toEqual([...Object.keys(samples), "unknown"].toSorted())
  })

  it.each(Object.entries(samples))(
    "%s keeps its field names, and needs all that are not optional",
    (type, [required, optional]) => {
      const least = record({ type, ...required })
      for (const stored of [least, { ...least, ...optional, correlationId: "c", causationId: "a:0" }]) {
        expect(Schema.encodeSync(SessionEvent)(Schema.decodeUnknownSync(SessionEvent)(stored))).toStrictEqual(stored)
      }
      for (const field of Object.keys(least)) {
        const { [field]: _, ...rest } = least
        expect(verdict(rest), `without ${field}`).toBe("Damaged")
      }
    }
  )

  it.each([
    ["a sequence of 0", { ...ended, sequence: 0 }],
    ["a sequence that is not whole", { ...ended, sequence: 1.5 }],
    ["a sequence as text", { ...ended, sequence: "1" }],
    ["a negative session time", { ...ended, sessionTimeMs: -1 }],
    ["an ending by a stranger", { ...ended, by: "vendor" }],
    ["a role that is not one", said("system", "x")],
    ["a format version of 0", { ...started, formatVersion: 0 }],
    ["a negative token count", { type: "usage", source: "response", usage: { ...tokens, inputTokens: -1 } }],
    ["an attachment that is not base64", { type: "message.input", text: "", parts: [{ ...parts[1], data: "a b!" }] }],
    ["samples that are not base64", { type: "audio.input", chunk: { ...pcm, data: "AQ!D/w==" } }],
    ["fewer samples than it claims", { type: "audio.input", chunk: { ...pcm, byteLength: 6 } }],
    ["half a sample", { type: "audio.input", chunk: chunk("s", 0, 0, { byteLength: 3 }) }],
    ["an unknown type and no sequence", { type: "from.the.future", sequence: null }]
  ])("a record with %s is refused", (_, body) => expect(verdict(record(body))).toBe("Damaged"))

  it.each([[null], [7], ["text"], [[]], [{}]])("%j is not a record", (json) => expect(verdict(json)).toBe("Damaged"))

  it("a refusal names the field, in one line", () => {
    expect(LogFormat.decode(record({ ...ended, by: "vendor" })).failure.message).toMatch(/^.{1,150}"by".{0,20}$/)
  })
})

describe("a log from a later release", () => {
  it("has its unknown types kept whole, in their place", () => {
    const stored = record({ type: "from.the.future", answer: { is: 42 } })
    expect(read(stored)).toEqual(record({ type: "unknown", record: stored }))
  })

  it("has its unknown fields kept, at any depth", () => {
    const usage = record({ type: "usage", source: "response", tier: "fast", usage: { ...tokens, imageTokens: 2 } })
    expect(read(usage)).toEqual(usage)
    const audio = record({ type: "audio.input", speaker: "b", chunk: { ...pcm, gain: 2 } })
    expect(read(audio)).toEqual({ ...audio, chunk: { ...audio.chunk, data: Uint8Array.of(1, 2, 3, 255) } })
  })

  it("is refused if its format is newer, whatever else has changed, with advice to upgrade", () => {
    expect(LogFormat.decode({ type: "session.started", formatVersion: LogFormat.version + 1 }).failure).toMatchObject({
      _tag: "StoreError",
      reason: { _tag: "NewerFormat" },
      message: expect.stringMatching(/version 3.*up to 2.*upgrade/)
    })
  })
})

it.each([
  [{}, true],
  [{ sampleRate: 8000 }, true],
  [{ sampleRate: 96_000, channels: 2 }, true],
  [{ sampleRate: 7999 }, false],
  [{ sampleRate: 96_001 }, false],
  [{ channels: 3 }, false],
  [{ encoding: "g711_ulaw" }, false],
  [{ sequence: -1 }, false],
  [{ startSample: 0.5 }, false],
  [{ data: new Uint8Array(3) }, false],
  [{ data: new Uint8Array(6), channels: 2 }, false],
  [{ data: "AQID/w==" }, false]
])("a chunk is whole 16-bit samples, mono or stereo, from 8 to 96 kHz: %j is %s", (change, valid) => {
  const { byteLength: _, ...position } = chunk("s", 0)
  expect(Schema.is(AudioChunk)({ ...position, data: new Uint8Array(4), ...change })).toBe(valid)
})

it("a session id is 1 to 128 letters, digits, hyphens or underscores", () => {
  const valid = ["a", "Az09_-", "a".repeat(128)]
  const invalid = ["", "a".repeat(129), "a.b", "..", "a/b", "a\\b", "a b", "a:1", "é", "a\n"]
  expect([...valid, ...invalid].filter(Schema.is(SessionId))).toEqual(valid)
})
