import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Tool } from "effect-duplex"
import { layerOf } from "../support/adapters.ts"
import { logged, pass } from "../support/harness.ts"
import { wired } from "../support/realtime.ts"
import { capture, captures, digest, fromServer } from "../support/traces.ts"
import { wires } from "../support/wires.ts"

const letters = (text) => text.replace(/\s/g, "")

/** What the vendor's own frames say happened, read in another way than the adapters read them. */
const told = (frames) => ({
  words: frames.map((frame) =>
    /(audio_transcript|output_text)\.delta/.test(frame.type)
      ? frame.delta
      : frame.serverContent?.outputTranscription?.text
  ),
  heard: frames.flatMap((frame) => (frame.type?.endsWith("transcription.completed") ? frame.transcript : [])),
  calls: frames.flatMap(({ item, toolCall, type }) =>
    type === "response.output_item.done" && item.type === "function_call"
      ? item.name
      : (toolCall?.functionCalls.map(({ name }) => name) ?? [])
  ),
  outputTokens: frames.reduce((sum, { response, type, usage, usageMetadata: google }) => {
    if (google) {
      return sum + (google.responseTokenCount ?? google.candidatesTokenCount ?? 0) + (google.thoughtsTokenCount ?? 0)
    }
    return type === "response.done" ? sum + (usage ?? response.usage).output_tokens : sum
  }, 0)
})

const all = wires.flatMap((wire) => captures(wire, "more-traces").map((name) => [wire, name]))

it("there are eight more captures", () => expect(all).toHaveLength(8))

it.effect.each(all)(
  "the %s capture %s gives the vendor's words, calls and tokens, and has no unknown event",
  ([wire, name]) =>
    Effect.gen(function* () {
      const frames = fromServer(capture(wire, name, "more-traces"))
      const { calls, heard, outputTokens, words } = told(frames)
      const tools = [...new Set(calls)].map((each) =>
        Tool.fromSpec({ name: each, description: "", parameters: { type: "object" } }, () => Effect.succeed("Done"))
      )
      const call = yield* wired(layerOf(wire), { tools })
      for (const frame of frames) yield* Effect.andThen(call.push(frame), pass(0))
      yield* call.session.close()
      const report = yield* call.report
      const by = (role) => report.messages.filter((message) => message.role === role)
      const used = (yield* logged(call.session, "usage$")).filter(({ source }) => source === "response")
      expect(
        letters(
          by("assistant")
            .map(({ text }) => text)
            .join("")
        )
      ).toBe(letters(words.join("")))
      expect([
        by("user").map(({ text }) => text),
        by("tool").map((message) => [message.call.name, message.call.delivered])
      ]).toEqual([heard, calls.map((each) => [each, true])])
      expect(used.reduce((sum, { usage }) => sum + usage.outputTokens, 0)).toBe(outputTokens)
      expect([digest(report).errors, yield* logged(call.session, "provider.diagnostic")]).toEqual([[], []])
    })
)
