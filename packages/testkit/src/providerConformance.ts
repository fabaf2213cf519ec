import { Array as Arr, Effect, Schema } from "effect"
import { type Session, Task, Tool, VoiceProvider } from "effect-duplex"
import { Pcm } from "effect-duplex/audio"
import type { Capabilities, SessionEvent } from "effect-duplex/protocol"
import { isAudible } from "#history/audible"
import { check, type ConformanceCheck, same } from "./internal/conformance.ts"
import { type CheckError, type Drive, expectRecord, observedCall } from "./internal/observedCall.ts"
import { tone } from "./internal/tone.ts"
import type { Scenario } from "./Scenario.ts"

/** A check asks a real model in plain words. `scenario` is the same request for a stand-in, such as the simulator. */
export interface ProviderCheck extends ConformanceCheck<VoiceProvider, CheckError> {
  readonly scenario: Scenario
}

type Turn = Scenario["turns"][number]

const says = (say: string, durationMs = 600): Turn => ({ steps: [{ say, durationMs }] })
const calls: Turn = { steps: [{ call: "look_up", arguments: { word: "zebra" } }] }
const [hello, counting, done] = [says("Hello."), says("One, two, three, four, five.", 15_000), says("Done.")]
const ask = {
  hello: "Say hello.",
  counting: "Count slowly from one to fifty.",
  tool: 'Call the tool look_up once with the word "zebra", then tell me how that went.'
}

const lookUp = <R>(answer: Effect.Effect<unknown, unknown, R>) =>
  Tool.make("look_up", {
    description: "Looks a word up",
    parameters: Schema.Struct({ word: Schema.String }),
    handler: () => answer
  })

const is = (type: SessionEvent["type"]) => (event: SessionEvent) => event.type === type
const isSpeech = (event: SessionEvent) => event.type === "audio.output" && isAudible(event.chunk)
const isWords = (event: SessionEvent) =>
  (event.type === "transcript" || event.type === "transcript.fragment") && event.role === "assistant"
const stepOf = (event: SessionEvent) =>
  event.type === "response.state" ? event.state : isSpeech(event) ? "speech" : null

const position = (session: Session.Session) => Effect.map(session.stats, (stats) => stats.recorded)

const expectAnswer = Effect.fnUntraced(function* (session: Session.Session, to: string, afterSequence = 0) {
  yield* expectRecord(session, `audible speech in answer to ${to}`, isSpeech, afterSequence)
  yield* expectRecord(session, `a transcript of the answer to ${to}`, isWords, afterSequence)
})

const expectSilence = Effect.fnUntraced(function* (session: Session.Session, when: string) {
  const afterSequence = yield* position(session)
  yield* Effect.sleep("2 seconds")
  yield* same(`the chunks of speech ${when}`, (yield* session.history({ afterSequence })).filter(isSpeech).length, 0)
})

const greet = function* (session: Session.Session) {
  yield* session.sendText(ask.hello)
  yield* expectAnswer(session, "a typed message")
}

/** Has the model start on a long answer, and waits until a second of it has played. */
const talkAtLength = (session: Session.Session) =>
  session
    .sendText(ask.counting)
    .pipe(Effect.andThen(expectRecord(session, "a long answer", isSpeech)), Effect.tap(Effect.sleep("1 second")))

/** Sends a clip at its own pace, and then enough silence to end a turn. */
const speak = Effect.fnUntraced(function* (session: Session.Session, clip: Pcm.Clip) {
  const size = Pcm.byteLength(100, clip)
  for (let at = 0; at < clip.data.length + 15 * size; at += size) {
    const data = new Uint8Array(size)
    data.set(clip.data.subarray(at, at + size))
    yield* Effect.andThen(session.sendAudio({ ...clip, data }), Effect.sleep(100))
  }
})

const useTool = function* (session: Session.Session) {
  yield* session.sendText(ask.tool)
  const delivered = yield* expectRecord(session, "a tool call and its delivery", is("tool.delivered"))
  yield* expectAnswer(session, "a tool's outcome", delivered.sequence)
}

const useTask = function* (session: Session.Session) {
  yield* session.sendText(ask.tool)
  const completed = yield* expectRecord(session, "a task's result", is("task.completed"))
  yield* expectAnswer(session, "a task's result", completed.sequence)
}

/**
 * What a `VoiceProvider` with these capabilities must do. Run each check on a provider of its own, with any test
 * runner. A real model needs `speech`: a clip of a short question. The default is a tone.
 */
export const providerConformance = (
  capabilities: Capabilities,
  options?: { readonly speech?: Pcm.Clip }
): ReadonlyArray<ProviderCheck> => {
  const speech = options?.speech ?? { sampleRate: 24_000, channels: 1, data: tone(1000) }
  const { supportsAsyncContext: hasContext, supportsToolCalls: hasTools } = capabilities
  const isContinuous = capabilities.outputLifecycle === "continuous"
  const checks: Array<ProviderCheck> = []
  const add = (
    applies: boolean,
    name: string,
    turns: ReadonlyArray<Turn>,
    body: () => Effect.fn.Return<void, Effect.Error<ProviderCheck["run"]>, VoiceProvider>
  ) => applies && checks.push({ ...check(name, body), scenario: { turns } })

  /** A check that is all in what happens during one call. */
  const addCall = (
    applies: boolean,
    name: string,
    turns: ReadonlyArray<Turn>,
    drive: Drive,
    tools?: Array<Tool.Tool>
  ) =>
    add(applies, name, turns, function* () {
      yield* observedCall({ tools }, drive)
    })

  add(true, "has the capabilities that it is checked for", [], function* () {
    yield* same("the capabilities", (yield* VoiceProvider).capabilities, capabilities)
  })

  add(true, "gets ready, says nothing unasked, closes once, and then refuses commands", [], function* () {
    const { raw } = yield* observedCall({}, function* (session) {
      yield* expectSilence(session, "before anything was asked")
    })
    const sent = yield* Effect.result(raw.connection?.send({ type: "turn" }) ?? Effect.void)
    yield* same("a command after the close", sent._tag === "Failure" ? sent.failure.reason._tag : "success", "Closed")
  })

  addCall(true, "answers a typed message in speech and words", [hello], greet)

  add(true, "speaks when asked for a turn, and puts no words in the caller's mouth", [hello], function* () {
    const { report } = yield* observedCall({}, function* (session) {
      yield* Effect.andThen(session.requestTurn({ guidance: ask.hello }), expectAnswer(session, "a request for a turn"))
    })
    yield* same("who spoke", [...new Set(report.messages.map((message) => message.role))], ["assistant"])
  })

  addCall(true, "answers the caller's speech", [hello], function* (session) {
    yield* Effect.andThen(speak(session, speech), expectAnswer(session, "speech"))
  })

  add(true, "does not use a stream id again on a later connection", [hello], function* () {
    const first = yield* observedCall({ connection: 1 }, greet)
    const second = yield* observedCall({ connection: 2 }, greet)
    const used = new Set(first.raw.chunks.map((chunk) => chunk.streamId))
    const repeated = second.raw.chunks.find((chunk) => used.has(chunk.streamId))
    yield* same("a repeated stream id", repeated?.streamId, undefined)
  })

  addCall(true, "stops when it is interrupted, and answers again afterwards", [counting, hello], function* (session) {
    yield* Effect.andThen(talkAtLength(session), session.interrupt)
    yield* expectSilence(session, "after the interruption")
    const before = yield* position(session)
    yield* Effect.andThen(session.sendText(ask.hello), expectAnswer(session, "the next message", before))
  })

  add(!isContinuous, "says when a response starts and ends", [hello], function* () {
    const { history } = yield* observedCall({}, function* (session) {
      yield* greet(session)
      yield* expectRecord(session, "the response's end", (event) => stepOf(event) === "idle")
    })
    const order = history.flatMap((event) => stepOf(event) ?? [])
    yield* same("the order", Arr.dedupeAdjacent(order), ["active", "speech", "idle"])
  })

  addCall(isContinuous, "sends audio also while it says nothing", [], function* (session) {
    yield* expectRecord(session, "silence as audio", is("audio.output"))
  })

  const detectsBargeIn = capabilities.continuousInputDuringOutput && !capabilities.modelManagedFloor
  addCall(detectsBargeIn, "lets the caller cut it off", [counting, hello], function* (session) {
    yield* Effect.andThen(talkAtLength(session), speak(session, speech))
    const cut = yield* expectRecord(session, "a barge-in", is("audio.interrupted"))
    yield* expectAnswer(session, "the barge-in", cut.sequence)
  })

  const takesReports = capabilities.supportsPlayoutAcknowledgements
  addCall(takesReports, "takes playout reports and a truncation", [counting], function* (session) {
    const first = yield* talkAtLength(session)
    const streamId = "chunk" in first ? first.chunk.streamId : ""
    yield* Effect.andThen(session.reportPlayout({ streamId, playedThroughSample: 4000 }), session.interrupt)
    yield* expectSilence(session, "after the truncation")
  })

  add(hasTools, "asks for a tool once, and speaks about its result", [calls, done], function* () {
    const { raw } = yield* observedCall({ tools: [lookUp(Effect.succeed("a striped horse"))] }, useTool)
    const asked = raw.events.flatMap((event) =>
      event.type === "tool.requested" ? [[event.call.name, event.call.arguments]] : []
    )
    yield* same("the calls", asked, [["look_up", { word: "zebra" }]])
  })

  const failing = lookUp(Effect.fail("The dictionary is closed. Do not try again."))
  addCall(hasTools, "goes on after a tool fails", [calls, done], useTool, [failing])

  add(hasContext, "takes context in silence, speaks what it is to say, and confirms each", [hello], function* () {
    const { history } = yield* observedCall({}, function* (session) {
      yield* session.appendContext({ kind: "instructions", text: "Speak softly." })
      yield* session.appendContext({ kind: "background", text: "The caller's name is Sam." })
      yield* expectSilence(session, "after silent context")
      yield* session.appendContext({ kind: "say", text: "The parcel has arrived." })
      yield* expectAnswer(session, "context to say")
    })
    const verdicts = history.flatMap((event) =>
      event.type === "context.delivery" ? `${event.contextId} ${event.status}` : []
    )
    const wanted = history.flatMap((event) =>
      event.type === "context.appended" ? `${event.contextId} acknowledged` : []
    )
    yield* same("the verdicts on context", verdicts.toSorted(), wanted)
  })

  const slow = lookUp(Task.start(Effect.as(Effect.sleep("8 seconds"), "a striped horse")))
  const reportsBack = [calls, says("Working."), done]
  addCall(hasTools && hasContext, "speaks when a background task reports back", reportsBack, useTask, [slow])

  return checks
}
