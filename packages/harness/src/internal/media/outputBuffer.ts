import { Cause, Effect, Exit, MutableList, Pull, Stream } from "effect"
import type { SessionError } from "effect-duplex/protocol"
import type { Output, SessionEnd } from "../../model/session.ts"
import { sessionError } from "#protocol/checks"

type OutputError = SessionError | NonNullable<SessionEnd["error"]>
type Next = Effect.Effect<readonly [Output], OutputError | Cause.Done>

/** Small items count for what they cost to keep, so that the bound is one on memory. */
const sizeOf = (item: Output) => Math.max(item.type === "audio" ? item.chunk.data.length : 0, 128)

/** The listener's side of the session: a bounded buffer with one consumer. Unlike a `Queue`, it can take audio back. */
export class OutputBuffer {
  bytes = 0
  /** Resumes the consumer, while it is waiting. */
  #resume: ((next: Next) => void) | undefined
  #sink: ((item: Output) => void) | undefined
  #last: Next | undefined
  #consumed = false
  readonly #items = MutableList.make<Output>()
  readonly #maxBytes: number

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  // One item at a time: audio that the consumer already holds could not be taken back at a barge-in.
  readonly #pull: Next = Effect.callback((resume) => {
    const item = this.#take()
    if (item !== undefined) resume(Effect.succeed([item]))
    else if (this.#last !== undefined) resume(this.#last)
    else this.#resume = resume
  })

  readonly #claim = Effect.acquireRelease(
    Effect.suspend(() => {
      if (this.#consumed) return Effect.fail(sessionError("OutputTaken", "The session's output already has a consumer"))
      return Effect.sync(() => (this.#consumed = true))
    }),
    () =>
      Effect.sync(() => {
        this.#consumed = false
        this.#resume = this.#sink = undefined
      })
  )

  get stream(): Stream.Stream<Output, OutputError> {
    return Stream.unwrap(Effect.as(this.#claim, Stream.fromPull(Effect.succeed(this.#pull))))
  }

  /** Gives each item to `sink` as it comes, with no fiber in between. */
  forEach(sink: (item: Output) => void): Effect.Effect<void, OutputError> {
    const rest: Next = Effect.callback((resume) => {
      for (let item = this.#take(); item !== undefined; item = this.#take()) sink(item)
      if (this.#last !== undefined) return resume(this.#last)
      this.#sink = sink
      this.#resume = resume
    })
    return Effect.andThen(this.#claim, rest).pipe(
      Effect.asVoid,
      Pull.catchDone(() => Effect.void),
      Effect.scoped
    )
  }

  /** A consumer that is waiting takes the item inside this call. */
  push(item: Output): void {
    if (this.#sink !== undefined) {
      try {
        return this.#sink(item)
      } catch (defect) {
        return void this.#handOver(Effect.die(defect))
      }
    }
    if (this.#last !== undefined || this.#handOver(Effect.succeed([item]))) return
    // A small chunk may be a view of a pooled buffer, all of which it would keep alive while it waits.
    const isView = item.type === "audio" && item.chunk.data.buffer.byteLength > item.chunk.data.length
    MutableList.append(
      this.#items,
      isView ? { ...item, chunk: { ...item.chunk, data: new Uint8Array(item.chunk.data) } } : item
    )
    this.bytes += sizeOf(item)
    if (this.bytes <= this.#maxBytes) return
    MutableList.clear(this.#items)
    this.bytes = 0
    const message = `The session's output was not read, and passed ${this.#maxBytes} bytes (maxOutputBytes). The call goes on`
    this.finish(Exit.fail(sessionError("OutputOverflow", message)))
  }

  /** A consumer that plays as it reads must not have to play the rest of the stream to learn that it was cut. */
  interrupt(streamId: string, heardThroughSample: number): void {
    MutableList.filter(this.#items, (item) => {
      const keep =
        item.type !== "audio" || item.chunk.streamId !== streamId || item.chunk.startSample < heardThroughSample
      if (!keep) this.bytes -= sizeOf(item)
      return keep
    })
    this.push({ type: "interrupted", streamId, heardThroughSample })
  }

  finish(exit: Exit.Exit<void, OutputError>): void {
    this.#handOver((this.#last ??= Effect.andThen(exit, Cause.done())))
  }

  #take(): Output | undefined {
    const item = MutableList.take(this.#items)
    if (item === MutableList.Empty) return undefined
    this.bytes -= sizeOf(item)
    return item
  }

  #handOver(next: Next): boolean {
    const resume = this.#resume
    this.#resume = this.#sink = undefined
    resume?.(next)
    return resume !== undefined
  }
}
