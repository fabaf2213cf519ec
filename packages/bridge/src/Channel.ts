/**
 * A channel is a way for callers to reach an agent, such as a browser or a carrier. A server has one path for each.
 */
import type { Context, Effect, Scope } from "effect"
import type { Agent, Harness, VoiceProvider } from "effect-duplex"
import type { HttpServerRequest, HttpServerResponse } from "effect/http"
import type { ClientSocket } from "./ClientSocket.ts"

type Response = HttpServerResponse.HttpServerResponse

/** Turns the request into a WebSocket, and runs `serve` on it. A request that asks for none gets a 426. */
export type Upgrade = (serve: (socket: ClientSocket) => Effect.Effect<unknown>) => Effect.Effect<Response>

/** What answers the GET and POST requests for one path. */
export interface Route<Out = never> {
  readonly handle: (request: HttpServerRequest.HttpServerRequest, upgrade: Upgrade) => Effect.Effect<Response>
  /** The largest frame that a socket may bring. Default 1 MiB. */
  readonly maxFrameBytes?: number | undefined
  /** For the agent's code in any call, and for whoever has the server, as a carrier gives `Phone`. */
  readonly services?: Context.Context<Out> | undefined
}

/** What a server gives each of its channels. */
export interface Host {
  /** For `Agent.answer`. */
  readonly agent: Agent.Agent
  /** Keeps why a call did not start, for the console's page that made the attempt. */
  readonly onStartFailed: (attempt: string, sessionId: string, error: unknown) => void
}

export interface Channel<out R = never, in Out = never> {
  /** Under the server's own `path`. */
  readonly path: `/${string}`
  /** By default a request needs one of the server's tokens. With `own`, the route checks each request itself. */
  readonly access?: "token" | "own" | undefined
  /** Sites whose pages may use a token here, besides the server's own. */
  readonly origins?: ReadonlyArray<string> | undefined
  /** Set if it speaks the bridge's wire, so that the console can call through it. */
  readonly transport?: "websocket" | "webrtc" | undefined
  /** Runs once, as the server starts. The scope is the server's. */
  readonly open: (host: Host) => Effect.Effect<Route<Out>, unknown, R | Harness | VoiceProvider | Scope.Scope>
}

/** What some channels need between them, and what they give. */
export type Services<C> = C extends Channel<infer R> ? Exclude<R, Harness | VoiceProvider | Scope.Scope> : never
export type Provided<C> = C extends Channel<unknown, infer Out> ? Out : never
