// Times a cascade's answers by stage, with the local engines and an instant text model, beside a second call.
// Usage: npm run bench:cascade [-- TURNS]
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Context, Effect, Layer, Stream } from "effect"
import {
  Harness,
  Session,
  SpeechToText,
  TextToSpeech,
  VoiceActivity,
  VoiceProvider
} from "../dist/harness/src/index.js"
import { Chunker, Pcm } from "../dist/audio/src/index.js"
import { Cascade } from "../dist/cascade/src/index.js"
import { Latency } from "../dist/history/src/index.js"
import { Flite, Moonshine, Silero } from "../dist/local/src/index.js"
import { NodePlatform } from "../dist/node/src/index.js"
import { JsonlStore } from "../dist/stores/src/index.js"
import { FakeProvider, tone } from "../dist/testkit/src/index.js"
import { LanguageModel } from "effect/ai"

const turns = Number(process.argv[2] ?? 30)
const questions = [
  "Is there parking?",
  "Do you have a table for two at seven?",
  "What time do you close on Sunday?",
  "I would like to move my booking to Friday evening, if that is possible.",
  "Yes, please.",
  "Can you tell me whether the kitchen can cook something without nuts for my daughter?"
]
const now = () => performance.now()
const rssMb = () => Math.round(process.memoryUsage.rss() / 2 ** 20)
const row = (name, values) => {
  const { count, max, p50, p99 } = Latency.percentiles(values)
  console.log(`| ${name} | ${[p50, p99, max].map((ms) => ms.toFixed(1)).join(" | ")} | ${count} |`)
}

/** Calls `tick` every 20 ms with the time at which it was due. */
const every20Ms = Effect.fnUntraced(function* (tick) {
  for (let due = now(); ; due += 20) {
    yield* Effect.sleep(Math.max(0, Math.ceil(due - now())))
    yield* tick(due)
  }
})

/** When each engine was last asked, and when it answered. */
const seen = { sentAt: 0, recognizing: false }
const timed = (engines) => {
  const [activity, ears, mouth] = [VoiceActivity, SpeechToText, TextToSpeech].map((key) => Context.get(engines, key))
  const detector = ({ detect }) => ({
    detect(frames) {
      const [sentAt, askedAt] = [seen.sentAt, now()]
      return Effect.tap(detect(frames), () => Effect.sync(() => (seen.frame = { sentAt, ms: now() - askedAt })))
    }
  })
  const recognizer = ({ recognize }) => ({
    recognize: (audio) =>
      recognize(
        Stream.onEnd(
          audio,
          Effect.sync(() => Object.assign(seen, { recognizing: true, pieceAt: now() }))
        )
      ).pipe(Stream.tap(() => Effect.sync(() => Object.assign(seen, { recognizing: false, wordsAt: now() }))))
  })
  const speaker = ({ speak }) => ({
    speak(text) {
      const askedAt = now()
      return Stream.tap(speak(text), () => Effect.sync(() => (seen.voiceMs ??= now() - askedAt)))
    }
  })
  return Layer.mergeAll(
    Layer.succeed(VoiceActivity, { open: Effect.map(activity.open, detector) }),
    Layer.succeed(SpeechToText, { ...ears, open: Effect.map(ears.open, recognizer) }),
    Layer.succeed(TextToSpeech, { ...mouth, open: (options) => Effect.map(mouth.open(options), speaker) })
  )
}

const instantModel = LanguageModel.make({
  generateText: Effect.die,
  streamText: () => Stream.make({ type: "text-delta", id: "t", delta: "That is no problem." })
})

/** Notes the frame whose verdict ended the caller's turn. */
const watched = (provider) => ({
  ...provider,
  connect: (options, listener) =>
    provider.connect(options, {
      ...listener,
      emit(event) {
        if (event.type === "speech.stopped") seen.stop = { ...seen.frame, at: now() }
        listener.emit(event)
      }
    })
})

/** A call whose model sends a frame every 20 ms. Gives how late each was heard while the cascade was recognising. */
const otherCall = Effect.gen(function* () {
  const fake = yield* Layer.build(FakeProvider.layer())
  const session = yield* Effect.provideContext(Session.start(), fake)
  const model = yield* Context.get(fake, FakeProvider).latest
  const [stream, frame, late] = [new Chunker("other", { sampleRate: 24_000, channels: 1 }), tone(20), []]
  let dueAt
  yield* Effect.forkScoped(session.forEachOutput(() => seen.recognizing && late.push(now() - dueAt)))
  yield* Effect.forkScoped(
    every20Ms(
      (due) => (
        (dueAt = due),
        Effect.andThen(model.emit({ type: "audio.output", chunk: stream.push(frame) }), session.sendAudio(frame))
      )
    )
  )
  return late
})

const main = Effect.gen(function* () {
  let engines = Context.empty()
  const before = rssMb()
  for (const [name, layer] of Object.entries({
    Silero: Silero.layer,
    Moonshine: Moonshine.layer,
    Flite: Flite.layer()
  })) {
    const [startedAt, was] = [now(), rssMb()]
    engines = Context.merge(engines, yield* Layer.build(layer))
    console.log(`${name} loads in ${Math.round(now() - startedAt)} ms, and adds ${rssMb() - was} MB`)
  }
  const { speak } = yield* Context.get(engines, TextToSpeech).open({ voice: "slt" })
  const clips = yield* Effect.forEach(questions, (text) => Effect.map(Stream.runCollect(speak(text)), ([clip]) => clip))
  const parts = Layer.merge(timed(engines), Layer.effect(LanguageModel.LanguageModel, instantModel))
  const provider = Context.get(yield* Layer.build(Layer.provide(Cascade.layer(), parts)), VoiceProvider)
  const session = yield* Effect.provideService(Session.start(), VoiceProvider, watched(provider))
  const late = yield* otherCall

  let [pending, spokeAt, heardAt] = [new Uint8Array(), 0, undefined]
  yield* Effect.forkScoped(
    session.forEachOutput(({ chunk }) => chunk && Pcm.isAudible(chunk.data) && (heardAt ??= now()))
  )
  yield* Effect.forkScoped(
    every20Ms(() => {
      const data = new Uint8Array(640)
      data.set(pending.subarray(0, 640))
      pending = pending.subarray(640)
      seen.sentAt = now()
      if (Pcm.isAudible(data)) spokeAt = seen.sentAt
      return session.sendAudio({ data, sampleRate: 16_000 })
    })
  )

  const results = []
  for (let turn = 0; turn < turns; turn++) {
    pending = clips[turn % clips.length].data
    heardAt = seen.voiceMs = undefined
    yield* Effect.timeout(Effect.repeat(Effect.sleep(50), { until: () => heardAt !== undefined }), "30 seconds")
    const { pieceAt, stop, voiceMs, wordsAt } = seen
    const stages = {
      "Waiting for silence": stop.sentAt - spokeAt,
      Silero: stop.ms,
      Moonshine: Math.max(0, wordsAt - Math.max(pieceAt, stop.at)),
      Flite: voiceMs
    }
    const total = heardAt - spokeAt
    results.push({ ...stages, Ours: Object.values(stages).reduce((rest, ms) => rest - ms, total), "In all": total })
    yield* Effect.sleep("2 seconds")
  }
  console.log(
    `In use, the three add ${rssMb() - before} MB\n\n| ms | p50 | p99 | longest | samples |\n|---|---|---|---|---|`
  )
  for (const name of Object.keys(results[0])) {
    row(
      name,
      results.map((result) => result[name])
    )
  }
  row("Another call's output, during recognition", late)
})

const directory = mkdtempSync(join(tmpdir(), "duplex-bench-"))
const harness = Harness.layer().pipe(Layer.provide(JsonlStore.layer({ directory })), Layer.provide(NodePlatform.layer))
await Effect.runPromise(main.pipe(Effect.scoped, Effect.provide(harness))).finally(() =>
  rmSync(directory, { recursive: true })
)
