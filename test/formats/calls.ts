// Calls that hold every type of record between them. Each is a list of lives: a start, and then any resumes.
import { Effect } from "effect"
import { Harness, Task, Tool } from "effect-duplex"
import { G711 } from "effect-duplex/audio"
import { ProviderError } from "effect-duplex/protocol"
import { FakeProvider, tone } from "effect-duplex/testkit"

export const model = FakeProvider.layer({
  onCommand: (command) =>
    command.type === "context" && command.kind === "say" && command.text.includes("untold")
      ? Effect.fail(new ProviderError({ reason: { _tag: "Refused" }, message: "Not now" }))
      : Effect.void
})

const tool = (name, handler, more) => Tool.make(name, { description: name, handler: () => handler, ...more })

const tools = [
  tool("answers", Effect.as(Tool.progress({ step: 1 }), { sky: 'clear, "+4 °C" 🌤' })),
  tool("fails", Effect.fail(new Error("No such order"))),
  tool("asks", Effect.void, { needsApproval: true }),
  tool("waits", Effect.never, { onRepeat: "refuse" }),
  tool("task", Task.start(Effect.as(Tool.progress("half"), "untold"))),
  tool("task_fails", Task.start(Effect.fail("Sold out"))),
  tool("task_waits", Task.start(Effect.never))
]

const emit = (...events) =>
  FakeProvider.use(({ latest }) => Effect.flatMap(latest, (connection) => connection.emit(...events))).pipe(
    Effect.andThen(Effect.sleep(50))
  )
const request = (name, callId = name) => emit({ type: "tool.requested", call: { callId, name, arguments: {} } })
const suspend = Harness.use((harness) => harness.drain(0))

const talk = Effect.fnUntraced(function* (session) {
  yield* Effect.andThen(session.ready, session.sendAudio({ data: tone(20, { sampleRate: 8000 }), sampleRate: 8000 }))
  yield* emit(
    { type: "speech.started", streamId: "u1" },
    { type: "speech.stopped", streamId: "u1" },
    { type: "transcript", role: "user", text: "Blåbær?\nTwo, please.", streamId: "u1" },
    { type: "response.state", state: "active" },
    { type: "transcript.delta", role: "assistant", delta: "Two of those", streamId: "a1" }
  )
  yield* (yield* (yield* FakeProvider).latest).speak("a1", 20)
  yield* session.reportPlayout({ streamId: "a1", playedThroughSample: 120, playing: false })
  yield* session.reportPlayout({ streamId: "a1", startSample: 120, endSample: 240, status: "played" })
  yield* emit(
    { type: "barge_in" },
    { type: "response.state", state: "idle" },
    { type: "usage", source: "response", model: "fake", usage: { inputTokens: 9, outputTokens: 4, totalTokens: 13 } }
  )
})

/** A call may have this much audio waiting, so that a longer piece is logged as a gap. */
const limits = { maxPendingAudioBytes: 8000 }

const inG711 = (law, ms) => ({
  law,
  sampleRate: 8000,
  data: G711.decode(law, G711.encode(law, tone(ms, { sampleRate: 8000 })))
})

/** A stretch of several frames, a gap, and each law. */
const phone = Effect.fnUntraced(function* (session) {
  yield* Effect.replicateEffect(Effect.delay(session.sendAudio(inG711("mulaw", 20)), 20), 3)
  yield* Effect.all([session.flush, session.sendAudio(inG711("mulaw", 600)), session.flush])
  const position = { streamId: "a2", sequence: 0, encoding: "pcm_s16le", channels: 1, startSample: 0 }
  yield* emit({ type: "audio.output", chunk: { ...position, ...inG711("alaw", 40) } })
})

const work = Effect.fnUntraced(function* (session) {
  yield* Effect.all([session.ready, session.sendText("And the weather?"), session.requestTurn()])
  const contextId = yield* session.appendContext({ kind: "background", text: "A regular." })
  for (const { name } of tools) yield* request(name)
  yield* request("waits", "again")
  yield* session.decide("asks", { type: "deny", reason: "Too much" })
  yield* session.handOff({ agent: "office", instructions: "You are the office." })
  yield* session.record({ type: "key.pressed", key: "#" })
  yield* session.record({ type: "client.resumable", tokenHash: "0".repeat(64) })
  yield* session.record({ type: "guardrail.tripped", name: "tone", role: "assistant", action: "steer", reason: "Rude" })
  yield* emit(
    { type: "context.delivery", contextId, status: "acknowledged" },
    { type: "tool.delivery_failed", callId: "fails", error: "Too late" },
    { type: "transcript.fragment", role: "assistant", text: "Clear.", startMs: 0, endMs: 400 },
    { type: "delegation.created", delegationId: "d1", target: "responses", responseId: "r1" },
    { type: "backend.tool", responseId: "r1", toolId: "t1", phase: "completed", name: "web_search" },
    { type: "backend.response", responseId: "r1", phase: "completed" },
    { type: "usage.duration", seconds: 2, model: "fake" },
    { type: "provider.diagnostic", diagnostic: { frames: [1, null] } },
    { type: "provider.error", message: "Busy", recoverable: true, code: "busy" },
    { type: "provider.closed", reason: "dropped", kind: "retryable" }
  )
  yield* Effect.andThen(Effect.sleep(500), session.close())
})

export const calls = {
  full: [
    [
      { tools, limits, instructions: "Be brief.", metadata: { from: "test" } },
      (session) => Effect.all([talk(session), phone(session), suspend])
    ],
    [{ tools }, work]
  ],
  metadata: [[{ audioRetention: "metadata" }, talk]],
  suspended: [[{ tools, limits }, (session) => Effect.all([talk(session), phone(session), request("waits"), suspend])]]
}
