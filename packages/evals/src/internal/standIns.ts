import { Effect, Schema, type Scope } from "effect"
import { Task, Tool } from "effect-duplex"

const { Array: List, Boolean, String, Struct, optional } = Schema

/** What a tool answers when its handler may not run. Calls take a tool's stand-ins in order, and the last repeats. */
export const StandIn = Struct({
  tool: String,
  result: optional(Schema.Json),
  /** Fails with this message instead. */
  error: optional(String),
  takesMs: optional(Schema.Finite.check(Schema.isBetween({ minimum: 0, maximum: 86_400_000 }))),
  /** Answers with a background task, which takes that time. */
  inBackground: optional(Boolean),
  handOff: optional(Struct({ agent: optional(String), instructions: optional(String), tools: optional(List(String)) }))
})

export type StandIn = typeof StandIn.Type

const answerWith = Effect.fnUntraced(function* ({ error, handOff, inBackground, result = null, takesMs = 0 }: StandIn) {
  if (handOff !== undefined) yield* Tool.handOff(handOff)
  const outcome =
    error === undefined ? Effect.succeed(result) : Effect.fail(new Tool.Failure({ code: "failed", message: error }))
  const work = Effect.delay(outcome, takesMs)
  return inBackground ? yield* Task.start(work) : yield* work
})

/**
 * The tools, with their checks of arguments and their need for approval, and without their handlers. A tool with no
 * stand-in answers as the one of its name among `recorded` does.
 */
export const withStandIns = (
  tools: ReadonlyArray<Tool.Tool>,
  standIns: ReadonlyArray<StandIn>,
  recorded: ReadonlyArray<Tool.Tool>
): ReadonlyArray<Tool.Tool> =>
  tools.map((tool) => {
    const own = standIns.filter((standIn) => standIn.tool === tool.name)
    const answer = (args: Schema.Json) => {
      const standIn = own.length > 1 ? own.shift() : own[0]
      if (standIn !== undefined) return answerWith(standIn)
      const earlier = recorded.find(({ name }) => name === tool.name)
      if (earlier !== undefined) return Effect.flatMap(earlier.prepare(args), ({ work }) => work)
      const message = `${tool.name} did not run: the eval has no stand-in for it, and live tools are off`
      return Effect.fail(new Tool.Failure({ code: "no_stand_in", message }))
    }
    const prepare: Tool.Tool["prepare"] = (args) =>
      Effect.map(tool.prepare(args), ({ needsApproval }) => ({
        needsApproval,
        work: Effect.suspend((): Effect.Effect<unknown, unknown, Tool.Call | Scope.Scope> => answer(args))
      }))
    return { ...tool, prepare }
  })
