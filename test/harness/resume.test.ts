import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Policy, Session, Task, Tool } from "effect-duplex"
import { tone } from "effect-duplex/testkit"
import { bridged, connect } from "../support/bridge.ts"
import { logged, pass, reasonOf, settle, types } from "../support/harness.ts"
import { fleet } from "../support/nodes.ts"
import { reportOf } from "../support/recordings.ts"

const toolbox = () => {
  const runs = []
  const work = (name) =>
    Effect.andThen(
      Effect.sync(() => runs.push(name)),
      Effect.as(Effect.sleep(5000), `${name} done`)
    )
  const tool = (name, repeatable, handler) =>
    Tool.make(name, { description: name, repeatable, handler: () => handler(work(name)) })
  const now = (effect) => effect
  const tools = [
    tool("charge", false, now),
    tool("look", true, now),
    tool("ship", false, Task.start),
    tool("track", true, Task.start),
    tool("refund", false, now)
  ]
  const policy = ({ name }) => Effect.succeed(name === "refund" ? Policy.ask() : Policy.allow)
  const callAll = (model) =>
    Effect.andThen(
      model.emit(...tools.map(({ name }) => ({ type: "tool.requested", call: { callId: name, name, arguments: {} } }))),
      pass(1000)
    )
  return { runs, callAll, agent: { tools, policy } }
}

describe.each(["suspended", "taken from a writer that still runs"])("a session that is %s", (how) => {
  it.effect("runs again only what is repeatable or never started, and tells the model of everything once", () =>
    Effect.gen(function* () {
      const { boot, read } = yield* fleet
      const { agent, callAll, runs } = toolbox()
      const [old, next] = [yield* boot(), yield* boot()]
      const first = yield* old.run(Session.start({ ...agent, id: "a", instructions: "Recorded", voice: "v" }))
      yield* Effect.andThen(first.sendAudio(tone(100)), callAll(yield* old.model))
      if (how === "suspended") expect(yield* old.harness.drain(0)).toEqual(["a"])

      const session = yield* next.run(Session.resume("a", agent))
      const model = yield* next.model
      yield* Effect.all([
        settle,
        session.sendAudio(tone(100)),
        callAll(model),
        session.decide("refund", Policy.allow),
        pass(0),
        pass(5000)
      ])
      yield* session.close()
      expect((yield* first.awaitEnd).reason).toBe(how === "suspended" ? "session_suspended" : "taken_over")

      const events = yield* read
      const { calls, tasks } = reportOf(events)
      expect(runs.toSorted((a, b) => a.localeCompare(b))).toEqual([
        "charge",
        "look",
        "look",
        "refund",
        "ship",
        "track",
        "track"
      ])
      expect(calls.map((call) => call.code ?? call.result ?? call.taskId)).toEqual([
        "outcome_unknown",
        "look done",
        "task-1",
        "task-2",
        "refund done"
      ])
      expect(tasks.map((task) => task.code ?? task.result)).toEqual(["outcome_unknown", "track done"])
      const told = model.commands
        .filter((command) => command.kind === "say")
        .map((command) => /charge|look|ship|track|refund/.exec(command.text)[0])
      expect(told.toSorted((a, b) => a.localeCompare(b))).toEqual(["charge", "look", "refund", "ship", "track"])
      expect(model.options).toMatchObject({
        connection: 2,
        voice: "v",
        instructions: expect.stringMatching(/^Recorded/)
      })

      const of = (type) => events.filter((event) => event.type === type)
      expect(of("audio.input").map(({ chunk }) => [chunk.sequence, chunk.startSample])).toEqual([
        [0, 0],
        [1, 2400]
      ])
      expect(of("session.resumed")).toMatchObject([{ epoch: 2, sessionTimeMs: 1000 }])
      expect(new Set(of("context.appended").map((event) => event.contextId)).size).toBe(of("context.appended").length)
      expect(yield* reasonOf(next.run(Session.resume("a")))).toBe("Ended")
    })
  )
})

it.effect("draining refuses new sessions, lets one finish, and suspends the other at its deadline", () =>
  Effect.gen(function* () {
    const { harness, run } = yield* (yield* fleet).boot()
    const [short, long] = [yield* run(Session.start()), yield* run(Session.start())]
    const draining = yield* Effect.forkChild(harness.drain("10 seconds"))
    yield* pass(5000)
    expect([yield* harness.isDraining, yield* reasonOf(run(Session.start()))]).toEqual([true, "Draining"])
    yield* Effect.andThen(short.close(), pass(5000))
    expect(yield* Fiber.join(draining)).toEqual([long.id])
    expect(types(yield* logged(long, "session"))).toEqual(["session.started", "session.suspended"])
  })
)

it.effect("a session that nobody resumes is ended after the grace period, and a quiet live one is not", () =>
  Effect.gen(function* () {
    const { boot, read } = yield* fleet
    const { agent, callAll } = toolbox()
    const [old, next] = [yield* boot({ sweepEvery: Infinity }), yield* boot()]
    const quiet = yield* next.run(Session.start())
    yield* old.run(Session.start({ ...agent, id: "a" }))
    yield* Effect.all([callAll(yield* old.model), old.harness.drain(0), pass("9 minutes")])
    expect(reportOf(yield* read).end).toBeUndefined()
    yield* pass("3 minutes")
    const { calls, end, tasks } = reportOf(yield* read)
    expect([end.reason, [...calls, ...tasks].every((work) => work.settledAtMs !== undefined)]).toEqual([
      "abandoned",
      true
    ])
    expect((yield* quiet.close()).reason).toBe("closed")
  })
)

describe("a resumable client", () => {
  const begin = Effect.fnUntraced(function* (options) {
    const made = yield* bridged(options)
    const client = yield* made.open({ type: "start", resumable: true })
    const { resumeToken, sessionId } = yield* client.until("started")
    const comeBack = Effect.fnUntraced(function* (answer, changes, server = made.server) {
      const again = yield* connect(server)
      yield* Effect.andThen(
        again.send({
          type: "resume",
          sessionId,
          resumeToken,
          afterSequence: client.events().at(-1).sequence,
          ...changes
        }),
        again.until(answer)
      )
      return again
    })
    return { ...made, client, comeBack, resumeToken, session: made.sessions[0], model: yield* made.fake.latest }
  })

  it.effect(
    "gets what it missed with its token, which the log never holds, and replaces a connection that lingers",
    () =>
      Effect.gen(function* () {
        const { client, comeBack, model, resumeToken, session } = yield* begin()
        yield* Effect.all([
          client.drop,
          model.emit({ type: "transcript", role: "assistant", text: "Missed" }),
          model.speak("a", 100),
          pass(59_000)
        ])
        expect((yield* comeBack("closed", { resumeToken: "guess" })).frames.at(-1).reason).toBe("resume_refused")
        const again = yield* comeBack("started")
        expect([again.events().map((event) => event.text), again.of("audio").length]).toEqual([["Missed"], 1])
        const third = yield* comeBack("started")
        yield* pass("3 minutes")
        expect([again.closedWith[1], third.closedWith]).toEqual(["replaced", undefined])
        expect(JSON.stringify(yield* session.history())).not.toContain(resumeToken)
      })
  )

  it.effect("that stays away past the grace period has lost its call", () =>
    Effect.gen(function* () {
      const { client, comeBack, session } = yield* begin({ resume: (id) => Session.resume(id) })
      yield* Effect.andThen(client.drop, pass(60_000))
      expect((yield* session.awaitEnd).reason).toBe("socket_closed")
      expect((yield* comeBack("closed")).frames.at(-1).reason).toBe("resume_refused")
    })
  )
})
