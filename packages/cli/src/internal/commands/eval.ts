import { Context, Effect, Layer, Option, Schema } from "effect"
import { TextToSpeech } from "effect-duplex"
import { Eval } from "effect-duplex/evals"
import { Cost } from "effect-duplex/history"
import { oneLine, reveal } from "#common/text"
import { isEval, needs, problemInEval } from "#evals/definition"
import { sourceOfEval, warning } from "#evals/fromRecording"
import { Tally } from "#evals/results"
import { comparisonLines, resultLines } from "#evals/wording"
import { dollars } from "#replay/sideBySide"
import { withOpenAiEnvironment } from "#speech/audioApi"
import { chatModel } from "../chatModel.ts"
import { demoAgent } from "../demo.ts"
import { cannot, readJson, writePrivate } from "../files.ts"
import { junitOf } from "../junit.ts"
import { loadModule } from "../modules.ts"
import { makeProgress } from "../progress.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices } from "../reports.ts"
import { loadRerunAgent } from "../rerunAgent.ts"
import { disclaimer } from "../simulation.ts"
import { openRecording, openStore } from "../store.ts"
import { CommandError, note, print, printJson, refuse } from "../terminal.ts"
import type { Given } from "../usage.ts"

const writeEval = Effect.fnUntraced(function* ({ from = "", out, store }: Given<"eval">) {
  if (out === undefined) return yield* refuse("--from needs --out, such as --out booking.eval.mjs")
  yield* writePrivate(out, yield* sourceOfEval((yield* openRecording(store, from)).events), "wx")
  return yield* note(`${out} ${warning}`)
})

/** Every export that is an eval, or a list of them. */
const loadEvals = Effect.fnUntraced(function* (file: string) {
  const exported = Object.values(yield* loadModule(file)).flat()
  const evals = [...new Set(exported.filter(isEval))]
  const problem = evals.length === 0 ? "it exports no eval from Eval.make" : evals.map(problemInEval).find(Boolean)
  return problem === undefined ? { file, evals } : yield* cannot("use", file, problem)
})

const decodeResults = Schema.decodeUnknownEffect(Schema.Struct({ evals: Schema.Array(Tally) }))

const readResults = Effect.fnUntraced(function* (path: string) {
  const foreign = ({ message }: Error) => cannot("use", path, `it is not from duplex eval --json: ${oneLine(message)}`)
  return (yield* Effect.mapError(decodeResults(yield* readJson(path)), foreign)).evals
})

/** The callers' voice and the text model of personas and judges, as far as the evals need them. */
const helpersFor = Effect.fnUntraced(function* (given: Given<"eval">, evals: ReadonlyArray<Eval.Eval>) {
  const speaks = evals.some((each) => needs(each, "voice")) && Option.isNone(yield* Effect.serviceOption(TextToSpeech))
  const voice = speaks ? (yield* Effect.promise(() => import("effect-duplex/local"))).Flite.layer() : Layer.empty
  const asks = evals.find((each) => needs(each, "model"))
  if (asks === undefined) return yield* Layer.build(voice)
  const asked = { url: given.textUrl, model: given.textModel, apiKey: undefined }
  const { apiKey, model = "default", url } = yield* withOpenAiEnvironment(asked, "EVAL")
  if (url === undefined) {
    return yield* refuse(
      `The eval ${JSON.stringify(asks.name)} has a persona or a judge: give --text-url and --text-model`
    )
  }
  return yield* Layer.build(Layer.merge(voice, chatModel("--text-url", reveal(url), model, apiKey)))
})

const runEvals = Effect.fnUntraced(function* (given: Given<"eval">, evals: ReadonlyArray<Eval.Eval>) {
  const { concurrency, liveTools, maxCostUsd, runs, voice } = given
  const { cascadeModel, open } = yield* loadRerunAgent(given)
  const prices = yield* loadPrices(given.prices)
  const store = yield* openStore(given.store)
  const { agent, services } = yield* open(Layer.merge(providerLayer({ ...given, cascadeModel }), store.harness))
  const helpers = yield* Effect.provideContext(helpersFor(given, evals), services)
  if (given.provider === "simulator") yield* note(disclaimer)
  if (agent !== undefined && !liveTools) {
    yield* note("Without --live-tools, the agent's handlers, policy and hooks do not run.")
  }
  const advance = yield* makeProgress(evals.reduce((sum, each) => sum + (runs ?? each.runs ?? 1), 0))
  const onRun = ({ status }: Eval.Run, name: string) => advance(`${name}: ${status}`)
  const options = { agent, defaultAgent: demoAgent, voice, onRun, concurrency, liveTools, maxCostUsd, prices, runs }
  return yield* Effect.provideContext(Eval.run(evals, options), Context.merge(services, helpers))
}, Effect.scoped)

export const evalCommand = Effect.fnUntraced(function* (given: Given<"eval">) {
  if (given.from !== undefined && given.files.length === 0) return yield* writeEval(given)
  if ((given.from ?? given.out) !== undefined) return yield* refuse("--from and --out go together, with no FILE")
  const [before, after] = yield* Effect.forEach(given.compare, readResults)
  if (before !== undefined && after !== undefined && given.files.length === 0) {
    const comparison = Eval.compare(before, after)
    return yield* given.json ? printJson({ comparison }) : print(comparisonLines(comparison))
  }
  if (given.files.length === 0 || after !== undefined) {
    return yield* refuse("Give a FILE of evals, or --from ID --out FILE, or --compare twice with no FILE")
  }

  const files = yield* Effect.forEach(new Set(given.files), loadEvals)
  // A path that cannot be written must not be found out after the runs have been paid for.
  if (given.junit !== undefined) yield* writePrivate(given.junit, "")
  const results = yield* runEvals(given, [...new Set(files.flatMap(({ evals }) => evals))])
  const count = (status: Eval.Result["status"]) => results.filter((result) => result.status === status).length
  const costUsd = Cost.total(results.flatMap(({ runs }) => runs.flatMap((run) => (run.sessionId ? [run.costUsd] : []))))
  const summary = { passed: count("passed"), failed: count("failed"), errors: count("error"), costUsd }
  const comparison = before && Eval.compare(before, results)
  yield* given.json
    ? printJson({ evals: results, summary, comparison })
    : print([
        ...results.flatMap(resultLines),
        "",
        `${summary.passed} passed, ${summary.failed} failed, ${summary.errors} could not be held. The agent's cost: ${dollars(costUsd)}`,
        ...(comparison === undefined ? [] : ["", ...comparisonLines(comparison)])
      ])
  if (given.junit !== undefined) {
    const suites = files.map(({ evals, file }) => ({
      file,
      results: results.filter(({ name }) => evals.some((each) => each.name === name))
    }))
    yield* writePrivate(given.junit, junitOf(suites))
  }
  if (summary.errors > 0) return yield* refuse(`${summary.errors} of ${results.length} evals could not be held`)
  if (summary.failed > 0) {
    return yield* new CommandError({ message: `${summary.failed} of ${results.length} evals failed`, exitCode: 2 })
  }
})
