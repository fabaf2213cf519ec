import { Cause, Context, Effect, Layer, Scope } from "effect"
import { AfterCall, Redaction } from "effect-duplex/stores"
import { messageOf } from "#common/text"
import { EventStore, Harness, VoiceProvider } from "#harness"
import { invalid } from "#protocol/checks"
import { type Agent, check } from "./definition.ts"

/** What `Agent.open` has built. A symbol goes along when an agent is spread, and is no key of it. */
export const opened = Symbol.for("effect-duplex/Agent/opened")

/** What `Agent.adjust` and `Agent.withoutHooks` have asked for. */
export const adjusted = Symbol.for("effect-duplex/Agent/adjusted")

export interface Opened extends Agent {
  readonly [adjusted]?: { readonly change: (chosen: Agent) => Agent; readonly buildsLayers: boolean }
  readonly [opened]?: Pick<Agent, "layer" | "afterCall"> & {
    readonly own: Context.Context<never>
    readonly around: Context.Context<never>
  }
}

/** Whoever runs an agent chooses its model and its store, so that a test does not reach the real ones. */
const withoutPlatform = Context.omit(Scope.Scope, Harness, VoiceProvider, EventStore)

const build = ({ layer, [opened]: built }: Opened) => {
  if (built !== undefined && built.layer === layer) return Effect.succeed(built.own)
  return Layer.build(layer ?? Layer.empty).pipe(
    Effect.map((services): Context.Context<never> => withoutPlatform(services)),
    Effect.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : invalid(`The agent's layer could not be built: ${messageOf(Cause.squash(cause))}`)
    )
  )
}

/**
 * The services for one of an agent's calls: those of its layer, which is built for the scope unless that has been done,
 * then those in context, and last those that were there when it was opened.
 */
export const servicesOf = (agent: Opened) =>
  Effect.zipWith(build(agent), Effect.context(), (own, now) =>
    Context.mergeAll(agent[opened]?.around ?? Context.empty(), now, own)
  )

/** Checks an agent, builds its layer and runs its after-call hook, for the scope. `sinceMs` keeps the hook from earlier calls. */
export const open = Effect.fnUntraced(function* (agent: Opened, sinceMs?: number) {
  yield* check(agent)
  const { afterCall, layer, redact } = agent
  const built = agent[opened]
  if (built !== undefined && built.layer === layer && built.afterCall === afterCall) return agent
  const [own, around] = [yield* build(agent), withoutPlatform(yield* Effect.context())]
  if (afterCall !== undefined && afterCall !== built?.afterCall) {
    const harness = yield* Harness
    const plain = Layer.succeed(EventStore, harness.store)
    const logs = redact ? Layer.provide(Redaction.layer(redact), plain) : plain
    const store = Context.get(yield* Layer.build(logs), EventStore)
    const hook = sinceMs === undefined ? afterCall : { ...afterCall, run: afterCall.run.bind(afterCall), sinceMs }
    yield* Effect.provideContext(Layer.build(AfterCall.layer(hook)), Context.add(own, Harness, { ...harness, store }))
  }
  return { ...agent, [opened]: { layer, afterCall, own, around } } as Opened
})
