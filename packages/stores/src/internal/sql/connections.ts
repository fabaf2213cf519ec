/**
 * A client over PostgreSQL's pool that gives each statement a deadline, and takes useless connections out of the pool.
 *
 * The driver closes a reserved connection that is given back with a statement or a transaction unfinished. That is the
 * only way to close one from outside, so every statement runs on a reserved connection.
 */
import { Clock, Context, Effect, Exit, Fiber, FiberHandle, type Pool, Predicate, Scope, Semaphore } from "effect"
import * as Reactivity from "effect/reactivity/Reactivity"
import * as SqlClient from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { ConnectionError, SqlError } from "effect/sql/SqlError"
import * as Statement from "effect/sql/Statement"
import { isPostgres } from "./dialect.ts"

/** How long each statement of a try may take. */
export const DeadlineMs = Context.Reference<number>("effect-duplex/stores/DeadlineMs", { defaultValue: () => Infinity })

/** For the pool to give a connection. It is above the driver's own timeout for connecting, whose error says more. */
const checkoutMs = 6000

/** For the server to confirm that it has cancelled a statement, which saves the connection. */
const cancelMs = 500

const pingMs = 1000

/** After the server refuses a connection as one too many, the store uses only this many for `limitedMs`. */
const limitedConnections = 2
const limitedMs = 60_000

/** The server ends a transaction whose client has gone silent, and with it the locks. */
const idleTransactionMs = 30_000

/** A statement had no answer by its deadline. Either it is slow, or its connection is silent. */
export class Overdue extends Error {
  /** Whether it was a `SELECT` outside a transaction. */
  readonly isRead: boolean

  constructor(deadlineMs: number, isRead: boolean) {
    super(`no answer within ${deadlineMs} ms`)
    this.isRead = isRead
  }
}

/** PostgreSQL's SQLSTATE, or the system's code for a socket's error. */
export const codeOf = ({ reason: { cause } }: SqlError): string =>
  Predicate.hasProperty(cause, "code") ? String(cause.code) : ""

const readOnlyCode = "25006"
const tooManyConnectionsCode = "53300"

const connectionError = (cause: Error) =>
  new SqlError({ reason: new ConnectionError({ cause, message: cause.message }) })

/** In two steps, so that an answer which came during a pause of this process is read before the time is up. */
const expiry = (ms: number) => Effect.as(Effect.andThen(Effect.sleep(ms * 0.9), Effect.sleep(ms * 0.1)), undefined)

const unsupported = (): never => {
  throw new Error("The SQL store's client does not compile this helper")
}

const dialect: Statement.CompilerOptions = {
  dialect: "pg",
  placeholder: (index) => `$${index}`,
  onIdentifier: Statement.defaultEscape('"'),
  onRecordUpdate: unsupported,
  onCustom: unsupported
}

/** A new one for each statement. A compiler's cache keeps a statement's audio alive until a full garbage collection. */
const compiler: Statement.Compiler = {
  dialect: "pg",
  compile: (statement) => Statement.makeCompiler(dialect).compile(statement, true),
  get withoutTransform() {
    return this
  }
}

/** A connection for the scope. `onSuspect` runs when it fails in a way that the pool's others are likely to share. */
const reserve = Effect.fnUntraced(function* (pool: SqlClient.SqlClient, onSuspect: Effect.Effect<unknown>) {
  const scope = yield* Scope.fork(yield* Effect.scope)
  const raw = yield* Effect.timeoutOrElse(Scope.provide(pool.reserve, scope), {
    duration: checkoutMs,
    orElse: () => Effect.fail(connectionError(new Error(`no connection within ${checkoutMs} ms`)))
  })
  const giveBack = Scope.close(scope, Exit.void)

  const inTime = Effect.fnUntraced(function* <A>(statement: Effect.Effect<A, SqlError>, isRead = false) {
    const deadlineMs = yield* DeadlineMs
    // Interrupting a statement waits for the server, so it runs in a fiber that can be left behind.
    const fiber = yield* Effect.forkDetach(statement, { startImmediately: true })
    const abandon = Effect.andThen(Effect.timeoutOption(Fiber.interrupt(fiber), cancelMs), giveBack)
    const exit = yield* Effect.onInterrupt(Effect.raceFirst(Fiber.await(fiber), expiry(deadlineMs)), () => abandon)
    if (exit !== undefined) return yield* exit
    yield* Effect.uninterruptible(Effect.andThen(onSuspect, abandon))
    return yield* connectionError(new Overdue(deadlineMs, isRead))
  })

  const close = Effect.andThen(Effect.ignore(inTime(raw.executeUnprepared("BEGIN", [], undefined))), giveBack)

  /** After a switchover, only a new connection finds the new primary. */
  const run = <A>(statement: Effect.Effect<A, SqlError>, isRead = false) =>
    Effect.tapError(inTime(statement, isRead), (error) =>
      codeOf(error) === readOnlyCode ? Effect.andThen(onSuspect, close) : Effect.void
    )

  return { raw, run, close }
})

type Reserved = Effect.Success<ReturnType<typeof reserve>>

/**
 * A pooler in transaction mode loses named statements. The driver recovers from that, but not inside a transaction, so
 * none are named there.
 */
const asConnection = ({ raw, run }: Reserved, inTransaction: boolean): Connection => {
  const execute: Connection["execute"] = (text, ...rest) =>
    inTransaction ? run(raw.executeUnprepared(text, ...rest)) : run(raw.execute(text, ...rest), /^\s*SELECT/.test(text))
  return {
    execute,
    executeRaw: (...args) => run(raw.executeRaw(...args)),
    executeStream: (...args) => raw.executeStream(...args),
    executeValues: (...args) => run(inTransaction ? raw.executeValuesUnprepared(...args) : raw.executeValues(...args)),
    executeValuesUnprepared: (...args) => run(raw.executeValuesUnprepared(...args)),
    executeUnprepared: (...args) => run(raw.executeUnprepared(...args))
  }
}

const idleCount = (pool: SqlClient.SqlClient) => {
  // The PostgreSQL driver is an optional peer, so its client is known by its shape.
  const { poolStats } = pool as { readonly poolStats?: Effect.Effect<Pool.Stats> }
  return poolStats === undefined ? Effect.succeed(0) : Effect.map(poolStats, ({ idle }) => idle)
}

/** Tries all the idle connections at once. Found one at a time, each silent one would cost a deadline. */
const dropUseless = Effect.fnUntraced(function* (pool: SqlClient.SqlClient) {
  const ping = Effect.gen(function* () {
    const { close, raw, run } = yield* reserve(pool, Effect.void)
    const [row] = yield* run(raw.executeValuesUnprepared("SHOW transaction_read_only", []))
    if (row?.[0] === "on") yield* close
  }).pipe(Effect.scoped, Effect.provideService(DeadlineMs, pingMs), Effect.ignore)
  yield* Effect.replicateEffect(ping, yield* idleCount(pool), { concurrency: "unbounded", discard: true })
})

const closeIdle = Effect.fnUntraced(function* (pool: SqlClient.SqlClient, kept: number) {
  const closeOne = Effect.flatMap(reserve(pool, Effect.void), ({ close }) => close)
  while ((yield* idleCount(pool)) > kept) yield* Effect.scoped(closeOne)
})

/**
 * When the server has no connection left, each process makes do with a few for a while. Otherwise the first to grow its
 * pool would keep them all, and the calls of the others would end.
 */
const makeConnectionLimit = Effect.fnUntraced(function* (pool: SqlClient.SqlClient) {
  const clock = yield* Clock.Clock
  const closing = yield* FiberHandle.make()
  const few = Semaphore.makeUnsafe(limitedConnections)
  let untilMs = 0
  const turn = Effect.acquireRelease(few.take(1), () => few.release(1), { interruptible: true })
  const isOn = () => clock.currentTimeMillisUnsafe() < untilMs
  const giveUpSpare = Effect.repeat(Effect.delay(Effect.ignore(closeIdle(pool, limitedConnections)), 500), {
    while: isOn
  })
  const onError = (error: SqlError) => {
    if (codeOf(error) !== tooManyConnectionsCode) return Effect.void
    untilMs = clock.currentTimeMillisUnsafe() + limitedMs
    return FiberHandle.run(closing, giveUpSpare, { onlyIfMissing: true })
  }
  return <A>(connect: Effect.Effect<A, SqlError, Scope.Scope>) =>
    Effect.suspend(() => (isOn() ? Effect.andThen(turn, connect) : connect)).pipe(Effect.tapError(onError))
})

/** The client to run the store's statements on. It has no transforms, and no part in the given client's transactions. */
export const guarded = Effect.fnUntraced(function* (pool: SqlClient.SqlClient) {
  if (!isPostgres(pool)) return pool.withoutTransforms()
  const pinging = yield* FiberHandle.make()
  const withinLimit = yield* makeConnectionLimit(pool)
  const reserved = withinLimit(reserve(pool, FiberHandle.run(pinging, dropUseless(pool), { onlyIfMissing: true })))
  const client = SqlClient.make({
    driver: pool.driver,
    compiler,
    spanAttributes: [],
    acquirer: Effect.map(reserved, (connection) => asConnection(connection, false)),
    transactionAcquirer: Effect.map(reserved, (connection) => asConnection(connection, true)),
    begin: (connection, statement = "BEGIN") =>
      Effect.forEach(
        [statement, `SET LOCAL idle_in_transaction_session_timeout = ${idleTransactionMs}`],
        (text) => connection.execute(text, [], undefined),
        { discard: true }
      )
  })
  return yield* Effect.provideServiceEffect(client, Reactivity.Reactivity, Reactivity.make)
})
