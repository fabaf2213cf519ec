import { Context, Effect, Scope } from "effect"
import { Harness, type Session } from "effect-duplex"
import { JournalError, ProviderError, SessionError } from "effect-duplex/protocol"
import { withPrivateSpans } from "#common/spans"
import { messageOf } from "#common/text"
import type { ClientSocket } from "../ClientSocket.ts"
import { makeCalls } from "./calls.ts"
import { serveConnection } from "./connection.ts"
import type { PhoneHooks } from "./connectionParts.ts"
import { beatsMs } from "./handover.ts"
import { type Hook, type HostOptions, type Outcome, resolveLimits } from "./host.ts"
import { makePlaces } from "./places.ts"
import { makeResumes } from "./resumes.ts"
import type { Connection, Wire } from "./wire.ts"

/** Serves clients for as long as the scope that it was made in. */
export interface Server<Client> {
  /** Runs one connection to its end, and closes the socket. */
  readonly serve: (socket: ClientSocket, client: Client) => Effect.Effect<Outcome>
  /** For a platform that can refuse a large frame before it has all of it. */
  readonly maxFrameBytes: number
  /** False while the harness drains or is full, or the bridge has all the connections that it takes. */
  readonly hasRoom: Effect.Effect<boolean>
  /** Whether `maxCallsPerAddress` lets an address connect, for a platform on which a socket is costly to make. */
  readonly admits: (address: string) => boolean
}

/** Runs of the host's `onError` at once. A client can cause errors faster than a slow hook takes them. */
const maxReports = 256

const logError = (error: unknown) =>
  Effect.annotateLogs(Effect.logWarning("A bridge connection met an error"), { cause: messageOf(error) })

const isLoggedByHarness = (error: unknown) =>
  error instanceof ProviderError ||
  error instanceof JournalError ||
  (error instanceof SessionError && error.reason._tag === "PluginFailed")

export const makeServer = Effect.fnUntraced(function* <Request, Client, R>(
  options: HostOptions<Request, Client, R, R, R> & {
    readonly resume?: ((sessionId: string, client: Client) => Effect.Effect<Session.Session, unknown, R>) | undefined
  },
  makeWire: (connection: Connection<Request>) => Effect.Effect<Wire, never, Scope.Scope>,
  phone?: PhoneHooks<Request>
): Effect.fn.Return<Server<Client>, SessionError, Harness | Scope.Scope | Exclude<R, Scope.Scope>> {
  const { onError = logError, onStarted, resume, start } = options
  const bounds = yield* resolveLimits(options.limits)
  const harness = yield* Harness
  const calls = yield* makeCalls(bounds, phone?.legOf)
  // With no `resume` and no carrier, no other node takes a call over.
  const resumes = yield* makeResumes(
    calls,
    bounds,
    (resume ?? phone) === undefined || harness.store.isExclusive ? 0 : bounds.handoverTimeout,
    beatsMs[phone ? "phone" : "client"]
  )
  // The hooks get the services that the bridge was made with, but the scope of their call.
  const services = Context.omit(Scope.Scope)(yield* Effect.context<Exclude<R, Scope.Scope>>()) as Context.Context<R>
  const hook = <A>(run: () => Effect.Effect<A, unknown, R>): Hook<A> =>
    Effect.provideContext(withPrivateSpans(Effect.suspend(run)), services)
  const runFork = Effect.runForkWith(services)
  const halfOfAll = Math.ceil(Math.min(harness.maxSessions, bounds.maxConnections) / 2)
  const maxCallsPerAddress = options.limits?.maxCallsPerAddress ?? Math.min(bounds.maxCallsPerAddress, halfOfAll)
  const places = makePlaces(maxCallsPerAddress)
  const warnOfFullAddress = yield* Effect.logWarning(
    "An address has all the calls that it may. If it is your proxy, have it set X-Forwarded-For, and trust it"
  ).pipe(Effect.annotateLogs({ maxCallsPerAddress }), Effect.cachedWithTTL("1 minute"))
  let connections = 0
  let reports = 0

  const report = (error: unknown) => {
    if (reports >= maxReports) return void runFork(logError(error))
    reports++
    runFork(Effect.scoped(hook(() => onError(error)))).addObserver(() => reports--)
  }
  const onStartFailed = (error: unknown) => void ((onError === logError && isLoggedByHarness(error)) || report(error))
  const shared = { bounds, calls, resumes, phone, onError: report, onStartFailed, onAddressFull: warnOfFullAddress }

  return {
    maxFrameBytes: bounds.maxFrameBytes,
    hasRoom: Effect.map(harness.hasRoom, (room) => room && connections < bounds.maxConnections),
    admits: places.admits,
    serve: Effect.fnUntraced(function* (socket, client) {
      const admission = yield* Effect.acquireRelease(
        Effect.sync(() => ({
          hasRoom: ++connections <= bounds.maxConnections,
          place: places.take(phone ? undefined : socket.address)
        })),
        ({ place }) => Effect.sync(() => (connections--, place.release()))
      )
      const host = {
        ...shared,
        isOverloaded: harness.isOverloaded,
        start: (request: Request) => hook(() => start(request, client)),
        resume: resume && ((sessionId: string) => hook(() => resume(sessionId, client))),
        onStarted: (session: Session.Session) => hook(() => onStarted?.(session, client) ?? Effect.void)
      }
      return yield* serveConnection(socket, makeWire, host, admission)
    }, Effect.scoped)
  }
})
