import { Predicate, Schema } from "effect"
import { type ToolCall, ToolSpec } from "effect-duplex/protocol"
import type { Caller } from "../Caller.ts"
import type { Expectation } from "../Expect.ts"
import { problemIn, Time } from "./errors.ts"
import { Impairments } from "./impairments.ts"
import type { Part } from "./parts.ts"
import { StandIn } from "./standIns.ts"

const { Array: List, Boolean, Record, String, Struct, declare, optional } = Schema

const between = (minimum: number, maximum: number) => Schema.isBetween({ minimum, maximum })

/** A value that one of our constructors made, and marked with `key`. */
const marked = <A>(key: keyof A, expected: string) =>
  declare((value): value is A => Predicate.hasProperty(value, key), { expected })

const Approver = declare((value): value is (call: ToolCall) => boolean => Predicate.isFunction(value), {
  expected: "a function"
})

export const RunCount = Schema.Int.check(between(1, 1000))

const fields = {
  caller: marked<Caller>("~caller", "a caller, such as Caller.turns([...])"),
  expect: List(marked<Expectation>("~expectation", "an expectation from Expect")),
  /** How many times the call is held. Default 1, and at most 1,000. */
  runs: optional(RunCount),
  /** The share of them that must pass. Default 1. */
  passRate: optional(Schema.Finite.check(between(0, 1), Schema.isGreaterThan(0))),
  /** A caller who wants more turns is stopped, and the run fails. Default 50. */
  maxTurns: optional(Schema.Int.check(between(1, 10_000))),
  /** A call that takes longer is stopped, and the run is an error. Default 10 minutes. */
  timeout: optional(Time),
  /** Asks the model to speak first. On the phone it does so anyway. */
  greeting: optional(Boolean),
  /** What the person who is asked about a tool call answers. Default true. */
  approve: optional(Schema.Union([Boolean, Approver])),
  impairments: optional(Impairments),
  /** Holds the call on a fake phone line, which tools can collect keys on and transfer. `numbers` says who answers. */
  phone: optional(
    Schema.Union([
      Boolean,
      Struct({
        from: optional(String),
        to: optional(String),
        parameters: optional(Record(String, String)),
        numbers: optional(Record(String, Schema.Literals(["answered", "busy", "no_answer", "machine", "failed"])))
      })
    ])
  ),
  /** What the tools answer when live tools are off. */
  standIns: optional(List(StandIn)),
  /** The agent to use when none is given, as a recording had it. */
  recordedAgent: optional(
    Struct({ instructions: optional(String), tools: optional(List(ToolSpec)), activeTools: optional(List(String)) })
  )
}

export interface Definition extends Schema.Struct.Type<typeof fields> {}

export interface Eval extends Definition {
  readonly name: string
  /** Not public. */
  readonly "~eval": true
}

export const isEval = (value: unknown): value is Eval => Predicate.hasProperty(value, "~eval")

const Shape = Struct({ "~eval": Boolean, name: Schema.NonEmptyString.check(Schema.isMaxLength(200)), ...fields })

const partsOf = ({ caller, expect }: Eval): ReadonlyArray<Part> => [
  caller["~caller"],
  ...expect.map((each) => each["~expectation"])
]

/** Why an eval cannot run, whatever the agent. */
export const problemInEval = (given: unknown): string | undefined => {
  if (!isEval(given)) return "An eval comes from Eval.make"
  const what = `The eval ${JSON.stringify(given.name)}`
  if (given.expect === undefined || given.expect?.length === 0) return `${what} has no expectation`
  const inShape = problemIn(what, Shape, given)
  const inPart = inShape === undefined ? partsOf(given).find((part) => part.problem !== undefined)?.problem : undefined
  return inShape ?? (inPart && `${what}: ${inPart}`)
}

export const needs = (each: Eval, what: keyof Part["needs"]): boolean => partsOf(each).some((part) => part.needs[what])
