import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { HoldSound, Task, Tool } from "effect-duplex"
import { Fold, Messages } from "effect-duplex/history"
import { Simulator } from "effect-duplex/testkit"
import { bridged, passInSteps } from "../support/bridge.ts"
import { clip, sourceOf } from "../support/hostSpeech.ts"

const tools = [Tool.make("book", { description: "", handler: () => Effect.delay(Task.start(Effect.never), 4000) })]
const scenario = { turns: [{ steps: [{ call: "book" }] }, { steps: [{ say: "Booking.", durationMs: 500 }] }] }

const hosted = Effect.fnUntraced(function* (options?) {
  const onStarted = (session) =>
    Effect.andThen(HoldSound.attach(session, { sound: clip(700) }), session.play(clip(1000), { text: "Welcome." }))
  const provider = Simulator.layerProvider({ scenario })
  const { errors, open } = yield* bridged({ onStarted, session: { tools }, ...options }, { provider })
  const client = yield* Effect.tap(open({ type: "start" }), passInSteps(1500))
  yield* Effect.andThen(client.send({ type: "text", text: "A table" }), passInSteps(6000))
  expect(errors).toEqual([])
  return client
})

it.effect("a client gets the host's audio as any other, and is told to stop the hold sound before the agent's", () =>
  Effect.gen(function* () {
    const sounds = (yield* hosted()).frames.flatMap(({ streamId, type }) =>
      streamId === undefined ? [] : `${type} ${sourceOf(streamId)}`
    )
    expect([...new Set(sounds)]).toEqual(["audio host", "audio hold", "interrupt hold", "audio agent"])
  })
)

it.effect("Messages takes what a client is shown, however little that is", () =>
  Effect.gen(function* () {
    expect(Fold.over(Messages.make, (yield* hosted()).events())).toMatchObject([
      { role: "assistant", by: "host", text: "Welcome." },
      { role: "user", text: "A table" },
      { role: "tool", call: { name: "book", status: "completed" }, task: { status: "running" } },
      { role: "assistant", text: "Booking.", final: true }
    ])
    const bare = yield* hosted({ visibility: ({ sequence, type }) => ({ sequence, type }) })
    expect([bare.events().length > 10, Fold.over(Messages.make, bare.events())]).toEqual([true, []])
  })
)
