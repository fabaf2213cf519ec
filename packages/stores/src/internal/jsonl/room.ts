import { Context, Effect } from "effect"
import { StoreError } from "effect-duplex/protocol"

/** The size of the disk that a path is on, and how much of it is free, in bytes. */
export type DiskOf = (path: string) => Effect.Effect<{ readonly size: number; readonly free: number } | undefined>

/** The default cannot tell. `NodePlatform.layer` has one that can. */
export const DiskOf = Context.Reference<DiskOf>("effect-duplex/stores/DiskOf", {
  defaultValue: () => () => Effect.undefined
})

const MiB = 1024 * 1024

/** The share of a disk, up to so many bytes, that must be free: to be healthy, and for audio not to crowd out words. */
const reserves = { health: [0.1, 1024 * MiB], audio: [0.025, 128 * MiB] } as const

/** Fails if the disk has less than that reserve left. */
export const checkRoom = (diskOf: DiskOf, path: string, what: keyof typeof reserves): Effect.Effect<void, StoreError> =>
  Effect.flatMap(diskOf(path), (disk) => {
    const [share, most] = reserves[what]
    if (disk === undefined || disk.free >= Math.min(share * disk.size, most)) return Effect.void
    const message = `The disk of ${path} is nearly full: ${(disk.free / MiB).toFixed(1)} MiB are free`
    return Effect.fail(new StoreError({ reason: { _tag: "Unavailable" }, message, outOfRoom: true }))
  })
