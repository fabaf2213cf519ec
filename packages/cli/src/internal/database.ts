import { existsSync, writeFileSync } from "node:fs"
import { Config, Context, Effect, Layer, Redacted } from "effect"
import { SqlStore } from "effect-duplex/stores"
import { SqlClient } from "effect/sql"
import { messageOf, oneLine, systemMessage } from "#common/text"
import { looksLikeAddress } from "#stores/address"
import { persistently } from "#stores/sql/errors"
import { hasTable } from "#stores/sql/schema"
import { refuse } from "./terminal.ts"

const driver = <Module>(name: string, load: () => Promise<Module>) =>
  Effect.tryPromise({ try: load, catch: () => refuse(`This store needs a driver: npm install ${name}`) })

const sqlite = Effect.fnUntraced(function* (filename: string, mustExist: boolean) {
  if (filename === "" || looksLikeAddress(filename)) return yield* refuse("--store sqlite: needs the path of a file")
  if (process.getBuiltinModule("node:sqlite") === undefined) {
    return yield* refuse(`SQLite needs Node 22.19 or newer, and this is ${process.version}`)
  }
  const { SqliteClient } = yield* driver("@effect/sql-sqlite-node", () => import("@effect/sql-sqlite-node"))
  if (filename !== ":memory:" && !existsSync(filename)) {
    if (mustExist) return yield* refuse(`There is no store at ${filename}`)
    // SQLite would make it readable by all, and whoever opened it then could go on reading.
    yield* Effect.try({
      try: () => writeFileSync(filename, "", { flag: "a", mode: 0o600 }),
      catch: (cause) => refuse(`Cannot open the database: ${systemMessage({ cause })}`)
    })
  }
  return SqliteClient.layer({ filename })
})

/** An unescaped `/`, `?` or `#` ends the login early, and errors would then quote the password as a host or a database. */
const isSoundUrl = (text: string) => {
  const url = URL.parse(text)
  return url !== null && !/@|password=/i.test([url.host, url.pathname, url.hash, ...url.searchParams.keys()].join())
}

const postgres = Effect.fnUntraced(function* (url: string) {
  if (!isSoundUrl(url)) {
    return yield* refuse(
      "--store is not a valid postgres:// URL. In a password, write / as %2F, ? as %3F, # as %23 and @ as %40"
    )
  }
  return (yield* driver("@effect/sql-pg", () => import("@effect/sql-pg"))).PgClient.layer({
    url: Redacted.make(url),
    maxConnections: 20,
    // A pooler in transaction mode does not keep named statements.
    prepare: false,
    // A pool opens no other connection while one is hanging, so this adds to the length of an outage.
    connectTimeout: /[?&]connect_timeout=/.test(url) ? undefined : "3 seconds"
  })
})

const bucketKeys = Config.all({
  accessKeyId: Config.String("AWS_ACCESS_KEY_ID"),
  secretAccessKey: Config.Redacted("AWS_SECRET_ACCESS_KEY"),
  region: Config.withDefault(Config.String("AWS_REGION"), undefined)
})

/** From the environment, since every command on one database needs the same. */
const bucket = Effect.gen(function* () {
  const url = yield* Config.withDefault(Config.String("DUPLEX_BUCKET_URL"), undefined)
  return url === undefined ? Layer.empty : SqlStore.layerDense({ bucket: { url, ...(yield* bucketKeys) } })
})

export const isDatabase = (location: string) => /^(sqlite:|postgres(ql)?:\/\/)/.test(location)

/** The client for a `--store` that names a database. No message quotes the location, which may hold a password. */
export const openDatabase = Effect.fnUntraced(function* (location: string, mustExist: boolean) {
  const client: Layer.Layer<SqlClient.SqlClient, Error> = yield* location.startsWith("sqlite:")
    ? sqlite(location.slice("sqlite:".length), mustExist)
    : postgres(location)
  const services = yield* Effect.mapError(Layer.build(Layer.merge(client, Layer.unwrap(bucket))), (error) =>
    refuse(`Cannot open the database: ${oneLine(messageOf(error))}`)
  )
  const hasStore = persistently(hasTable(Context.get(services, SqlClient.SqlClient), "duplex_sessions"), 5)
  return mustExist && !(yield* hasStore) ? yield* refuse("There is no store in that database") : services
})
