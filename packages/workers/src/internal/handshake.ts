import { Effect, Exit, Record, Redacted, Scope, Stream } from "effect"
import type { OpenSocket, SocketListener, SocketRequest } from "effect-duplex"
import type { SocketError } from "effect-duplex/protocol"
import { readText } from "#common/http"
import { reveal } from "#common/text"
import * as Sockets from "#harness/base/sockets"
import { attach, causeOf, hangUp, type WorkerSocket } from "./socket.ts"

type Upgrade = Response & { readonly webSocket?: WorkerSocket | null }

declare const WebSocket: new (url: string, protocols: ReadonlyArray<string>) => WorkerSocket

const isToken = (text: string) => /^[\w!#$%&'*+.^`|~-]+$/.test(text)
/** Given anything else in a header, workerd may quote the value in its log. */
const isAscii = (text: string) => /^[\t -~]*$/.test(text)

const prepare = Effect.fnUntraced(function* (request: SocketRequest) {
  const { headers, protocols = [] } = Sockets.credentialsOf(request)
  const given = Redacted.value(request.url)
  const url = URL.canParse(given) ? new URL(given) : undefined
  const sendable = [...Object.keys(headers), ...protocols].every(isToken) && Object.values(headers).every(isAscii)
  if (url === undefined || !/^wss?:$/.test(url.protocol) || !sendable) return yield* Sockets.invalidRequest()
  const offer = protocols.length > 0 && { "Sec-WebSocket-Protocol": protocols.join(", ") }
  return { url, headers: { ...headers, ...offer, Upgrade: "websocket" } }
})

const terminate = (socket: OpenSocket) => Effect.sync(socket.terminate)

const discard = ({ body, webSocket }: Upgrade) => {
  if (!webSocket) return body?.cancel()
  webSocket.accept()
  return hangUp(webSocket)
}

/** As much of the start of a body as can be read. */
const startOf = ({ body }: Response) => {
  if (body === null) return Effect.succeed("")
  const bytes = Stream.fromReadableStream<Uint8Array, unknown>({ evaluate: () => body, onError: (cause) => cause })
  return readText(Stream.ignore(bytes), Sockets.maxBodyBytes)
}

const byFetch = Effect.fnUntraced(function* (url: URL, headers: Record<string, string>, listener: SocketListener) {
  // An abort signal would outlive the handshake and kill the live socket, so a late answer is closed when it comes.
  // A redirect would take the key to another host.
  const answer: Promise<Upgrade> = yield* Effect.acquireRelease(
    Effect.sync(async () => fetch(url.href.replace(/^ws/, "http"), { headers, redirect: "manual" })),
    (pending) => Effect.sync(() => void pending.then(discard).catch(() => {}))
  )
  const response = yield* Effect.tryPromise({
    try: () => answer,
    catch: (cause) => Sockets.unreachable(url.host, causeOf(cause))
  })
  const socket = response.webSocket
  if (!socket) return yield* Sockets.rejected(url.host, response.status, yield* startOf(response))
  const open = yield* Effect.acquireRelease(
    Effect.sync(() => attach(socket, listener)),
    terminate
  )
  socket.accept()
  return open
})

/** If it fails too, the error is still that of `fetch`, which alone can tell a status and a body. */
const bySubprotocols = Effect.fnUntraced(function* (
  url: URL,
  protocols: ReadonlyArray<string>,
  listener: SocketListener,
  { body, message, reason, status }: SocketError
) {
  const failure = (why: string) =>
    Sockets.socketError(reason._tag, `${message} (and with the key as a subprotocol: ${why})`, { status, body })
  let open: OpenSocket | undefined
  const socket = yield* Effect.acquireRelease(
    Effect.try({ try: () => new WebSocket(url.href, protocols), catch: () => failure("it cannot be sent as one") }),
    (made) => (open === undefined ? Effect.sync(() => hangUp(made)) : terminate(open))
  )
  return yield* Effect.callback<OpenSocket, SocketError>((resume) => {
    // The listener is attached inside the event, as a frame may follow before this fiber runs again.
    socket.addEventListener("open", () => resume(Effect.succeed((open = attach(socket, listener)))))
    socket.addEventListener("error", (cause) => resume(Effect.fail(failure(causeOf(cause)))))
  })
})

/** No answer, or the answer to a plain request. Any other is the vendor's verdict, which a second try would not change. */
const lostTheUpgrade = ({ status }: SocketError) => status === undefined || status < 300 || status === 426

/** Upgrades through `fetch`, or else with the subprotocols. One deadline covers both. */
export const connect = Effect.fnUntraced(function* (request: SocketRequest, listener: SocketListener) {
  const { headers, url } = yield* prepare(request)
  const protocols = request.protocols?.map(reveal) ?? []
  // The constructor sends no headers, and without them a call could pass a gateway's rules or bill another project.
  const canFallBack = protocols.length > 0 && Record.isEmptyReadonlyRecord(request.headers ?? {})
  const scope = yield* Scope.fork(yield* Effect.scope)
  return yield* byFetch(url, headers, listener).pipe(
    Effect.catch((error) =>
      canFallBack && lostTheUpgrade(error) ? bySubprotocols(url, protocols, listener, error) : Effect.fail(error)
    ),
    Scope.provide(scope),
    Sockets.withinDeadline(url.host, request),
    Effect.onError(() => Scope.close(scope, Exit.void))
  )
})
