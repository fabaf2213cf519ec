/**
 * `duplex serve --watch`. The files are looked at when a call comes, so no change can be missed.
 */
import { dirname } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { Context, Effect, type FileSystem, Layer, Predicate, Scope, Semaphore } from "effect"
import { EventStore, type Tool } from "effect-duplex"
import { Redaction } from "effect-duplex/stores"
import { messageOf } from "#common/text"
import { type Agent, agentOf, answering, loadAgent, type Loaded } from "./agent.ts"
import { maxEntries, stampOf } from "./folderStamp.ts"
import { note } from "./terminal.ts"

type Provide = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

/** A version's tools and hooks get its own layer's services, in front of the first version's. */
const versionOf = ({ afterCall, agent, forCall, onSession, phone }: Loaded, provide: Provide) => {
  const bind = (tool: Tool.Tool): Tool.Tool => ({
    ...tool,
    "~prepare": (args) =>
      Effect.map(provide(tool["~prepare"](args)), (ready) => ({ ...ready, work: provide(ready.work) }))
  })
  const { policy } = agent
  const choose = answering({ ...agent, policy: policy && ((call) => provide(policy(call))) }, forCall, onSession)
  const answer: Agent["answer"] = (caller) =>
    Effect.map(provide(choose(caller)), ({ attach, options }) => ({
      options: { ...options, tools: options.tools?.map(bind) },
      attach: (session) => provide(attach(session))
    }))
  return { afterCall, answer, phone, provide }
}

/** The keys that the server reads only as it starts. Of a function, only whether there is one counts. */
const fixedOf = ({ afterCall, phone }: Loaded): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries({ afterCall, phone }).flatMap(([group, options]) =>
      Object.entries(options ?? {}).map(([key, value]) => [`${group}.${key}`, Predicate.isFunction(value) || value])
    )
  )

const needingRestart = (first: Loaded, next: Loaded) => {
  const [before, after] = [fixedOf(first), fixedOf(next)]
  const keys = Object.keys({ ...before, ...after }).filter((key) => !isDeepStrictEqual(before[key], after[key]))
  // Two layers cannot be compared.
  return (first.cascadeModel ?? next.cascadeModel) === undefined ? keys : [...keys, "any change to cascadeModel"]
}

/** A store whose new writers and notes pass through the redaction of the moment. */
const redactingBy = (current: () => Redaction.Redact | undefined, plain: EventStore["Service"]): typeof plain => {
  const use = <A, E, R>(act: (store: typeof plain) => Effect.Effect<A, E, R>) =>
    Effect.suspend(() => {
      const redact = current()
      if (redact === undefined) return act(plain)
      const layer = Layer.provide(Redaction.layer(redact), Layer.succeed(EventStore, plain))
      return Effect.flatMap(Effect.provide(Effect.service(EventStore), layer), act)
    })
  const { notes } = plain
  return {
    ...plain,
    create: (...given) => use((store) => store.create(...given)),
    takeOver: (...given) => use((store) => store.takeOver(...given)),
    notes: notes && { ...notes, write: (...given) => use((store) => (store.notes ?? notes).write(...given)) }
  }
}

/** A version that does not load is reported, and calls go to the one before. Each version's layer lasts for the scope. */
export const watchAgent = Effect.fnUntraced(function* (path: string) {
  // A scope of its own is made first, so that the layers outlast the calls that use them.
  const scope = yield* Scope.fork(yield* Effect.scope)
  const context = Context.add(yield* Effect.context<FileSystem.FileSystem>(), Scope.Scope, scope)
  const look = Effect.orElseSucceed(
    Effect.try(() => stampOf(dirname(path))),
    () => ({ files: new Map<string, string>(), isWhole: false })
  )
  let stamp = yield* look
  if (!stamp.isWhole) {
    yield* note(
      `--watch reads up to ${maxEntries} entries of ${dirname(path)}, and cannot see them all. A change to the rest needs a restart.`
    )
  }
  const firstFiles = stamp.files
  const first = yield* loadAgent(path)
  let [count, redact, current] = [0, first.redact, versionOf(first, (effect) => effect)]

  const refresh = Effect.gen(function* () {
    if (isDeepStrictEqual(stamp, (stamp = yield* look))) return
    const next = yield* loadAgent(path, ++count)
    // What the file says to hide is hidden even if its layer then fails.
    redact = next.redact ?? redact
    const services = Context.omit(Scope.Scope)(yield* next.ownServices)
    current = versionOf(next, (effect) => Effect.provideContext(effect, services) as typeof effect)
    redact = next.redact
    // Node loads a CommonJS file only once.
    const cached = [...stamp.files].filter(
      ([file, now]) => /\.c[jt]s$/.test(file) && now !== (firstFiles.get(file) ?? now)
    )
    const left = [...needingRestart(first, next), ...cached.map(([file]) => file)]
    yield* note(`Loaded ${path} again.${left.length === 0 ? "" : ` Restart the server to apply: ${left.join(", ")}.`}`)
  }).pipe(
    Effect.catch((error) => note(`${messageOf(error)}. Calls go to the version before.`)),
    Effect.provideContext(context),
    Effect.uninterruptible,
    Semaphore.makeUnsafe(1).withPermits(1)
  )

  const { afterCall, phone } = first
  const onStarted = phone?.onStarted
  const agent = agentOf({
    ...first,
    redact: undefined,
    afterCall: afterCall && {
      ...afterCall,
      run(call) {
        const result = (current.afterCall?.name === afterCall.name ? current.afterCall : afterCall).run(call)
        return Effect.isEffect(result) ? current.provide(result) : result
      }
    },
    phone: {
      ...phone,
      onStarted: onStarted && ((...given) => current.provide((current.phone?.onStarted ?? onStarted)(...given)))
    }
  })
  return {
    agent: { ...agent, answer: (caller) => Effect.flatMap(refresh, () => current.answer(caller)) } satisfies Agent,
    /** The agent has no `redact` of its own, so its store must go through this. */
    redacting: (store: EventStore["Service"]) => redactingBy(() => redact, store)
  }
})
