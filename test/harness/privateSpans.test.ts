import { inspect } from "node:util"
import { expect, it } from "@effect/vitest"
import { Data, Effect, Layer, Logger, Schema, Tracer } from "effect"
import { Task, Tool } from "effect-duplex"
import { HttpClient, HttpClientResponse } from "effect/http"
import { call, pass } from "../support/harness.ts"

class Declined extends Data.TaggedError("Declined") {}

const card = "4111111111111111"
const bank = HttpClient.make((request) =>
  Effect.succeed(HttpClientResponse.fromWeb(request, new Response("", { status: 402 })))
)

const charge = Effect.fn("charge")(function* ({ number }) {
  yield* Effect.annotateCurrentSpan("shop", "north")
  yield* Effect.log(`Charging ${number}`)
  yield* bank.get(`http://bank.invalid/cards/${number}?again=${number}`)
  yield* Effect.exit(Effect.withSpan(Effect.die(new TypeError(number)), "audit"))
  return yield* new Declined({ message: `${number} was declined` })
})

const parameters = Schema.Struct({ number: Schema.String })
const tools = [
  Tool.make("now", { description: "", parameters, handler: charge }),
  Tool.make("later", { description: "", parameters, handler: (args) => Task.start(charge(args)) })
]

it.effect.each([false, true])("spans in a call hold its arguments only with traceContent (%s)", (traceContent) =>
  Effect.gen(function* () {
    const spans = []
    const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
    yield* Effect.gen(function* () {
      const { request, start } = yield* call({ tools }, { harness: { traceContent } })
      yield* Effect.all([request("now", { number: card }, "c1"), request("later", { number: card }, "c2"), pass(100)])
      yield* Effect.flip(start({ activeTools: [card] }))
    }).pipe(Effect.scoped, Effect.provide([Layer.succeed(Tracer.Tracer, tracer), Logger.layer([Logger.tracerLogger])]))

    const shown = spans.map(({ attributes, events, name, status }) => ({
      name,
      text: inspect([attributes, events, status.exit?.cause?.reasons.map((each) => each.error ?? each.defect)], {
        depth: 9
      })
    }))
    const leaking = new Set(shown.filter(({ text }) => text.includes(card)).map(({ name }) => name))
    expect([...leaking].filter((name) => !name.startsWith("execute_tool"))).toEqual(
      traceContent ? ["charge", "GET", "audit", "Session.start"] : []
    )
    expect(leaking.size > 0).toBe(traceContent)
    expect(shown.filter(({ name }) => name === "charge").map(({ text }) => /north.*Declined/s.test(text))).toEqual([
      true,
      true
    ])
  })
)
