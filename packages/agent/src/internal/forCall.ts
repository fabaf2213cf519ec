import { Cause, Context, Effect, type Scope } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import { runHook } from "#common/hook"
import { messageOf, oneLine } from "#common/text"
import { invalid } from "#protocol/checks"
import { type Agent, type Caller, check, isSettings, sharedKeys } from "./definition.ts"
import { adjusted, opened, type Opened, servicesOf } from "./services.ts"

const timeout = "10 seconds"

/** What `forCall` gives may be another agent, with a `forCall` of its own. */
const maxDepth = 8

const ask = Effect.fnUntraced(
  function* (agent: Opened, caller: Caller) {
    const given: Opened = (yield* runHook((context) => agent.forCall?.(caller, context))) ?? {}
    if (!isSettings(given)) {
      return yield* invalid("it must give an object of settings, or nothing")
    }
    const shared = sharedKeys.find(
      (key) => given[key] !== undefined && given[key] !== agent[key] && (key === "phone" || !(opened in given))
    )
    if (shared !== undefined) return yield* invalid(`${shared} is for all calls, and cannot be chosen for one`)
    const defined = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined))
    const chosen: Opened = {
      ...agent,
      // The agent's list names its own tools.
      ...(given.tools !== undefined && { activeTools: undefined }),
      ...defined,
      forCall: given.forCall === agent.forCall ? undefined : (given as Agent).forCall
    }
    yield* check(chosen)
    const isNew =
      (opened in given || (given.layer ?? agent.layer) !== agent.layer) && agent[adjusted]?.buildsLayers !== false
    const change = given[adjusted] === agent[adjusted] ? undefined : given[adjusted]?.change
    return { chosen, change, added: isNew ? yield* servicesOf(given) : Context.empty() }
  },
  Effect.timeoutOrElse({ duration: timeout, orElse: () => invalid(`it took over ${timeout}`) }),
  Effect.catchCause((cause) =>
    Cause.hasInterruptsOnly(cause)
      ? Effect.interrupt
      : invalid(`The agent's forCall failed: ${oneLine(messageOf(Cause.squash(cause)))}`)
  )
)

/** The agent with what its `forCall` chooses for this caller, and the services of the layers that it came by. */
export const choose = Effect.fnUntraced(function* (
  first: Opened,
  caller: Caller
): Effect.fn.Return<{ readonly agent: Agent; readonly services: Context.Context<never> }, SessionError, Scope.Scope> {
  let [agent, services] = [first, yield* servicesOf(first)]
  const changes = [first[adjusted]?.change]
  for (let depth = 0; agent.forCall !== undefined; depth++) {
    if (depth === maxDepth) return yield* invalid(`The agent's forCall led to ${maxDepth} more in a row`)
    const { added, change, chosen } = yield* Effect.provideContext(ask(agent, caller), services)
    ;[agent, services] = [chosen, Context.merge(services, added)]
    changes.push(change)
  }
  return { agent: changes.reduceRight<Agent>((chosen, change) => change?.(chosen) ?? chosen, agent), services }
})
