/**
 * An eval is a caller and expectations. Each run of one is an ordinary session, with a log in the harness's store.
 */
import { Effect, Option, Schema, Semaphore } from "effect"
import { Agent as Agents, type Harness, TextToSpeech, type Tool, type VoiceProvider } from "effect-duplex"
import type { Cost } from "effect-duplex/history"
import type { Line, Phone } from "effect-duplex/phone"
import { publishedPrices } from "effect-duplex/replay"
import { LanguageModel } from "effect/ai"
import { EvalError } from "./EvalError.ts"
import { type Definition, type Eval, needs, problemInEval, RunCount } from "./internal/definition.ts"
import { invalid, problemIn, refuse } from "./internal/errors.ts"
import { type Result, resultOf, type Run } from "./internal/results.ts"
import { runOnce } from "./internal/runOnce.ts"
import { makeSpending } from "./internal/spending.ts"
import { resultLines } from "./internal/wording.ts"

export type { Definition, Eval, Result, Run }
export { compare, type Comparison } from "./internal/results.ts"

export const make = (name: string, definition: Definition): Eval => ({ ...definition, name, "~eval": true })

/** An agent with these tools, whose hooks need `R`. */
export type Agent<Tools extends ReadonlyArray<Tool.Tool<unknown>>, R> = Agents.Agent<Tool.Services<Tools[number]> | R>

export interface Options<A> {
  /** Without one, an eval's recording or `recordedAgent` gives the instructions and the tools. */
  readonly agent?: (A & Agents.Any) | undefined
  /** For an eval that has neither. */
  readonly defaultAgent?: Agents.Agent | undefined
  /**
   * With `false`, tools answer from stand-ins or the recording, and of the agent's code only `forCall` and the plugins
   * that have no side effects run.
   */
  readonly liveTools?: boolean | undefined
  /** Replaces the agent's voice. */
  readonly voice?: string | undefined
  /** Replaces each eval's `runs`. */
  readonly runs?: number | undefined
  /** Calls at once. Default 4. */
  readonly concurrency?: number | undefined
  /** For all the runs, with their personas and judges. Past it, those under way stop and the rest do not start. */
  readonly maxCostUsd?: number | undefined
  /** Default `publishedPrices`. */
  readonly prices?: Cost.Prices | undefined
  /** Is told of each run as it ends. */
  readonly onRun?: ((run: Run, name: string) => Effect.Effect<unknown>) | undefined
}

type Services<A> = Harness | VoiceProvider | Exclude<Agents.Services<A>, Line | Phone>

const Numbers = Schema.Struct({
  runs: Schema.optional(RunCount),
  concurrency: Schema.Int.check(Schema.isGreaterThan(0)),
  maxCostUsd: Schema.optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)))
})

const checkAll = Effect.fnUntraced(function* (evals: ReadonlyArray<Eval>) {
  if (evals.length === 0) yield* refuse("There is no eval to run")
  const hasVoice = Option.isSome(yield* Effect.serviceOption(TextToSpeech))
  const hasModel = Option.isSome(yield* Effect.serviceOption(LanguageModel.LanguageModel))
  const names = new Set<string>()
  for (const each of evals) {
    yield* refuse(problemInEval(each))
    const name = JSON.stringify(each.name)
    if (names.has(name)) yield* refuse(`Two evals are called ${name}`)
    names.add(name)
    if (!hasVoice && needs(each, "voice")) yield* refuse(`The eval ${name} speaks, and needs a TextToSpeech service`)
    if (!hasModel && needs(each, "model")) {
      yield* refuse(`The eval ${name} needs a LanguageModel, for a persona or a judge`)
    }
  }
})

/** Runs the evals against the `VoiceProvider` in context. It fails only if an eval or an option is invalid. */
export const run = <const A extends Agents.Any = {}>(
  evals: Eval | ReadonlyArray<Eval>,
  options: Options<A> = {}
): Effect.Effect<ReadonlyArray<Result>, EvalError, Services<A>> =>
  Effect.gen(function* () {
    const { concurrency = 4, liveTools = true, maxCostUsd, onRun, prices = publishedPrices, runs } = options
    const all = [evals].flat()
    yield* Effect.andThen(refuse(problemIn("The options", Numbers, { runs, concurrency, maxCostUsd })), checkAll(all))
    // The signature demands the agent's services, so they are in context. A call that is made up has no after-call hook.
    const given =
      options.agent &&
      ((liveTools ? { ...options.agent, afterCall: undefined } : Agents.withoutHooks(options.agent)) as Agents.Agent)
    const agent = given && (yield* Effect.mapError(Agents.open(given), ({ message }) => invalid(message)))
    const { defaultAgent, voice } = options
    const setting = { agent, defaultAgent, voice, liveTools, prices, spending: makeSpending(prices, maxCostUsd) }
    const places = yield* Semaphore.make(concurrency)
    const runEval = Effect.fnUntraced(function* (each: Eval) {
      const load = yield* Effect.cached(each.caller["~caller"].load)
      const numbers = Array.from({ length: runs ?? each.runs ?? 1 }, (_, index) => index + 1)
      const one = Effect.fnUntraced(function* (number: number) {
        const ran = yield* places.withPermit(runOnce(each, load, setting, number))
        return yield* Effect.as(onRun?.(ran, each.name) ?? Effect.void, ran)
      })
      return resultOf(each.name, each.passRate ?? 1, yield* Effect.forEach(numbers, one, { concurrency }))
    })
    return yield* Effect.forEach(all, runEval, { concurrency })
  }).pipe(Effect.scoped)

/** `run` for a test: it fails unless every eval passes, with a message that shows where each went wrong. */
export const check = <const A extends Agents.Any = {}>(
  evals: Eval | ReadonlyArray<Eval>,
  options?: Options<A>
): Effect.Effect<ReadonlyArray<Result>, EvalError, Services<A>> =>
  Effect.tap(run(evals, options), (results) => {
    const bad = results.filter(({ status }) => status !== "passed")
    const _tag = bad.some(({ status }) => status === "error") ? "NotHeld" : "Failed"
    return bad.length === 0
      ? Effect.void
      : new EvalError({ reason: { _tag }, message: bad.flatMap(resultLines).join("\n") })
  })
