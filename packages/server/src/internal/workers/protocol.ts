/**
 * What the primary and its workers ask of each other. The primary has the port and all that is counted for the whole
 * server. A worker has calls.
 */
import type { Socket } from "node:net"
import type { Effect } from "effect"
import type { LiveSession, SessionCommand } from "effect-duplex"
import type { StartFailure } from "#console/startFailures"

/** The environment variable that makes a process a worker. It holds `Settings` as JSON. */
export const variable = "DUPLEX_WORKER"

export interface Settings {
  /** A replacement has the index of the worker that it replaces. */
  readonly index: number
  /** The name of the header that marks a relayed socket. It is random, so no caller can send it. */
  readonly relayHeader: string
  readonly maxSessions: number | undefined
}

/** The keys under which the server's calls are counted: all of them, and each by its id. */
export const allCalls = "calls"
export const oneCall = (sessionId: string) => `call ${sessionId}`

/** The methods that a worker answers for itself, and the primary for all workers together. */
type Shared = {
  /** `ok`, or why a new call cannot be taken. */
  readonly health: () => Effect.Effect<string>
  readonly hasRoom: () => Effect.Effect<boolean>
  /** In Prometheus's text format. */
  readonly metrics: () => Effect.Effect<string>
  readonly sessions: () => Effect.Effect<ReadonlyArray<LiveSession>>
  /** Gives the outcome as `carryOut` encodes it. From the primary, it is undefined if no worker has the call. */
  readonly send: (sessionId: string, command: SessionCommand) => Effect.Effect<string | undefined>
  readonly startFailed: (attempt: string, failure: StartFailure) => Effect.Effect<unknown>
}

export type WorkerMethods = Shared & {
  /** The socket is missing if the system could not pass it. */
  readonly serve: (socket?: Socket) => Effect.Effect<unknown>
}

export type PrimaryMethods = Shared & {
  /** `port` is the worker's own, on loopback, for sockets that other workers relay. */
  readonly ready: (port: number) => Effect.Effect<void>
  readonly failed: (message: string) => Effect.Effect<void>
  /** Adds one to the server's count of `key`, unless that has reached `max`. A worker's counts end with it. */
  readonly claim: (key: string, max: number) => Effect.Effect<boolean>
  readonly release: (key: string) => Effect.Effect<void>
  /** The port of another worker that should have a socket: the one with its call or, if the asker is full, one with room. */
  readonly route: (sessionId: string | undefined, hasRoom: boolean) => Effect.Effect<number | undefined>
  /** Waits, if the whole server is stopping, until every worker has drained. */
  readonly drained: (suspended: ReadonlyArray<string>) => Effect.Effect<void>
}
