import { Cause, Effect, Fiber, type FileSystem, type PlatformError, Stream } from "effect"

/** The first piece is small, since many reads want only a record or two. Each is four times the last, up to the largest. */
const [firstBytes, mostBytes] = [8192, 1024 * 1024]

/**
 * A file from one offset to another. Once the pieces are at their largest, the next is read while one is being used, and
 * two buffers take turns: a piece is good only until the next is asked for.
 */
export const filePieces = (fs: FileSystem.FileSystem, path: string, from: number, to = Infinity) =>
  Stream.fromPull(
    Effect.gen(function* () {
      const [file, scope] = [yield* fs.open(path), yield* Effect.scope]
      let [offset, size] = [from, firstBytes]
      let [inUse, spare] = [new Uint8Array(), new Uint8Array()]
      let ahead: Fiber.Fiber<Uint8Array, PlatformError.PlatformError> | undefined

      const read = Effect.suspend(() => {
        ;[inUse, spare] = [spare.length === size ? spare : new Uint8Array(size), inUse]
        const buffer = inUse.subarray(0, Math.max(0, Math.min(size, to - offset)))
        size = Math.min(4 * size, mostBytes)
        if (buffer.length === 0) return Effect.succeed(buffer)
        return Effect.map(file.read(buffer, { position: BigInt(offset) }), (length) => {
          offset += length
          return buffer.subarray(0, length)
        })
      })

      return Effect.gen(function* () {
        const piece = yield* ahead === undefined ? read : Fiber.join(ahead)
        if (piece.length === 0) return yield* Cause.done()
        ahead =
          piece.length < mostBytes
            ? undefined
            : yield* Effect.forkIn(Effect.uninterruptible(read), scope, { startImmediately: true })
        return [piece] as const
      })
    })
  ).pipe(Stream.scoped)
