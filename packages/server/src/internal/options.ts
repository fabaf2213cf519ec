import type { Server as HttpServer } from "node:http"
import { type Duration, Effect, Layer, Predicate, type Redacted, Schema } from "effect"
import type { EventStore, HarnessOptions, VoiceProvider } from "effect-duplex"
import type { Channel } from "effect-duplex/bridge"
import type { Fleet } from "effect-duplex/cluster"
import type { ConsoleRoutes } from "effect-duplex/console"
import type { Cost } from "effect-duplex/history"
import type { SqlClient } from "effect/sql"
import { oneLine } from "#common/text"
import { ServerError } from "../ServerError.ts"

/** A server of `node:http` or `node:https`, such as Express's `app.listen()` and Hono's `serve()` give. */
export type AppServer = Pick<HttpServer, "address"> & NodeJS.EventEmitter

export interface Options {
  /** The model and the store, unless they are provided to the layer. Node's sockets, files and `fetch` are there for them. */
  readonly provider?: Layer.Layer<VoiceProvider, unknown, unknown> | undefined
  readonly store?: Layer.Layer<EventStore, unknown, unknown> | undefined
  /** Joins the fleet of that PostgreSQL, which is then the store. The other nodes reach this one at `address`, a `HOST:PORT`. */
  readonly fleet?:
    | { readonly database: Layer.Layer<SqlClient.SqlClient, unknown, unknown>; readonly address?: string | undefined }
    | undefined
  /** Default: `Browser.channel()`. */
  readonly channels?: ReadonlyArray<Channel.Channel<unknown>> | undefined
  /** Without an `authorize`, the console needs `token`. With `false` there is none. */
  readonly console?:
    | Partial<Pick<ConsoleRoutes.Options<unknown>, "authorize" | "signInUrl" | "onAccess">>
    | false
    | undefined

  /** Default 3000, and with 0 any that is free. */
  readonly port?: number | undefined
  /** Default `127.0.0.1`. */
  readonly host?: string | undefined
  /** A server of your own to answer on, in place of a port. Requests for other paths go to your app as before. */
  readonly app?: AppServer | undefined
  /** What all its paths start with. Default `/`, and in an app `/duplex`. */
  readonly path?: `/${string}` | undefined

  /** Opens everything. Default: `DUPLEX_TOKEN`. With none, only this machine gets in, but for what has an `authorize`. */
  readonly token?: string | Redacted.Redacted | undefined
  /** Can only make calls. Default: `DUPLEX_CALL_TOKEN`. */
  readonly callToken?: string | Redacted.Redacted | undefined

  readonly harness?: HarnessOptions | undefined
  /** Without it, recordings are kept. */
  readonly retention?: Fleet.Options["retention"]
  /** How long calls get to end when it stops. The rest are suspended. Default 25 seconds. */
  readonly drainTimeout?: Duration.Input | undefined
  /** For the console and the after-call hook. Default `publishedPrices`. */
  readonly prices?: Cost.Prices | undefined
}

const { Array: List, Int, Literal, String, Struct, Union, Unknown, declare, optional } = Schema

const ALayer = declare(Layer.isLayer, { expected: "a Layer" })
const having = (member: string, expected: string) =>
  declare((value): value is object => Predicate.isObject(value) && member in value, { expected })

/** The parts check the rest, as they are built. */
const Shape = Struct({
  provider: optional(ALayer),
  store: optional(ALayer),
  fleet: optional(Struct({ database: ALayer, address: optional(String) })),
  channels: optional(List(having("open", "a channel, such as Browser.channel() gives"))),
  console: optional(
    Union([
      Struct({
        authorize: optional(declare(Predicate.isFunction, { expected: "a function" })),
        onAccess: optional(declare(Predicate.isFunction, { expected: "a function" })),
        signInUrl: optional(String)
      }),
      Literal(false)
    ])
  ),
  port: optional(Int.check(Schema.isBetween({ minimum: 0, maximum: 65_535 }))),
  host: optional(String),
  app: optional(having("address", "a server of node:http, such as app.listen() gives")),
  path: optional(String),
  token: optional(Unknown),
  callToken: optional(Unknown),
  harness: optional(Unknown),
  retention: optional(Unknown),
  drainTimeout: optional(Unknown),
  prices: optional(Unknown)
} satisfies Record<keyof Options, unknown>)

export const checkOptions = (options: Options): Effect.Effect<unknown, ServerError> =>
  Effect.mapError(Schema.decodeUnknownEffect(Shape)(options, { onExcessProperty: "error" }), ({ message }) =>
    invalidConfig(`The server's options are not valid: ${oneLine(message)}`)
  )

export const invalidConfig = (message: string) => new ServerError({ reason: { _tag: "InvalidConfig" }, message })
