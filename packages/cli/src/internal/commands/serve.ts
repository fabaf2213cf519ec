import { availableParallelism } from "node:os"
import { Config, Context, Effect, Layer, type Redacted, Struct } from "effect"
import { Harness } from "effect-duplex"
import { Browser, Server } from "effect-duplex/server"
import { collectOnMainThread, optimiseSooner } from "#server/v8"
import { startWorkers } from "#server/workers/primary"
import { asWorkerIfForked, Worker } from "#server/workers/worker"
import { agentOrDemo } from "../agent.ts"
import { fleetDatabase } from "../fleet.ts"
import { carrierOf } from "../phone.ts"
import { providerLayer } from "../providers.ts"
import { loadPrices } from "../reports.ts"
import { disclaimer } from "../simulation.ts"
import { openStore } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { CommandError, note, print } from "../terminal.ts"
import type { Given } from "../usage.ts"
import { watchAgent } from "../watchedAgent.ts"

const problemWithWorkers = ({ cluster, store, webrtc }: Given<"serve">) =>
  (cluster && "--workers is not for --cluster, where each process is a node: start one for each core") ||
  (webrtc && "--workers is not for --webrtc: a WebRTC call that reconnects cannot reach the worker that has it") ||
  (store.startsWith("sqlite:") &&
    "--workers needs a folder or PostgreSQL: SQLite has one writer at a time, and the others' calls would stall")

const problemIn = (given: Given<"serve">, hasToken: boolean) =>
  [
    given.watch && (given.agent === undefined || given.cluster) && "--watch needs --agent, and is not for --cluster",
    given.publicUrl !== undefined &&
      !hasToken &&
      "Recordings are private: to serve beyond this machine, set DUPLEX_TOKEN",
    !given.webrtc &&
      (given.webrtcPorts ?? given.webrtcAddress) !== undefined &&
      "--webrtc-ports and --webrtc-address need --webrtc",
    given.publicUrl !== undefined &&
      given.carrier === undefined &&
      "--public-url needs --carrier. For Twilio, add --carrier twilio and point the number at /phone",
    !given.cluster && given.clusterAddress !== undefined && "--cluster-address needs --cluster",
    given.workers !== undefined && problemWithWorkers(given),
    given.retain === 0 && "--retain takes an age above 0. Without it, calls are kept"
  ].find(Boolean)

/** The server, in this process. */
const startServer = Effect.fnUntraced(function* (given: Given<"serve">, token: Redacted.Redacted | undefined) {
  const { carrier, idleMs: idleTimeout, retain, trustedProxy } = given
  // Of several workers, only the first sweeps and prunes.
  const doesUpkeep = ((yield* Worker)?.index ?? 0) === 0
  const loaded = yield* given.watch && given.agent !== undefined ? watchAgent(given.agent) : agentOrDemo(given.agent)
  const store = yield* openStore(given.store)

  const browser = Browser.channel({
    origins: given.origin,
    webRtc: given.webrtc && { portRange: given.webrtcPorts, publicAddress: given.webrtcAddress },
    allowInstructions: given.allowInstructions,
    trustedProxies: trustedProxy.length === 0 ? undefined : trustedProxy.filter((each) => each !== "none"),
    limits: { maxCallsPerAddress: given.maxCallsPerAddress, idleTimeout },
    providerName: given.provider
  })
  const limits = { idleTimeout, ...loaded.phone?.limits }
  const phone = carrier === undefined ? [] : [yield* carrierOf({ ...given, carrier }, { limits })]
  const fleet = given.cluster
    ? { database: yield* fleetDatabase(given.store, store), address: given.clusterAddress }
    : undefined
  const options = {
    fleet,
    store: fleet ? undefined : Layer.succeedContext(store.services),
    ...Struct.pick(given, ["host", "port", "callToken"]),
    token,
    provider: providerLayer({ ...given, cascadeModel: loaded.cascadeModel }),
    channels: [browser, ...phone],
    harness: { maxSessions: given.maxSessions, sweepEvery: doesUpkeep ? undefined : Infinity },
    retention: retain === undefined || !doesUpkeep ? undefined : { olderThan: retain },
    prices: yield* loadPrices(given.prices)
  }
  const services = yield* Layer.build(Server.layer({ ...loaded, voice: loaded.voice ?? given.voice }, options))

  const { node, url } = Context.get(services, Server.Server)
  if (node !== undefined) yield* note(`This is the node ${node}.`)
  return { url, drain: Context.get(services, Harness).drain, failed: Effect.never }
})

export const serve = Effect.fnUntraced(
  function* (given: Given<"serve">) {
    const token = given.token ?? (yield* Config.withDefault(Config.Redacted("DUPLEX_TOKEN"), undefined))
    const problem = problemIn(given, token !== undefined)
    if (problem) return yield* new CommandError({ message: problem })
    const isWorker = (yield* Worker) !== undefined
    if (isWorker || availableParallelism() === 1) yield* collectOnMainThread
    const { drain, failed, url } =
      given.workers === undefined || isWorker
        ? yield* startServer(given, token)
        : yield* startWorkers({ ...given, count: given.workers })
    yield* optimiseSooner

    // Either signal interrupts this, and the scopes close only afterwards. Ctrl-C does not wait for calls to end.
    let drainMs = given.drainMs
    process.prependOnceListener("SIGINT", () => (drainMs = 0))
    if (isWorker) return yield* Effect.onInterrupt(Effect.never, () => drain(drainMs))
    yield* print([url])
    if (token !== undefined) yield* note("Open it with ?token= and the token.")
    if (given.provider === "simulator") yield* note(disclaimer)
    return yield* Effect.onInterrupt(failed, () =>
      Effect.gen(function* () {
        yield* note("Draining.")
        const suspended = yield* drain(drainMs)
        if (suspended.length > 0) yield* note(`Suspended: ${suspended.join(", ")}`)
      })
    )
  },
  Effect.scoped,
  withTelemetry,
  asWorkerIfForked
)
