import { Context, Deferred, Effect, Fiber, Layer } from "effect"
import type { Session } from "effect-duplex"
import { BridgeRoutes } from "effect-duplex/node"
import { Phone } from "effect-duplex/phone"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import * as HttpRouter from "effect/http/HttpRouter"
import { agentOrDemo, withProvider } from "../agent.ts"
import { listen } from "../listen.ts"
import { phoneLayer, phonePath } from "../phone.ts"
import { providerLayer } from "../providers.ts"
import { disclaimer } from "../simulation.ts"
import { openStore } from "../store.ts"
import { withTelemetry } from "../telemetry.ts"
import { CommandError, note, print, printJson } from "../terminal.ts"
import type { Given } from "../usage.ts"
import { showLive } from "../wording.ts"

const parametersOf = (pairs: ReadonlyArray<string>) =>
  Effect.map(
    Effect.forEach(pairs, (pair) => {
      const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? []
      return name === undefined
        ? Effect.fail(new CommandError({ message: `--parameter takes NAME=VALUE, and is ${pair}` }))
        : Effect.succeed([name, value] as const)
    }),
    Object.fromEntries
  )

const notAnswered: Readonly<Record<string, string>> = {
  busy: "The line was busy",
  no_answer: "Nobody answered",
  failed: "The carrier could not put the call through"
}

export const dial = Effect.fnUntraced(
  function* (given: Given<"dial">) {
    const parameters = yield* parametersOf(given.parameter)
    const loaded = yield* agentOrDemo(given.agent)
    const store = yield* openStore(given.store, loaded.redact)
    const hint = ". If duplex serve is running there, add --no-serve"
    const listening = given.noServe ? undefined : yield* listen(given, hint)
    const own = yield* Layer.build(
      Layer.merge(providerLayer({ ...given, cascadeModel: loaded.cascadeModel }), store.harness)
    )
    const core = withProvider(yield* loaded.services, own)
    const afterCall = loaded.afterCall({ sinceMs: Date.now(), closeTimeout: "2 minutes" })
    if (listening !== undefined) yield* Effect.provideContext(afterCall, core)

    // Others may ring this server meanwhile.
    const sessions = new Map<string, Deferred.Deferred<Session.Session>>()
    const sessionOf = (id: string) => {
      const started = sessions.get(id) ?? Deferred.makeUnsafe()
      sessions.set(id, started)
      return started
    }
    const answer: typeof loaded.answer = (caller) =>
      Effect.map(loaded.answer(caller), ({ attach, options }) => ({
        options,
        attach: (session) => Effect.andThen(attach(session), Deferred.succeed(sessionOf(session.id), session))
      }))
    const phone = yield* Effect.provideContext(Layer.build(phoneLayer(given, { ...loaded, answer }, store)), core)
    if (listening !== undefined) {
      const routes = HttpRouter.serve(BridgeRoutes.phone({ path: phonePath }), {
        disableLogger: true,
        disableListenLog: true
      })
      yield* Layer.build(routes).pipe(
        // A request's span would hold its URL, and with it the message.
        Effect.provideService(HttpMiddleware.TracerDisabledWhen, () => true),
        Effect.provideContext(Context.merge(phone, listening.server))
      )
      if (given.provider === "simulator") yield* note(disclaimer)
    }

    yield* note(`Dialling ${given.number}.`)
    const { detectMachine, from, message, ringMs: timeout } = given
    // The number is the operator's own choice.
    const options = { anywhere: true, detectMachine, from, message, parameters, timeout }
    const result = yield* Context.get(phone, Phone).dial(given.number, options)
    yield* given.json ? printJson(result) : print([`${result.outcome}  ${result.sessionId}`])
    const why = notAnswered[result.outcome]
    if (why !== undefined) return yield* new CommandError({ message: why, exitCode: 2 })
    if (listening === undefined) return

    const session = yield* Effect.timeoutOrElse(Deferred.await(sessionOf(result.sessionId)), {
      duration: "30 seconds",
      orElse: () =>
        new CommandError({ message: `The call was answered, and the carrier did not connect it to ${listening.url}` })
    })
    const showing = yield* Effect.forkChild(showLive(session))
    // No other node will take this call, so stopping the command hangs up.
    const end = yield* Effect.onInterrupt(session.awaitEnd, () => Effect.ignore(session.close()))
    yield* Fiber.join(showing)
    yield* note(`Ended: ${end.reason}. Log: ${store.placeOf(session.id)}`)
    if (end.error !== undefined) return yield* Effect.fail(end.error)
  },
  Effect.scoped,
  withTelemetry
)
