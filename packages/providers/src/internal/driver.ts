import { Effect, Latch } from "effect"
import type {
  OpenSocket,
  ProviderCommand,
  ProviderConnection,
  ProviderEvent,
  ProviderListener,
  RealtimeSocket,
  SocketClose,
  SocketListener,
  SocketRequest
} from "effect-duplex"
import { type AudioChunk, ProviderError } from "effect-duplex/protocol"
import { Pcm } from "#audio/core"
import { stopwatch } from "#audio/time"
import { Alarm } from "#harness/base/alarm"
import { cutUtf8, messageOf } from "#common/text"
import { connectError, describeClose } from "./failures.ts"
import { makeScrubber, type Scrubber, scrubEvent } from "./secrets.ts"
import type { Outbox, Wire } from "./wire.ts"

/** A vendor that has been silent this long is pinged, and given as long again to answer. */
const silenceMs = 10_000
/** The same for a vendor that can be neither pinged nor probed, and so may be quiet for as long as its caller is. */
const unprobedSilenceMs = 300_000
/** A vendor that is silent while the caller makes a sound is pinged this soon, and given this long to answer. */
const unheardMs = 3000
const unheardPongMs = 7000
/** How often the caller's audio is checked for a sound. */
const listenEveryMs = 100
/** For a protocol's own goodbye. */
const goodbyeMs = 4000
/** For the socket's closing handshake. */
const hangUpMs = 1000
/** A close frame has room for 123 bytes of reason. */
const maxReasonBytes = 120

/** Runs a wire over a socket: this is where its frames and timers become real. */
class Driver implements Outbox, SocketListener, ProviderConnection {
  #socket: OpenSocket | undefined
  readonly #wire: Wire
  readonly #now: () => number
  readonly #session: ProviderListener
  readonly #scrub: Scrubber
  readonly #alarm: Alarm
  readonly #gone = Latch.makeUnsafe()
  readonly #outbox: Array<() => void> = []
  #draining = false
  #closed = false
  #heardAt = 0
  #pingedAt: number | undefined
  /** When the caller first made a sound since the vendor was last heard from. */
  #soundedAt = Infinity
  #listenAt = 0
  #giveUpAt = Infinity
  /** Why this side is ending the connection. */
  #ownReason: string | undefined

  constructor(
    makeWire: (out: Outbox) => Wire,
    session: ProviderListener,
    scrub: Scrubber,
    now: () => number,
    alarm: Alarm
  ) {
    this.#session = session
    this.#scrub = scrub
    this.#now = now
    this.#alarm = alarm
    this.#wire = makeWire(this)
    this.#wire.open(now())
  }

  attach(socket: OpenSocket): void {
    this.#socket = socket
    this.onPong()
    this.wakeAt(this.#silenceDeadline())
    this.#drain()
  }

  // What the wire asks for.

  write(frame: string): void {
    this.#outbox.push(() => this.#socket?.send(frame))
  }

  emit(event: ProviderEvent): void {
    this.#outbox.push(() => this.#session.emit(scrubEvent(event, this.#scrub)))
  }

  emitAudio(chunk: AudioChunk, base64?: string): void {
    this.#outbox.push(() => this.#session.emitAudio(chunk, base64))
  }

  hangUp(reason: string): void {
    this.#outbox.push(() => {
      this.#giveUpIn(hangUpMs, reason)
      this.#socket?.close(1000, cutUtf8(reason, maxReasonBytes))
    })
  }

  wakeAt(at: number): void {
    this.#alarm.ringBy(at)
  }

  // What the socket and the alarm tell.

  onPong(): void {
    this.#heardAt = this.#now()
    this.#pingedAt = undefined
    this.#soundedAt = Infinity
  }

  onMessage(frame: string): void {
    this.onPong()
    this.#step(() => this.#wire.receive(frame, this.#heardAt))
  }

  onClose(close: SocketClose): void {
    this.#step(() => {
      this.#closed = true
      const reason = cutUtf8(this.#scrub(this.#ownReason ?? describeClose(close)), maxReasonBytes)
      this.emit({ ...this.#wire.closed(close), type: "provider.closed", reason })
    })
  }

  onAlarm(now: number): void {
    if (this.#closed) return
    if (now >= this.#giveUpAt) return this.#terminate("the vendor did not finish closing")
    if (now >= this.#silenceDeadline()) {
      if (this.#pingedAt !== undefined) {
        const asked = this.#socket?.ping === undefined ? "" : ", and answered no ping"
        return this.#terminate(`the vendor sent nothing for ${Math.round((now - this.#heardAt) / 1000)} s${asked}`)
      }
      this.#pingedAt = now
      if (this.#socket?.ping === undefined) this.#step(() => this.#wire.probe?.())
      else this.#socket.ping()
    }
    this.wakeAt(Math.min(this.#silenceDeadline(), this.#giveUpAt))
    this.#step(() => this.#wire.tick(now))
  }

  // What the session asks for.

  sendAudio(pcm: Uint8Array, base64: string): void {
    if (this.#closed) return
    const now = this.#now()
    if (now >= this.#listenAt) this.#listen(pcm, now)
    const frame = this.#wire.audio(pcm, base64, now)
    if (this.#draining) this.write(frame)
    else this.#socket?.send(frame)
  }

  send(command: ProviderCommand): Effect.Effect<void, ProviderError> {
    return Effect.suspend(() => {
      if (this.#closed) {
        return Effect.fail(new ProviderError({ reason: { _tag: "Closed" }, message: "The connection has closed" }))
      }
      const error = this.#wire.command(command, this.#now())
      this.#drain()
      return error === undefined ? Effect.void : Effect.fail(error)
    })
  }

  close(reason: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#giveUpIn(goodbyeMs, reason)
      this.#step(() => this.#wire.close(reason, this.#now()))
      return this.#gone.await
    })
  }

  /** Callbacks and timers have no caller to fail, so a fault in the wire must end this session and no other. */
  #step(input: () => void): void {
    if (this.#closed) return
    try {
      input()
    } catch (defect) {
      this.emit({
        type: "provider.error",
        code: "defect",
        recoverable: false,
        message: `The adapter failed: ${messageOf(defect)}`
      })
    }
    this.#drain()
  }

  /** Acting on an item may call back into the wire. What that adds goes to the back, so order is kept. */
  #drain(): void {
    if (this.#draining || this.#socket === undefined) return
    this.#draining = true
    for (let act = this.#outbox.shift(); act !== undefined; act = this.#outbox.shift()) act()
    this.#draining = false
    if (this.#closed) this.#gone.openUnsafe()
  }

  #patienceMs(): number {
    return (this.#socket?.ping ?? this.#wire.probe) === undefined ? unprobedSilenceMs : silenceMs
  }

  #silenceDeadline(): number {
    if (this.#pingedAt === undefined) return Math.min(this.#heardAt + this.#patienceMs(), this.#soundedAt + unheardMs)
    return Math.min(this.#pingedAt + this.#patienceMs(), Math.max(this.#pingedAt, this.#soundedAt) + unheardPongMs)
  }

  /** A caller who speaks into a dead line is owed an answer that no one knows of, so that must be found out sooner. */
  #listen(pcm: Uint8Array, now: number): void {
    this.#listenAt = now + listenEveryMs
    if (this.#soundedAt < Infinity || this.#socket?.ping === undefined || !Pcm.isAudible(pcm)) return
    this.#soundedAt = now
    this.wakeAt(this.#silenceDeadline())
  }

  #giveUpIn(ms: number, reason: string): void {
    this.#ownReason ??= reason
    this.#giveUpAt = this.#now() + ms
    this.wakeAt(this.#giveUpAt)
  }

  #terminate(reason: string): void {
    this.#ownReason ??= reason
    this.#socket?.terminate()
    this.onClose({ code: 1006, reason: "" })
  }
}

/** Connects a wire to its vendor, for the scope. */
export const drive = Effect.fnUntraced(function* (
  sockets: RealtimeSocket["Service"],
  request: SocketRequest,
  makeWire: (out: Outbox) => Wire,
  session: ProviderListener
) {
  const now = yield* stopwatch
  const scrub = makeScrubber(request)
  const driver: Driver = new Driver(makeWire, session, scrub, now, yield* Alarm.make(now, (at) => driver.onAlarm(at)))
  driver.attach(yield* Effect.mapError(sockets.connect(request, driver), (error) => connectError(error, scrub)))
  return driver as ProviderConnection
})
