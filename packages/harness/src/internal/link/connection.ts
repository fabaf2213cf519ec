import { Cause, Deferred, Effect, Exit, Fiber, type Schema, Scope } from "effect"
import { type AudioChunk, ProviderError } from "effect-duplex/protocol"
import { encodeBase64 } from "#common/base64"
import { encodeG711, g711Rate } from "#common/g711"
import { messageOf } from "#common/text"
import type {
  ConnectOptions,
  Provider,
  ProviderCommand,
  ProviderConnection,
  ProviderEvent,
  ProviderListener
} from "../../VoiceProvider.ts"
import { runningFor } from "../base/deadlines.ts"
import { providerError } from "#protocol/checks"
import type { Journal } from "../journal/Journal.ts"
import type { Bounds } from "../base/limits.ts"
import { invalid, isValidChunk, vet } from "./providerEvents.ts"

/** The provider events that go on to the session: all but those about the connection's own lifecycle. */
export type ConversationEvent = Exclude<
  ProviderEvent,
  { type: `provider.${"ready" | "closed" | "resumable" | "expiring"}` }
>

/** Why a connection is of no more use. */
export interface Loss {
  readonly kind: "retryable" | "final" | "fatal"
  /** The session's end reason, if this ends it. */
  readonly reason: "provider_create_failed" | "provider_error" | "provider_closed"
  readonly error: ProviderError
  /** Whether the vendor itself confirmed the end. */
  readonly finalized?: boolean | undefined
}

export interface ConnectionListener {
  readonly onReady: () => void
  /** At most once, and not after `close`. */
  readonly onLoss: (loss: Loss) => void
  readonly onExpiring: (event: Extract<ProviderEvent, { type: "provider.expiring" }>) => void
  readonly onEvent: (event: ConversationEvent) => void
  readonly onAudio: (chunk: AudioChunk) => void
  readonly onVendorEvent: ((provider: string, frame: Schema.Json) => void) | undefined
}

/** One connection to a provider, from connecting to closing. */
export class Connection {
  readonly provider: Provider
  readonly number: number
  resumeHandle: string | undefined
  /** The session time at which it was ready. */
  readyAtMs: number | undefined
  /** Set while it is ready and open. */
  live: ProviderConnection | undefined

  #opened: ProviderConnection | undefined
  #mayResume = true
  #acknowledged = false
  #leaving = false
  #closed = false
  readonly #settled = Deferred.makeUnsafe<void>()
  readonly #scope: Scope.Closeable
  readonly #journal: Journal["Service"]
  readonly #bounds: Bounds
  readonly #listener: ConnectionListener

  constructor(
    provider: Provider,
    number: number,
    parts: { readonly scope: Scope.Scope; readonly journal: Journal["Service"]; readonly bounds: Bounds },
    listener: ConnectionListener
  ) {
    this.provider = provider
    this.number = number
    this.#scope = Scope.forkUnsafe(parts.scope)
    this.#journal = parts.journal
    this.#bounds = parts.bounds
    this.#listener = listener
  }

  /** Connects, and says whether that worked. It gives up when the connection is lost, or is not ready in time. */
  open(options: Omit<ConnectOptions, "connection">): Effect.Effect<boolean> {
    const { readyTimeout } = this.#bounds
    const tooSlow = Effect.sync(() => {
      const error = providerError(
        "Timeout",
        `The provider was not ready within ${readyTimeout} ms (readyTimeout)`,
        "ready_timeout"
      )
      this.#lose("retryable", this.#opened ? "provider_error" : "provider_create_failed", error)
    })
    const { onVendorEvent } = this.#listener
    const listener: ProviderListener = {
      onFrame: onVendorEvent && ((from, frame) => from === "server" && onVendorEvent(this.provider.id, frame)),
      emit: (event: ProviderEvent) => this.#emit(event),
      emitAudio: (chunk: AudioChunk) => this.#emitAudio(chunk)
    }
    const connect = Effect.suspend(() => this.provider.connect({ ...options, connection: this.number }, listener)).pipe(
      Scope.provide(this.#scope),
      Effect.onExit((exit) => Effect.sync(() => this.#onConnected(exit)))
    )
    return Effect.gen({ self: this }, function* () {
      const settled = Deferred.await(this.#settled)
      const watch = Effect.raceFirst(settled, Effect.andThen(runningFor(readyTimeout), tooSlow))
      yield* Effect.forkIn(watch, this.#scope, { startImmediately: true })
      // Detached, so that nothing waits for a connect that ignores interruption. What that acquires late is released at
      // once, because its scope has closed by then.
      const connecting = yield* Effect.forkDetach(connect, { startImmediately: true })
      if (connecting.pollUnsafe() === undefined) {
        yield* Effect.raceFirst(Fiber.await(connecting), settled).pipe(
          Effect.ensuring(Effect.sync(() => this.#opened ?? connecting.interruptUnsafe()))
        )
      }
      return this.#opened !== undefined
    })
  }

  get inputSampleRate(): number {
    return this.#opened?.g711 === undefined ? this.provider.inputSampleRate : g711Rate
  }

  /** `codes` are the same samples in the G.711 that the connection takes, if they are at hand. */
  sendAudio(pcm: Uint8Array, codes?: Uint8Array): void {
    const law = this.live?.g711
    try {
      this.live?.sendAudio(pcm, encodeBase64(codes ?? (law ? encodeG711(law, pcm) : pcm)))
    } catch (defect) {
      this.#crash(defect)
    }
  }

  send(command: ProviderCommand): Effect.Effect<void, ProviderError> {
    return this.#give(command.type, (live) => live.send(command))
  }

  sendFrame(frame: Schema.JsonObject): Effect.Effect<void, ProviderError> {
    const unsupported = () =>
      Effect.fail(providerError("Unsupported", `The provider ${this.provider.id} takes no frames`))
    return this.#give("frame", (live) => live.sendFrame?.(frame) ?? unsupported())
  }

  /** A defect in the provider fails the command, not the caller's fiber. */
  #give(
    what: string,
    give: (live: ProviderConnection) => Effect.Effect<void, ProviderError>
  ): Effect.Effect<void, ProviderError> {
    const { sendTimeout } = this.#bounds
    return Effect.suspend(() =>
      this.live === undefined
        ? Effect.fail(providerError("Closed", "The provider's connection has closed"))
        : give(this.live)
    ).pipe(
      Effect.catchDefect((defect) =>
        Effect.fail(providerError("Refused", `The provider failed unexpectedly: ${messageOf(defect)}`))
      ),
      Effect.timeoutOrElse({
        duration: sendTimeout,
        orElse: () =>
          Effect.fail(providerError("Timeout", `The provider took no ${what} within ${sendTimeout} ms (sendTimeout)`))
      })
    )
  }

  /** Discards the resume handle for good. Resuming would bring back the old instructions and tools. */
  forbidResuming(): void {
    this.resumeHandle = undefined
    this.#mayResume = false
  }

  /** Stops sending. When the connection ends after this, `onLoss` is not called. */
  leave(): void {
    this.#leaving = true
    this.live = undefined
    Deferred.doneUnsafe(this.#settled, Exit.void)
  }

  /** Lets the provider say goodbye, takes in what trails, and releases it. */
  close(reason: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.leave()
      return this.#closed || this.#opened === undefined ? Effect.void : this.#opened.close(reason)
    }).pipe(Effect.ensuring(Scope.close(this.#scope, Exit.void)))
  }

  /** Stops listening, and logs the close if the provider did not. */
  seal(reason: string): void {
    if (!this.#closed && this.#opened !== undefined) this.#journal.record({ type: "provider.closed", reason })
    this.#closed = true
  }

  #lose(kind: Loss["kind"], reason: Loss["reason"], error: ProviderError, finalized?: boolean): boolean {
    if (this.#leaving) return false
    this.#leaving = true
    this.live = undefined
    this.#listener.onLoss({ kind, reason, error, finalized })
    Deferred.doneUnsafe(this.#settled, Exit.void)
    return true
  }

  #crash(defect: unknown): void {
    const message = `The provider ${this.provider.id} failed unexpectedly: ${messageOf(defect)}`
    this.#lose(
      "fatal",
      "provider_error",
      new ProviderError({ reason: { _tag: "Closed" }, code: "defect", message, cause: defect })
    )
  }

  #onConnected(exit: Exit.Exit<ProviderConnection, ProviderError>): void {
    if (Exit.isSuccess(exit)) {
      this.#opened = exit.value
      return this.#goLive()
    }
    if (Cause.hasInterruptsOnly(exit.cause)) return
    const cause = Cause.squash(exit.cause)
    const message = `The provider ${this.provider.id} could not connect: ${messageOf(cause)}`
    const error =
      cause instanceof ProviderError ? cause : new ProviderError({ reason: { _tag: "ConnectFailed" }, message, cause })
    const isTransient = ["ConnectFailed", "Timeout", "Closed"].includes(error.reason._tag)
    this.#lose(isTransient ? "retryable" : "fatal", "provider_create_failed", error)
  }

  // A provider may say that it is ready before `connect` has returned.
  #goLive(): void {
    if (!this.#acknowledged || this.#opened === undefined || this.#leaving) return
    this.live = this.#opened
    this.readyAtMs = this.#journal.now()
    this.#listener.onReady()
    Deferred.doneUnsafe(this.#settled, Exit.void)
  }

  #dispatch(event: ProviderEvent): void {
    switch (event.type) {
      case "provider.ready": {
        if (this.#acknowledged) return
        this.#acknowledged = true
        const { capabilities, id: provider } = this.provider
        this.#journal.record({ ...event, provider, capabilities, connection: this.number })
        return this.#goLive()
      }
      case "provider.error":
        // It is about one response, and must keep its place among those that are being held back.
        if (event.recoverable && event.failedAnswer === true) return this.#listener.onEvent(event)
        if (
          event.recoverable ||
          !this.#lose("fatal", "provider_error", providerError("Refused", event.message, event.code))
        ) {
          this.#journal.record(event)
        }
        return
      case "provider.closed": {
        const { finalized, kind, reason } = event
        const error = providerError("Closed", `The provider closed the connection: ${reason}`, "connection_closed")
        this.#closed = true
        this.#lose(kind, kind === "fatal" ? "provider_error" : "provider_closed", error, finalized)
        return void this.#journal.record({ type: "provider.closed", reason, finalized })
      }
      case "provider.resumable":
        return void (this.resumeHandle = this.#mayResume ? event.handle : undefined)
      case "provider.expiring":
        return this.#listener.onExpiring(event)
      default:
        return this.#listener.onEvent(event)
    }
  }

  // These run inside a socket's callback, where an exception would take the whole process down.

  #emit(event: ProviderEvent): void {
    try {
      if (!this.#closed) this.#dispatch(vet(event, this.#bounds.maxToolBytes))
    } catch (defect) {
      this.#crash(defect)
    }
  }

  #emitAudio(chunk: AudioChunk): void {
    try {
      if (this.#closed) return
      if (!isValidChunk(chunk)) return void this.#journal.record(invalid("a chunk of audio is not valid"))
      this.#listener.onAudio(chunk)
    } catch (defect) {
      this.#crash(defect)
    }
  }
}
