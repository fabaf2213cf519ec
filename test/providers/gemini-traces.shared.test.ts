import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Tool } from "effect-duplex"
import { gemini, google } from "../support/gemini.ts"
import { pass } from "../support/harness.ts"
import { capture, captures, digest, fromServer } from "../support/traces.ts"

const wire = "gemini-live"
const used = (tokens) => [{ source: "response", ...tokens }]

const expected = {
  "audio-turn": {
    said: ["user: Hello, my name is Alex.", "assistant: Hello, Alex."],
    usage: used({ inputText: 1196, inputAudio: 1, outputText: 28, outputAudio: 37 })
  },
  "barge-in-excerpt": {
    said: ["user: Hello, my name is Alex.", "assistant: Hello again Alex."],
    usage: used({ inputText: 1200, inputAudio: 1, outputText: 28, outputAudio: 119 })
  },
  "text-in-audio-out": {
    said: ["assistant: Hello there."],
    usage: used({ inputText: 1131, outputText: 24, outputAudio: 26 })
  },
  "tool-call-3x-model": {
    said: ['tool: get_weather {"city":"London"}', "assistant: It is foggy and 12 degrees in London."],
    usage: used({ inputText: 482, outputText: 12, outputAudio: 57 })
  },
  "tool-call": {
    said: [
      'tool: record_reading {"zqx_measurement":5,"qbf_note":"steady"}',
      'assistant: I have recorded a reading of 5 with the note "steady."'
    ],
    usage: used({ inputText: 1267, outputText: 22, outputAudio: 81 })
  }
}

const tools = Object.entries({
  get_weather: "It is foggy and 12 degrees in London.",
  record_reading: "Recorded 5 (steady)."
}).map(([name, result]) => Tool.make(name, { description: name, handler: () => Effect.succeed(result) }))

it("every Gemini capture is checked", () =>
  expect(captures(wire).toSorted()).toEqual([...Object.keys(expected), "rejected-setup"].toSorted()))

it.effect.each(Object.keys(expected))("the Gemini capture %s gives its transcripts, calls, usage and close", (name) =>
  Effect.gen(function* () {
    const lines = capture(wire, name)
    const call = yield* gemini({ tools }, {}, name.endsWith("excerpt") ? [google.ready] : [])
    for (const frame of fromServer(lines)) yield* call.push(frame)
    // The speech plays to its end.
    yield* pass("7 seconds")
    yield* call.session.close()
    const report = yield* call.report
    const outputMs = 100 * fromServer(lines).filter((frame) => JSON.stringify(frame).includes("inlineData")).length
    expect(digest(report)).toMatchObject({ ...expected[name], outputMs })
    expect(report.errors.filter((error) => error.type !== "context.delivery")).toEqual([])
    expect(report.interruptions).toHaveLength(name.startsWith("barge-in") ? 1 : 0)
    expect(call.frames().flatMap((frame) => frame.toolResponse ?? [])).toEqual(
      lines.flatMap((line) => line.frame.tool_response ?? [])
    )
    expect(call.peer.clientClose().code).toBe(1000)
  })
)

it.effect("the Gemini capture rejected-setup has no frame from the server, whose close ends the call", () =>
  Effect.gen(function* () {
    const call = yield* gemini({ voice: "alloy" }, {}, fromServer(capture(wire, "rejected-setup")))
    yield* call.peer.close(1007, "The voice alloy is not available")
    expect((yield* Effect.flip(call.session.ready)).message).toBe("The voice alloy is not available")
    expect((yield* call.session.awaitEnd).reason).toBe("provider_error")
  })
)
