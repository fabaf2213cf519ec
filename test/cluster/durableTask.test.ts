import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Tracer } from "effect"
import { Session } from "effect-duplex"
import { DurableTask } from "effect-duplex/cluster"
import { Workflow, WorkflowEngine } from "effect/workflow"
import { DialsFor } from "#phone/dialsFor"
import { pass, rig } from "../support/harness.ts"
import { reportOf } from "../support/recordings.ts"
import { eventually } from "../support/server.ts"

it.effect("with no cluster, a durable task reports its result or its failure, and outlives its call", () =>
  Effect.gen(function* () {
    const shipped = []
    const ship = DurableTask.make("ship", {
      description: "Ships",
      parameters: Schema.Struct({ seconds: Schema.Finite }),
      run: ({ seconds }, { callId }) =>
        seconds < 0
          ? Effect.fail(new Error("No such parcel"))
          : Effect.delay(
              Effect.sync(() => shipped.push(callId)),
              seconds * 1000
            )
    })
    const engine = yield* Layer.build(Layer.provideMerge(ship.layer, WorkflowEngine.layerMemory))
    const { fake, services } = yield* rig()
    const session = yield* Session.start({ tools: [ship.tool] }).pipe(
      Effect.provideContext(services),
      Effect.provideContext(engine)
    )
    yield* (yield* fake.latest).emit(
      ...[1, -1, 60].map((seconds) => ({
        type: "tool.requested",
        call: { callId: `c${seconds}`, name: "ship", arguments: { seconds } }
      }))
    )
    // The engine hashes an execution's id with the platform's cryptography, which takes real time.
    while ((yield* session.tasks).length !== 1) {
      yield* Effect.andThen(
        Effect.promise(() => new Promise(setImmediate)),
        pass(100)
      )
    }
    yield* Effect.andThen(session.close(), pass("2 minutes"))
    expect(reportOf(yield* session.history()).tasks).toMatchObject([
      { result: 1 },
      { error: "No such parcel" },
      { status: "cancelled" }
    ])
    expect(shipped).toEqual(["c1", "c60"])
  })
)

it.live("a task that runs outside its session dials on that call's account, and keeps its error out of spans", () =>
  Effect.gen(function* () {
    const [spans, accounts] = [[], []]
    const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
    const run = () =>
      Effect.withSpan(
        Effect.flatMap(
          Effect.service(DialsFor),
          (id) => (accounts.push(id), Effect.fail(new Error("+15550123 is busy")))
        ),
        "ring"
      )
    const task = DurableTask.make("ring", { description: "", parameters: Schema.Struct({}), run })
    const asked = Workflow.make("effect-duplex/task/ring", {
      payload: { sessionId: Schema.String, callId: Schema.String, parameters: Schema.Json },
      idempotencyKey: ({ callId }) => callId
    })
    const engine = yield* Effect.withTracer(
      Layer.build(Layer.provideMerge(task.layer, WorkflowEngine.layerMemory)),
      tracer
    )
    yield* Effect.provideContext(
      asked.execute({ sessionId: "a", callId: "c", parameters: {} }, { discard: true }),
      engine
    )
    const { status } = yield* eventually(() =>
      spans.find((span) => span.name === "ring" && span.status._tag === "Ended")
    )
    expect([accounts, status.exit._tag, String(status.exit.cause).includes("1555")]).toEqual([["a"], "Failure", false])
  })
)
