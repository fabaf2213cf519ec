import { expect, it } from "@effect/vitest"
import { Context, Effect, Latch, Layer, Schema, Tracer } from "effect"
import { EventStore, Tool } from "effect-duplex"
import { DurableTask } from "effect-duplex/cluster"
import { Line, Phone, PhoneError } from "effect-duplex/phone"
import { MemoryStore } from "effect-duplex/stores"
import { WorkflowEngine } from "effect/workflow"
import { reasonOf } from "../support/harness.ts"
import { done, exchange, tool, wait } from "../support/phone.ts"

const carrier = { numbers: { "+15550101": "busy", "+19005550100": "busy" } }

it.effect("a dial from outside any call needs the list too, unless it says that it may go anywhere", () =>
  Effect.gen(function* () {
    const { phone, requests } = yield* exchange({ allow: undefined }, { carrier })
    expect(yield* done(Effect.flip(phone.dial("+19005550100")))).toMatchObject({
      reason: { _tag: "NotAllowed" },
      message: expect.stringContaining("anywhere: true")
    })
    expect(requests).toEqual([])
    expect((yield* done(phone.dial("+19005550100", { anywhere: true }))).outcome).toBe("busy")
  })
)

it.effect("the dials of a call's hooks and tools count towards one limit, and not towards another call's", () =>
  Effect.gen(function* () {
    const results = []
    const dial = Effect.match(Phone.dial("+15550101"), {
      onSuccess: ({ outcome }) => results.push(outcome),
      onFailure: ({ reason }) => results.push(reason._tag)
    })
    const { request, ring } = yield* exchange(
      {
        agent: { tools: [tool("ring", () => Effect.andThen(dial, dial))] },
        onStarted: () => Effect.andThen(dial, Effect.delay(dial, 3000)),
        limits: { maxDialsPerCall: 2 }
      },
      { carrier }
    )
    yield* Effect.all([ring(), wait(1200), request("ring"), wait(3000), ring(), wait(1200)])
    expect(results).toEqual(["busy", "busy", "LimitExceeded", "LimitExceeded", "busy"])
  })
)

it.effect("a durable task that has no tool call in context is held to the list, and to its call's limit", () =>
  Effect.gen(function* () {
    const results = []
    const dial = (to) =>
      Effect.match(made.phone.dial(to), {
        onSuccess: ({ outcome }) => results.push(outcome),
        onFailure: ({ reason }) => results.push(reason._tag)
      })
    // As on another runner.
    const run = () =>
      Effect.updateContext(Effect.forEach(["+19005550100", "+15550101", "+15550101"], dial), Context.omit(Tool.Call))
    const task = DurableTask.make("ring", { description: "Rings", parameters: Schema.JsonObject, run })
    const services = Layer.provideMerge(task.layer, WorkflowEngine.layerMemory)
    const made = yield* exchange(
      { agent: { tools: [task.tool] }, limits: { maxDialsPerCall: 1 } },
      { carrier, services }
    )
    yield* Effect.all([made.ring(), made.request("ring"), wait(2000)])
    expect(results).toEqual(["NotAllowed", "busy", "LimitExceeded"])
  })
)

it.effect.each([
  ["transfer", Line.use((line) => line.transfer("+15550101"))],
  ["dial", Phone.dial("+15550101")],
  ["send_keys", Line.use((line) => line.sendKeys("1"))]
])("the carrier is not asked for a %s until the store has flushed its request", ([type, use]) =>
  Effect.gen(function* () {
    const flushed = Latch.makeUnsafe(true)
    const slow = (writer) => ({
      ...writer,
      append: (batch) =>
        Effect.suspend(() => {
          if (batch.some((event) => event.type === "phone.requested")) flushed.closeUnsafe()
          return writer.append(batch)
        }),
      flush: Effect.andThen(flushed.await, writer.flush)
    })
    const slowly = EventStore.useSync((inner) => ({ ...inner, create: (id) => Effect.map(inner.create(id), slow) }))
    const store = Layer.provide(Layer.effect(EventStore, slowly), MemoryStore.layer)
    const { request, requests, ring } = yield* exchange(
      { agent: { tools: [tool("use", () => use)] } },
      { carrier, store }
    )
    yield* Effect.all([ring(), request("use"), wait(3000)])
    const early = [...requests]
    yield* Effect.andThen(flushed.open, wait(100))
    expect([early, requests]).toMatchObject([[], [{ type }]])
  })
)

it.effect("no number is in a dial's span, whoever has put it in the error", () =>
  Effect.gen(function* () {
    const spans = []
    const tracer = Tracer.make({ span: (options) => (spans.push(new Tracer.NativeSpan(options)), spans.at(-1)) })
    const onRequest = ({ to }) =>
      Effect.fail(new PhoneError({ reason: { _tag: "Refused" }, message: `${to} is barred` }))
    const { phone } = yield* exchange({}, { carrier: { onRequest } })
    const dials = Effect.forEach(["+15550101", "+19005550100", "+15550101x"], (to) => reasonOf(phone.dial(to)))
    expect(yield* Effect.withTracer(dials, tracer)).toEqual(["Refused", "NotAllowed", "InvalidInput"])
    const shown = spans.map(
      ({ attributes, name, status }) => `${name} ${JSON.stringify([...attributes])} ${String(status.exit)}`
    )
    expect(shown).toEqual(Array(3).fill(expect.stringMatching(/^Phone\.dial \D*Fail\D*$/)))
  })
)
