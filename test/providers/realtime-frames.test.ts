import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { tone } from "effect-duplex/testkit"
import { logged, pass, reasonOf, silence, types, watch } from "../support/harness.ts"
import { base64, conversation, realtime, server } from "../support/realtime.ts"

const permutations = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item, index) => permutations(items.toSpliced(index, 1)).map((rest) => [item, ...rest]))

describe("transcripts", () => {
  it.effect("read in the conversation's order, whatever order they arrive in", () =>
    Effect.gen(function* () {
      const arrivals = [server.reply("R", "A1", 100, "Answer."), server.heard("U1", "One."), server.heard("U2", "Two.")]
      for (const order of permutations(arrivals)) {
        const call = yield* realtime()
        yield* call.push(server.committed("U1"), server.committed("U2"), ...order)
        const expected = [
          ["user", "One."],
          ["user", "Two."],
          ["assistant", "Answer."]
        ]
        expect(conversation(yield* call.report)).toEqual(expected)
        expect(conversation(yield* call.storedReport)).toEqual(expected)
      }
    })
  )

  it.effect("of a response that ends without closing its items are settled from their deltas", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      const words = (delta) => ({ type: "response.output_audio_transcript.delta", item_id: "A", delta })
      yield* call.push(server.created("R"), words("Good"), words(" day"), server.done("R"))
      expect((yield* call.report).messages).toMatchObject([{ text: "Good day", final: true }])
    })
  )
})

it.effect("usage is counted once for each response, cancelled or not, in buckets that do not overlap", () =>
  Effect.gen(function* () {
    const call = yield* realtime()
    const usage = {
      total_tokens: 1050,
      input_tokens: 1000,
      output_tokens: 50,
      input_token_details: {
        text_tokens: 400,
        audio_tokens: 600,
        cached_tokens: 800,
        cached_tokens_details: { text_tokens: 300, audio_tokens: 500 }
      },
      output_token_details: { text_tokens: 10, audio_tokens: 40 }
    }
    const done = server.done("R", { status: "cancelled", usage })
    yield* call.push(server.created("R"), done, done)
    const tokens = {
      inputText: 100,
      inputAudio: 100,
      cachedText: 300,
      cachedAudio: 500,
      outputText: 10,
      outputAudio: 40
    }
    expect((yield* call.report).usage).toEqual([
      { costUsd: null, source: "response", model: "test-model", tokens, totalTokens: 1050, seconds: 0 }
    ])
  })
)

it.effect("audio that the vendor splits in the middle of a sample loses nothing", () =>
  Effect.gen(function* () {
    const call = yield* realtime()
    const pcm = tone(10)
    const delta = (from, to) => ({ ...server.audio("R", "A", 100)[0], delta: base64(pcm.subarray(from, to)) })
    yield* call.push(delta(0, 33), delta(33, 34), delta(34, 35), delta(35))
    const chunks = (yield* call.session.history({ pcm: true })).flatMap((event) => event.chunk ?? [])
    expect(Buffer.concat(chunks.map((chunk) => chunk.data))).toEqual(Buffer.from(pcm))
    // They are one record only if each began where the last ended.
    expect(chunks.map((chunk) => [chunk.sequence, chunk.startSample])).toEqual([[0, 0]])
  })
)

it.effect("a malformed frame is a diagnostic, and never ends the session", () =>
  Effect.gen(function* () {
    const call = yield* realtime()
    const malformed = [
      "{ a secret",
      "null",
      { type: 7 },
      { type: "response.output_audio.delta", item_id: "A", delta: "a secret!" },
      { type: "response.output_audio.delta", delta: "AAAA" },
      { type: "response.done" },
      { type: "error", error: 7 }
    ]
    yield* call.push(...malformed, server.reply("R", "B", 100))
    const diagnostics = yield* logged(call.session, "provider.diagnostic")
    expect(diagnostics.map((event) => event.diagnostic.kind)).toEqual(malformed.map(() => "malformed_frame"))
    expect(JSON.stringify(diagnostics)).not.toContain("secret")
    expect(conversation(yield* call.report)).toEqual([["assistant", "Words."]])
  })
)

it.effect("context is acknowledged or refused by its id, and only what is to be said asks for a response", () =>
  Effect.gen(function* () {
    const call = yield* realtime()
    const first = yield* call.session.appendContext({ kind: "background", text: "The caller is a regular." })
    const second = yield* call.session.appendContext({ kind: "instructions", text: "Speak French." })
    expect(call.sent("response.create")).toEqual([])
    const [accepted, refused] = call.sent("conversation.item.create")
    expect(accepted.item).toMatchObject({ role: "system", content: [{ text: expect.stringContaining("a regular") }] })
    yield* call.push({ type: "conversation.item.added", item: accepted.item }, server.error("bad", refused.event_id))
    expect(yield* logged(call.session, "context.delivery")).toMatchObject([
      { contextId: first, status: "acknowledged" },
      { contextId: second, status: "failed", error: "because of bad" }
    ])
    yield* call.session.appendContext({ kind: "say", text: "The table is ready." })
    expect(call.sent("response.create")).toHaveLength(1)
  })
)

it.effect("an image goes as an image, and a file as its description", () =>
  Effect.gen(function* () {
    const call = yield* realtime()
    yield* call.session.sendMessage([
      { type: "image", mediaType: "image/png", data: "AAAA" },
      { type: "file", mediaType: "application/pdf", data: "AAAA", name: "menu.pdf" }
    ])
    expect(call.sent("conversation.item.create")[0].item.content).toEqual([
      { type: "input_image", image_url: "data:image/png;base64,AAAA" },
      { type: "input_text", text: "[file: menu.pdf (application/pdf)]" }
    ])
  })
)

describe("a failure", () => {
  const failed = (error) => server.done("R", { status: "failed", status_details: { error } })

  for (const [what, frame, code] of [
    ["an error", server.error("string_above_max_length"), "string_above_max_length"],
    ["a failed response", failed({ type: "server_error", message: "Oops" }), "server_error"],
    ["a failed response with no details", failed(undefined), "response_failed"],
    [
      "a response cut short",
      server.done("R", { status: "incomplete", status_details: { reason: "content_filter" } }),
      "content_filter"
    ]
  ]) {
    it.effect(`such as ${what} is logged with the vendor's code, and the session goes on`, () =>
      Effect.gen(function* () {
        const call = yield* realtime()
        yield* call.push(server.created("R"), frame)
        yield* call.session.sendText("Still there?")
        expect(yield* logged(call.session, "provider.(error|closed)")).toMatchObject([{ code, recoverable: true }])
      })
    )
  }

  for (const [what, handshake, frame, code] of [
    ["a refused configuration", [], server.error("invalid_value"), "invalid_value"],
    ["a bad key", [], server.error("invalid_api_key"), "invalid_api_key"],
    ["an exhausted quota", [server.updated], failed({ code: "insufficient_quota" }), "insufficient_quota"]
  ]) {
    it.effect(`such as ${what} ends the session with the vendor's code`, () =>
      Effect.gen(function* () {
        const call = yield* realtime({}, {}, handshake)
        yield* call.push(frame)
        expect(yield* call.session.awaitEnd).toMatchObject({ reason: "provider_error", error: { code } })
        expect(yield* logged(call.session, "provider.error")).toMatchObject([{ code, recoverable: false }])
      })
    )
  }
})

describe("the connection", () => {
  for (const [what, happen, reason, told] of [
    ["closes with 1000", (peer) => peer.close(1000), "provider_closed", "close code 1000"],
    ["drops", (peer) => peer.close(1006), "provider_closed", "was lost"],
    ["falls silent", (peer) => Effect.andThen(peer.stall, pass(20_000)), "provider_closed", "answered no ping"],
    ["closes for the quota", (peer) => peer.close(3000, "insufficient_quota"), "provider_error", "insufficient_quota"]
  ]) {
    it.effect(`that ${what} ends the session once, and its streams and waiters`, () =>
      Effect.gen(function* () {
        const call = yield* realtime({ limits: { maxReconnectAttempts: 0 } })
        const [events, output] = [yield* watch(call.session.events()), yield* watch(call.session.output)]
        yield* happen(call.peer)
        const end = yield* call.session.awaitEnd
        expect([end.reason, end.error.message]).toEqual([reason, expect.stringContaining(told)])
        yield* Fiber.join(events.fiber)
        expect(types(events.items).slice(2)).toEqual(["provider.error", "provider.closed", "session.ended"])
        expect(yield* reasonOf(Fiber.join(output.fiber))).toBe("Closed")
        expect(yield* reasonOf(call.session.sendAudio(silence(20)))).toBe("Ended")
      })
    )
  }

  it.effect("that is quiet but answers pings stays open", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* pass("50 minutes")
      expect(yield* logged(call.session, "provider.(closed|error)")).toEqual([])
    })
  )

  it.effect("is closed with 1000 and a reason of at most 120 bytes, cut between characters", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* call.session.close(`a${"é".repeat(100)}`)
      expect(call.peer.clientClose()).toEqual({ code: 1000, reason: `a${"é".repeat(59)}` })
    })
  )

  it.effect("is dropped if the vendor does not answer the close", () =>
    Effect.gen(function* () {
      const call = yield* realtime()
      yield* call.peer.stall
      const closing = yield* Effect.forkChild(call.session.close("bye"))
      yield* pass(1000)
      expect(yield* Fiber.join(closing)).toMatchObject({ reason: "bye", by: "host" })
    })
  )
})
