import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Metric } from "effect"
import { Budget, Task, Tool, VoiceProvider } from "effect-duplex"
import { ProviderError } from "effect-duplex/protocol"
import { FakeProvider, tone } from "effect-duplex/testkit"
import { passInSteps as wait } from "../support/bridge.ts"
import { call, logged, pass, rig, settle, silence } from "../support/harness.ts"
import { reportOf } from "../support/recordings.ts"

const active = { type: "response.state", state: "active" }
const idle = { type: "response.state", state: "idle" }
const failed = { type: "provider.error", message: "busy", recoverable: true }
const words = { type: "transcript.delta", role: "assistant", delta: "Well", streamId: "a" }
const started = { type: "speech.started", streamId: "u" }
const stopped = { type: "speech.stopped", streamId: "u" }
const dropped = { type: "provider.closed", reason: "gone", kind: "retryable" }
const tool = (name, handler) => Tool.make(name, { description: name, handler: () => handler })

const tries = (session) =>
  Effect.map(logged(session, "turn.retried"), (events) =>
    events.map(({ problem, sessionTimeMs, step }) => `${sessionTimeMs} ${problem} ${step}`)
  )
const answer = (model, streamId = "a", ms = 500) =>
  Effect.all([model.emit(active), model.speak(streamId, ms), model.emit(idle)])

describe("an answer that never comes", () => {
  it.effect("is asked for again, then on a new connection, and then the call ends with the reason", () =>
    Effect.gen(function* () {
      const { fake, session } = yield* call()
      yield* Effect.andThen(session.requestTurn({ guidance: "Greet them" }), wait(40_100))
      expect(yield* tries(session)).toEqual([
        "10000 not_started ask",
        "20000 not_started reconnect",
        "30000 not_started ask"
      ])
      const [first, again] = [undefined, true].map((again) => ({ type: "turn", guidance: "Greet them", again }))
      expect(fake.connections.map(({ commands }) => commands)).toEqual([
        [first, again],
        [first, again]
      ])
      expect(yield* session.awaitEnd).toMatchObject({
        reason: "answer_failed",
        by: "harness",
        error: { _tag: "ProviderError", reason: { _tag: "Timeout" }, code: "not_started" }
      })
      expect(JSON.stringify(reportOf(yield* session.history()))).toContain("try 2: asked on a new connection")
      const counted = (yield* Metric.snapshot).filter(({ id }) => id === "duplex_turn_retries_total")
      expect(counted.map(({ attributes, state }) => [attributes.step, state.count])).toEqual([
        ["ask", 2],
        ["reconnect", 1]
      ])
    }).pipe(Effect.provideService(Metric.MetricRegistry, new Map()))
  )

  it.effect("is asked of each fallback in turn, and the one that answers keeps the call", () =>
    Effect.gen(function* () {
      const built = yield* Effect.forEach([1, 2, 3], () => Layer.build(Layer.fresh(FakeProvider.layer())))
      const [first, ...fallbacks] = built.map((each, index) => ({
        ...Context.get(each, VoiceProvider),
        id: `p${index}`
      }))
      const { start } = yield* rig({ provider: Layer.succeed(VoiceProvider, { ...first, fallbacks }) })
      const session = yield* start()
      yield* Effect.andThen(session.sendText("Hello?"), wait(40_100))
      const last = yield* Context.get(built[2], FakeProvider).latest
      expect([last.options.history[0].text, last.commands]).toEqual(["Hello?", [{ type: "turn" }]])
      yield* Effect.andThen(answer(last), wait(30_000))
      expect([session.provider, (yield* tries(session)).slice(2)]).toEqual([
        "p2",
        ["30000 not_started fallback", "40000 not_started fallback"]
      ])
    })
  )

  it.effect("ends no session that has had nothing but tool calls", () =>
    Effect.gen(function* () {
      const { request, session } = yield* call({ tools: [tool("look", Effect.void)] })
      yield* Effect.andThen(request("look"), wait(60_000))
      expect(yield* tries(session)).toEqual(["10000 not_started ask"])
    })
  )

  it.effect("stays on its connection without reconnection, and on the timeout that was set", () =>
    Effect.gen(function* () {
      const { fake, session } = yield* call({ limits: { maxReconnectAttempts: 0, answerTimeout: 2000 } })
      yield* Effect.andThen(session.sendText("Hello?"), wait(8100))
      expect(yield* tries(session)).toEqual([2000, 4000, 6000].map((ms) => `${ms} not_started ask`))
      expect([fake.connections.length, (yield* session.awaitEnd).reason]).toEqual([1, "answer_failed"])
    })
  )

  it.effect.each([
    ["speech", ({ model }) => model.emit(started, stopped)],
    ["speech", ({ model }) => model.emit({ type: "transcript", role: "user", text: "Hello?" })],
    ["say", ({ session }) => session.appendContext({ kind: "say", text: "The table is ready" })],
    ["tool_result", ({ request }) => request("look")],
    ["tool_result", ({ request }) => request("missing")],
    ["response", ({ model }) => model.emit(active)]
  ])("is sought if it is owed for %s", ([cause, provoke]) =>
    Effect.gen(function* () {
      const made = yield* call({ tools: [tool("look", Effect.void)] })
      yield* Effect.andThen(provoke(made), wait(10_000))
      expect(yield* logged(made.session, "turn.retried")).toMatchObject([{ cause, sessionTimeMs: 10_000 }])
    })
  )
})

describe("an answer that goes wrong", () => {
  it.effect.each([
    ["1000 failed ask", (model) => model.emit(active, failed, idle)],
    ["1000 failed ask", (model) => model.emit(active, idle, failed)],
    ["1000 failed ask", (model) => model.emit({ ...failed, failedAnswer: true })],
    ["1000 failed ask", (model) => Effect.andThen(answer(model), model.emit({ ...failed, failedAnswer: true }))],
    ["1000 no_sound ask", (model) => model.emit(active, words, idle)],
    ["10000 stalled ask", (model) => model.emit(active, words)],
    ["13000 stalled ask", (model) => Effect.andThen(model.emit(active), model.speak("a", 3000))]
  ])("is sought again: %s", ([expected, misbehave]) =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      yield* Effect.all([session.sendText("Hello?"), misbehave(model), wait(13_000)])
      expect((yield* tries(session))[0]).toBe(expected)
    })
  )

  it.effect("each time is given up after three tries, with longer waits between them", () =>
    Effect.gen(function* () {
      const onCommand = (_, model) => Effect.asVoid(Effect.forkDetach(model.emit(active, idle, failed)))
      const { session } = yield* call({}, { fake: { onCommand } })
      yield* Effect.andThen(session.sendText("Hello?"), wait(11_100))
      expect(yield* tries(session)).toEqual(["1000 failed ask", "3000 failed reconnect", "7000 failed ask"])
      expect((yield* session.awaitEnd).error).toMatchObject({ reason: { _tag: "Refused" }, code: "failed" })
    })
  )

  it.effect("after some of it was heard is to be continued, and a good one starts the count afresh", () =>
    Effect.gen(function* () {
      const { model, sent, session } = yield* call()
      yield* Effect.all([session.sendText("Hello?"), model.emit(active), model.speak("a", 1000), wait(11_000)])
      yield* Effect.all([answer(model, "b"), session.sendText("And?"), wait(11_000)])
      expect(sent("turn").map(({ guidance }) => guidance)).toEqual([expect.stringContaining("Go on"), undefined])
      expect((yield* logged(session, "turn.retried")).map(({ attempt }) => attempt)).toEqual([1, 1])
    })
  )

  it.effect("because the provider refuses the request is sought sooner than the timeout", () =>
    Effect.gen(function* () {
      const refusal = new ProviderError({ reason: { _tag: "Refused" }, message: "no" })
      const onCommand = ({ type }) => (type === "turn" ? Effect.fail(refusal) : Effect.void)
      const { session } = yield* call({}, { fake: { onCommand } })
      yield* Effect.andThen(session.sendText("Hello?"), wait(12_000))
      expect(yield* tries(session)).toEqual(["10000 not_started ask", "12000 failed reconnect"])
    })
  )
})

describe("nothing is asked again", () => {
  it.effect.each([
    ["after an answer", ({ model }) => answer(model)],
    ["after a response with nothing to say", ({ model }) => model.emit(active, idle)],
    ["for an error beside a good answer", ({ model }) => Effect.andThen(answer(model), model.emit(failed))],
    ["for sound outside any response", ({ model }) => model.speak("a", 100)],
    [
      "for a transcript that trails its answer",
      ({ model }) =>
        Effect.all([
          model.emit(started, stopped),
          answer(model),
          wait(5000),
          model.emit({ type: "transcript", role: "user", text: "Hi", streamId: "u" })
        ])
    ],
    [
      "for an answer that the host stopped",
      ({ model, session }) => Effect.all([model.emit(active, words), session.interrupt, model.emit(idle)])
    ],
    [
      "for speech that had no words",
      ({ model }) =>
        Effect.andThen(answer(model), model.emit(started, stopped, { type: "speech.ignored", streamId: "u" }))
    ],
    ["while a tool runs", ({ request }) => request("slow")]
  ])("%s", ([, act]) =>
    Effect.gen(function* () {
      const made = yield* call({ tools: [tool("slow", Effect.sleep(50_000))] })
      yield* Effect.all([made.session.sendText("Hello?"), act(made), wait(30_000)])
      expect(yield* tries(made.session)).toEqual([])
    })
  )

  it.effect("for words with no sound in a call that wants none", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call({ outputModalities: ["text"] })
      yield* Effect.all([session.sendText("Hello?"), model.emit(active, words, idle), wait(15_000)])
      expect(yield* tries(session)).toEqual([])
    })
  )

  it.effect("for speech, of a model that speaks only when asked", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call({}, { fake: { autoReady: false } })
      yield* Effect.andThen(
        model.emit({ type: "provider.ready", answersSpeech: false }, started, stopped),
        wait(15_000)
      )
      expect(yield* tries(session)).toEqual([])
    })
  )

  it.effect("for a result that the provider began to answer as it took it", () =>
    Effect.gen(function* () {
      const onCommand = ({ type }, model) => (type === "tool_result" ? Effect.asVoid(answer(model)) : Effect.void)
      const { request, session } = yield* call({ tools: [tool("look", Effect.void)] }, { fake: { onCommand } })
      yield* Effect.andThen(request("look"), wait(15_000))
      expect(yield* tries(session)).toEqual([])
    })
  )
})

describe("the clock", () => {
  it.effect("stands still while the caller speaks, and asking 'hello?' does not reset it", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      const hello = Effect.all([model.emit(started), wait(1000), model.emit(stopped), wait(2900)])
      yield* Effect.andThen(Effect.replicateEffect(hello, 4), wait(200))
      expect(yield* tries(session)).toEqual(["15700 not_started ask"])
    })
  )

  it.effect("waits for a caller who is pressing keys", () =>
    Effect.gen(function* () {
      const { session } = yield* call()
      const key = Effect.andThen(session.record({ type: "key.pressed", key: "1" }), wait(1000))
      yield* Effect.all([session.sendText("Hello?"), Effect.replicateEffect(key, 15), wait(10_000)])
      expect(yield* tries(session)).toEqual(["24000 not_started ask"])
    })
  )

  it.effect("gives a response that shows that it works a minute, and no more", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      const work = Effect.andThen(wait(5000), model.emit({ type: "response.working" }))
      yield* Effect.andThen(model.emit(active), Effect.replicateEffect(work, 13))
      expect(yield* tries(session)).toEqual(["60000 stalled ask"])
    })
  )
})

describe("a caller whose audio stops in mid-speech", () => {
  it.effect("has the turn ended with silence, which the log marks as made up", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      yield* Effect.all([
        session.sendAudio(tone(500)),
        model.emit(started),
        wait(1500),
        model.emit(stopped),
        wait(5000)
      ])
      expect(model.audio.map((pcm) => pcm.length / 48)).toEqual([500, 1500])
      expect(yield* logged(session, "audio.input")).toMatchObject([
        {},
        { syntheticSilence: true },
        { syntheticSilence: true }
      ])
    })
  )

  it.effect("is answered even if the model never says that the speech is over", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      yield* Effect.all([session.sendAudio(tone(500)), model.emit(started), wait(10_000)])
      expect(yield* tries(session)).toEqual(["10000 not_started ask"])
    })
  )
})

describe("a loop of tool calls", () => {
  it.effect.each([
    ["inside responses", (model, asked) => model.emit(active, asked, idle)],
    ["just after responses", (model, asked) => model.emit(active, idle, asked)],
    ["with no responses", (model, asked) => model.emit(asked)]
  ])("%s is refused past the limit, and then the model is told to speak", ([, ask]) =>
    Effect.gen(function* () {
      let runs = 0
      const tools = [
        tool(
          "look",
          Effect.sync(() => runs++)
        )
      ]
      const { model, sent, session } = yield* call({ tools, limits: { maxToolRounds: 4 } })
      const round = (callId) =>
        Effect.andThen(ask(model, { type: "tool.requested", call: { callId, name: "look", arguments: {} } }), wait(300))
      yield* Effect.forEach("abcdefg".split(""), round)
      expect([runs, sent("tool_result").at(4).answer.code]).toEqual([4, "tool_loop"])
      expect([yield* tries(session), sent("turn")[0].guidance]).toEqual([
        ["1800 tool_loop ask"],
        expect.stringContaining("Call no tool")
      ])
      yield* Effect.andThen(answer(model), round("h"))
      expect(runs).toBe(5)
    })
  )
})

describe("a new connection", () => {
  it.effect("is asked for what is owed with its guidance, though a tool is still running", () =>
    Effect.gen(function* () {
      const { fake, model, request, session } = yield* call({ tools: [tool("slow", Effect.never)] })
      yield* Effect.all([answer(model), request("slow"), session.requestTurn({ guidance: "Read the terms" })])
      yield* Effect.all([model.emit(active, dropped), wait(500)])
      expect((yield* fake.latest).commands).toEqual([{ type: "turn", guidance: "Read the terms" }])
    })
  )

  it.effect("is not asked with guidance that has had its turn", () =>
    Effect.gen(function* () {
      const { fake, model, session } = yield* call()
      yield* Effect.all([session.requestTurn({ guidance: "Read the terms" }), answer(model), session.sendText("And?")])
      yield* Effect.all([model.emit(dropped), wait(500)])
      expect((yield* fake.latest).commands).toEqual([{ type: "turn", guidance: expect.stringContaining("Go on") }])
    })
  )

  it.effect.each([
    ["hears again the words that the last one never made out", [], [300, 100, 200]],
    ["is asked instead, if it can read them", [{ type: "transcript", role: "user", text: "Hi", streamId: "u" }], [200]]
  ])("%s", ([, transcript, heardMs]) =>
    Effect.gen(function* () {
      const { fake, model, session } = yield* call()
      yield* Effect.all([session.sendAudio(tone(700)), answer(model), wait(1000), session.sendAudio(tone(300))])
      yield* Effect.all([session.sendAudio(silence(100)), model.emit(started, stopped, ...transcript, dropped)])
      yield* Effect.andThen(session.sendAudio(tone(200)), wait(500))
      const { audio, commands } = yield* fake.latest
      expect([audio.map((pcm) => pcm.length / 48), commands.length]).toEqual([heardMs, transcript.length])
    })
  )

  it.effect("is not told that a task which never started is under way", () =>
    Effect.gen(function* () {
      const refusal = new ProviderError({ reason: { _tag: "Refused" }, message: "no" })
      const onCommand = ({ type }) => (type === "tool_result" ? Effect.fail(refusal) : Effect.void)
      const { fake, model, request } = yield* call(
        { tools: [tool("ship", Task.start(Effect.void))] },
        { fake: { onCommand } }
      )
      yield* Effect.all([request("ship"), settle, model.emit(dropped), wait(500)])
      expect(model.commands.filter(({ kind }) => kind === "say")).toEqual([])
      expect((yield* fake.latest).options.history[0].text).toMatch(/It is cancelled/)
    })
  )
})

describe("hanging up", () => {
  const hangUpTakes = Effect.fnUntraced(function* (session) {
    const hanging = yield* Effect.forkChild(session.hangUp())
    return Effect.andThen(
      Fiber.join(hanging),
      Effect.map(logged(session, "session.ended"), ([end]) => end.sessionTimeMs)
    )
  })

  it.effect("follows a response with nothing to say at once", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      yield* session.sendText("Bye")
      const took = yield* hangUpTakes(session)
      yield* Effect.all([wait(300), model.emit(active, idle), wait(1000)])
      expect(yield* took).toBe(300)
    })
  )

  it.effect("waits for a farewell that was asked for in the middle of another answer", () =>
    Effect.gen(function* () {
      const { model, session } = yield* call()
      yield* Effect.all([model.emit(active), session.requestTurn({ guidance: "Say goodbye" }), model.speak("a", 100)])
      const took = yield* hangUpTakes(session)
      yield* Effect.all([model.emit(idle), wait(1000), answer(model, "b", 700), wait(1000)])
      expect(yield* took).toBe(1700)
    })
  )
})

it.effect.each([
  ["speech", ({ model, session }) => Effect.andThen(session.sendAudio(tone(20)), model.emit(started))],
  ["keys", ({ session }) => session.record({ type: "key.pressed", key: "1" })],
  [
    "playback",
    ({ session }, index) => session.reportPlayout({ streamId: "a", playedThroughSample: 100 * (index + 1) })
  ],
  [
    "a backend's work",
    ({ model }, index) =>
      index > 0 ? Effect.void : model.emit({ type: "backend.response", responseId: "r", phase: "started" })
  ]
])("a call with %s under way is not idle", ([, sign]) =>
  Effect.gen(function* () {
    const made = yield* call()
    yield* Effect.andThen(answer(made.model), Budget.attach(made.session, { idleTimeout: 2000 }))
    for (let index = 0; index < 6; index++) yield* Effect.andThen(sign(made, index), pass(1000))
    expect(yield* logged(made.session, "session.ended")).toEqual([])
  })
)
