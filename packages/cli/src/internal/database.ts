import { Config, Effect, Layer, Option, Redacted } from "effect"
import { SqlStore } from "effect-duplex/stores"
import type { SqlClient } from "effect/sql"
import { messageOf, oneLine } from "#common/text"
import { CommandError } from "./terminal.ts"

const driver = <Module>(name: string, load: () => Promise<Module>) =>
  Effect.tryPromise({
    try: load,
    catch: () => new CommandError({ message: `This store needs a driver: npm install ${name}` })
  })

const sqlite = Effect.fnUntraced(function* (filename: string) {
  if (filename === "") return yield* new CommandError({ message: "--store sqlite: needs the path of a file" })
  if (process.getBuiltinModule("node:sqlite") === undefined) {
    return yield* new CommandError({ message: `SQLite needs Node 22.19 or newer, and this is ${process.version}` })
  }
  return (yield* driver("@effect/sql-sqlite-node", () => import("@effect/sql-sqlite-node"))).SqliteClient.layer({
    filename
  })
})

const postgres = Effect.fnUntraced(function* (url: string) {
  return (yield* driver("@effect/sql-pg", () => import("@effect/sql-pg"))).PgClient.layer({
    url: Redacted.make(url),
    maxConnections: 20,
    // A pooler in transaction mode does not keep named statements.
    prepare: false,
    // A pool opens no other connection while one is hanging, so this adds to the length of an outage.
    connectTimeout: /[?&]connect_timeout=/.test(url) ? undefined : "3 seconds"
  })
})

const bucketAt = (url: string) =>
  Effect.map(
    Config.all({
      accessKeyId: Config.String("AWS_ACCESS_KEY_ID"),
      secretAccessKey: Config.Redacted("AWS_SECRET_ACCESS_KEY"),
      region: Config.withDefault(Config.String("AWS_REGION"), undefined)
    }),
    (keys) => ({ url, ...keys })
  )

/** From the environment, since every command on one database needs the same. */
const layout = Effect.gen(function* () {
  const url = Option.getOrUndefined(yield* Config.option(Config.String("DUPLEX_BUCKET_URL")))
  const name = yield* Config.withDefault(Config.Literals(["rows", "dense"], "DUPLEX_LAYOUT"), "rows")
  if (url === undefined) return name === "dense" ? SqlStore.layerDense() : Layer.empty
  return SqlStore.layerDense({ bucket: yield* bucketAt(url) })
})

/** The client for a `--store` that names a database. No message quotes the location, which may hold a password. */
export const databaseLayer = (location: string): Layer.Layer<SqlClient.SqlClient, CommandError> | undefined => {
  const client: Effect.Effect<Layer.Layer<SqlClient.SqlClient, Error>, CommandError> | undefined = location.startsWith(
    "sqlite:"
  )
    ? sqlite(location.slice("sqlite:".length))
    : /^postgres(ql)?:\/\//.test(location)
      ? postgres(location)
      : undefined
  const explain = (error: Error) =>
    error instanceof CommandError
      ? error
      : new CommandError({ message: `Cannot open the database: ${oneLine(messageOf(error))}` })
  return (
    client &&
    Layer.effectContext(Effect.mapError(Layer.build(Layer.merge(Layer.unwrap(client), Layer.unwrap(layout))), explain))
  )
}
