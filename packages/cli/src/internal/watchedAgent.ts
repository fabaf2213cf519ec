/**
 * `duplex serve --watch`. The files are looked at when a call comes, so no change can be missed.
 */
import { dirname } from "node:path"
import { isDeepStrictEqual } from "node:util"
import { Cause, Context, Effect, type FileSystem, Layer, Predicate, Scope, Semaphore, Struct } from "effect"
import type { Agent } from "effect-duplex"
import { Line } from "effect-duplex/phone"
import { runHook } from "#common/hook"
import { messageOf } from "#common/text"
import { agentServices } from "#server/agentServices"
import { loadAgent } from "./agent.ts"
import { maxEntries, stampOf } from "./folderStamp.ts"
import { note } from "./terminal.ts"

/** The keys that the server reads only as it starts. Of a function, only whether there is one counts. */
const fixedOf = ({ afterCall, phone }: Agent.Agent): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries({ afterCall, phone }).flatMap(([group, options]) =>
      Object.entries(options ?? {}).map(([key, value]) => [`${group}.${key}`, Predicate.isFunction(value) || value])
    )
  )

const needingRestart = (first: Agent.Agent, next: Agent.Agent) => {
  const [before, after] = [fixedOf(first), fixedOf(next)]
  const keys = Object.keys({ ...before, ...after }).filter((key) => !isDeepStrictEqual(before[key], after[key]))
  // Two layers cannot be compared.
  return (first.cascadeModel ?? next.cascadeModel) === undefined ? keys : [...keys, "any change to cascadeModel"]
}

/** A version that does not load is reported, and calls go to the one before. Each version's layer lasts for the scope. */
export const watchAgent = Effect.fnUntraced(function* (path: string) {
  // A scope of its own is made first, so that the layers outlast the calls that use them.
  const scope = yield* Scope.fork(yield* Effect.scope)
  const files = yield* Effect.context<FileSystem.FileSystem>()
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
  let [count, redact] = [0, first.redact]
  /** The server builds the first version's layer. A later one's services come in front of those. */
  let [current, services] = [first, Context.empty()]

  const refresh = Effect.gen(function* () {
    if (isDeepStrictEqual(stamp, (stamp = yield* look))) return
    const next = yield* loadAgent(path, ++count)
    // What the file says to hide is hidden even if its layer then fails.
    redact = next.redact ?? redact
    const built = yield* Layer.buildWithScope(Layer.provideMerge(next.layer ?? Layer.empty, agentServices(next)), scope)
    ;[current, services] = [next, Context.omit(Scope.Scope, Line)(built)]
    redact = next.redact
    // Node loads a CommonJS file only once.
    const cached = [...stamp.files].filter(
      ([file, now]) => /\.c[jt]s$/.test(file) && now !== (firstFiles.get(file) ?? now)
    )
    const left = [...needingRestart(first, next), ...cached.map(([file]) => file)]
    yield* note(`Loaded ${path} again.${left.length === 0 ? "" : ` Restart the server to apply: ${left.join(", ")}.`}`)
  }).pipe(
    Effect.catchCause((cause) => note(`${messageOf(Cause.squash(cause))}. Calls go to the version before.`)),
    Effect.provideContext(files),
    Effect.uninterruptible,
    Semaphore.makeUnsafe(1).withPermits(1)
  )

  const { afterCall, cascadeModel, layer, phone } = first
  const [onStarted, withServices] = [
    phone?.onStarted,
    <A>(hook: Parameters<typeof runHook<A>>[0]) => Effect.provideContext(runHook(hook), services)
  ]
  return {
    cascadeModel,
    layer,
    redact: (event) => redact?.(event) ?? event,
    afterCall: afterCall && {
      ...afterCall,
      run: (call) =>
        withServices<unknown>((context) =>
          (current.afterCall?.name === afterCall.name ? current.afterCall : afterCall).run(call, context)
        )
    },
    phone: { ...phone, onStarted: onStarted && ((...given) => (current.phone?.onStarted ?? onStarted)(...given)) },
    forCall: () =>
      Effect.map(refresh, () => ({
        ...Struct.omit(current, ["afterCall", "cascadeModel", "phone"]),
        redact,
        layer: Layer.succeedContext(services)
      }))
  } satisfies Agent.Agent as Agent.Agent
})
