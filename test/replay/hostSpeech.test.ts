import { describe, expect, it } from "@effect/vitest"
import { Bytes, Effect, Stream } from "effect"
import { EventStore, HoldSound, IdlePolicy, Tool } from "effect-duplex"
import { Pcm, Wav } from "effect-duplex/audio"
import { Export, RecordedTools, Replay, Shadow } from "effect-duplex/replay"
import { advanceUntilDone } from "effect-duplex/testkit"
import { wait } from "../support/cascade.ts"
import { begin, callOn, clip, everyProvider, voice } from "../support/hostSpeech.ts"
import { reportOf, simulated, timeless } from "../support/recordings.ts"

const tools = [
  Tool.make("slow", { description: "", handler: () => Effect.sleep(4000) }),
  Tool.make("note", { description: "", handler: () => Effect.succeed(Tool.noReply("noted")) })
]

/** A notice that the caller talks over, a tool with a hold sound, a result with no reply, a prompt and a goodbye. */
const record = Effect.fnUntraced(function* (name) {
  const answers = [[{ call: "slow" }], [{ say: "It is done." }, { call: "note" }], []]
  const { session, store, talk } = yield* callOn(name, answers, { tools })
  const [prompt, goodbye] = [session.say("Still there?"), session.say("Goodbye.")]
  yield* HoldSound.attach(session, { sound: clip(700) })
  yield* IdlePolicy.attach(session, { prompts: 1, prompt, goodbye })
  yield* begin(session.play(clip(2000), { text: "This call is recorded.", interruptible: false, once: "notice" }))
  yield* Effect.all([wait(300), talk(1000), advanceUntilDone(session.awaitEnd, 50)])
  return yield* Stream.runCollect(store.inner.read("a"))
}, Effect.provide(voice()))

const hostRecords = (events) =>
  events.flatMap(({ heardMs, noReply, text, type }) =>
    /^(host|floor|caller|context.appended|tool.completed)/.test(type) && !text?.includes("tool.status")
      ? [[type, text, heardMs, noReply]]
      : []
  )

describe.each(everyProvider)("a call on %s in which the host spoke", (name) => {
  it.effect.each(["realtime", "instant"])("is replayed as it was (%s)", (pace) =>
    Effect.gen(function* () {
      const events = yield* record(name)
      const [report, again] = yield* simulated(
        Effect.gen(function* () {
          const replayed = yield* Replay.run(events, { ...(yield* RecordedTools.make(events, { pace })), pace })
          return [replayed, yield* Stream.runCollect((yield* EventStore).read(replayed.sessionId))]
        })
      )
      expect(timeless(report)).toEqual(timeless(reportOf(events)))
      expect([report.interruptions, hostRecords(again)]).toEqual([[], hostRecords(events)])
      if (pace === "realtime") expect(report.latenciesMs).toEqual(reportOf(events).latenciesMs)
    })
  )

  it.effect("is exported with the host's words as the host's, and its sound where it was heard", () =>
    Effect.gen(function* () {
      const events = yield* record(name)
      const lines = yield* Export.transcript(events)
      expect(Export.text(lines)).toMatch(/host: This call is recorded.*agent: It is done.*host: Still.*host: Goodbye/s)
      expect(Export.webVtt(lines)).toContain("<v host>Goodbye.")
      const { data } = yield* Wav.decode(Bytes.concat(yield* Stream.runCollect(yield* Export.wav(events))))
      const right = new Int16Array(Uint8Array.from(data).buffer).filter((_, at) => at % 2 === 1)
      const sounds = (atMs) => Pcm.isAudible(new Uint8Array(right.slice(24 * atMs, 24 * (atMs + 100)).buffer))
      const [notice, tool, answer] = [/recorded/, /slow/, /done/].map((words) =>
        lines.find(({ text }) => words.test(text))
      )
      const answerAtMs = events.find(
        ({ chunk }) => chunk?.audible && !/^(duplex|mic)/.test(chunk.streamId)
      ).sessionTimeMs
      const moments = [notice.endMs - 100, tool.startMs + 500, tool.startMs + 3000, answerAtMs + 800, answerAtMs + 1300]
      expect(moments.map((atMs) => sounds(Math.round(atMs)))).toEqual([true, false, true, true, false])
      expect([notice.endMs - notice.startMs, answer.by]).toEqual([2000, undefined])
    })
  )
})

it.effect("a shadow run tells its model what the host said", () =>
  Effect.gen(function* () {
    const events = yield* record("openai-realtime")
    const told = yield* simulated(
      Effect.gen(function* () {
        const { sessionId } = yield* Shadow.run(events)
        const log = yield* Stream.runCollect((yield* EventStore).read(sessionId))
        return log.find(({ type }) => type === "context.appended")
      }),
      { scenario: { turns: [] } }
    )
    expect(told.text).toContain("This call is recorded.")
  })
)
