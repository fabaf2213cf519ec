import { Effect, Redacted, Schema } from "effect"
import { type Session, Tool } from "effect-duplex"
import type { CollectedKeys, CollectOptions } from "../../Line.ts"
import { checker, checkWait } from "../errors.ts"
import { durable, record, settling, whileOpen } from "../requests.ts"
import { keysMessage } from "../keysMessage.ts"
import { lastWords } from "./lastWords.ts"

const Key = Schema.String.check(Schema.isPattern(/^[\d*#A-D]$/, { expected: "one of 0-9, *, # and A-D" }))
const isKey = Schema.is(Key)

const maxKeys = 64

const checkCollect = checker(
  "options",
  Schema.Struct({
    length: Schema.optional(Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: maxKeys }))),
    terminator: Schema.optional(Schema.NullOr(Key))
  })
)

/**
 * The pause after which the model is told of keys. One key is a choice from a menu. Several are kept together for as
 * long as a redaction joins them, so that it still sees a whole number.
 */
const tellAfterMs = { one: 1000, several: 3000 }

/** Keys stay hidden until the caller has paused for this long: they may not know that the collection is over. */
const hiddenMs = { complete: 3000, cutShort: 10_000 }

/** For a key's tone to die away. */
const toneMs = 1000

/** What becomes of the caller's keys: they are logged and told to the model, or collected in secret. */
export const makeKeypad = (
  session: Session.Session,
  fork: (effect: Effect.Effect<unknown, unknown>) => void,
  tells: boolean
) => {
  const { floor, input, journal } = session["~parts"]
  let collect: ((key: string) => void) | undefined
  let hidden = { untilMs: 0, pauseMs: 0 }
  let untold = ""
  let pressedAtMs = 0

  const hide = (pauseMs: number, mutedMs: number) => {
    hidden = { untilMs: journal.now() + pauseMs, pauseMs }
    input.mutedUntilMs = journal.now() + mutedMs
  }

  const tellAtMs = () =>
    untold === "" || untold.endsWith("#") || untold.length >= maxKeys
      ? 0
      : pressedAtMs + (untold.length === 1 ? tellAfterMs.one : tellAfterMs.several)

  const tell = Effect.flatMap(journal.waitUntil(tellAtMs), () => {
    const keys = untold
    untold = ""
    return keys === "" ? Effect.void : session.sendText(keysMessage(keys))
  })

  const press = (key: string) => {
    if (!isKey(key) || session["~parts"].ending.refusal !== undefined) return
    if (collect !== undefined) return collect(key)
    if (journal.now() < hidden.untilMs) return hide(hidden.pauseMs, toneMs)
    const {
      floor: { playout },
      host
    } = journal.state
    const isFirst = untold === ""
    pressedAtMs = journal.now()
    if (tells) untold += key
    journal.record({ type: "key.pressed", key })
    if (!tells || !isFirst) return
    if (playout.isSpeaking() && host.protection === undefined) fork(session.interrupt)
    fork(tell)
  }

  const collectKeys = Effect.fnUntraced(function* <R>(options: CollectOptions<R>, onError: (error: unknown) => void) {
    const { length = maxKeys, terminator = "#" } = yield* checkCollect(options)
    const firstMs = yield* checkWait("timeout", options.timeout ?? "10 seconds", 1)
    const betweenMs = yield* checkWait("between", options.between ?? "5 seconds", 1)
    const toolCall = yield* Effect.serviceOption(Tool.Call)
    let keys = ""
    let endedBy: CollectedKeys["endedBy"] | undefined
    let timesOutAtMs = Infinity

    const onKey = (key: string) => {
      if (endedBy !== undefined) return
      if (key === terminator) endedBy = "terminator"
      else if ((keys += key).length >= length) endedBy = "length"
      timesOutAtMs = journal.now() + betweenMs
      journal.recheck()
    }
    const begin = Effect.sync(() => {
      collect = onKey
      input.mutedUntilMs = Infinity
      floor.speaker.cut("hold")
    })
    const end = Effect.sync(() => {
      collect = undefined
      hide(endedBy === undefined ? hiddenMs.cutShort : hiddenMs.complete, toneMs)
    })
    const prompt = Effect.catchCause(options.prompt ?? Effect.void, (cause) => Effect.sync(() => onError(cause)))

    const wait = Effect.gen(function* () {
      // A node that resumes the call must know that keys are secret.
      yield* durable(session)
      const firstKey = journal.waitUntil(() => (timesOutAtMs < Infinity ? 0 : Infinity))
      yield* Effect.raceFirst(firstKey, Effect.andThen(prompt, lastWords(session)))
      if (timesOutAtMs === Infinity) timesOutAtMs = journal.now() + firstMs
      yield* journal.waitUntil(() => (endedBy === undefined ? timesOutAtMs : 0))
      return { outcome: endedBy ?? "timeout", count: keys.length } as const
    })

    yield* Effect.acquireRelease(begin, () => end)
    const toolCallId = toolCall._tag === "Some" ? toolCall.value.callId : undefined
    const asked = yield* record(session, { action: "collect_keys" }, { toolCallId })
    const { outcome } = yield* settling(session, asked, whileOpen(session, wait))
    return { keys: Redacted.make(keys), endedBy: outcome } satisfies CollectedKeys
  }, Effect.scoped)

  return {
    press,
    collectKeys,
    /** The call was resumed in the middle of a collection, and the caller may still be keying. */
    keepHidden: () => hide(hiddenMs.cutShort, hiddenMs.complete)
  }
}
