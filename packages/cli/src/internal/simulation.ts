import { Effect, Layer } from "effect"
import { SimulatorServer } from "effect-duplex/node"
import { Scenario, Simulator, type SimulatorWire } from "effect-duplex/testkit"
import { oneLine } from "#common/text"
import { loadDemo } from "./demo.ts"
import { readAs } from "./files.ts"

export const disclaimer = "The simulator does not understand speech: it finds it by its loudness, and follows a script."

/** A step is tried as every kind of step, and several kinds may make the same complaint. */
const distinct = (message: string) => [...new Set(message.split(/\n(?=\S)/))].map(oneLine).join("; ")

/** Starts a simulator on a real socket, for the scope, and gives its URL. */
export const startSimulator = Effect.fnUntraced(function* (options: {
  /** A scenario, or the path of one. */
  readonly scenario: Scenario | string | undefined
  readonly port?: number
  readonly wire?: SimulatorWire
  readonly demoCaller?: boolean
}) {
  const demo = yield* loadDemo
  const builtIn = options.demoCaller === true ? demo.forDemoCaller : demo.forAnyCaller
  const scenario =
    typeof options.scenario === "string"
      ? yield* readAs(options.scenario, Scenario, distinct)
      : (options.scenario ?? builtIn)
  const simulator = yield* Layer.build(Simulator.layer({ wire: options.wire, scenario, clips: demo.clips }))
  return yield* Effect.provideContext(SimulatorServer.serve({ port: options.port }), simulator)
})
