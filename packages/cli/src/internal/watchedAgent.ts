/**
 * `duplex serve --watch`. The files are looked at when a call comes, so no change can be missed.
 */
import { readdirSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
import { Context, Effect, type FileSystem, Scope, Semaphore } from "effect"
import type { Tool } from "effect-duplex"
import { messageOf } from "#common/text"
import { type Agent, answering, loadAgent } from "./agent.ts"
import { note } from "./terminal.ts"

const maxEntries = 5000

/** The size and the time of each file of code or text in a folder, and in those within it. */
const stampOf = (folder: string) => {
  const [folders, stamps] = [[folder], [] as Array<string>]
  let entries = 0
  for (const each of folders) {
    for (const entry of readdirSync(each, { withFileTypes: true })) {
      const path = join(each, entry.name)
      if (++entries > maxEntries) return stamps.join()
      if (entry.name.startsWith(".") || entry.name === "node_modules") continue
      if (entry.isDirectory()) folders.push(path)
      const stat = /\.(m?[jt]s|json|md|txt)$/.test(entry.name) ? statSync(path, { throwIfNoEntry: false }) : undefined
      if (stat !== undefined) stamps.push(`${path} ${stat.size} ${stat.mtimeMs}`)
    }
  }
  return stamps.join()
}

/** A new version's tools and hooks get its own layer's services, in front of the first version's. */
const reload = Effect.fnUntraced(function* (path: string, version: number) {
  const { agent, forCall, onSession, ownServices } = yield* loadAgent(path, version)
  const services = Context.omit(Scope.Scope)(yield* ownServices)
  const provide = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.provideContext(effect, services) as typeof effect
  const bind = (tool: Tool.Tool): Tool.Tool => ({
    ...tool,
    "~prepare": (args) =>
      Effect.map(provide(tool["~prepare"](args)), (ready) => ({ ...ready, work: provide(ready.work) }))
  })
  const { policy } = agent
  const answer = answering({ ...agent, policy: policy && ((call) => provide(policy(call))) }, forCall, onSession)
  return ((caller) =>
    Effect.map(provide(answer(caller)), ({ attach, options }) => ({
      options: { ...options, tools: options.tools?.map(bind) },
      attach: (session) => provide(attach(session))
    }))) satisfies Agent["answer"]
})

/** A version that does not load is reported, and calls go to the one before. Each version's layer lasts for the scope. */
export const watchAgent = Effect.fnUntraced(function* (path: string, first: Agent["answer"]) {
  const context = yield* Effect.context<FileSystem.FileSystem | Scope.Scope>()
  const look = Effect.orElseSucceed(
    Effect.try(() => stampOf(dirname(path))),
    () => ""
  )
  let [stamp, version, answer] = [yield* look, 0, first]
  const refresh = Effect.gen(function* () {
    if (stamp === (stamp = yield* look)) return
    answer = yield* reload(path, ++version)
    yield* note(`Loaded ${path} again.`)
  }).pipe(
    Effect.catch((error) => note(`${messageOf(error)}. Calls go to the version before.`)),
    Effect.provideContext(context),
    Effect.uninterruptible,
    Semaphore.makeUnsafe(1).withPermits(1)
  )
  return ((caller) => Effect.flatMap(refresh, () => answer(caller))) satisfies Agent["answer"]
})
