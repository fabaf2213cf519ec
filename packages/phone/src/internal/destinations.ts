import { Effect, Exit, Schema, Scope } from "effect"
import type { Session } from "effect-duplex"
import { stopwatch } from "#audio/time"
import { Workers } from "#bridge/workers"
import { Recent } from "#common/recent"
import { checkCount } from "#protocol/checks"
import type { PhoneLimits } from "../Phone.ts"
import { phoneError } from "../PhoneError.ts"
import { checker, checkNumber, tidy } from "./checks.ts"
import { requestsOf } from "./requests.ts"

const checkAllow = checker("allow", Schema.Array(Schema.String.check(Schema.isBetweenLength(1, 400))), "InvalidConfig")

/** In a number `*` stands for digits, and in an address for its user. It never reaches into a host's name. */
const patternOf = (entry: string) => {
  if (entry === "*") return /^/
  const parts = tidy(entry)
    .split("*")
    .map((part) => part.replace(/[^\w@:]/g, "\\$&"))
  return new RegExp(`^${parts.join(/^sips?:/.test(entry) ? "[\\w.+-]*(?=.*@)" : "\\d*")}$`)
}

const minuteMs = 60_000

const notAllowed =
  "The destination is not among those that may be dialled. Add it to the phone's allow, or pass { anywhere: true } if your own code chose it"

/** Decides where may be dialled, and how often. */
export const makeDestinations = Effect.fnUntraced(function* (
  allow: ReadonlyArray<string> = [],
  limits: Partial<PhoneLimits> = {}
) {
  const patterns = (yield* checkAllow(allow)).map(patternOf)
  const perMinute = yield* checkCount("maxDialsPerMinute", limits.maxDialsPerMinute ?? 60, 0)
  const perCall = yield* checkCount("maxDialsPerCall", limits.maxDialsPerCall ?? 10, 0)
  const now = yield* stopwatch
  let dialledAtMs: ReadonlyArray<number> = []

  /** By session, the dials of its hooks and durable tasks, which are not in its log. */
  const unlogged = new Recent<string, number>(100_000)

  const [{ claim }, scope] = [yield* Workers, yield* Effect.scope]
  const tooMany = () =>
    phoneError("LimitExceeded", `${perMinute} calls were dialled in the last minute (maxDialsPerMinute)`)

  /** The limit for a minute is that of all a server's workers together. */
  const takeAmongWorkers = Effect.gen(function* () {
    const minute = yield* Scope.fork(scope)
    const isClaimed = yield* Scope.provide(claim("dials", perMinute), minute)
    yield* Effect.forkIn(Effect.delay(Scope.close(minute, Exit.void), isClaimed ? minuteMs : 0), scope)
    if (!isClaimed) return yield* tooMany()
  })

  const take = (sessionId: string | undefined, session: Session.Session | undefined, isLogged: boolean) =>
    Effect.suspend(() => {
      const logged = session === undefined ? [] : requestsOf(session).filter(({ asked }) => asked.to !== undefined)
      const others = unlogged.get(sessionId ?? "") ?? 0
      if (sessionId !== undefined && logged.length + others >= perCall) {
        return Effect.fail(phoneError("LimitExceeded", `A call may dial ${perCall} times (maxDialsPerCall)`))
      }
      dialledAtMs = dialledAtMs.filter((atMs) => atMs > now() - minuteMs)
      if (dialledAtMs.length >= perMinute) return Effect.fail(tooMany())
      dialledAtMs = [...dialledAtMs, now()]
      if (sessionId !== undefined && !isLogged) unlogged.set(sessionId, others + 1)
      return takeAmongWorkers
    })

  return {
    /** Gives the destination as it is dialled, if it is on the list or the host has said that it need not be. */
    check: Effect.fnUntraced(function* (given: string, anywhere: boolean | undefined) {
      const to = yield* checkNumber("A destination", given)
      if (anywhere === true || patterns.some((pattern) => pattern.test(to))) return to
      return yield* phoneError("NotAllowed", notAllowed)
    }),

    /** Counts a dial or a transfer that is about to be logged in `session`. */
    take: (session: Session.Session) => take(session.id, session, true),

    /** Counts any other dial. It may be for a call, whose session may be `live` on this node. */
    takeUnlogged: (sessionId: string | undefined, live: Session.Session | undefined) => take(sessionId, live, false)
  }
})

export type Destinations = Effect.Success<ReturnType<typeof makeDestinations>>
