import type { Server as HttpServer } from "node:http"
import type { Duration, Layer, Redacted } from "effect"
import type { EventStore, HarnessOptions, VoiceProvider } from "effect-duplex"
import type { Channel } from "effect-duplex/bridge"
import type { Fleet } from "effect-duplex/cluster"
import type { ConsoleRoutes } from "effect-duplex/console"
import type { Cost } from "effect-duplex/history"
import type { SqlClient } from "effect/sql"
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
  readonly console?: Partial<Pick<ConsoleRoutes.Options<unknown>, "authorize" | "signInUrl">> | false | undefined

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

export const keys = Object.keys({
  provider: 0,
  store: 0,
  fleet: 0,
  channels: 0,
  console: 0,
  port: 0,
  host: 0,
  app: 0,
  path: 0,
  token: 0,
  callToken: 0,
  harness: 0,
  retention: 0,
  drainTimeout: 0,
  prices: 0
} satisfies Record<keyof Options, 0>)

export const invalidConfig = (message: string) => new ServerError({ reason: { _tag: "InvalidConfig" }, message })
