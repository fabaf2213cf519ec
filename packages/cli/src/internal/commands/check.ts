import { dirname } from "node:path"
import { Context, Effect, Layer } from "effect"
import { VoiceProvider } from "effect-duplex"
import { type ProviderCheck, providerConformance } from "effect-duplex/testkit"
import { messageOf } from "#common/text"
import { readWav } from "../files.ts"
import { makeProgress } from "../progress.ts"
import { providerLayer } from "../providers.ts"
import { shipped } from "../shipped.ts"
import { disclaimer } from "../simulation.ts"
import { note, print, printJson, refuse } from "../terminal.ts"
import { makeTrace } from "../traces.ts"
import type { Given } from "../usage.ts"

export const check = Effect.fnUntraced(function* (given: Given<"check">) {
  const speech = yield* readWav(given.input ?? shipped("packages", "cli", "assets", "caller-parking.wav"))
  const isSimulated = given.provider === "simulator" && given.url === undefined
  // A real model does what a check asks in words. A stand-in has to be given that as its scenario.
  const model = (scenario: ProviderCheck["scenario"]) => providerLayer({ ...given, scenario })
  // It stays open, so that all checks share a cascade's engines.
  const { capabilities } = Context.get(yield* Layer.build(model({ turns: [] })), VoiceProvider)
  const checks = providerConformance(capabilities, { speech }).filter(({ name }) => name.includes(given.only ?? ""))
  if (checks.length === 0) return yield* refuse(`No check's name holds "${given.only}"`)
  if (isSimulated) yield* note(disclaimer)

  const advance = yield* makeProgress(checks.length)
  const results = yield* Effect.forEach(
    checks,
    Effect.fnUntraced(function* ({ name, run, scenario }) {
      const frames = makeTrace()
      const error = yield* Effect.updateService(run, VoiceProvider, frames.of).pipe(
        Effect.provide(model(scenario)),
        Effect.match({ onSuccess: () => undefined, onFailure: messageOf })
      )
      const folder = given.trace ?? (error === undefined ? undefined : "duplex-traces")
      const wire = given.provider === "simulator" ? (given.wire ?? "openai-realtime") : undefined
      const trace = folder === undefined ? undefined : yield* frames.save(folder, name, wire)
      yield* advance(name)
      return { name, status: error === undefined ? "passed" : "failed", error, trace }
    }),
    { concurrency: given.concurrency }
  )
  yield* given.json
    ? printJson(results)
    : print(results.map(({ error, name, status }) => `${status}: ${name}${error === undefined ? "" : `. ${error}`}`))
  const traces = results.flatMap(({ trace }) => trace ?? [])
  if (traces[0] !== undefined) {
    yield* note(`Traces, with no keys or audio, are in ${dirname(traces[0])}: ${traces.length}`)
  }
  const failed = results.filter(({ status }) => status === "failed").length
  if (failed > 0) return yield* refuse(`${failed} of ${results.length} checks failed`)
})
