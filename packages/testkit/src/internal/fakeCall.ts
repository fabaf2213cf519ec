/**
 * One call on the fake carrier: a phone that plays and speaks in frames of 20 ms, and a stream that it keeps reopening.
 */
import { Bytes, Clock, Deferred, Effect, Exit, Latch } from "effect"
import type { Session } from "effect-duplex"
import { G711 } from "effect-duplex/audio"
import type { ClientSocket } from "effect-duplex/bridge"
import type { Carrier, PhoneCall } from "effect-duplex/phone"

export type Ending = "caller" | "agent" | "apology" | "transferred"

const frameMs = 20
const frameBytes = 160

/** As a real carrier does, it tries again for 20 seconds. */
const retry = { everyMs: 250, times: 80 }

export class FakeCall {
  readonly heard: Array<Uint8Array> = []
  readonly ended = Deferred.makeUnsafe<Ending>()
  readonly connected = Deferred.makeUnsafe<void>()
  /** Closed while the call has been sent away from the agent. */
  readonly withAgent = Latch.makeUnsafe(true)
  readonly call: PhoneCall
  readonly message: string | undefined
  session: Session.Session | undefined
  stream: Carrier.Stream | undefined
  /** What the caller has still to say, as mu-law. */
  toSay: Uint8Array = new Uint8Array()
  #queue: Array<Uint8Array | string> = []
  #drop: (() => void) | undefined
  #failures = 0

  constructor(call: PhoneCall, message?: string) {
    this.call = call
    this.message = message
  }

  isLive(): boolean {
    return !Deferred.isDoneUnsafe(this.ended)
  }

  end(how: Ending): void {
    Deferred.doneUnsafe(this.ended, Exit.succeed(how))
    this.dropStream()
  }

  dropStream(): void {
    const drop = this.#drop
    this.#queue = []
    this.stream = this.#drop = undefined
    drop?.()
  }

  /** Runs until the call is over. */
  run(host: () => Carrier.Host | undefined, fork: (effect: Effect.Effect<unknown>) => void): Effect.Effect<unknown> {
    const stream = Effect.callback<void>((resume) => {
      let onClose: (() => void) | undefined
      const drop = (this.#drop = () => (onClose?.(), resume(Effect.void)))
      const socket: ClientSocket = {
        listen: (listener) => ((onClose = listener.onClose), listener.onMessage("start")),
        send() {},
        close: () => void (this.#drop === drop && this.dropStream()),
        unsentBytes: () => 0
      }
      const serving = host()?.serve(socket, (opened) => this.#protocol(opened))
      if (serving === undefined) this.dropStream()
      else fork(serving)
    })
    const streams = Effect.gen({ self: this }, function* () {
      for (; this.#failures <= retry.times; this.#failures++) {
        yield* Effect.andThen(this.withAgent.await, stream)
        yield* Effect.sleep(retry.everyMs)
      }
      this.end("apology")
    })
    const frames = Effect.gen({ self: this }, function* () {
      for (let dueMs = yield* Clock.currentTimeMillis; ; this.#tick()) {
        yield* Effect.sleep(Math.max(0, (dueMs += frameMs) - (yield* Clock.currentTimeMillis)))
      }
    })
    return Effect.raceAllFirst([Deferred.await(this.ended), streams, frames])
  }

  #protocol(stream: Carrier.Stream): Carrier.Protocol {
    const queue = () => (this.stream === stream ? this.#queue : [])
    return {
      receive: () => void (this.stream = stream).start(this.call, true, this.message),
      play: (mulaw) => void queue().push(mulaw),
      mark: (name) => void queue().push(name),
      clear: () => void queue().splice(0),
      onSession: (session) => {
        this.session = session
        this.#failures = 0
        Deferred.doneUnsafe(this.connected, Exit.void)
      }
    }
  }

  #tick(): void {
    const said = Bytes.concat([this.toSay.subarray(0, frameBytes), new Uint8Array(frameBytes).fill(0xff)])
    this.toSay = this.toSay.subarray(frameBytes)
    this.stream?.audio(said.subarray(0, frameBytes))
    for (let room = frameBytes, next = this.#queue[0]; next !== undefined; next = this.#queue[0]) {
      if (typeof next === "string") {
        this.#queue.shift()
        this.stream?.played(next)
        continue
      }
      if (room === 0) break
      this.heard.push(G711.decode("mulaw", next.subarray(0, room)))
      if (next.length > room) this.#queue[0] = next.subarray(room)
      else this.#queue.shift()
      room = Math.max(0, room - next.length)
    }
  }
}
