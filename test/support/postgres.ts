import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, readdirSync, writeFileSync } from "node:fs"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { promisify } from "node:util"
import { PgClient } from "@effect/sql-pg"
import { Effect, Redacted, Schedule } from "effect"
import { closedUrl } from "../node/loopback.ts"
import { tempDirectory } from "./files.ts"

const binaries = () =>
  process.env.POSTGRES_BIN ?? join("/usr/lib/postgresql", readdirSync("/usr/lib/postgresql").at(-1), "bin")

const isRoot = process.getuid() === 0

/** PostgreSQL refuses to run as root. */
const run = (program, ...args) =>
  Effect.promise(() => {
    const [command, ...rest] = [
      ...(isRoot ? ["runuser", "-u", "postgres", "--"] : []),
      join(binaries(), program),
      ...args
    ]
    return promisify(execFile)(command, rest, { cwd: "/" })
  })

const openDirectory = Effect.tap(tempDirectory, (directory) => Effect.sync(() => chmodSync(directory, 0o777)))
const freePort = Effect.map(closedUrl, (url) => new URL(url).port)
const login = (port) => ["-h", "127.0.0.1", "-p", port, "-U", "duplex"]

/** A server on loopback, for the scope, whose data `fill` makes. */
const server = Effect.fnUntraced(function* (fill) {
  const directory = yield* openDirectory
  const data = join(directory, "data")
  const port = yield* freePort
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200`
  const start = run("pg_ctl", "start", "--wait", "-D", data, "-l", join(directory, "log"), "-o", settings)
  const stop = (mode) => run("pg_ctl", "stop", "--wait", "-D", data, "-m", mode)
  yield* fill(data)
  yield* Effect.acquireRelease(start, () => Effect.ignoreCause(stop("immediate")))
  /** Runs each statement by itself, and gives what they print. */
  const psql = (url, ...statements) =>
    Effect.map(
      run("psql", at(url, port), "-XAtq", "-v", "ON_ERROR_STOP=1", ...statements.flatMap((text) => ["-c", text])),
      ({ stdout }) => stdout.trim()
    )
  return { start, stop, run, port, psql, promote: run("pg_ctl", "promote", "--wait", "-D", data) }
})

/** A server of its own on loopback, for the scope. `database` makes an empty database, and gives its URL. */
export const postgres = Effect.gen(function* () {
  const made = yield* server((data) =>
    run("initdb", "-D", data, "-U", "duplex", "-A", "trust", "-E", "UTF8", "--no-sync")
  )
  let count = 0
  const database = Effect.suspend(() => {
    const name = `test${++count}`
    return Effect.as(run("createdb", ...login(made.port), name), `postgres://duplex@127.0.0.1:${made.port}/${name}`)
  })
  return { ...made, database }
})

/** A standby that streams from the server at `port`. */
export const standbyOf = (port) =>
  server((data) => run("pg_basebackup", ...login(port), "-D", data, "-R", "--checkpoint=fast", "--no-sync"))

/** The same database at another port. */
export const at = (url, port) => url.replace(/:\d+\//, `:${port}/`)

/** PgBouncer in transaction mode, in front of the server at `port`, for the scope. It gives its own port. */
export const pgbouncer = Effect.fnUntraced(function* (port) {
  const [directory, own] = [yield* openDirectory, yield* freePort]
  const [settings, users] = [join(directory, "pgbouncer.ini"), join(directory, "users")]
  writeFileSync(users, '"duplex" ""\n"app" ""\n')
  const lines = [
    "[databases]",
    `* = host=127.0.0.1 port=${port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${own}`,
    "unix_socket_dir =",
    "auth_type = trust",
    `auth_file = ${users}`,
    "pool_mode = transaction",
    "default_pool_size = 4",
    // Each transaction gets another server connection, as it would under load.
    "server_round_robin = 1",
    "server_login_retry = 1"
  ]
  writeFileSync(settings, lines.join("\n"))
  yield* Effect.acquireRelease(
    Effect.sync(() =>
      spawn("/usr/sbin/pgbouncer", [...(isRoot ? ["-u", "postgres"] : []), settings], { stdio: "ignore" })
    ),
    (child) => Effect.sync(() => child.kill("SIGKILL"))
  )
  const isReady = Effect.sandbox(run("pg_isready", ...login(own), "-d", "postgres"))
  yield* Effect.orDie(Effect.retry(isReady, { times: 100, schedule: Schedule.spaced(50) }))
  return own
})

/**
 * The address that clients know a database by, for the scope. New connections go to the port `target`, or get no
 * answer while `isSilent`. `silence` makes the open ones swallow everything, and `cut` closes them.
 */
export const relay = Effect.fnUntraced(function* (target) {
  const pairs = new Set()
  const listener = createServer({ noDelay: true }, (client) => {
    const upstream = control.isSilent
      ? undefined
      : connect({ port: Number(control.target), host: "127.0.0.1", noDelay: true })
    const pair = { client, upstream }
    pairs.add(pair)
    client.on("error", () => {}).on("close", () => (pairs.delete(pair), upstream?.destroy()))
    if (upstream === undefined) return void client.resume()
    upstream.on("error", () => {}).on("close", () => pair.upstream && client.end())
    client.pipe(upstream).pipe(client)
  })
  const control = {
    target,
    isSilent: false,
    silence: Effect.sync(() => {
      for (const pair of pairs) {
        pair.upstream?.unpipe().resume()
        pair.client.unpipe().resume()
        pair.upstream = undefined
      }
    }),
    cut: Effect.sync(() => pairs.forEach(({ client }) => client.destroy())),
    /** How many silent connections their clients still keep. */
    silent: () => [...pairs].filter(({ upstream }) => upstream === undefined).length
  }
  yield* Effect.acquireRelease(
    Effect.promise(() => once(listener.listen(0, "127.0.0.1"), "listening")),
    () =>
      Effect.andThen(
        control.cut,
        Effect.sync(() => listener.close())
      )
  )
  return Object.assign(control, { port: String(listener.address().port) })
})

export const pgClient = (url, options) => PgClient.layer({ url: Redacted.make(url), ...options })
