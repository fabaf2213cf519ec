import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Tool } from "effect-duplex"
import { logged, pass } from "../support/harness.ts"
import { realtime } from "../support/realtime.ts"
import { capture, captures, digest, fromServer } from "../support/traces.ts"

const wire = "openai-realtime"
const transcription = { source: "transcription", seconds: 3 }
const response = (tokens) => ({ source: "response", ...tokens })

const expected = {
  "audio-turn": {
    said: ["user: Hello, my name is Alex.", "assistant: Hello, Alex! Great to meet you. How can I help you today?"],
    usage: [transcription, response({ inputText: 14, inputAudio: 27, outputText: 28, outputAudio: 136 })],
    outputMs: 2700
  },
  "azure-transcription-failed": {
    said: ["assistant: Hi Alex, it's great to meet you. How can I help you today?"],
    usage: [response({ inputText: 14, inputAudio: 26, outputText: 28, outputAudio: 80 })],
    outputMs: 1600,
    errors: ["DeploymentNotFound"]
  },
  // It starts after the first question was committed, so that question first shows during the answer.
  "barge-in-excerpt": {
    said: ["assistant (cut): Olá, Alex! É um prazer", "user: Hello, my name is Alex.", "user: Hello, my"],
    usage: [response({ inputText: 14, inputAudio: 27, outputText: 13, outputAudio: 24 }), transcription],
    outputMs: 400
  },
  "error-excerpt": { errors: ["string_above_max_length"] },
  history: {
    said: ["assistant: Your name is Alice, and your favorite color is teal!"],
    usage: [response({ inputText: 149, outputText: 14 })]
  },
  "text-in-audio-out": {
    said: ["assistant: Hi there!"],
    usage: [response({ inputText: 16, outputText: 9, outputAudio: 15 })],
    outputMs: 400
  },
  "tool-call": {
    said: ['tool: get_weather {"city":"London"}', "assistant: It is foggy and 12 degrees in London."],
    usage: [response({ inputText: 102, cachedText: 64, outputText: 35 })]
  },
  "webrtc-sideband": {
    said: ["assistant: Hello there."],
    usage: [response({ inputText: 12, outputText: 9, outputAudio: 61 })]
  }
}

const weather = Tool.make("get_weather", {
  description: "The weather in a city",
  parameters: Schema.Struct({ city: Schema.String }),
  handler: ({ city }) => Effect.succeed(`It is foggy and 12 degrees in ${city}.`)
})

const handshake = fromServer(capture(wire, "audio-turn")).slice(0, 2)

for (const name of captures(wire)) {
  it.effect(`the Realtime capture ${name} gives its transcripts, calls and usage`, () =>
    Effect.gen(function* () {
      const lines = capture(wire, name)
      const call = yield* realtime({ tools: [weather] }, {}, name.endsWith("excerpt") ? handshake : [])
      for (const frame of fromServer(lines)) yield* call.push(frame)
      // The speech plays to its end.
      yield* pass("7 seconds")
      yield* call.session.close()
      expect(digest(yield* call.report)).toEqual({ said: [], usage: [], outputMs: 0, errors: [], ...expected[name] })
      expect(yield* logged(call.session, "provider.(ready|diagnostic)")).toMatchObject([{ model: "gpt-realtime" }])

      // Results and truncations go out as the recorded client sent them.
      const answers = (frames) =>
        frames.filter((frame) => frame.item?.type === "function_call_output" || frame.type.endsWith(".truncate"))
      const recorded = lines.filter((line) => line.dir === "client").map((line) => line.frame)
      expect(answers(call.frames())).toMatchObject(answers(recorded))
    })
  )
}
