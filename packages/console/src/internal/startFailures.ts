import { ProviderError, SessionError, StoreError } from "effect-duplex/protocol"
import { Recent } from "#common/recent"
import { excerpt, messageOf, oneLine } from "#common/text"

/** Why a call did not start. The bridge tells no client that, so the console's page asks for it. */
export interface StartFailure {
  /** Its log, if it got as far as having one. */
  readonly sessionId: string | undefined
  readonly message: string
}

const adviceFor = ({ reason, status = 0 }: ProviderError) => {
  if (status === 401 || status === 403) {
    return `The voice model refused the key (HTTP ${status}). Check the server's API key.`
  }
  if (status === 429) {
    return "The voice model is over its rate limit or its quota (HTTP 429). Wait, or check the account."
  }
  if (status > 0) return `The voice model answered with HTTP ${status}. Check its address, and the vendor's status.`
  return reason._tag === "InvalidConfig"
    ? "The voice model's settings are wrong."
    : "The voice model did not answer. Check its address, and the network."
}

export const describeFailure = (sessionId: string, error: unknown): StartFailure => {
  const advice = error instanceof ProviderError ? adviceFor(error) : "The call could not be started."
  const hasLog = !(error instanceof SessionError || error instanceof StoreError)
  return { sessionId: hasLog ? sessionId : undefined, message: `${advice} ${excerpt(oneLine(messageOf(error)), 500)}` }
}

/** The latest, by the name that the page gave its attempt. */
export const makeStartFailures = () => {
  const failures = new Recent<string, StartFailure>(256)
  return {
    get: (attempt: string) => failures.get(attempt),
    set: (attempt: string, failure: StartFailure) => void failures.set(attempt.slice(0, 64), failure)
  }
}

export type StartFailures = ReturnType<typeof makeStartFailures>
