import { Data, type Duration, Effect, Record, type Scope } from "effect"
import type { Session } from "effect-duplex"
import { checkCount, checkDuration, checkKeys } from "#protocol/checks"

/** Fail `start` with this, and the client is told the message. Of any other error it learns nothing. */
export class Refusal extends Data.TaggedError("BridgeRefusal")<{ readonly message: string }> {}

/** The bounds of a bridge and of each connection. `Infinity` lifts one. */
export interface Limits {
  /** Open at once. Default 2,000. */
  readonly maxConnections: number
  /**
   * Calls at once from one IPv4 address or IPv6 /64, with connections that have not started and calls that wait for a
   * resume. Default 20, or half of `maxConnections` or of the harness's `maxSessions` if that is less.
   */
  readonly maxCallsPerAddress: number
  /** With nothing said, played or worked on for this long, a call ends as `idle_timeout`. Default 5 minutes. */
  readonly idleTimeout: Duration.Input
  /** Default 1 MiB. */
  readonly maxFrameBytes: number
  /** Default 500. A client may burst up to ten seconds' worth above this rate, and above `maxBytesPerSecond`. */
  readonly maxFramesPerSecond: number
  /** Default 1 MiB. */
  readonly maxBytesPerSecond: number
  /** Sent and not yet read by the client. Default 8 MiB, which is nearly three minutes of speech. */
  readonly maxUnsentBytes: number
  /** Received and not yet taken by the session: typed messages, and audio while it starts. Default 8 MiB. */
  readonly maxWaitingBytes: number
  /** For the client to ask for a session. Default 10 seconds. */
  readonly startTimeout: Duration.Input
  /** For a start-up to stop once its client has gone, and for a call's last events. Default 5 seconds. */
  readonly abortTimeout: Duration.Input
  /** For a resumable client to come back. Default 1 minute. */
  readonly resumeTimeout: Duration.Input
  /**
   * For a running tool to finish on the node that a client has left, before another node takes the call. Default
   * 1 minute. With `0` the call is taken at once.
   */
  readonly handoverTimeout: Duration.Input
}

const MiB = 1024 * 1024

const defaultLimits = {
  maxConnections: 2000,
  maxCallsPerAddress: 20,
  idleTimeout: 300_000,
  maxFrameBytes: MiB,
  maxFramesPerSecond: 500,
  maxBytesPerSecond: MiB,
  maxUnsentBytes: 8 * MiB,
  maxWaitingBytes: 8 * MiB,
  startTimeout: 10_000,
  abortTimeout: 5000,
  resumeTimeout: 60_000,
  handoverTimeout: 60_000
} satisfies Limits

export type Bounds = typeof defaultLimits

export const resolveLimits = (given: Partial<Limits> = {}) =>
  Effect.all(
    Record.map(defaultLimits, (fallback, name) => {
      const value = given[name] ?? fallback
      if (name === "handoverTimeout" && value === 0) return Effect.succeed(0)
      return name.endsWith("Timeout") ? checkDuration(name, value) : checkCount(name, value, 1)
    })
  ).pipe(Effect.tap(checkKeys(given, Object.keys(defaultLimits))))

/**
 * What the host decides, on any wire. `Client` is whatever it knows of a connection, such as who signed in. Each
 * hook may need services of its own.
 */
export interface HostOptions<Request, Client, R, R2 = never, R3 = never> {
  /** Turns a client's request into a session. The scope lasts as long as the call. */
  readonly start: (request: Request, client: Client) => Effect.Effect<Session.Session, unknown, R>
  /** Runs beside a new session once the client has been told of it, for instance to ask for a greeting. */
  readonly onStarted?: ((session: Session.Session, client: Client) => Effect.Effect<unknown, unknown, R2>) | undefined
  /** Sees what fails in starting, in a client's command, in `onStarted` and in sending. By default that is logged. */
  readonly onError?: ((error: unknown) => Effect.Effect<unknown, never, R3>) | undefined
  readonly limits?: Partial<Limits> | undefined
}

/** How a connection ended. */
export interface Outcome {
  readonly reason: string
  readonly sessionId?: string | undefined
  /** `unconfirmed`: a start-up did not stop in time. If a session comes of it after all, that is closed. */
  readonly cleanup: "settled" | "unconfirmed"
}

export type Hook<A> = Effect.Effect<A, unknown, Scope.Scope>
