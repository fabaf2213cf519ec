/**
 * The built-in call: a restaurant's agent, what the simulator says for it, and a caller who talks over it.
 */
import { Effect, Record, Schema, Stream } from "effect"
import { type Session, Task, Tool } from "effect-duplex"
import { Resampler } from "effect-duplex/audio"
import type { Scenario } from "effect-duplex/testkit"
import type { Caller } from "#replay/caller"
import { readJson, readWav } from "./files.ts"
import { shipped } from "./shipped.ts"

const Party = Schema.Struct({ people: Schema.Int, time: Schema.String })

const findTable = Tool.make("find_table", {
  description: "Checks whether a table is free tonight",
  parameters: Party,
  repeatable: true,
  handler: ({ people }) => Effect.succeed(people <= 8 ? { free: true, table: "by the window" } : { free: false })
})

const bookTable = Tool.make("book_table", {
  description: "Books a table for tonight. It takes a while, and reports back",
  parameters: Party,
  handler: (party) =>
    Task.start(
      Effect.gen(function* () {
        yield* Effect.sleep("2 seconds")
        yield* Tool.progress({ stage: "asking the kitchen" })
        yield* Effect.sleep("7 seconds")
        return { booked: true, ...party }
      })
    )
})

export const demoAgent = {
  instructions:
    "You answer the phone at a restaurant. Check for a table, then book it. While the booking runs, describe the specials.",
  tools: [findTable, bookTable]
}

const lines = <const Name extends string>(...names: ReadonlyArray<Name>) =>
  Schema.Record(Schema.Literals(names), Schema.String)

const Lines = Schema.Struct({
  caller: lines("table", "parking"),
  agent: lines("checking", "booking", "specials", "parking", "booked", "simulator", "noted")
})

const asset = (name: string) => shipped("packages", "cli", "assets", name)

export const loadDemo = Effect.gen(function* () {
  const { agent, caller } = yield* Effect.orDie(
    Effect.flatMap(readJson(asset("lines.json")), Schema.decodeUnknownEffect(Lines))
  )
  const clips = new Map<string, Uint8Array>()
  for (const [name, text] of Record.toEntries(agent)) {
    clips.set(text, (yield* Resampler.convert(yield* readWav(asset(`agent-${name}.wav`)), 24_000)).data)
  }
  const find = { call: findTable.name, arguments: { people: 2, time: "19:00" } }
  const book = { ...find, call: bookTable.name }
  const booked = { on: "request", steps: [{ say: agent.booked }] } as const

  const forDemoCaller: Scenario = {
    turns: [
      { on: "caller", heard: caller.table, steps: [{ say: agent.checking }, find] },
      { on: "tool_result", steps: [{ say: agent.booking }, book] },
      { on: "tool_result", steps: [{ say: agent.specials }] },
      { on: "caller", heard: caller.parking, steps: [{ say: agent.parking }] },
      booked
    ]
  }

  /** It claims to have heard no words, and calls only the demo's own tools. */
  const forAnyCaller = (tools: ReadonlyArray<string>): Scenario => ({
    turns: demoAgent.tools.every((tool) => tools.includes(tool.name))
      ? [
          { steps: [find, { say: agent.simulator }] },
          { on: "tool_result", steps: [book] },
          { on: "tool_result", steps: [{ say: agent.booking }] },
          booked
        ]
      : []
  })

  return { clips, forDemoCaller, forAnyCaller }
})

/** Asks for a table, and then talks over what the agent says while the booking runs. */
export const demoCaller = Effect.fnUntraced(function* (voice: "caller" | "clear-caller") {
  const table = yield* readWav(asset(`${voice}-table.wav`))
  const parking = yield* readWav(asset(`${voice}-parking.wav`))
  const talk = Effect.fnUntraced(function* (session: Session.Session, caller: Caller) {
    yield* caller.queue(table.data)
    const taskStarted = Stream.runHead(Stream.filter(session.events(), (event) => event.type === "task.started"))
    yield* Effect.timeoutOption(taskStarted, "10 seconds")
    yield* Effect.sleep("5 seconds")
    yield* caller.queue(parking.data)
  })
  return { format: table, lengthMs: 0, talk }
})
