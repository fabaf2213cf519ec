import { Effect, Option, Schema } from "effect"
import { Tool } from "effect-duplex"
import { stopwatch } from "#audio/time"
import { excerpt } from "#common/text"
import { checkCount } from "#harness/base/limits"
import type { PhoneRequest } from "#harness/state/phone"
import type { PhoneLimits } from "../Phone.ts"
import { checker, phoneError } from "./errors.ts"

const number = /^\+?\d{2,20}$/

/** No character here means anything in TwiML, a URL's query, a SIP header or a dial string. */
const sipAddress = /^sips?:[\w.+-]{1,64}@[A-Za-z\d.-]{1,253}(:\d{1,5})?(;transport=(tcp|tls|udp))?$/

export const isSipAddress = (destination: string): boolean => sipAddress.test(destination)

/** A number as people write it loses its spaces, brackets, dots and hyphens. */
const tidy = (given: string) => (/^sips?:/.test(given) ? given : given.replace(/^tel:|[ ().-]/g, ""))

export const checkNumber = (what: string, given: unknown) => {
  const tidied = typeof given === "string" ? tidy(given) : ""
  return number.test(tidied) || isSipAddress(tidied)
    ? Effect.succeed(tidied)
    : Effect.fail(
        phoneError(
          "InvalidInput",
          `${what} must be a number such as +15550100, or an address such as sip:desk@example.com, and is ${JSON.stringify(excerpt(String(given), 100))}`
        )
      )
}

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

  return {
    /** Gives the destination as it is dialled. In a tool it may be the model's choice, so it has to be on the list. */
    check: Effect.fnUntraced(function* (given: string) {
      const to = yield* checkNumber("A destination", given)
      const isInTool = Option.isSome(yield* Effect.serviceOption(Tool.Call))
      if (!isInTool || patterns.some((pattern) => pattern.test(to))) return to
      return yield* phoneError("NotAllowed", `${to} is not among the destinations that a tool may reach (allow)`)
    }),

    /** Counts one dial or transfer, for a call that has made `requests`. */
    take: (requests: ReadonlyArray<PhoneRequest>) =>
      Effect.suspend(() => {
        if (requests.filter(({ asked }) => asked.to !== undefined).length >= perCall) {
          return Effect.fail(phoneError("LimitExceeded", `A call may dial ${perCall} times (maxDialsPerCall)`))
        }
        dialledAtMs = dialledAtMs.filter((atMs) => atMs > now() - minuteMs)
        if (dialledAtMs.length >= perMinute) {
          return Effect.fail(
            phoneError("LimitExceeded", `${perMinute} calls were dialled in the last minute (maxDialsPerMinute)`)
          )
        }
        dialledAtMs = [...dialledAtMs, now()]
        return Effect.void
      })
  }
})

export type Destinations = Effect.Success<ReturnType<typeof makeDestinations>>
