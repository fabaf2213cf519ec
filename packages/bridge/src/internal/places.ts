/**
 * The limit on calls from one address. A connection holds a place until it has a call, and the call holds one until it
 * is over, also while it waits for a resume.
 */
import { Effect, Result, type Scope } from "effect"
import * as IpNetwork from "effect/net/IpNetwork"
import * as NetAddress from "effect/net/NetAddress"
import type { Loss } from "./guard.ts"
import { addressFull } from "./losses.ts"
import { Workers } from "./workers.ts"

export interface Place {
  /** Whether the connection may stay, if only to resume a call that has a place already. */
  readonly isAdmitted: boolean
  /** Says whether the connection has a place for one more call, and takes one if that has become free. */
  readonly claim: () => boolean
  /** Passes the place on to a call, for the call's scope. It fails if the address has its calls in other workers. */
  readonly passToCall: (isResumable: boolean) => Effect.Effect<void, Loss, Scope.Scope>
  readonly release: () => void
}

/** A subscriber has a whole IPv6 /64 to choose from. */
const networkOf = (address: string) => {
  const parsed = NetAddress.ipFromString(address.replace(/%.*/, ""))
  if (Result.isFailure(parsed)) return address
  const ip = NetAddress.toCanonical(parsed.success)
  return IpNetwork.format(IpNetwork.fromAddressUnsafe(ip, Math.min(NetAddress.width(ip), 64)))
}

const unlimited: Place = { isAdmitted: true, claim: () => true, passToCall: () => Effect.void, release() {} }

const makeCounter = () => {
  const counts = new Map<string, number>()
  const of = (key: string) => counts.get(key) ?? 0
  return {
    of,
    add: (key: string, by: number) => void (of(key) + by === 0 ? counts.delete(key) : counts.set(key, of(key) + by))
  }
}

export const makePlaces = (maxCalls: number) => {
  // An address that is full may still open a spare connection for each of its resumable calls.
  const [taken, resumable, spares] = [makeCounter(), makeCounter(), makeCounter()]
  const counterFor = (key: string) => {
    if (taken.of(key) < maxCalls) return taken
    return spares.of(key) < resumable.of(key) ? spares : undefined
  }

  const take = (address: string | undefined): Place => {
    if (address === undefined) return unlimited
    const key = networkOf(address)
    let held = counterFor(key)
    held?.add(key, 1)
    const moveTo = (counter: typeof held) => {
      held?.add(key, -1)
      held = counter
      held?.add(key, 1)
    }
    return {
      isAdmitted: held !== undefined,
      release: () => moveTo(undefined),
      claim() {
        if (taken.of(key) < maxCalls) moveTo(taken)
        return held === taken
      },
      passToCall(isResumable) {
        const count = (by: number) =>
          Effect.sync(() => {
            moveTo(undefined)
            taken.add(key, by)
            if (isResumable) resumable.add(key, by)
          })
        return Effect.acquireRelease(count(1), () => count(-1)).pipe(
          Effect.andThen(Workers.use(({ claim }) => claim(`address ${key}`, maxCalls))),
          Effect.flatMap((isClaimed) => (isClaimed ? Effect.void : Effect.fail(addressFull)))
        )
      }
    }
  }

  return { take, admits: (address: string) => counterFor(networkOf(address)) !== undefined }
}
