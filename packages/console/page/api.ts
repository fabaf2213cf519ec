import type { SessionCommand } from "effect-duplex"
import type { CallView } from "../src/internal/views.ts"

/** What went wrong, in words for the operator. `status` is 0 if the server gave no answer. */
export class Problem extends Error {
  readonly status: number
  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export const problemOf = (error: unknown) => (error instanceof Problem ? error : new Problem(0, String(error)))

const unreachable = "The server cannot be reached."

/** A frozen server must not leave a page waiting for ever. */
const answerWithinMs = 30_000

const ask = async (path: string, init: RequestInit): Promise<string> => {
  const signal = AbortSignal.any([AbortSignal.timeout(answerWithinMs), ...(init.signal ? [init.signal] : [])])
  const fail = () => Promise.reject(new Problem(0, unreachable))
  const response = await fetch(`api/${path}`, { ...init, signal, redirect: "manual" }).catch(fail)
  const text = await response.text().catch(fail)
  if (response.ok) return text
  // A proxy that signs people in answers with a redirect.
  if (response.status === 401 || response.type === "opaqueredirect") {
    throw new Problem(401, "Your sign-in has expired. Reload this page, or open the link with your token again.")
  }
  if (text.startsWith('{"message"')) throw new Problem(response.status, JSON.parse(text).message)
  throw response.status >= 502 ? new Problem(0, unreachable) : new Problem(response.status, text.slice(0, 300))
}

export const get = async <A>(path: string, signal?: AbortSignal): Promise<A> =>
  JSON.parse(await ask(path, signal ? { signal } : {}))

export const command = (sessionId: string, body: SessionCommand) =>
  ask(`calls/${sessionId}`, { method: "POST", body: JSON.stringify(body) })

/** Runs `step` again after the wait that it gives, until it gives none or the view is left. A failure is tried again. */
export const poll = async (
  signal: AbortSignal,
  step: () => Promise<number | undefined>,
  onProblem: (problem: Problem | undefined) => void
) => {
  while (!signal.aborted) {
    const waitMs = await step().then(
      (ms) => (onProblem(undefined), ms),
      (error) => (signal.aborted ? undefined : (onProblem(problemOf(error)), 2000))
    )
    if (waitMs === undefined) return
    await new Promise((resolve) => window.setTimeout(resolve, waitMs))
  }
}

/**
 * Follows a call. A long one is asked for less often, as each answer is all of it. One that has ended can still get notes,
 * or be deleted.
 */
export const follow = (
  { peaks, sessionId }: { readonly sessionId: string; readonly peaks: boolean },
  signal: AbortSignal,
  onView: (view: CallView) => void,
  onProblem: (problem: Problem | undefined) => void
) => {
  let shown: CallView | undefined
  const step = async () => {
    const query = `${peaks ? "peaks&" : ""}${shown === undefined ? "afresh" : `known=${shown.version}`}`
    const changed = await get<CallView | null>(`calls/${sessionId}?${query}`, signal)
    if (changed !== null) onView((shown = changed))
    if (shown?.report.end !== undefined) return 5000
    return (shown?.live ? 250 : 2000) + (shown?.lengthMs ?? 0) / 1000
  }
  return poll(signal, step, (problem) => {
    if (problem?.status === 404) shown = undefined
    onProblem(problem)
  })
}
