import { Context, Deferred, Effect, Fiber, Layer } from "effect"
import { Agent, Plugin, type Session } from "effect-duplex"
import { Phone } from "effect-duplex/phone"
import { Server } from "effect-duplex/server"
import { FetchHttpClient } from "effect/http"
import { agentOrDemo } from "../agent.ts"
import { carrierOf } from "../phone.ts"
import { providerLayer } from "../providers.ts"
import { disclaimer } from "../simulation.ts"
import { openStore, ownCallsOnly } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { CommandError, note, print, printJson, refuse } from "../terminal.ts"
import type { Given } from "../usage.ts"
import { showLive } from "../wording.ts"

const parameterOf = (pair: string) => {
  const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? []
  return name === undefined
    ? refuse(`--parameter takes NAME=VALUE, and is ${pair}`)
    : Effect.succeed([name, value] as const)
}

const notAnswered: Readonly<Record<string, string>> = {
  busy: "The line was busy",
  no_answer: "Nobody answered",
  failed: "The carrier could not put the call through"
}

export const dial = Effect.fnUntraced(function* (given: Given<"dial">) {
  const parameters = Object.fromEntries(yield* Effect.forEach(given.parameter, parameterOf))
  const loaded = yield* agentOrDemo(given.agent)
  const [store, carrier] = [yield* openStore(given.store), yield* carrierOf(given)]
  const provider = providerLayer({ ...given, cascadeModel: loaded.cascadeModel })

  // Others may ring this server meanwhile.
  const sessions = new Map<string, Deferred.Deferred<Session.Session>>()
  const sessionOf = (id: string) => {
    const started = sessions.get(id) ?? Deferred.makeUnsafe()
    sessions.set(id, started)
    return started
  }
  const notice = Plugin.make("dial", { attach: (session) => Deferred.succeed(sessionOf(session.id), session) })
  const afterCall = loaded.afterCall && { ...loaded.afterCall, sinceMs: Date.now(), closeTimeout: "2 minutes" as const }
  const agent = Agent.adjust({ ...loaded, afterCall, voice: loaded.voice ?? given.voice }, (chosen) => ({
    ...chosen,
    plugins: [...(chosen.plugins ?? []), notice]
  }))
  const serving = Server.layer(agent, {
    provider,
    store: Layer.succeedContext(store.services),
    channels: [carrier],
    console: false,
    host: given.host,
    port: given.port,
    harness: ownCallsOnly,
    drainTimeout: 0
  })
  const opened = carrier.open({ agent: { phone: loaded.phone, redact: loaded.redact }, onStartFailed() {} })
  const onlyDialling = Layer.effectContext(
    Effect.flatMap(opened, ({ services }) => Effect.fromNullishOr(services))
  ).pipe(Layer.provide([provider, store.harness, FetchHttpClient.layer]))
  const phone: Context.Context<Phone> = given.noServe
    ? yield* Layer.build(onlyDialling)
    : yield* Effect.catchReason(Layer.build(serving), "ServerError", "ListenFailed", (_, { message }) =>
        refuse(`${message}. If duplex serve is running there, add --no-serve`)
      )
  if (given.provider === "simulator" && !given.noServe) yield* note(disclaimer)

  yield* note(`Dialling ${given.number}.`)
  const { detectMachine, from, message, ringMs: timeout } = given
  // The number is the operator's own choice.
  const options = { anywhere: true, detectMachine, from, message, parameters, timeout }
  const result = yield* Context.get(phone, Phone).dial(given.number, options)
  yield* given.json ? printJson(result) : print([`${result.outcome}  ${result.sessionId}`])
  const why = notAnswered[result.outcome]
  if (why !== undefined) return yield* new CommandError({ message: why, exitCode: 2 })
  if (given.noServe) return

  const session = yield* Effect.timeoutOrElse(Deferred.await(sessionOf(result.sessionId)), {
    duration: "30 seconds",
    orElse: () => refuse(`The call was answered, and the carrier did not connect it to port ${given.port}`)
  })
  const showing = yield* Effect.forkChild(showLive(session))
  // No other node will take this call, so stopping the command hangs up.
  const end = yield* Effect.onInterrupt(session.awaitEnd, () => Effect.ignore(session.close()))
  yield* Fiber.join(showing)
  yield* note(`Ended: ${end.reason}. Log: ${store.placeOf(session.id)}`)
  if (end.error !== undefined) return yield* Effect.fail(end.error)
}, withTelemetry)
