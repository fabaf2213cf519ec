/**
 * Telling whether a file has changed, without reading it.
 */
import { Clock, Context, Effect, type FileSystem, Option } from "effect"

export interface Stamp {
  readonly inode: number
  readonly size: number
  /** When its content or its status last changed. */
  readonly changedAtMs: number
  /** False if it changed so lately that the next change could be given the same time. */
  readonly settled: boolean
}

/** A stamp for each path, or nothing where there is no file to be seen. */
export type Stamper = (paths: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<Stamp | undefined>>

/** File times move in ticks of up to 16 ms, or of up to 2 s where they have no fraction. */
export const makeStamp = (inode: number, size: number, changedAtMs: number, nowMs: number): Stamp => ({
  inode,
  size,
  changedAtMs,
  settled: Math.abs(nowMs - changedAtMs) > (changedAtMs % 1000 === 0 ? 2000 : 20)
})

export const looksSame = (before: Stamp, now: Stamp): boolean =>
  before.inode === now.inode && before.size === now.size && before.changedAtMs === now.changedAtMs

/** Whether a file is surely as it was. */
export const isUnchanged = (before: Stamp | undefined, now: Stamp | undefined): boolean =>
  before !== undefined && now !== undefined && before.settled && looksSame(before, now)

const throughFileSystem =
  (fs: FileSystem.FileSystem): Stamper =>
  (paths) =>
    Effect.flatMap(Clock.currentTimeMillis, (nowMs) => {
      const stampOf = ({ ino, mtime, size }: FileSystem.File.Info) =>
        makeStamp(Number(Option.getOrElse(ino, () => 0)), Number(size), Number(Option.getOrElse(mtime, () => 0)), nowMs)
      const look = (path: string) => Effect.match(fs.stat(path), { onSuccess: stampOf, onFailure: () => undefined })
      return Effect.forEach(paths, look, { concurrency: 16 })
    })

/** The default works on any `FileSystem`. `NodePlatform.layer` has a faster one, which also sees a time that was set back. */
export const FileStamps = Context.Reference<(fs: FileSystem.FileSystem) => Stamper>("effect-duplex/stores/FileStamps", {
  defaultValue: () => throughFileSystem
})
