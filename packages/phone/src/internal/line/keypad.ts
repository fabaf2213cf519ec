import { Effect, Option, Redacted, Schema } from "effect"
import { Tool } from "effect-duplex"
import type { CollectedKeys, CollectOptions } from "../../Line.ts"
import { phoneError } from "../../PhoneError.ts"
import { checker, checkWait } from "../checks.ts"
import { keysMessage } from "../keysMessage.ts"
import { durable, record, requestsOf, settling, whileOpen } from "../requests.ts"
import { KeyBuffer, maxKeys } from "./keyBuffer.ts"
import { lastWords } from "./lastWords.ts"
import type { LineParts } from "./streams.ts"

const Key = Schema.String.check(Schema.isPattern(/^[\d*#A-D]$/, { expected: "one of 0-9, *, # and A-D" }))
const isKey = Schema.is(Key)

const checkCollect = checker(
  "options",
  Schema.Struct({
    length: Schema.optional(Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: maxKeys }))),
    terminator: Schema.optional(Schema.NullOr(Key))
  })
)

/** The caller's audio stays muted for this long after a secret key, in case they say it too. */
const mutedMs = 1000

const hiddenNumber =
  "a number that is hidden, as it may be the secret that you asked for. Collect it again if you need it"

const vendorGetsKeys =
  "The vendor has this call's audio, and receives every key. To collect keys all the same, pass { shareWithVendor: true }"

/** What becomes of the caller's keys: they are logged and told to the model, or collected in secret. */
export const makeKeypad = ({ fork, onError, session }: LineParts, tells: boolean) => {
  const { recheck, state, waitFor, waitUntil } = session.control
  const buffer = new KeyBuffer()
  let collect: ((key: string) => void) | undefined

  // After a resume, the caller may still be keying for the last node's collection.
  const earlier = requestsOf(session).findLast(({ asked }) => asked.action === "collect_keys")
  if (earlier !== undefined) {
    const { count, outcome, sessionTimeMs: atMs = state.nowMs } = earlier.settled ?? {}
    const endedBy = outcome === "length" || outcome === "terminator" ? outcome : undefined
    buffer.onCollected({ atMs, endedBy, count, terminator: "#" })
  }

  const isAgentBusy = () => state.openCalls > 0 || state.isAnswering || state.isFloorProtected

  const logKeys = () => {
    const keys = buffer.release()
    for (const key of keys ?? "") session.control.record({ type: "key.pressed", key })
    return keys
  }
  session.control.beforeEnd(() => void (isAgentBusy() || logKeys()))

  const release = Effect.suspend(() =>
    Effect.flatMap(
      waitUntil(() => buffer.releaseAtMs(isAgentBusy())),
      () => {
        const keys = state.isOpen ? logKeys() : ""
        return keys === "" || !tells ? Effect.void : session.sendText(keysMessage(keys ?? hiddenNumber))
      }
    )
  )

  const press = (key: string) => {
    if (!isKey(key) || !state.isOpen) return
    const nowMs = state.nowMs
    session.control.noteActivity()
    if (buffer.closesLast(key, nowMs)) return
    if (collect !== undefined) return collect(key)
    const isFirst = !buffer.hasOrdinary()
    buffer.add(key, nowMs)
    recheck()
    if (buffer.isSecret()) return session.control.muteCaller(nowMs + mutedMs)
    if (!isFirst) return
    if (tells && state.speechEndsAtMs > state.nowMs && !state.isFloorProtected) fork(session.interrupt)
    fork(release)
  }

  const collectKeys = Effect.fnUntraced(function* <R>(options: CollectOptions<R>) {
    const { length = maxKeys, terminator = "#" } = yield* checkCollect(options)
    const firstMs = yield* checkWait("timeout", options.timeout ?? "10 seconds", 1)
    const betweenMs = yield* checkWait("between", options.between ?? "5 seconds", 1)
    if (state.vendorHasAudio && options.shareWithVendor !== true) {
      return yield* phoneError("Unsupported", vendorGetsKeys)
    }
    const toolCallId = Option.getOrUndefined(yield* Effect.serviceOption(Tool.Call))?.callId
    let keys = ""
    let endedBy: CollectedKeys["endedBy"] | undefined
    let timesOutAtMs = Infinity

    const stop = (why: typeof endedBy) => {
      if (collect !== onKey) return
      collect = undefined
      endedBy = why
      buffer.onCollected({ atMs: state.nowMs, endedBy, count: keys.length, terminator: terminator ?? "#", toolCallId })
      session.control.muteCaller(state.nowMs + mutedMs)
    }
    const onKey = (key: string) => {
      if (key === terminator) stop("terminator")
      else if ((keys += key).length >= length) stop("length")
      timesOutAtMs = state.nowMs + betweenMs
      recheck()
    }
    const begin = Effect.sync(() => {
      collect = onKey
      session.control.muteCaller(Infinity)
      session.control.stopHold()
      for (const key of buffer.takeAhead(state.nowMs, toolCallId)) press(key)
    })
    const prompt = Effect.catchCause(Effect.timeout(options.prompt ?? Effect.void, "10 minutes"), (cause) =>
      Effect.sync(() => onError(cause))
    )

    const wait = Effect.gen(function* () {
      // A node that resumes the call must know that keys are secret.
      yield* durable(session)
      const firstKey = waitFor(() => timesOutAtMs < Infinity)
      yield* Effect.raceFirst(firstKey, Effect.andThen(prompt, lastWords(session)))
      if (timesOutAtMs === Infinity) timesOutAtMs = state.nowMs + firstMs
      yield* waitUntil(() => (endedBy === undefined ? timesOutAtMs : 0))
      stop("timeout")
      return { outcome: endedBy ?? "timeout", count: keys.length } as const
    })

    yield* Effect.acquireRelease(begin, () => Effect.sync(() => stop(undefined)))
    const asked = yield* record(session, { action: "collect_keys" }, { toolCallId })
    const { outcome } = yield* settling(session, asked, whileOpen(session, wait))
    return { keys: Redacted.make(keys), endedBy: outcome } satisfies CollectedKeys
  }, Effect.scoped)

  return { press, collectKeys }
}
