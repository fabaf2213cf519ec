import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Schema } from "effect"
import { Tool } from "effect-duplex"
import { OpenAiLive } from "effect-duplex/providers"
import { FakeSocket, tone } from "effect-duplex/testkit"
import { TestClock } from "effect/testing"
import { adapters, onWire } from "../support/adapters.ts"
import { passInSteps as wait } from "../support/bridge.ts"
import { node, root } from "../support/files.ts"
import { google } from "../support/gemini.ts"
import { duplexServer } from "../support/live.ts"
import { server } from "../support/realtime.ts"

const parameters = Schema.Struct({ people: Schema.Int, note: Schema.optional(Schema.NullOr(Schema.String)) })
const tools = [
  Tool.make("book", { description: "Books", parameters, handler: () => Effect.succeed({ table: 4 }) }),
  Tool.make("fail", { description: "Fails", handler: () => Effect.fail("no") })
]
const image = { type: "image", mediaType: "image/png", data: "AAAA" }

/** What each vendor does to draw frames from its adapter: it calls the tools, ends its turn, and speaks. */
const onRealtime = {
  calls: [
    server.created("r"),
    server.call("r", "c", "book", '{"people":2}'),
    server.call("r", "d", "fail"),
    server.done("r")
  ],
  ends: [server.created("s"), server.done("s")],
  speaks: [server.created("t"), server.audio("t", "i", 500), server.said("t", "i", "Yes")]
}
const scripts = {
  "openai-realtime": onRealtime,
  "grok-voice": onRealtime,
  "openai-live": {
    calls: [
      duplexServer.created("r"),
      duplexServer.call("c", "book", '{"people":2}'),
      duplexServer.delegated("client"),
      duplexServer.completed("r")
    ],
    ends: [],
    speaks: [duplexServer.said("Yes", 0), duplexServer.speech]
  },
  "gemini-live": {
    calls: [google.call("c", "book", { people: 2 }), google.call("d", "fail")],
    ends: [google.audio(100), google.done],
    speaks: [google.said("Yes"), google.audio(500)]
  }
}

/** The frames of a call that does all that a session can, on two connections. */
const framesOf = Effect.fnUntraced(function* (wire, options, sessionOptions?) {
  const { peer, push, services, session } = yield* onWire(wire, options, {
    instructions: "Be brief.",
    tools,
    ...sessionOptions
  })
  const { calls, ends, speaks } = scripts[wire]
  const steps = [
    session.sendAudio(tone(200)),
    session.requestTurn({ guidance: "Greet them" }),
    push(...calls),
    push(...ends),
    session.sendMessage([{ type: "text", text: "This one" }, image]),
    Effect.forEach(["instructions", "background", "say"], (kind) => session.appendContext({ kind, text: "Open late" })),
    push(...ends),
    push(...speaks),
    session.interrupt,
    session.requestTurn(),
    wait(1500),
    peer.close(1006)
  ]
  yield* Effect.forEach(steps, (step) => Effect.andThen(step, wait(300)))
  const next = yield* Context.get(services, FakeSocket).latest
  yield* Effect.andThen(next.push(adapters[wire].ready), wait(300))
  yield* Effect.forkChild(Effect.ignore(Effect.andThen(session.handOff({ instructions: "Be kind." }), session.close())))
  yield* Effect.all([wait(2000), Effect.forkChild(session.close()), wait(6000)])
  return [...peer.sent, ...next.sent].map((frame) => frame.replace(/"[\w+/=]{200,}"/g, '"AAAA"'))
})

/** What only a session that is attached to the vendor's own call sends. */
const attachedFrames = Effect.gen(function* () {
  const { peer: first, services, session } = yield* onWire("openai-realtime", {}, { vendorCallId: "rtc_1", tools })
  yield* Effect.all([wait(300), first.close(1006), wait(2000)])
  const peer = yield* Context.get(services, FakeSocket).latest
  const push = (...frames) => Effect.andThen(peer.push(...frames), wait(300))
  yield* push(adapters["openai-realtime"].ready)
  const { item } = peer.sent.map((frame) => JSON.parse(frame)).find(({ type }) => type === "conversation.item.create")
  yield* push({ type: "conversation.item.added", item, previous_item_id: "item_1" }, ...onRealtime.speaks)
  yield* Effect.andThen(session.interrupt, wait(300))
  return peer.sent
})

const delegate = OpenAiLive.delegate({ description: "All", handler: () => Effect.succeed("Done") })
const calls = {
  Realtime: [
    framesOf("openai-realtime", {}),
    framesOf("openai-realtime", adapters["openai-realtime"].settings),
    framesOf("openai-realtime", {
      turnDetection: { type: "manual" },
      transcription: { model: "whisper-1", language: "de" }
    }),
    framesOf(
      "openai-realtime",
      { turnDetection: { type: "semantic", eagerness: "low" }, truncation: "disabled", toolChoice: "none" },
      { outputModalities: ["text"] }
    ),
    framesOf("openai-realtime", { transcription: false }),
    attachedFrames,
    // xAI has no SDK for this. Its session is its own, and its other frames are OpenAI's.
    Effect.map(framesOf("grok-voice", { turnDetection: { type: "manual" } }), (all) =>
      all.filter((frame) => !frame.includes('"session.update"'))
    )
  ],
  Live: [
    framesOf("openai-live", {}),
    framesOf("openai-live", adapters["openai-live"].settings),
    framesOf("openai-live", {}, { tools: [delegate] })
  ],
  Gemini: [
    framesOf("gemini-live", adapters["gemini-live"].settings),
    framesOf("gemini-live", { model: "gemini-2.5-flash-native-audio-latest", thinkingBudget: 0, resumption: false }),
    framesOf("gemini-live", { model: "gemini-3.8-live-extended-thinking", thinkingLevel: "high" })
  ]
}

const header = `
import type { LiveClientMessage } from "@google/genai"
import type { ClientEvent as Live } from "openai/resources/live/live"
import type { RealtimeClientEvent as Realtime } from "openai/resources/realtime/realtime"
// On the wire, an enum is its text.
type Plain<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Plain<T[K]> } : T
type Gemini = Plain<LiveClientMessage>
// @ts-expect-error
;({"setup":{"tools":[{"functionDeclarations":[{"behavior":"SOMETIMES"}]}]}}) satisfies Gemini
// @ts-expect-error
;({"setup":{"generationConfig":{"warmth":1}}}) satisfies Gemini
// @ts-expect-error
;({"type":"session.update","session":{"type":"realtime","temperature":1}}) satisfies Realtime
`

/** The types of frame that an adapter's source can write. */
const typesIn = (folder) =>
  readdirSync(join(root, "packages/providers/src/internal", folder)).flatMap((file) =>
    Array.from(
      readFileSync(join(root, "packages/providers/src/internal", folder, file), "utf8").matchAll(
        /\bsend\(\s*"([a-z_]+\.[a-z_.]+)"/g
      ),
      ([, type]) => type
    )
  )

it.effect("every frame that the adapters send fits the types of the vendors' own SDKs", () =>
  Effect.gen(function* () {
    const lines = []
    for (const [type, each] of Object.entries(calls)) {
      const frames = new Set((yield* Effect.all(each)).flat())
      lines.push(...Array.from(frames, (frame) => `;(${frame}) satisfies ${type}`))
    }
    const kinds = [
      ...typesIn("realtime"),
      ...typesIn("live"),
      "clientContent",
      "toolResponse",
      "audioStreamEnd",
      "inlineData"
    ]
    expect(kinds.filter((kind) => !lines.some((line) => line.includes(`"${kind}"`)))).toEqual([])

    // Inside the project, where the SDKs can be found.
    mkdirSync(join(root, "node_modules/.cache"), { recursive: true })
    const folder = mkdtempSync(join(root, "node_modules/.cache/frames-"))
    yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true })))
    const compilerOptions = { strict: true, noEmit: true, skipLibCheck: true, module: "nodenext", types: [] }
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["frames.mts"] }))
    writeFileSync(join(folder, "frames.mts"), header + lines.join("\n"))
    const { code, stdout } = yield* TestClock.withLive(
      node([join(root, "node_modules/typescript/bin/tsc"), "-p", folder])
    )
    expect([stdout, code]).toEqual(["", 0])
  })
)
