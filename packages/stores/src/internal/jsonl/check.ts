import { Effect, Fiber } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import { storeError } from "../contract.ts"
import { fileError, type Folder } from "./folder.ts"
import { checkRoom, type DiskOf } from "./room.ts"

/** Enough for a lock and a log's first records. */
const probeBytes = 16 * 1024
const patienceMs = 3000

const parentOf = (path: string) => path.replace(/[^\\/]+[\\/]*$/, "") || "."

/** Finds out whether the folder can take a new log, by writing a file that has no name, and has room to go on. */
export const makeCheck = ({ directory, fs }: Folder, diskOf: DiskOf): Effect.Effect<void, StoreError> => {
  const probe = Effect.gen(function* () {
    // A folder that does not exist yet will be made in the nearest one that does.
    let place = directory
    while (!(yield* fs.exists(place)) && parentOf(place) !== place) place = parentOf(place)
    const path = `${place}/.check-${crypto.randomUUID()}`
    const file = yield* fs.open(path, { flag: "wx", mode: 0o600 })
    yield* fs.remove(path)
    // Random, since a file system that compresses needs no room for zeros.
    yield* file.writeAll(crypto.getRandomValues(new Uint8Array(probeBytes)))
    return place
  }).pipe(
    Effect.scoped,
    Effect.mapError(fileError("write a new log in", directory)),
    Effect.flatMap((place) => checkRoom(diskOf, place, "health"))
  )

  const tooSlow = () => Effect.fail(storeError("Unavailable", `${directory} did not answer within ${patienceMs} ms`))

  /** A call into a disk that hangs cannot be stopped, so checks share the one that is under way. */
  let running: Fiber.Fiber<void, StoreError> | undefined
  return Effect.gen(function* () {
    if (running === undefined || running.pollUnsafe() !== undefined) running = yield* Effect.forkDetach(probe)
    yield* Effect.timeoutOrElse(Fiber.join(running), { duration: patienceMs, orElse: tooSlow })
  })
}
