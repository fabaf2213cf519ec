import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Schema } from "effect"
import { Agent, Tool } from "effect-duplex"
import { z } from "zod"
import { logged, pass, rig } from "../support/harness.ts"

const tool = (more) => Tool.make("find", { description: "Finds", handler() {}, ...more })

it.each([
  [{ instruction: "Be brief." }, /no option called instruction\b/],
  [{ id: "a" }, /no option called id/],
  [{ maxDuration: "1 hour" }, /maxDuration/],
  [{ limits: { maxDurations: 1 } }, /maxDurations/],
  [{ phone: { allowed: [] } }, /allowed/],
  [{ phone: { allow: "+15550100" } }, /allow/],
  [{ instructions: 4 }, /instructions/],
  [{ audioRetention: "none" }, /audioRetention/],
  [{ forCall: {} }, /must be a function.*forCall|forCall.*must be a function/],
  [{ *onSession() {} }, /generator/],
  [{ layer: {} }, /Layer/],
  [{ afterCall() {} }, /name, run/],
  [{ tools: [{ name: "find" }] }, /tools/],
  [{ tools: [tool({}), tool({})] }, /Two tools are called find/],
  [{ tools: [tool({})], activeTools: ["fnd"] }, /fnd/],
  [{ tools: [tool({ parameter: z.object({}) })] }, /tool find.*no setting called parameter\b/],
  [{ tools: [tool({ handler: Effect.void })] }, /tool find.*handler must be a function/],
  [{ tools: [tool({ parameters: z.object({ at: z.date() }) })] }, /tool find.*cannot become JSON Schema.*Date/],
  [{ tools: [tool({ parameters: z.string() })] }, /tool find.*describe an object/],
  [{ tools: [tool({ parameters: Schema.String })] }, /tool find.*describe an object/],
  [{ tools: [tool({ parameters: { order: z.string() } })] }, /tool find.*one schema/],
  [Promise.resolve({}), /promise, so await/],
  [{ redact: async (event) => event }, /redact cannot be async/],
  [Effect.succeed({}), /must be an object/]
])("a mistake is refused by name as the agent is made: %#", (agent, message) =>
  expect(() => Agent.make(agent)).toThrow(message)
)

const answer = (agent, caller?) =>
  Effect.flatMap(rig(), ({ services }) => Effect.provideContext(Agent.answer(agent, caller), services))

it.effect("forCall gets the caller, and replaces only the keys that it gives", () =>
  Effect.gen(function* () {
    const agent = {
      instructions: "Usual",
      voice: "cedar",
      forCall: async ({ from }) => ({ instructions: from, voice: undefined })
    }
    const session = yield* answer(agent, { via: "phone", from: "+15550123", parameters: {} })
    expect(yield* logged(session, "session.started")).toMatchObject([{ instructions: "+15550123", voice: "cedar" }])
  })
)

it.effect.each([
  [() => "Be brief.", /forCall.*object of settings/],
  [() => new Error("Blocked"), /forCall.*object of settings/],
  [() => new Response("No"), /forCall.*object of settings/],
  [() => [], /forCall.*object of settings/],
  [() => ({ instruction: "Be brief." }), /forCall.*no option called instruction\b/],
  [() => ({ phone: { allow: ["*"] } }), /forCall.*phone is for all calls/],
  [() => Promise.reject(new Error("No such tenant")), /forCall.*No such tenant/]
])("a forCall that gives the wrong thing refuses its call: %#", ([forCall, message]) =>
  Effect.map(Effect.flip(answer({ forCall })), (error) => expect(error.message).toMatch(message))
)

it.effect("a forCall that takes over 10 seconds is aborted", () =>
  Effect.gen(function* () {
    const signals = []
    const forCall = (_, { signal }) => new Promise(() => signals.push(signal))
    const call = yield* Effect.forkChild(Effect.flip(answer({ forCall })))
    yield* pass("10 seconds")
    expect([(yield* Fiber.join(call)).message, signals[0].aborted]).toEqual([
      expect.stringContaining("10 seconds"),
      true
    ])
  })
)
