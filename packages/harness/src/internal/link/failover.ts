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

/** Decides what follows a lost connection: another try, another provider, or the end. An end is given as its reason. */
export const makeFailover = (first: Provider, fallbacks: ReadonlyArray<Provider>, maxAttempts: number) => {
  /** The one in use comes first. One that refuses for good is dropped. */
  const providers = [first, ...fallbacks]
  /** The loss with which each provider last failed to start. */
  const refusals = new Map<Provider, Loss>()
  let attempts = 0
  let retriesAtStart = 0
  let wait: Effect.Effect<void> | undefined

  const passOver = (mayReturn: boolean) => void providers.push(...providers.splice(0, 1).filter(() => mayReturn))

  /** Whether the vendor was reached. If so it is retried with backoff; an unreachable one is retried only once. */
  const hasAnswered = ({ error }: Loss) => error.status !== undefined || error.reason._tag === "Closed"

  return {
    hasFallback: () => providers.length > 1,

    /** Moves on from a provider that is reachable, and does not answer. */
    next(): Provider {
      passOver(true)
      return providers[0] ?? first
    },

    /** Until a connection has been ready. Each provider is tried once before any wait. */
    atStart(failed: Provider, loss: Loss): Attempt | string {
      const isTransient = loss.kind === "retryable" && loss.error.reason._tag !== "Timeout"
      passOver(isTransient && (hasAnswered(loss) || !refusals.has(failed)))
      refusals.set(failed, loss)
      const [provider] = providers
      if (provider === undefined) return loss.reason
      const earlier = refusals.get(provider)
      if (earlier !== undefined && ++retriesAtStart > Math.min(maxAttempts, maxRetriesAtStart)) return loss.reason
      const pause = earlier !== undefined && hasAnswered(earlier) ? (wait ??= makeWait()) : Effect.void
      return { provider, attempt: ++attempts, reason: loss.error.message, wait: pause }
    },

    inCall(loss: Loss, life: Life): Attempt | string {
      if (life !== "never_ready" && (loss.kind === "final" || maxAttempts === 0)) return loss.reason
      // The vendor itself has ended the conversation, as it does over its content.
      if (loss.kind === "fatal" && loss.finalized === true) return loss.reason
      if (life === "proven") [attempts, wait] = [0, undefined]
      if (loss.kind !== "retryable") passOver(false)
      else if (life === "never_ready" || attempts > 0) passOver(true)
      const [provider] = providers
      if (provider === undefined) return loss.kind === "fatal" ? "provider_error" : loss.reason
      if (attempts >= maxAttempts) return maxAttempts === 0 ? loss.reason : "reconnect_failed"
      return { provider, attempt: ++attempts, reason: loss.error.message, wait: (wait ??= makeWait()) }
    }
  }
}
