import { Result, type Schema } from "effect"
import type { ProviderCommand, SocketClose } from "effect-duplex"
import type { ProviderError } from "effect-duplex/protocol"
import { TypedFrames } from "../typedFrames.ts"
import { makeUnknownEvents, wrongDialect } from "../unknownEvents.ts"
import { type Outbox, route, type Wire } from "../wire.ts"
import type { CallerTurns } from "./callerTurns.ts"
import { cancelResponse, type Connection, makeConnection, type Setup } from "./connection.ts"
import type { Dialect } from "./dialect.ts"
import { isFinal } from "./errors.ts"
import { ignoredEvents, otherDialectOf } from "./knownEvents.ts"
import { handlers, onAudio } from "./serverEvents.ts"
import { makeSideResponses } from "./sideResponses.ts"
import { makeStatusNotes } from "./statusNotes.ts"

/** The Realtime protocol. */
export class RealtimeWire implements Wire {
  readonly #turns: CallerTurns
  readonly #connection: Connection
  readonly #frames: TypedFrames
  readonly #setup: Setup
  readonly #notes: ReturnType<typeof makeStatusNotes> | undefined
  readonly #onUnknown: (type: string) => void
  #side: ReturnType<typeof makeSideResponses> | undefined = undefined

  constructor(dialect: Dialect, setup: Setup, out: Outbox) {
    const { commands, turns } = (this.#connection = makeConnection(dialect, setup, out))
    this.#turns = turns
    this.#frames = new TypedFrames(out)
    this.#setup = setup
    this.#notes = dialect.billsItems ? makeStatusNotes((context) => commands.context(context)) : undefined
    this.#onUnknown = makeUnknownEvents(out, ignoredEvents)
  }

  open(): void {
    const { commands, dialect, out } = this.#connection
    commands.configure(this.#setup.frame)
    out.emit({ type: "provider.expiring", inMs: dialect.lifetimeMs })
  }

  receive(text: string, now: number): void {
    const connection = this.#connection
    const { out, responses, sideband } = connection
    const frame = this.#frames.parse(text)
    if (frame === undefined) return
    const isAudio = frame.type === "response.output_audio.delta"
    if (!isAudio && this.#side?.takes(frame)) return
    sideband?.see(frame, now)
    // Pings and the answers to probes go on while a response is stuck.
    if (isAudio || frame.type.startsWith("response.")) responses.heard(now, frame.type)
    if (isAudio) return sideband === undefined ? onAudio(connection, frame) : undefined
    if (!route(out, handlers, frame, now, connection)) {
      const other = otherDialectOf(frame.type)
      if (other === undefined) this.#onUnknown(frame.type)
      else wrongDialect(out, other)
    }
    this.#advance(now)
  }

  audio(ms: number, base64: string, now: number): string {
    this.#turns.audioSent(ms, now)
    return `{"type":"input_audio_buffer.append","audio":"${base64}"}`
  }

  command(command: ProviderCommand, now: number): ProviderError | undefined {
    const { commands, floor, out, responses, sideband, speech, turns } = this.#connection
    switch (command.type) {
      case "message":
        commands.message(command)
        turns.itemSent()
        floor.want()
        break
      case "turn":
        if (command.again === true) this.#startOver(command.guidance)
        else turns.handOver(command.guidance, now)
        break
      case "tool_result":
        commands.result(command)
        turns.itemSent()
        if (command.noReply === true) floor.callClosed(command.callId)
        else floor.callAnswered(command.callId, now)
        break
      case "context":
        if (this.#notes === undefined) commands.context(command)
        else this.#notes.add(command, now)
        if (command.kind === "say") floor.want()
        break
      case "configure": {
        const frame = this.#setup.frameAfter({ instructions: command.instructions, tools: command.tools })
        if (Result.isFailure(frame)) {
          // The handoff is already logged, so this connection has the wrong agent, and the session has to end.
          const { code, message } = frame.failure
          out.emit({ type: "provider.error", code, message, recoverable: false })
          return frame.failure
        }
        commands.reconfigure(frame.success)
        break
      }
      case "interrupt":
        floor.callOff()
        responses.stoppedByHost()
        cancelResponse(this.#connection)
        if (sideband !== undefined) commands.clearOutput()
        break
      case "truncate": {
        const atMs = speech.cutPointMs(command.streamId, command.heardThroughSample)
        if (atMs !== undefined) commands.truncate(command.streamId, atMs)
      }
    }
    return void this.#advance(now)
  }

  sent(frame: Schema.JsonObject): void {
    this.#side ??= makeSideResponses(this.#connection.billing.response)
    this.#side.sent(frame)
  }

  tick(now: number): void {
    const { callerWords, floor, out, responses } = this.#connection
    callerWords.settleDue(now)
    if (now >= responses.deadline()) {
      cancelResponse(this.#connection)
      responses.abandon()
    }
    if (floor.expire(now)) {
      const message = "The vendor neither started nor refused a response that was asked for"
      out.emit({ type: "provider.error", code: "response_not_started", message, recoverable: true })
    }
    this.#advance(now)
  }

  probe(): void {
    const { commands, status } = this.#connection
    // Before the connection is ready, a probe's answer would be mistaken for the answer to the configuration.
    if (!status.isReady || status.isClosing) return
    status.isProbing = true
    commands.probe()
  }

  close(reason: string): void {
    this.#connection.status.isClosing = true
    this.#connection.out.hangUp(reason)
  }

  closed({ code, reason }: SocketClose): ReturnType<Wire["closed"]> {
    const { callerWords, sideband, speech, status } = this.#connection
    callerWords.settleDue(Infinity)
    speech.settleAll()
    if (isFinal(reason) || code === 1008) return { kind: "fatal" }
    // After any other close, attaching again shows whether the call is still there.
    return { kind: status.isClosing || (sideband !== undefined && code === 1000) ? "final" : "retryable" }
  }

  #startOver(guidance: string | undefined): void {
    const { floor, responses } = this.#connection
    cancelResponse(this.#connection)
    responses.end()
    floor.clear()
    floor.want(guidance)
  }

  /** Asks for a response if one is wanted and the floor is free, and says when to look again. */
  #advance(now: number): void {
    const { callerWords, commands, dialect, floor, hosted, out, responses, sideband, status } = this.#connection
    if (status.isClosing) return
    sideband?.advance(now)
    out.wakeAt(Math.min(hosted.advance(now), dialect.thinksLong ? responses.think(now) : Infinity))
    const due = floor.take(now, commands.nextEventId)
    if (due !== undefined) {
      this.#turns.beforeRequest()
      commands.respond(due.eventId, due.request.guidance)
    }
    const notesAt = this.#notes?.advance(now) ?? Infinity
    out.wakeAt(Math.min(floor.deadline(), responses.deadline(), callerWords.deadline(), notesAt))
  }
}
