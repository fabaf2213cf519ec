import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness, Session } from "effect-duplex"
import { StoreError } from "effect-duplex/protocol"
import { MemoryStore } from "effect-duplex/stores"
import { FakeProvider } from "effect-duplex/testkit"
import { pass } from "../support/harness.ts"

/** 200 ms of 8 kHz that spell a label, so that it can be found in a record or a file. */
const soundOf = (label) => Buffer.from(`<${label}>`.padEnd(16, "~").repeat(200))

export const labelsIn = (bytes) => [
  ...new Set(
    Buffer.from(bytes)
      .toString("latin1")
      .match(/(?<=<)[\w-]+(?=>~)/g)
  )
]

export const heardIn = (events, type = "audio.input") =>
  labelsIn(Buffer.concat(events.flatMap((event) => (event.type === type ? (event.chunk.data ?? []) : []))))

export const textsIn = (events) =>
  events.flatMap(({ delta, key, text }) => text ?? delta ?? key ?? []).filter((text) => text !== "")

const killed = new StoreError({ reason: { _tag: "TakenOver" }, message: "killed" })

/** A harness on a store, by default in memory. After `life.writes` more writes its process counts as killed. */
export const host = Effect.fnUntraced(function* ({ fake, harness, store: given } = {}) {
  const store = given ?? Context.get(yield* Layer.build(Layer.fresh(MemoryStore.layer)), EventStore)
  const life = { writes: Infinity }
  const mortal = (write) => write && ((records) => Effect.suspend(() => (life.writes-- > 0 ? write(records) : killed)))
  const wrap = (writer) => ({ ...writer, append: mortal(writer.append), amend: mortal(writer.amend) })
  const watched = { ...store, create: (id) => Effect.map(store.create(id), wrap) }
  const services = yield* Layer.build(
    Layer.merge(
      FakeProvider.layer(fake),
      Layer.provideMerge(
        Harness.layer({ onFailure: () => Effect.void, ...harness }),
        Layer.succeed(EventStore, watched)
      )
    )
  )
  const use = Effect.provideContext(services)
  const stored = (id = "a") => Stream.runCollect(store.read(id))
  const limits = { answerTimeout: Infinity }
  const talkTo = (begin) => Effect.flatMap(use(begin), (session) => talk(session, Context.get(services, FakeProvider)))
  return {
    life,
    store,
    stored,
    use,
    talkTo,
    start: (options) => talkTo(Session.start({ id: "a", limits, ...options })),
    resume: (options) => talkTo(Session.resume("a", { limits, ...options })),
    sweep: Effect.andThen(pass("11 minutes"), Context.get(services, Harness).sweep)
  }
})

let streams = 0

/** A caller and a model. Each step is written before the next, and does nothing once the session has ended. */
const talk = Effect.fnUntraced(function* (session, fake) {
  const model = yield* fake.latest
  const wait = (ms) => Effect.andThen(pass(ms), Effect.ignore(session.flush))
  const sound = (label) =>
    Effect.andThen(Effect.ignore(session.sendAudio({ data: soundOf(label), sampleRate: 8000 })), wait(200))
  const emit = (...events) => Effect.andThen(model.emit(...events), wait(0))
  const speak = Effect.fnUntraced(function* (label) {
    const streamId = `in${++streams}`
    yield* Effect.all([sound(label), emit({ type: "speech.started", streamId }), sound(label), wait(500)])
    yield* emit({ type: "speech.stopped", streamId })
    return streamId
  })
  const transcribe = Effect.fnUntraced(function* (role, streamId, text) {
    for (const delta of text.split(/(?= )/)) yield* emit({ type: "transcript.delta", role, streamId, delta })
    yield* emit({ type: "transcript", role, streamId, text })
  })
  return {
    session,
    model,
    wait,
    sound,
    emit,
    speak,
    transcribe,
    say: Effect.fnUntraced(function* (text, label) {
      yield* transcribe("user", yield* speak(label), text)
      yield* wait(2000)
    }),
    answer: Effect.fnUntraced(function* (text, label) {
      const streamId = `out${++streams}`
      const chunk = { streamId, sequence: 0, encoding: "pcm_s16le", sampleRate: 8000, channels: 1, startSample: 0 }
      yield* emit({ type: "audio.output", chunk: { ...chunk, data: new Uint8Array(soundOf(label)) } })
      yield* Effect.andThen(transcribe("assistant", streamId, text), wait(1000))
    }),
    type: (text) => Effect.andThen(Effect.ignore(session.sendText(text)), wait(2000)),
    press: Effect.fnUntraced(function* (keys, label) {
      for (const key of keys) {
        yield* Effect.all([sound(label), Effect.ignore(session.record({ type: "key.pressed", key })), wait(100)])
      }
      yield* wait(4000)
    })
  }
})
