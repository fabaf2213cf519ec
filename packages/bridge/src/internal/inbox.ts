import { Deferred, Effect, Exit, Fiber, Predicate, Queue } from "effect"
import { Session } from "effect-duplex"
import { utf8Length } from "#common/text"
import { GatheredSilence } from "./gatheredSilence.ts"
import type { Command } from "./wire.ts"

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

/**
 * What a client sends, on its way to a session that may still be starting. Typed messages may wait for the model, so
 * they leave the main queue for one of their own, and hold up neither playout reports nor the end of the call.
 */
export const makeInbox = Effect.fnUntraced(function* (
  maxBytes: number,
  on: {
    readonly refused: (error: { readonly message: string }, messageId?: number) => void
    readonly overflow: () => void
  }
) {
  const commands = yield* Queue.dropping<Item>(maxCommands)
  const messages = yield* Queue.dropping<Item>(maxCommands)
  const held: Array<Session.AudioInput> = []
  const stopAsked = Deferred.makeUnsafe<string>()
  let waitingBytes = 0
  let stopReason: string | undefined
  let target: GatheredSilence | undefined

  const stopTimer = yield* Effect.forkScoped(Effect.tap(Deferred.await(stopAsked), Effect.sleep(stopPatienceMs)))
  const stopOverdue = Fiber.join(stopTimer)

  const refused = (error: { readonly message: string } | undefined, messageId?: number) => {
    if (error !== undefined && !isAfterTheEnd(error)) on.refused(error, messageId)
  }

  /** One item alone always fits, since the frame limit has bounded it. */
  const reserve = (bytes: number) => {
    const fits = waitingBytes === 0 || waitingBytes + bytes <= maxBytes
    if (fits) waitingBytes += bytes
    else on.overflow()
    return fits
  }

  const offer = (queue: Queue.Queue<Item>, item: Item) => void (Queue.offerUnsafe(queue, item) || on.overflow())

  const add = (item: Item) => void (stopReason === undefined && reserve(item.bytes) && offer(commands, item))

  const perform = (session: Session.Session, { bytes, messageId, run }: Item) =>
    run(session).pipe(
      Effect.catch((error) => Effect.sync(() => refused(error, isLogged(session, messageId) ? undefined : messageId))),
      Effect.map(() => void (waitingBytes -= bytes))
    )

  return {
    audio(audio: Session.AudioInput) {
      if (stopReason !== undefined) return
      if (target !== undefined) return target.push(audio)
      if (reserve(itemBytes + audio.data.length)) held.push({ ...audio, data: new Uint8Array(audio.data) })
    },

    command: (run: Command) => add({ run, bytes: itemBytes, isSlow: false }),

    text(this: void, text: string, messageId?: number) {
      const run: Command = (session) =>
        isLogged(session, messageId)
          ? Effect.void
          : Effect.provideService(session.sendText(text), Session.MessageId, messageId)
      add({ run, messageId, bytes: itemBytes + utf8Length(text), isSlow: true })
    },

    stop(reason: string) {
      if (stopReason !== undefined) return
      stopReason = reason
      target?.flush()
      offer(commands, { run: (session) => close(session, reason), bytes: 0, isSlow: true })
      Deferred.doneUnsafe(stopAsked, Exit.succeed(reason))
    },

    /** Set once the client has asked for the end. */
    stopReason: () => stopReason,

    /** Gives a stop's reason when it has waited long enough. */
    stopOverdue,

    /** Delivers until interrupted. */
    run: (session: Session.Session): Effect.Effect<never> =>
      Effect.suspend(() => {
        target = new GatheredSilence(session, (audio) => refused(session.sendAudioUnsafe(audio)))
        for (const audio of held.splice(0)) {
          waitingBytes -= itemBytes + audio.data.length
          refused(session.sendAudioUnsafe(audio))
        }
        const nextCommand = Effect.flatMap(Queue.take(commands), (item) =>
          item.isSlow ? Effect.sync(() => offer(messages, item)) : perform(session, item)
        )
        const nextMessage = Effect.flatMap(Queue.take(messages), (item) => perform(session, item))
        const forceStop = Effect.flatMap(stopOverdue, (reason) => Effect.ignore(close(session, reason)))
        return Effect.raceAllFirst([
          Effect.forever(nextCommand),
          Effect.forever(nextMessage),
          Effect.andThen(forceStop, Effect.never)
        ]).pipe(Effect.ensuring(Effect.sync(() => target?.flush())))
      })
  }
})
