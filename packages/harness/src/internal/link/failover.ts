import { Duration, Effect, Schedule } from "effect"
import type { Provider } from "../../VoiceProvider.ts"
import type { Loss } from "./connection.ts"

export interface Attempt {
  readonly provider: Provider
  readonly attempt: number
  readonly reason: string
  readonly wait: Effect.Effect<void>
}

/** How far a connection got. One that was `ready` and not `proven` counts as one more failed attempt. */
export type Life = "never_ready" | "ready" | "proven"

/** At the start the caller has heard nothing yet, so a vendor that keeps refusing is given up sooner: in about 5 s. */
const maxRetriesAtStart = 5

const backoff = Schedule.exponential(160).pipe(
  Schedule.jittered,
  Schedule.modifyDelay(({ duration }) => Effect.succeed(Math.min(Math.round(Duration.toMillis(duration)), 5000)))
)

/** Gives a wait that is longer each time that it is run. */
const makeWait = (): Effect.Effect<void> => {
  const step = Effect.runSync(Effect.cached(Schedule.toStepWithSleep(backoff)))
  return Effect.ignore(Effect.flatMap(step, (next) => next(undefined)))
}

/** Whether the vendor was reached. If so it is retried with backoff; an unreachable one is retried only once. */
const hasAnswered = ({ error }: Loss) => error.status !== undefined || error.reason._tag === "Closed"

/** Decides what follows a lost connection: another try, another provider, or the end. An end is given as its reason. */
export class Failover {
  /** The one in use comes first. One that refuses for good is dropped. */
  readonly #providers: Array<Provider>
  /** The loss with which each provider last failed to start. */
  #refusals: Map<Provider, Loss> | undefined = undefined
  #attempts = 0
  #retriesAtStart = 0
  #wait: Effect.Effect<void> | undefined = undefined
  readonly #first: Provider
  readonly #maxAttempts: number

  constructor(first: Provider, fallbacks: ReadonlyArray<Provider>, maxAttempts: number) {
    this.#providers = [first].concat(fallbacks)
    this.#first = first
    this.#maxAttempts = maxAttempts
  }

  hasFallback(): boolean {
    return this.#providers.length > 1
  }

  /** Moves on from a provider that is reachable, and does not answer. */
  next(): Provider {
    this.#passOver(true)
    return this.#providers[0] ?? this.#first
  }

  /** Until a connection has been ready. Each provider is tried once before any wait. */
  atStart(failed: Provider, loss: Loss): Attempt | string {
    const refusals = (this.#refusals ??= new Map<Provider, Loss>())
    const isTransient = loss.kind === "retryable" && loss.error.reason._tag !== "Timeout"
    this.#passOver(isTransient && (hasAnswered(loss) || !refusals.has(failed)))
    refusals.set(failed, loss)
    const [provider] = this.#providers
    if (provider === undefined) return loss.reason
    const earlier = refusals.get(provider)
    const maxRetries = Math.min(this.#maxAttempts, maxRetriesAtStart)
    if (earlier !== undefined && ++this.#retriesAtStart > maxRetries) return loss.reason
    const wait = earlier !== undefined && hasAnswered(earlier) ? (this.#wait ??= makeWait()) : Effect.void
    return { provider, attempt: ++this.#attempts, reason: loss.error.message, wait }
  }

  inCall(loss: Loss, life: Life): Attempt | string {
    const maxAttempts = this.#maxAttempts
    if (life !== "never_ready" && (loss.kind === "final" || maxAttempts === 0)) return loss.reason
    // The vendor itself has ended the conversation, as it does over its content.
    if (loss.kind === "fatal" && loss.finalized === true) return loss.reason
    if (life === "proven") [this.#attempts, this.#wait] = [0, undefined]
    if (loss.kind !== "retryable") this.#passOver(false)
    else if (life === "never_ready" || this.#attempts > 0) this.#passOver(true)
    const [provider] = this.#providers
    if (provider === undefined) return loss.kind === "fatal" ? "provider_error" : loss.reason
    if (this.#attempts >= maxAttempts) return maxAttempts === 0 ? loss.reason : "reconnect_failed"
    return { provider, attempt: ++this.#attempts, reason: loss.error.message, wait: (this.#wait ??= makeWait()) }
  }

  #passOver(mayReturn: boolean): void {
    this.#providers.push(...this.#providers.splice(0, 1).filter(() => mayReturn))
  }
}
