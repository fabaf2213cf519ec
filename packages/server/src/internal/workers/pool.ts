/**
 * The primary's view of the workers that are ready, and its answers for the whole server.
 */
import type { Socket } from "node:net"
import { Effect } from "effect"
import type { Ask } from "./ipc.ts"
import { sumMetrics } from "./metrics.ts"
import { allCalls, oneCall, type PrimaryMethods, type WorkerMethods } from "./protocol.ts"

export interface Member {
  readonly ask: Ask<WorkerMethods>
  /** Its part of the server's counts. */
  readonly counts: Map<string, number>
  port: number
  /** `stalled`: it did not answer when it was last asked. */
  state: "open" | "full" | "stalled"
  /** Connections that it got since it was last asked, and that may be about to become calls. */
  newConnections: number
  /** Its latest. */
  metrics: string
}

const pollMs = 250

/** A worker that takes longer to answer is passed over, so one that hangs cannot hold up the rest. */
const patienceMs = 2000

/** Longer than a worker's own check of the store. */
const healthPatienceMs = 6000

/** For a worker to take a connection. */
const handOverMs = 60_000

/** Connections that may wait while no worker is ready. */
const maxWaiting = 1000

const ranks = { open: 0, full: 1, stalled: 2 }

export const makePool = (maxSessions: number) => {
  const members = new Set<Member>()
  const waiting: Array<Socket> = []
  /** The totals of workers that have exited, so that no counter goes back. */
  let pastMetrics = ""

  const countOf = (member: Pick<Member, "counts">, key: string) => member.counts.get(key) ?? 0
  const total = (key: string) => [...members].reduce((sum, member) => sum + countOf(member, key), 0)
  const ownerOf = (sessionId: string) => [...members].find((member) => countOf(member, oneCall(sessionId)) > 0)
  const loadOf = (member: Member) => countOf(member, allCalls) + member.newConnections
  const byLoad = () => [...members].sort((a, b) => ranks[a.state] - ranks[b.state] || loadOf(a) - loadOf(b))

  /** Gives a connection to the worker with the fewest calls, of those with room. */
  const dispatch = (socket: Socket): void => {
    const [member] = byLoad()
    if (member === undefined) return void (waiting.length < maxWaiting ? waiting.push(socket) : socket.destroy())
    member.newConnections++
    // The primary keeps the socket until the worker has it, so that another can have it if that one exits first.
    member.ask("serve", socket).pipe(
      Effect.timeoutOption(handOverMs),
      Effect.map(() => void socket.destroy()),
      Effect.catch(() =>
        Effect.delay(
          Effect.sync(() => dispatch(socket)),
          pollMs
        )
      ),
      Effect.runFork
    )
  }

  const orNothing = <A>(asking: Effect.Effect<A, unknown>, withinMs = patienceMs) =>
    Effect.orElseSucceed(Effect.timeout(asking, withinMs), () => undefined)

  const askAll = <A>(ask: (member: Member) => Effect.Effect<A, unknown>, withinMs?: number) =>
    Effect.suspend(() =>
      Effect.forEach(
        [...members].filter(({ state }) => state !== "stalled"),
        (member) => orNothing(ask(member), withinMs),
        { concurrency: "unbounded" }
      )
    ).pipe(Effect.map((answers) => answers.filter((answer) => answer !== undefined)))

  const methodsFor = (asker: Omit<Member, "ask">) =>
    ({
      health: () =>
        Effect.map(
          askAll(({ ask }) => ask("health"), healthPatienceMs),
          (all) => (all.includes("ok") ? "ok" : (all[0] ?? "overloaded"))
        ),
      hasRoom: () => Effect.sync(() => total(allCalls) < maxSessions && byLoad()[0]?.state === "open"),
      metrics: () =>
        Effect.map(
          askAll((member) => Effect.map(member.ask("metrics"), (text) => (member.metrics = text))),
          () => sumMetrics([...[...members].map(({ metrics }) => metrics), pastMetrics])
        ),
      sessions: () =>
        Effect.map(
          askAll(({ ask }) => ask("sessions")),
          (lists) => lists.flat()
        ),
      send: (sessionId, command) =>
        Effect.orElseSucceed(ownerOf(sessionId)?.ask("send", sessionId, command) ?? Effect.undefined, () => undefined),
      startFailed: (attempt, failure) => askAll(({ ask }) => ask("startFailed", attempt, failure)),
      claim: (key, max) =>
        Effect.sync(() => total(key) < max && Boolean(asker.counts.set(key, countOf(asker, key) + 1))),
      release: (key) =>
        Effect.sync(() => {
          if (countOf(asker, key) > 1) asker.counts.set(key, countOf(asker, key) - 1)
          else asker.counts.delete(key)
        }),
      route: (sessionId, hasRoom) =>
        Effect.sync(() => {
          if (!hasRoom) asker.state = "full"
          const owner = sessionId === undefined ? undefined : ownerOf(sessionId)
          const chosen = owner ?? (hasRoom ? asker : byLoad().find(({ state }) => state === "open"))
          return chosen === asker ? undefined : chosen?.port
        })
    }) satisfies Partial<PrimaryMethods>

  return {
    methodsFor,
    size: () => members.size,

    dispatch,

    /** Keeps a worker in the pool, and its state up to date, until this is interrupted. */
    keep: (member: Member) => {
      const poll = Effect.map(orNothing(member.ask("hasRoom")), (hasRoom) => {
        member.state = hasRoom === undefined ? "stalled" : hasRoom ? "open" : "full"
        member.newConnections = 0
      })
      return Effect.acquireUseRelease(
        Effect.sync(() => {
          members.add(member)
          waiting.splice(0).forEach(dispatch)
        }),
        () => Effect.forever(Effect.delay(poll, pollMs)),
        () =>
          Effect.sync(() => {
            members.delete(member)
            pastMetrics = sumMetrics([pastMetrics, member.metrics], { totalsOnly: true })
          })
      )
    }
  }
}

export type Pool = ReturnType<typeof makePool>
