import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Agent, Harness } from "effect-duplex"
import { MemoryStore } from "effect-duplex/stores"
import { advanceUntilDone, Simulator, waitForEvent } from "effect-duplex/testkit"
import { timeWarning } from "./timeWarning.ts"

const agent = Agent.make({ plugins: [timeWarning(60_000)] })

const scenario = { turns: [{ on: "request", steps: [{ say: "We have a minute left." }] }] } as const
const Test = Layer.merge(Harness.layer(), Simulator.layerProvider({ scenario })).pipe(Layer.provide(MemoryStore.layer))

it.effect("the warning comes after a minute, and not again after a resume", () =>
  Effect.gen(function* () {
    const first = yield* Agent.answer(agent)
    const said = yield* waitForEvent(first, "transcript", { timeout: "2 minutes" })
    expect(said.text).toBe("We have a minute left.")
    expect(said.sessionTimeMs).toBeGreaterThanOrEqual(60_000)
    yield* Effect.sleep("10 seconds")
    first.control.suspend()
    yield* first.awaitEnd

    const second = yield* Agent.answer(agent, undefined, { id: first.id, resume: true })
    yield* Effect.sleep("2 minutes")
    expect((yield* second.history()).filter(({ type }) => type === "plugin.recorded")).toHaveLength(1)
  }).pipe(Effect.provide(Test), advanceUntilDone)
)
