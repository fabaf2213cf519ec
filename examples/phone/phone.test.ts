import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Harness } from "effect-duplex"
import { Phone } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { advanceUntilDone, FakeCarrier, Simulator, waitForEvent } from "effect-duplex/testkit"
import agent from "./agent.ts"

const turns = [
  { steps: [{ say: "Please key in your PIN." }, { call: "check_pin" }] },
  {
    steps: [{ say: "Putting you through." }, { call: "transfer", arguments: { desk: "billing", summary: "A refund." } }]
  },
  { steps: [{ say: "Sorry, they are busy." }] }
]

const Test = Phone.layer({ agent }).pipe(
  Layer.provideMerge(FakeCarrier.layer({ numbers: { "+15550101": "busy" } })),
  Layer.provide([Harness.layer(), Simulator.layerProvider({ scenario: { turns } })]),
  Layer.provide(MemoryStore.layer)
)

it.effect("a caller gives their PIN, and is back with the agent when billing is busy", () =>
  Effect.gen(function* () {
    const carrier = yield* FakeCarrier
    const caller = yield* carrier.ring({ from: "+15550123" })
    yield* waitForEvent(caller.session, "phone.requested")
    yield* caller.press("2468")
    yield* waitForEvent(caller.session, "transcript", {
      predicate: ({ text }) => text.includes("busy"),
      timeout: "20 seconds"
    })

    const results = (yield* caller.session.history()).flatMap((event) =>
      event.type === "tool.completed" ? [event.outcome] : []
    )
    expect(results).toMatchObject([{ result: { isRight: true } }, { result: { outcome: "busy" } }])
    expect(carrier.requests).toEqual([{ type: "transfer", to: "+15550101", summary: "A refund." }])
  }).pipe(Effect.provide(Test), advanceUntilDone)
)
