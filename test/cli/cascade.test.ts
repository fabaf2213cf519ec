import { readFileSync } from "node:fs"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Pcm, Wav } from "effect-duplex/audio"
import { Flite } from "effect-duplex/local"
import { tone } from "effect-duplex/testkit"
import { loopback } from "../node/loopback.ts"
import { duplex, folderWith } from "../support/files.ts"
import { say } from "../support/speech.ts"

const run = ["run", "--provider", "cascade", "--json", "--quiet-ms", "0"]
const key = "sk-not-a-real-key"

/** An OpenAI-compatible server. `chat` gives the deltas of each answer, or an HTTP status. */
const server = Effect.fnUntraced(function* (chat) {
  const { http, port } = yield* loopback()
  const requests = []
  http.on("request", async (request, response) => {
    const body = request.url.endsWith("transcriptions") ? void request.resume() : await json(request)
    requests.push({ path: request.url, authorization: request.headers.authorization, body })
    if (body === undefined) return response.end('{"text":"A table, please."}')
    if (request.url.endsWith("speech")) {
      return response.end(Wav.encode({ sampleRate: 24_000, channels: 1, data: tone(200) }))
    }
    const deltas = chat(body)
    if (typeof deltas === "number") return response.writeHead(deltas).end(`{"error":{"message":"Not ${key}"}}`)
    response.writeHead(200, { "content-type": "text/event-stream" })
    const send = (chunk) =>
      response.write(`data: ${JSON.stringify({ id: "a", model: "llama", created: 1, ...chunk })}\n\n`)
    for (const delta of deltas) send({ choices: [{ index: 0, delta }] })
    send({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] })
    send({ choices: [], usage: { prompt_tokens: 20, completion_tokens: 5, total_tokens: 25 } })
    response.end("data: [DONE]\n\n")
  })
  return { requests, url: `http://127.0.0.1:${port}/v1` }
})

const spokenFile = (text) =>
  Effect.map(Effect.provide(say(text, "slt"), Flite.layer()), (data) =>
    Wav.encode({ sampleRate: 16_000, channels: 1, data })
  )

// One at a time: each loads the engines, which takes most of a gigabyte.
describe("duplex with a cascade", { timeout: 120_000 }, () => {
  it.live("with no endpoint, the words that were heard are a tool's arguments, and the answer is spoken", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith({ "in.wav": yield* spokenFile("I need a table for eleven people at six thirty.") })
      const { code, stderr, stdout } = yield* duplex([...run, "--input", "in.wav", "--output", "out.wav"], { cwd })
      const { calls, end, messages, stages } = JSON.parse(stdout)
      expect([code, end.reason, stages.length]).toEqual([0, "caller_finished", 4])
      expect(stderr).toMatch(/there is no text model/)
      expect(calls).toMatchObject([{ name: "find_table", arguments: { people: 11, time: "18:30" } }])
      expect(messages.at(-1).text).toBe("Sorry, we have no table for 11 at 6:30.")
      expect(Pcm.rms((yield* Wav.decode(readFileSync(join(cwd, "out.wav")))).data)).toBeGreaterThan(0.01)
    })
  )

  it.live("self-hosted chat, transcription and speech endpoints need no key, and are sent none", () =>
    Effect.gen(function* () {
      const call = { index: 0, id: "x1", type: "function", function: { name: "find_table", arguments: '{"people":3,' } }
      const { requests, url } = yield* server(({ messages }) =>
        messages.at(-1).role === "tool"
          ? [{ content: "**Yes**, by" }, { content: " the window." }]
          : [{ tool_calls: [call] }, { tool_calls: [{ index: 0, function: { arguments: '"time":"19:00"}' } }] }]
      )
      const cwd = yield* folderWith({ "in.wav": yield* spokenFile("Hello there.") })
      const flags = [
        "--input",
        "in.wav",
        "--url",
        `${url}/`,
        "--model",
        "llama",
        "--listen",
        "openai",
        "--speak",
        "openai"
      ]
      const env = { OPENAI_API_KEY: key, OPENAI_TRANSCRIPTION_URL: url, OPENAI_SPEECH_URL: url }
      const { code, stdout } = yield* duplex([...run, ...flags], { cwd, env })
      const { messages, usage } = JSON.parse(stdout)
      expect([code, ...messages.map((message) => message.text ?? message.call.arguments)]).toEqual([
        0,
        "A table, please.",
        { people: 3, time: "19:00" },
        "Yes, by the window."
      ])
      expect(usage).toMatchObject([{ model: "llama", totalTokens: 50 }])
      const { body } = requests.findLast(({ path }) => path === "/v1/chat/completions")
      expect(body.messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool"])
      expect([body.model, body.messages[3].tool_call_id, body.tools[0].function.strict]).toEqual(["llama", "x1", false])
      expect(requests.filter(({ authorization }) => authorization !== undefined)).toEqual([])
    })
  )

  it.live("a refused key ends the call with an error that names the stage, and not the key", () =>
    Effect.gen(function* () {
      const { requests, url } = yield* server(() => 401)
      const env = { CASCADE_API_KEY: key, OPENAI_TRANSCRIPTION_URL: url, OPENAI_SPEECH_URL: url }
      const flags = ["--text", "Hi", "--url", url, "--listen", "openai", "--speak", "openai"]
      const { code, stderr, stdout } = yield* duplex([...run, ...flags], { cwd: yield* folderWith(), env })
      expect([code, requests[0].authorization]).toEqual([1, `Bearer ${key}`])
      expect(stderr).toMatch(/duplex: The language model failed: HTTP 401\. The key was refused\.\n$/)
      expect(stdout + stderr).not.toContain(key)
    })
  )

  it.live("flags that do not fit are refused with what to do", () =>
    Effect.gen(function* () {
      const cwd = yield* folderWith()
      for (const [flags, message] of [
        [["run", "--listen", "local"], /--listen and --speak need --provider cascade/],
        [[...run, "--url", "ws://127.0.0.1:1/"], /--url is the base of a chat API/],
        [[...run, "--model", "llama"], /--model needs --url/],
        [[...run, "--listen", "deepgram"], /set DEEPGRAM_API_KEY/]
      ]) {
        expect(yield* duplex(flags, { cwd })).toMatchObject({ code: 1, stderr: expect.stringMatching(message) })
      }
    })
  )
})
