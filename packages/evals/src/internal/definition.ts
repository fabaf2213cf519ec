import { type Duration, Predicate, Schema } from "effect"
import type { DialResult } from "effect-duplex/phone"
import { type ToolCall, ToolSpec } from "effect-duplex/protocol"
import type { Caller } from "../Caller.ts"
import type { Expectation } from "../Expect.ts"
import { problemIn, Time } from "./errors.ts"
import type { Impairments } from "./impairments.ts"
import type { Needs, Part } from "./parts.ts"
import type { StandIn } from "./standIns.ts"

export interface Definition {
  readonly caller: Caller
  readonly expect: ReadonlyArray<Expectation>
  /** How many times the call is held. Default 1, and at most 1,000. */
  readonly runs?: number | undefined
  /** The share of them that must pass. Default 1. */
  readonly passRate?: number | undefined
  /** A caller who wants more turns is stopped, and the run fails. Default 50. */
  readonly maxTurns?: number | undefined
  /** A call that takes longer is stopped, and the run is an error. Default 10 minutes. */
  readonly timeout?: Duration.Input | undefined
  /** Asks the model to speak first. On the phone it does so anyway. */
  readonly greeting?: boolean | undefined
  /** What the person who is asked about a tool call answers. Default true. */
  readonly approve?: boolean | ((call: ToolCall) => boolean) | undefined
  readonly impairments?: Impairments | undefined
  /** Holds the call on a fake phone line, which tools can collect keys on and transfer. `numbers` says who answers. */
  readonly phone?:
    | boolean
    | {
        readonly from?: string
        readonly to?: string
        readonly parameters?: Readonly<Record<string, string>>
        readonly numbers?: Readonly<Record<string, DialResult["outcome"]>>
      }
    | undefined
  /** What the tools answer when live tools are off. */
  readonly standIns?: ReadonlyArray<StandIn> | undefined
  /** The agent to use when none is given, as a recording had it. */
  readonly recordedAgent?:
    | {
        readonly instructions?: string | undefined
        readonly tools?: ReadonlyArray<ToolSpec> | undefined
        readonly activeTools?: ReadonlyArray<string> | undefined
      }
    | undefined
}

export interface Eval extends Definition {
  readonly name: string
  /** Not public. */
  readonly "~eval": true
}

export const isEval = (value: unknown): value is Eval => Predicate.hasProperty(value, "~eval")

const { Array: List, Boolean, Record, String, Struct, declare, optional } = Schema

const between = (minimum: number, maximum: number) => Schema.isBetween({ minimum, maximum })

export const RunCount = Schema.Int.check(between(1, 1000))
export const Share = Schema.Finite.check(between(0, 1))

const Shape = Struct({
  "~eval": Boolean,
  name: Schema.NonEmptyString.check(Schema.isMaxLength(200)),
  caller: declare(Predicate.hasProperty("~caller"), { expected: "a caller, such as Caller.turns([...])" }),
  expect: List(declare(Predicate.hasProperty("~expectation"), { expected: "an expectation from Expect" })),
  runs: optional(RunCount),
  passRate: optional(Share.check(Schema.isGreaterThan(0))),
  maxTurns: optional(Schema.Int.check(between(1, 10_000))),
  timeout: optional(Time),
  greeting: optional(Boolean),
  approve: optional(Schema.Union([Boolean, declare(Predicate.isFunction, { expected: "a function" })])),
  impairments: optional(
    Struct({
      g711: optional(Boolean),
      noiseDb: optional(Schema.Finite.check(between(-120, 0))),
      packetLoss: optional(Share)
    })
  ),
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
  standIns: optional(
    List(
      Struct({
        tool: String,
        result: optional(Schema.Json),
        error: optional(String),
        takesMs: optional(Schema.Finite.check(between(0, 86_400_000))),
        inBackground: optional(Boolean),
        handOff: optional(
          Struct({ agent: optional(String), instructions: optional(String), tools: optional(List(String)) })
        )
      })
    )
  ),
  recordedAgent: optional(
    Struct({ instructions: optional(String), tools: optional(List(ToolSpec)), activeTools: optional(List(String)) })
  )
})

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

export const needs = (each: Eval, what: keyof Needs): boolean => partsOf(each).some((part) => part.needs[what])
