import { Cause, Effect, Latch, MutableList, type Schema, Stream } from "effect"
import { textBytesOf } from "#common/text"
import type { Session, VendorEvent } from "../../model/session.ts"
import { invalid } from "#protocol/checks"

const maxEvents = 4096
const maxBytes = 8 * 1024 * 1024

export interface VendorEvents {
  /** Missing unless the session has asked for them, so that no one else pays for them. */
  readonly add: ((provider: string, frame: Schema.Json) => void) | undefined
  readonly stream: Session["vendorEvents"]
  readonly finish: () => void
}

const unwanted: VendorEvents = {
  add: undefined,
  stream: Stream.failSync(() => invalid("Start the session with vendorEvents: true")),
  finish() {}
}

/** The vendor's frames on their way to a reader. A call never waits for it: the oldest are dropped. */
export const makeVendorEvents = (isWanted: boolean, now: () => number): VendorEvents => {
  if (!isWanted) return unwanted
  const waiting = MutableList.make<VendorEvent>()
  const changed = Latch.makeUnsafe()
  let [sequence, bytes, isOver] = [0, 0, false]

  const take = () => {
    const event = MutableList.take(waiting)
    if (event === MutableList.Empty) return undefined
    bytes -= textBytesOf(event.frame)
    return event
  }
  const next: Effect.Effect<readonly [VendorEvent], Cause.Done> = Effect.suspend(() => {
    const event = take()
    if (event !== undefined) return Effect.succeed([event] as const)
    if (isOver) return Cause.done()
    changed.closeUnsafe()
    // The reader must not run inside the socket's callback.
    return changed.await.pipe(Effect.andThen(Effect.yieldNow), Effect.andThen(next))
  })

  return {
    stream: Stream.fromPull(Effect.succeed(next)),
    add(provider, frame) {
      MutableList.append(waiting, { sequence: ++sequence, sessionTimeMs: now(), provider, frame })
      bytes += textBytesOf(frame)
      while (waiting.length > maxEvents || bytes > maxBytes) take()
      changed.openUnsafe()
    },
    finish() {
      isOver = true
      changed.openUnsafe()
    }
  }
}
