/**
 * One owner at a time for a session's log or notes, among all the processes that share the folder.
 */
import { Clock, Context, Effect, type FileSystem, Option, type Scope } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import { storeError } from "../contract.ts"
import { fileError, isMissing, isOutOfRoom } from "./folder.ts"

/** Tells the lock of a live writer from one that a dead process left behind. */
export interface Processes {
  /** Names this process, in one line. */
  readonly self: string
  /** It must answer `unseen` unless it is sure. */
  readonly stateOf: (name: string) => Effect.Effect<"alive" | "dead" | "unseen">
}

/** The default sees no process but this one. `NodePlatform.layer` has one that sees those in the same container. */
export const Processes = Context.Reference<Processes>("effect-duplex/stores/Processes", {
  defaultValue() {
    const self = `unknown ${crypto.randomUUID()}`
    return { self, stateOf: (name) => Effect.succeed(name === self ? "alive" : "unseen") }
  }
})

export interface Lock {
  /** Whether it was renewed so lately that nobody can have revoked it. It costs one look at the clock. */
  readonly isFresh: () => boolean
  /** Renews it unless it is fresh, and fails as `TakenOver` if it was revoked. */
  readonly confirm: Effect.Effect<void, StoreError>
  /** Whether an earlier owner lost it while perhaps only paused, with its files still open. */
  readonly followsRevoked: boolean
}

export interface LockOptions {
  /** Whether nobody will write under this lock again, so that the locks of dead owners can go too. */
  readonly isFinished: () => boolean
  /** On a full disk the lock is left unsigned or unmade, which is enough for the moment that a delete takes. */
  readonly evenIfFull?: boolean
}

export type TakeLock = (stem: string, options: LockOptions) => Effect.Effect<Lock, StoreError, Scope.Scope>

/** A claimant waits for an empty lock to be signed. After this long, its process died while making it. */
const unsignedMs = 10_000
/** An owner renews its lock's time this often, and relies on that for `freshMs`. After `leaseMs` it can be revoked. */
const renewMs = 4000
const freshMs = 10_000
const leaseMs = 15_000
const pollMs = 50
/** Comes between the process's name and what makes each of its locks unique. */
const leaseMark = "\tlease "
/** A lock is revoked by cutting it to this length, which needs no room on the disk. */
const revokedLength = 1

/**
 * Locks are numbered files, made exclusively, and a claimant takes the first number that is not a dead or revoked
 * owner's. Those are removed only at the finish: were one removed earlier, two claimants could each find a different
 * number free.
 */
export const makeLocks = (fs: FileSystem.FileSystem, processes: Processes): TakeLock => {
  const ownerOf = (path: string) => Effect.map(Effect.option(fs.readFileString(path)), Option.getOrUndefined)
  const timeOf = (path: string) =>
    Effect.map(Effect.option(fs.stat(path)), (info) =>
      Option.getOrUndefined(Option.flatMap(info, ({ mtime }) => mtime))?.getTime()
    )

  /** Waits until a lock is `limitMs` old, or shows a sign of life. */
  const watch = Effect.fnUntraced(function* (path: string, owner: string, limitMs: number) {
    const touchedAtMs = yield* timeOf(path)
    for (let latest = touchedAtMs; (yield* ownerOf(path)) === owner; latest = yield* timeOf(path)) {
      const ageMs = (yield* Clock.currentTimeMillis) - (latest ?? Infinity)
      // If its time is unknown, or in this clock's future, there is no telling how long to wait.
      if (latest !== touchedAtMs || ageMs < -pollMs) return "alive"
      if (ageMs >= limitMs) return "expired"
      yield* Effect.interruptible(Effect.sleep(pollMs))
    }
    return "changed"
  })

  const judge = Effect.fnUntraced(function* (path: string) {
    const owner = yield* ownerOf(path)
    if (owner === undefined) return "changed"
    if (owner.length === revokedLength) return "revoked"
    if (owner === "") return yield* watch(path, owner, unsignedMs)
    const [name = ""] = owner.split(leaseMark)
    const state = yield* processes.stateOf(name)
    // The owner may have let go, and another taken its place, just before it exited.
    if (state === "dead") return (yield* ownerOf(path)) === owner ? "expired" : "changed"
    if (state === "alive") return "alive"
    const outcome = yield* watch(path, owner, leaseMs)
    if (outcome !== "expired") return outcome
    yield* Effect.catchIf(fs.truncate(path, revokedLength), isMissing, () => Effect.void).pipe(
      Effect.mapError(fileError("write", path))
    )
    return "changed"
  })

  /** False if the file exists. */
  const make = (path: string, signature: string, evenIfFull: boolean) => {
    const unlessFull = (error: StoreError) =>
      evenIfFull && isOutOfRoom(error) ? Effect.succeed(true) : Effect.fail(error)
    const sign = Effect.mapError(fs.writeFileString(path, signature, { flag: "r+" }), fileError("write", path)).pipe(
      Effect.as(true),
      Effect.catch(unlessFull),
      Effect.tapError(() => Effect.ignore(fs.remove(path)))
    )
    return Effect.matchEffect(fs.writeFileString(path, "", { flag: "wx", mode: 0o600 }), {
      onSuccess: () => sign,
      onFailure: (error) =>
        error.reason._tag === "AlreadyExists" ? Effect.succeed(false) : unlessFull(fileError("write", path)(error))
    })
  }

  return Effect.fnUntraced(function* (stem, { evenIfFull = false, isFinished }) {
    const clock = yield* Clock.Clock
    const signature = processes.self + leaseMark + crypto.randomUUID()
    const pathOf = (slot: number) => `${stem}.${slot}.lock`
    let slot = 1
    let [renewedAtMs, renewals] = [0, 0]
    let followsRevoked = false
    let revoked = false
    const isFresh = () => !revoked && clock.currentTimeMillisUnsafe() - renewedAtMs < freshMs

    const claim = Effect.gen(function* () {
      for (let attempts = 0; attempts < 10_000; attempts++) {
        renewedAtMs = clock.currentTimeMillisUnsafe()
        if (yield* make(pathOf(slot), signature, evenIfFull)) return
        const verdict = yield* judge(pathOf(slot))
        if (verdict === "alive") break
        if (verdict === "changed") continue
        followsRevoked = verdict === "revoked"
        slot++
      }
      const message = `Another writer has the session. If you know that it is gone, delete ${pathOf(slot)}`
      return yield* storeError("WriterAlive", message)
    })

    const renew = Effect.gen(function* () {
      const [path, nowMs] = [pathOf(slot), clock.currentTimeMillisUnsafe()]
      // Only a claimant whose clock is far off can revoke a fresh lock, so that is seldom looked for.
      const read = Effect.suspend(() =>
        isFresh() && ++renewals % 4 > 0 ? Effect.succeed(signature) : fs.readFileString(path)
      )
      const owner = yield* Effect.andThen(fs.utimes(path, nowMs / 1000, nowMs / 1000), read).pipe(
        // A lock that goes missing while it is fresh was deleted by hand, which is no reason to end a call.
        Effect.catchIf(isMissing, () => Effect.succeed(isFresh() ? signature : undefined)),
        Effect.mapError(fileError("renew", path))
      )
      revoked ||= owner !== signature && owner !== ""
      if (revoked) return yield* storeError("TakenOver", `This writer no longer owns ${path}`)
      renewedAtMs = nowMs
    })
    const confirm = Effect.suspend(() => (isFresh() ? Effect.void : renew))

    const release = Effect.gen(function* () {
      yield* Effect.ignore(confirm)
      if (revoked) return
      const slots = isFinished() ? Array.from({ length: slot }, (_, index) => index + 1) : [slot]
      for (const each of slots) yield* Effect.ignore(fs.remove(pathOf(each), { force: true }), { log: "Warn" })
    })

    yield* Effect.acquireRelease(claim, () => release)
    yield* Effect.forkScoped(
      Effect.whileLoop({
        while: () => !revoked,
        body: () => Effect.delay(Effect.ignore(renew), renewMs),
        step: () => undefined
      })
    )
    return { isFresh, confirm, followsRevoked }
  })
}
