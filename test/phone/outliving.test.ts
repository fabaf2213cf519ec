import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { done, exchange, heardMs, tool, wait } from "../support/phone.ts"
import { reportOf } from "../support/recordings.ts"

const apologises = [{ guidance: expect.stringContaining("The line dropped") }]

it.effect("a stream that breaks comes back to the same session, and speech that it cut off is taken up again", () =>
  Effect.gen(function* () {
    const { log, model, provider, ring, sent } = yield* exchange()
    const caller = yield* ring()
    yield* Effect.all([caller.dropStream, wait(500)])
    expect(sent("turn")).toEqual([])
    yield* Effect.all([model().speak("a", 5000), wait(1000), caller.dropStream, wait(500)])
    expect([provider.connections.length, sent("turn")]).toMatchObject([1, apologises])
    expect(reportOf(yield* log(caller.session.id)).audio.heardMs).toBe(1000)
  })
)

it.effect.each(["stop", "kill", "drain"])("after a node's %s the call goes on at another, in the same log", (how) =>
  Effect.gen(function* () {
    let greetings = 0
    const onStarted = () => Effect.sync(() => greetings++)
    const { addNode, errors, harness, log, model, requests, ring, ...node } = yield* exchange({ onStarted })
    const caller = yield* ring()
    yield* Effect.all([model().speak("a", 5000), wait(1000)])
    const next = yield* addNode()
    yield* Effect.all([how === "drain" ? done(harness.drain(0)) : node[how], wait(600)])
    expect(next.sent("turn")).toMatchObject(apologises)
    yield* Effect.all([next.model().speak("b", 500), wait(600)])
    expect([greetings, requests, errors, (yield* heardMs(caller)) > 1480]).toEqual([1, [], [], true])
    const events = yield* log(caller.session.id, "session|phone")
    expect(events.map(({ type }) => type).filter((type) => type !== "session.suspended")).toEqual([
      "session.started",
      "phone.connected",
      "session.resumed",
      "phone.connected"
    ])
    yield* done(caller.session.close())
    expect(yield* done(caller.awaitEnd)).toBe("agent")
  })
)

it.effect("a tool that a dead node was running is not run again", () =>
  Effect.gen(function* () {
    let runs = 0
    const book = tool("book", () =>
      Effect.andThen(
        Effect.sync(() => runs++),
        Effect.never
      )
    )
    const { addNode, kill, log, request, ring } = yield* exchange({ agent: { tools: [book] } })
    const caller = yield* ring()
    yield* Effect.all([request("book"), kill, addNode(), wait(1500)])
    expect([runs, yield* log(caller.session.id, "tool.failed")]).toMatchObject([1, [{ code: "outcome_unknown" }]])
  })
)

it.effect("a call waits for a node that is full, or whose agent fails for a while", () =>
  Effect.gen(function* () {
    const { addNode, requests, ring, stop } = yield* exchange()
    const caller = yield* ring()
    const full = yield* addNode()
    yield* Effect.all([
      full.harness.drain(0),
      stop,
      wait(1000),
      addNode({ agent: () => Effect.fail("no") }),
      wait(1000)
    ])
    const next = yield* addNode()
    yield* wait(500)
    expect([requests, next.sent("turn").length, (yield* next.harness.sessions)[0] === caller.session]).toEqual([
      [],
      1,
      true
    ])
  })
)

it.effect("a session whose stream does not come back ends, and hangs up", () =>
  Effect.gen(function* () {
    const { addNode, log, ring } = yield* exchange({ limits: { resumeTimeout: "2 seconds" } })
    const caller = yield* ring()
    yield* (yield* addNode()).harness.drain(0)
    yield* caller.dropStream
    expect(yield* done(caller.awaitEnd)).toBe("apology")
    expect((yield* log(caller.session.id)).at(-1).reason).toBe("line_failed")
  })
)
