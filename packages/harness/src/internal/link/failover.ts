import { Effect, Random } from "effect"
import type { Provider } from "../../VoiceProvider.ts"
import type { Loss } from "./connection.ts"

/** A connection that is lost sooner than this counts as one more failed attempt. */
const provenMs = 10_000

export interface Attempt {
  readonly provider: Provider
  readonly attempt: number
  readonly reason: string
  readonly wait: Effect.Effect<void>
}

const backoff = (attempt: number) =>
  Effect.flatMap(Random.nextBetween(0.5, 1), (jitter) =>
    Effect.sleep(Math.round(Math.min(5000, 100 * 2 ** attempt) * jitter))
  )

/** Decides what follows a lost connection: another try, another provider, or the end. */
export const makeFailover = (first: Provider, maxAttempts: number) => {
  /** The one in use comes first. One that refuses for good is dropped. */
  const providers = [first, ...(first.fallbacks ?? [])]
  let attempts = 0

  /** `livedMs` is missing if the connection was never ready. An end is given as its reason. */
  return (loss: Loss, hasBeenReady: boolean, livedMs: number | undefined): Attempt | string => {
    if (livedMs !== undefined && (loss.kind !== "retryable" || maxAttempts === 0)) return loss.reason
    if (livedMs !== undefined && livedMs >= provenMs) attempts = 0
    else if (livedMs === undefined || attempts > 0) {
      const failed = providers.splice(0, 1)
      if (hasBeenReady && loss.kind === "retryable") providers.push(...failed)
    }
    const [provider] = providers
    if (provider === undefined) return hasBeenReady && loss.kind === "fatal" ? "provider_error" : loss.reason
    if (hasBeenReady && attempts >= maxAttempts) return maxAttempts === 0 ? loss.reason : "reconnect_failed"
    attempts++
    return {
      provider,
      attempt: attempts,
      reason: loss.error.message,
      wait: hasBeenReady ? backoff(attempts) : Effect.void
    }
  }
}
