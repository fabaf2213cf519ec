import { Effect, Latch, type Schema } from "effect"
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
import type { AudioChunk, ProviderError } from "effect-duplex/protocol"
import { stopwatch } from "#audio/time"
import { Alarm } from "#harness/base/alarm"
import { cutUtf8, excerpt, messageOf } from "#common/text"
import { providerError } from "#protocol/checks"
import { connectError, describeClose } from "./failures.ts"
import { Liveness, type PingRules } from "./liveness.ts"
import { presentable, type Scrubber, scrubError, scrubEvent } from "./secrets.ts"
import type { Outbox, Wire } from "./wire.ts"

/** For a protocol's own goodbye. */
const goodbyeMs = 4000
/** For the socket's closing handshake. */
const hangUpMs = 1000
/** A close frame has room for 123 bytes of reason. */
const maxReasonBytes = 120

interface Options extends Pick<ProviderConnection, "g711"> {
  /** Of the caller's audio. */
  readonly sampleRate: number
  readonly makeWire: (out: Outbox) => Wire
  readonly scrub: Scrubber
  readonly pingRules: PingRules
}

/** Runs a wire over a socket: this is where its frames and timers become real. */
class Driver implements Outbox, SocketListener, ProviderConnection {
  readonly g711: ProviderConnection["g711"]
  readonly ignoresPlayout = true
  readonly #sampleRate: number
  #socket: OpenSocket | undefined
  readonly #wire: Wire
  readonly #now: () => number
  readonly #session: ProviderListener
  readonly #scrub: Scrubber
  readonly #liveness: Liveness
  readonly #alarm: Alarm
  readonly #gone = Latch.makeUnsafe()
  readonly #outbox: Array<() => void> = []
  #draining = false
  #closed = false
  #giveUpAt = Infinity
  /** Why this side is ending the connection. */
  #ownReason: string | undefined

  constructor(options: Options, session: ProviderListener, now: () => number, alarm: Alarm) {
    const { makeWire, pingRules, scrub } = options
    this.g711 = options.g711
    this.#sampleRate = options.sampleRate
    this.#session = session
    this.#scrub = scrub
    this.#liveness = new Liveness(pingRules)
    this.#now = now
    this.#alarm = alarm
    this.#wire = makeWire(this)
    this.#wire.open(now())
  }

  attach(socket: OpenSocket): void {
    this.#socket = socket
    this.#liveness.means = socket.ping !== undefined ? "ping" : this.#wire.probe !== undefined ? "probe" : "none"
    this.onPong()
    this.wakeAt(this.#liveness.deadline())
    this.#drain()
  }

  // What the wire asks for.

  write(frame: string): void {
    this.#outbox.push(() => this.#transmit(frame))
  }

  emit(event: ProviderEvent): void {
    this.#outbox.push(() => this.#session.emit(scrubEvent(event, this.#scrub)))
  }

  emitAudio(chunk: AudioChunk): void {
    this.#outbox.push(() => this.#session.emitAudio(chunk))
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
    this.#liveness.heard(this.#now())
  }

  onMessage(frame: string): void {
    this.onPong()
    this.#session.onFrame?.("server", presentable(frame, this.#scrub))
    this.#step(() => this.#wire.receive(frame, this.#liveness.heardAt))
  }

  onClose(close: SocketClose): void {
    this.#step(() => {
      this.#closed = true
      const reason = excerpt(this.#scrub(this.#ownReason ?? describeClose(close)), maxReasonBytes)
      this.emit({ ...this.#wire.closed(close), type: "provider.closed", reason })
    })
  }

  onAlarm(now: number): void {
    if (this.#closed) return
    if (now >= this.#giveUpAt) return this.#terminate("the vendor did not finish closing")
    const liveness = this.#liveness
    if (now >= liveness.deadline()) {
      if (liveness.pingedAt !== undefined) {
        const asked = liveness.means === "ping" ? ", and answered no ping" : ""
        return this.#terminate(`the vendor sent nothing for ${Math.round((now - liveness.heardAt) / 1000)} s${asked}`)
      }
      liveness.pingedAt = now
      if (this.#socket?.ping === undefined) this.#step(() => this.#wire.probe?.())
      else this.#socket.ping()
    }
    this.wakeAt(Math.min(liveness.deadline(), this.#giveUpAt))
    this.#step(() => this.#wire.tick(now))
  }

  // What the session asks for.

  sendAudio(pcm: Uint8Array, base64: string): void {
    if (this.#closed) return
    const now = this.#now()
    const ms = (500 * pcm.length) / this.#sampleRate
    if (this.#liveness.listen(pcm, ms, now)) this.wakeAt(this.#liveness.deadline())
    const frame = this.#wire.audio(ms, base64, now)
    if (this.#draining) this.write(frame)
    else this.#transmit(frame)
  }

  send(command: ProviderCommand): Effect.Effect<void, ProviderError> {
    return this.#take(() => this.#wire.command(command, this.#now()))
  }

  sendFrame(frame: Schema.JsonObject): Effect.Effect<void, ProviderError> {
    return this.#take(() => {
      this.#wire.sent?.(frame)
      return void this.write(JSON.stringify(frame))
    })
  }

  close(reason: string): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.#giveUpIn(goodbyeMs, reason)
      this.#step(() => this.#wire.close(reason, this.#now()))
      return this.#gone.await
    })
  }

  #take(input: () => ProviderError | undefined): Effect.Effect<void, ProviderError> {
    return Effect.suspend(() => {
      if (this.#closed) return Effect.fail(providerError("Closed", "The connection has closed"))
      const error = input()
      this.#drain()
      return error === undefined ? Effect.void : Effect.fail(scrubError(error, this.#scrub))
    })
  }

  /** Callbacks and timers have no caller to fail, so a fault in the wire must end this session and no other. */
  #step(input: () => void): void {
    if (this.#closed) return
    try {
      input()
    } catch (defect) {
      const message = `The adapter failed: ${messageOf(defect)}`
      this.emit({ type: "provider.error", code: "defect", message, recoverable: false })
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

  #transmit(frame: string): void {
    this.#session.onFrame?.("client", presentable(frame, this.#scrub))
    this.#socket?.send(frame)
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
  options: Options,
  session: ProviderListener
) {
  const now = yield* stopwatch
  const driver: Driver = new Driver(options, session, now, yield* Alarm.make(now, (at) => driver.onAlarm(at)))
  driver.attach(yield* Effect.mapError(sockets.connect(request, driver), (error) => connectError(error, options.scrub)))
  return driver as ProviderConnection
})
