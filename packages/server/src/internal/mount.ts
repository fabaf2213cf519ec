/**
 * Takes the requests for some paths from a `node:http` server, before any of its listeners sees them. So no body parser has
 * read a webhook, whose signature is over its exact bytes.
 */
import type { IncomingMessage } from "node:http"
import type { Duplex } from "node:stream"
import { Server as TlsServer } from "node:tls"
import { Effect } from "effect"
import { type AppServer, invalidConfig } from "./options.ts"

export interface Mount extends Record<"request" | "upgrade", (request: IncomingMessage, ...rest: never) => void> {
  readonly base: string
  readonly takes: (request: IncomingMessage) => boolean
}

const mounted = new WeakMap<AppServer, Set<Mount>>()

/**
 * Node tells of upgrades only if there is a listener, and otherwise treats them as plain requests. So one that is not ours,
 * and that the app does not listen for, goes back to the server as a plain request.
 */
function handBack(this: AppServer, request: IncomingMessage, socket: Duplex, head: Buffer) {
  if (this.listenerCount("upgrade") > 1) return
  const { httpVersion, method, rawHeaders, url } = request
  const fields = rawHeaders.map((name, at) =>
    at % 2 || /^upgrade$/i.test(name) ? "" : `${name}: ${rawHeaders[at + 1]}\r\n`
  )
  socket.unshift(
    Buffer.concat([Buffer.from(`${method} ${url} HTTP/${httpVersion}\r\n${fields.join("")}\r\n`, "latin1"), head])
  )
  this.emit(this instanceof TlsServer ? "secureConnection" : "connection", socket)
}

const intercept = (server: AppServer) => {
  const [mounts, emit] = [new Set<Mount>(), server.emit.bind(server)]
  server.emit = (event: string | symbol, ...given: Array<unknown>) => {
    if (event !== "request" && event !== "upgrade") return emit(event, ...given)
    const [request, ...rest] = given as [IncomingMessage]
    const taker = [...mounts].find(({ takes }) => takes(request))
    return taker === undefined ? emit(event, ...given) : (taker[event](request, ...(rest as never)), true)
  }
  mounted.set(server, mounts)
  return mounts
}

export const mount = Effect.fnUntraced(function* (server: AppServer, given: Mount) {
  const mounts = mounted.get(server) ?? intercept(server)
  if ([...mounts].some(({ base }) => base.startsWith(given.base) || given.base.startsWith(base))) {
    return yield* invalidConfig(`Another server of this app answers under ${given.base}: give each a path of its own`)
  }
  if (mounts.add(given).size === 1) server.on("upgrade", handBack)
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => mounts.delete(given) && mounts.size === 0 && server.off("upgrade", handBack))
  )
})
