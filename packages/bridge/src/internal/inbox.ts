import { type Clock, type Context, Deferred, Effect, Exit, type Fiber, Predicate } from "effect"
import { Session } from "effect-duplex"
import { utf8Length } from "#common/text"
import { GatheredSilence } from "./gatheredSilence.ts"
import { Lane } from "./lane.ts"
import type { CallerFrame, Command, PlayoutReport } from "./wire.ts"

const maxCommands = 4096

/** What keeping an item costs besides its content, so that empty frames count too. */
const itemBytes = 512

/** How long a stop waits for the messages before it, or for a session that is still starting. */
const stopPatienceMs = 1000

interface Item {
  readonly run: Command
  readonly bytes: number
  /** Whether it may have to wait for the model. */
  readonly isSlow: boolean
  readonly messageId?: number | undefined
}

const isAfterTheEnd = (error: unknown) =>
  Predicate.hasProperty(error, "reason") && Predicate.isTagged(error.reason, "Ended")

const isLogged = (session: Session.Session, messageId: number | undefined) =>
  messageId !== undefined && session.control.state.hasMessage(messageId)

const close = (session: Session.Session, reason: string) => session.close(reason, { by: "client" })

interface Listener {
  readonly refused: (error: { readonly message: string }, messageId?: number) => void
  readonly overflow: () => void
  readonly silent: (isSilent: boolean) => void
  readonly failed: (defect: unknown) => void
}

/**
 * What a client sends, on its way to a session that may still be starting. Typed messages may wait for the model, so
 * they leave the main queue for one of their own, and hold up neither playout reports nor the end of the call.
 */
export class Inbox {
  /** Whether the client has asked for a session. All that it sends before then is dropped. */
  isOpen = false
  /** Set once the client has asked for the end. */
  stopReason: string | undefined = undefined
  #target: GatheredSilence | undefined = undefined
  /** Set while it delivers. */
  #control: Session.Session["control"] | undefined = undefined
  /** Audio that waits for the session. */
  readonly #held: Array<CallerFrame> = []
  #waitingBytes = 0
  #stoppedAtMs = 0
  /** It starts `#closing`, which ends the call even if messages before the stop are stuck. */
  #onStop: (() => void) | undefined = undefined
  #closing: Fiber.Fiber<void> | undefined = undefined
  readonly #commands = new Lane<Item>()
  readonly #messages = new Lane<Item>()
  readonly #stopAsked = Deferred.makeUnsafe<string>()
  readonly #maxBytes: number
  readonly #clock: Clock.Clock
  readonly #on: Listener

  constructor(maxBytes: number, clock: Clock.Clock, on: Listener) {
    this.#maxBytes = maxBytes
    this.#clock = clock
    this.#on = on
  }

  audio(audio: CallerFrame): void {
    if (this.stopReason !== undefined) return
    if (this.#target !== undefined) return this.#target.push(audio)
    if (!this.isOpen || !this.#reserve(itemBytes + audio.data.length)) return
    this.#held.push({ ...audio, data: new Uint8Array(audio.data) })
  }

  command(run: Command): void {
    this.#add({ run, bytes: itemBytes, isSlow: false })
  }

  /** Most reports have nothing to wait behind, and so need no fiber. */
  played(report: PlayoutReport): void {
    const isPlain = !("status" in report) && report.playing !== undefined && report.streamId !== ""
    if (isPlain && this.#control !== undefined && this.#commands.isIdle && this.stopReason === undefined) {
      this.#control.notePlayed(report.streamId, report.playedThroughSample, report.playing)
    } else this.command((session) => session.reportPlayout(report))
  }

  text(text: string, messageId?: number): void {
    const run: Command = (session) =>
      isLogged(session, messageId)
        ? Effect.void
        : Effect.provideService(session.sendText(text), Session.MessageId, messageId)
    this.#add({ run, messageId, bytes: itemBytes + utf8Length(text), isSlow: true })
  }

  stop(reason: string): void {
    if (this.stopReason !== undefined) return
    this.stopReason = reason
    this.#stoppedAtMs = this.#clock.currentTimeMillisUnsafe()
    this.#target?.flush()
    this.#offer(this.#commands, { run: (session) => close(session, reason), bytes: 0, isSlow: true })
    Deferred.doneUnsafe(this.#stopAsked, Exit.succeed(reason))
    this.#onStop?.()
  }

  /** Gives a stop's reason when it has waited long enough. */
  get stopOverdue(): Effect.Effect<string> {
    return Effect.tap(Deferred.await(this.#stopAsked), () => {
      const waitedMs = Math.max(0, this.#clock.currentTimeMillisUnsafe() - this.#stoppedAtMs)
      return Effect.sleep(Math.max(0, stopPatienceMs - waitedMs))
    })
  }

  /** Delivers until `finish`. */
  start(session: Session.Session, context: Context.Context<never>): void {
    this.#target = new GatheredSilence(
      session,
      (audio) => this.#refused(session.sendAudioUnsafe(audio)),
      this.#on.silent
    )
    for (const audio of this.#held.splice(0)) {
      this.#waitingBytes -= itemBytes + audio.data.length
      this.#refused(session.sendAudioUnsafe(audio))
    }
    this.#control = session.control
    this.#messages.start(context, (item) => this.#perform(session, item))
    this.#commands.start(context, (item) =>
      item.isSlow ? Effect.sync(() => this.#offer(this.#messages, item)) : this.#perform(session, item)
    )
    this.#onStop = () => {
      const closing = Effect.flatMap(this.stopOverdue, (reason) => Effect.ignore(close(session, reason)))
      this.#closing = Effect.runForkWith(context)(closing)
    }
    if (this.stopReason !== undefined) this.#onStop()
  }

  finish(): void {
    this.#control = this.#onStop = undefined
    this.#closing?.interruptUnsafe()
    this.#target?.flush()
    this.#commands.stop()
    this.#messages.stop()
  }

  #refused(error: { readonly message: string } | undefined, messageId?: number): void {
    if (error !== undefined && !isAfterTheEnd(error)) this.#on.refused(error, messageId)
  }

  /** One item alone always fits, since the frame limit has bounded it. */
  #reserve(bytes: number): boolean {
    const fits = this.#waitingBytes === 0 || this.#waitingBytes + bytes <= this.#maxBytes
    if (fits) this.#waitingBytes += bytes
    else this.#on.overflow()
    return fits
  }

  #offer(lane: Lane<Item>, item: Item): void {
    if (lane.size < maxCommands) lane.add(item)
    else this.#on.overflow()
  }

  #add(item: Item): void {
    if (this.isOpen && this.stopReason === undefined && this.#reserve(item.bytes)) this.#offer(this.#commands, item)
  }

  #perform(session: Session.Session, { bytes, messageId, run }: Item): Effect.Effect<void> {
    return Effect.suspend(() => run(session)).pipe(
      Effect.catch((error) =>
        Effect.sync(() => this.#refused(error, isLogged(session, messageId) ? undefined : messageId))
      ),
      Effect.catchDefect((defect) => Effect.sync(() => this.#on.failed(defect))),
      Effect.map(() => void (this.#waitingBytes -= bytes))
    )
  }
}
