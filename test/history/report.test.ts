import { describe, expect, it } from "@effect/vitest"
import { Report, ToolCalls } from "effect-duplex/history"
import { capabilities, chunk, cut, ended, fold, log, output, said, started } from "../support/records.ts"

const requested = { type: "tool.requested", call: { callId: "c", name: "book", arguments: { people: 2 } } }
const tool = (type, more) => ({ type: `tool.${type}`, callId: "c", ...more })
const task = (type, more) => ({ type: `task.${type}`, callId: "c", taskId: "t", ...more })
const completed = tool("completed", { outcome: { type: "completed", result: 4 } })
const lost = tool("delivery_failed", { error: "lost", source: "provider" })
const handedOver = [
  tool("completed", { outcome: { type: "accepted_task", taskId: "t" } }),
  tool("delivered"),
  task("accepted")
]

describe("the tracker", () => {
  const track = (...steps) => {
    const tracker = ToolCalls.make()
    for (const event of log(requested, ...steps)) tracker.add(event)
    return { ...tracker.snapshot(), pending: tracker.isPending() }
  }

  it.each([
    ["requested", [], { status: "requested" }, true],
    ["waiting for a person", [tool("approval_requested")], { status: "awaiting_approval" }, true],
    [
      "running",
      [tool("started"), tool("progress", { update: 1 }), tool("progress", { update: 2 })],
      { status: "running", update: 2 },
      true
    ],
    ["completed but not delivered", [completed], { status: "completed", result: 4, delivered: false }, true],
    [
      "delivered, then requested again",
      [completed, tool("delivered"), requested],
      { status: "completed", delivered: true },
      false
    ],
    [
      "failed but not delivered",
      [tool("failed", { code: "timeout", error: "e" })],
      { status: "failed", code: "timeout", error: "e" },
      true
    ],
    [
      "denied and delivered",
      [tool("denied", { reason: "no" }), tool("delivered")],
      { status: "denied", error: "no" },
      false
    ],
    ["cancelled", [tool("cancelled", { reason: "withdrawn" })], { status: "cancelled", error: "withdrawn" }, false],
    [
      "refused by the vendor after delivery",
      [completed, tool("delivered"), lost],
      { delivered: false, deliveryError: "lost" },
      false
    ]
  ])("knows the state of a call that is %s, and whether it is pending", (_, steps, state, pending) => {
    expect(track(...steps)).toMatchObject({ calls: [state], tasks: [], pending })
  })

  it("forgets a failed delivery once a later one succeeds", () => {
    const [call] = track(completed, lost, tool("delivered")).calls
    expect([call.delivered, call.deliveryError]).toEqual([true, undefined])
  })

  it.each([
    ["accepted", [], { status: "accepted" }, true],
    ["running", [task("started"), task("progress", { update: 1 })], { status: "running", update: 1 }, true],
    [
      "running unheard",
      [task("started"), task("delivery_failed", { error: "e" })],
      { status: "running", deliveryError: "e" },
      true
    ],
    ["completed", [task("completed", { result: 4 })], { status: "completed", result: 4 }, false],
    ["failed", [task("failed", { code: "x", error: "e" })], { status: "failed", code: "x", error: "e" }, false],
    ["cancelled", [task("cancelled", { reason: "r" })], { status: "cancelled", error: "r" }, false]
  ])("knows the state of a task that is %s, and whether it is pending", (_, steps, state, pending) => {
    expect(track(...handedOver, ...steps)).toMatchObject({ calls: [{ taskId: "t" }], tasks: [state], pending })
  })
})

/** The caller's audio between two times, in 100 ms frames that are each recorded as they end. */
const caller = (fromMs, toMs, audible = true) =>
  Array.from({ length: (toMs - fromMs) / 100 }, (_, index) => fromMs + index * 100).flatMap((at) => [
    at + 100,
    { type: "audio.input", chunk: chunk("microphone", 100, at, { audible }) }
  ])
const began = (streamId) => ({ type: "speech.started", streamId })
const stopped = (streamId) => ({ type: "speech.stopped", streamId })

describe("the report", () => {
  const ready = { type: "provider.ready", provider: "fake", model: "m", capabilities, connection: 1 }
  const padding = {
    type: "audio.input",
    chunk: chunk("microphone", 100, 2900, { audible: false }),
    syntheticSilence: true
  }
  const scenes = [
    [started, ready, began("u"), ...caller(0, 1000), ...caller(1000, 1500, false), stopped("u")],
    [1700, output("a", 3000), said("assistant", "Let me see what we have for tonight.", "a")],
    [said("user", "A table?", "u"), 1800, requested, 1810, tool("started"), 1900, ...handedOver, 1950, task("started")],
    [...caller(2400, 2700), cut("a"), ...caller(2700, 2900), 3000, padding],
    [4000, task("failed", { code: "timeout", error: "Too slow", detail: "a stack" })],
    [4500, { type: "provider.error", message: "No quota", code: "quota", recoverable: false }, 5000, ended]
  ]
  const report = fold(Report, ...scenes.flat())

  it.each(
    Object.entries({
      sessionId: "a",
      provider: "fake",
      model: "m",
      startedAtMs: 5000,
      durationMs: 5000,
      end: { reason: "done", by: "host" },
      audio: { inputMs: 2000, outputMs: 3000, heardMs: 1000 },
      overlapMs: 300,
      latenciesMs: [700],
      interruptions: [{ atMs: 2700, streamId: "a", heardMs: 1000 }],
      messages: [{ text: "A table?" }, { interrupted: { heardText: "Let me see" } }, { role: "tool" }],
      calls: [{ name: "book", requestedAtMs: 1800, startedAtMs: 1810, settledAtMs: 1900 }],
      tasks: [{ status: "failed", acceptedAtMs: 1900, startedAtMs: 1950, settledAtMs: 4000 }],
      errors: [
        { atMs: 4000, type: "task.failed", message: "Too slow", code: "timeout", recoverable: true },
        { atMs: 4500, type: "provider.error", message: "No quota", code: "quota", recoverable: false }
      ]
    })
  )("gives a call's %s", (field, expected) => expect(report).toMatchObject({ [field]: expected }))

  it("is plain JSON, and has no end while the call has none", () => {
    expect(JSON.parse(JSON.stringify(report))).toEqual(report)
    expect(fold(Report, started, ready)).not.toHaveProperty("end")
  })

  it.each([
    ["is not taken for a greeting", [...caller(0, 500, false), output("a", 100)], []],
    [
      "ends at the first audible audio",
      [
        ...caller(0, 500),
        600,
        output("a", 300, 0, { audible: false }),
        900,
        output("a", 100, 300),
        950,
        output("a", 100, 400)
      ],
      [400]
    ],
    [
      "starts afresh when the caller goes on",
      [began(), ...caller(0, 500), stopped(), began(), ...caller(1000, 1500), stopped(), 1750, output("a", 100)],
      [250]
    ],
    [
      "ignores noise that the vendor did not take for speech",
      [began(), ...caller(0, 500), stopped(), ...caller(700, 800), 900, output("a", 100)],
      [400]
    ],
    [
      "is not taken again at each packet of an answer, on a noisy line",
      [...caller(0, 500), ...[700, 725, 750].flatMap((at, n) => [...caller(at - 20, at), output("a", 20, 20 * n)])],
      [0]
    ],
    [
      "is taken once for each answer",
      [...caller(0, 500), 700, output("a", 100), ...caller(2000, 2500), 2800, output("b", 100)],
      [200, 300]
    ]
  ])("has a latency that %s", (_, steps, expected) => expect(fold(Report, ...steps).latenciesMs).toEqual(expected))

  it("lists every kind of failure, and no success", () => {
    const failures = [
      tool("failed", { code: "x", error: "e" }),
      lost,
      task("delivery_failed", { phase: "terminal", error: "e" }),
      { type: "context.delivery", contextId: "x", status: "failed", error: "e" },
      { type: "context.delivery", contextId: "y", status: "failed" },
      { type: "backend.response", responseId: "r", phase: "completed", error: "e" },
      { type: "backend.tool", responseId: "r", toolId: "t", phase: "completed", error: "e" }
    ]
    const successes = [
      { type: "context.delivery", contextId: "z", status: "acknowledged" },
      { type: "backend.response", responseId: "r", phase: "completed" }
    ]
    expect(fold(Report, ...failures, ...successes).errors).toMatchObject(
      failures.map(({ type }) => ({ type, message: expect.any(String) }))
    )
  })
})

describe("usage", () => {
  const used = (details, source = "response", model = "m") => ({
    type: "usage",
    source,
    model,
    usage: { inputTokens: 1000, outputTokens: 200, totalTokens: 1200, ...details }
  })

  it.each([
    ["no details", {}, [1000, 0, 0, 0, 200, 0]],
    [
      "every detail",
      {
        cachedInputTokens: 800,
        inputAudioTokens: 600,
        cachedInputAudioTokens: 500,
        outputAudioTokens: 150,
        reasoningTokens: 20
      },
      [100, 100, 300, 500, 50, 150]
    ],
    ["a cache that is not split", { cachedInputTokens: 800, inputAudioTokens: 600 }, [0, 200, 400, 400, 200, 0]],
    [
      "parts larger than their whole",
      { cachedInputTokens: 5000, inputAudioTokens: 5000, outputAudioTokens: 5000 },
      [0, 0, 0, 1000, 0, 200]
    ]
  ])("falls into buckets that do not overlap and add up to the total, given %s", (_, details, counts) => {
    const [inputText, inputAudio, cachedText, cachedAudio, outputText, outputAudio] = counts
    expect(fold(Report, used(details)).usage[0].tokens).toEqual({
      inputText,
      inputAudio,
      cachedText,
      cachedAudio,
      outputText,
      outputAudio
    })
  })

  it("is summed for each source and model, with billed time apart from tokens", () => {
    const billed = { type: "usage.duration", seconds: 1.5, model: "m" }
    const { usage } = fold(Report, used(), billed, used({}, "backend"), used(), used({}, "response", "n"), billed)
    expect(
      usage.map((line) => [line.source, line.model, line.tokens.inputText, line.totalTokens, line.seconds])
    ).toEqual([
      ["response", "m", 2000, 2400, 3],
      ["backend", "m", 1000, 1200, 0],
      ["response", "n", 1000, 1200, 0]
    ])
  })
})
