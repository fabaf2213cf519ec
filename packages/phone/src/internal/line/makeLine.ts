import { Deferred, Effect, FiberSet, Latch } from "effect"
import { Plugin, type Session } from "effect-duplex"
import { lazy } from "#common/lazy"
import type { Carrier } from "../../Carrier.ts"
import type { Line, PhoneCall } from "../../Line.ts"
import { type PhoneError, phoneError } from "../../PhoneError.ts"
import type { Destinations } from "../destinations.ts"
import { requestsOf, settle } from "../requests.ts"
import { makeKeypad } from "./keypad.ts"
import { sendKeys } from "./sendKeys.ts"
import { type LineParts, Streams } from "./streams.ts"
import { makeTransfers } from "./transfer.ts"
import { leaveMessage } from "./voicemail.ts"

/** What the lines of one phone have in common. */
export interface LineSettings extends Pick<LineParts, "carrier" | "onError"> {
  readonly destinations: Destinations
  readonly tellsKeys: boolean
  readonly reconnectsWithinMs: number
}

/** Joins a line to its session, for the scope. */
const activate = Effect.fnUntraced(function* (
  settings: LineSettings,
  call: PhoneCall,
  session: Session.Session,
  isNew: boolean,
  onPerson: () => void
) {
  const { carrier, destinations, onError } = settings
  const { state } = session.control
  const runFork = yield* FiberSet.makeRuntime()
  const fork: LineParts["fork"] = (effect) =>
    void runFork(
      Effect.catchCause(Effect.andThen(Effect.yieldNow, effect), (cause) =>
        Effect.sync(() => state.isOpen && onError(cause))
      )
    )
  let isInUse = false

  const alone: LineParts["alone"] = (effect) =>
    Effect.acquireUseRelease(
      Effect.suspend(() =>
        isInUse || state.openLineRequest !== undefined
          ? Effect.fail(phoneError("InUse", "The line is already collecting keys, sending them or transferring"))
          : Effect.sync(() => (isInUse = true))
      ),
      () => effect,
      () => Effect.sync(() => (isInUse = false))
    )

  const parts = { session, call, carrier, fork, onError, alone }
  const streams = new Streams(parts, settings.reconnectsWithinMs)
  const keypad = lazy(() => makeKeypad(parts, settings.tellsKeys))
  const transfers = lazy(() => makeTransfers(parts, streams, destinations))

  if (!isNew) {
    // It has to see a collection that the last node left open, before that is settled.
    keypad()
    streams.onResumed()
  }
  for (const { asked, settled } of requestsOf(session)) {
    if (settled !== undefined) continue
    if (asked.action === "transfer") transfers().resume(asked)
    else settle(session, asked, { outcome: asked.action === "collect_keys" ? "interrupted" : "unknown" })
  }

  // A scope that closes on a live call is a server that is stopping. The carrier takes the call to another.
  yield* Effect.addFinalizer(() => Effect.sync(session.control.suspend))

  return {
    session,
    streams,
    press: (key: string) => keypad().press(key),
    onStream(live: Carrier.LiveCall, message?: string) {
      const isFirst = streams.count === 0
      streams.onStream(live, isFirst && isNew)
      if (call.answeredBy !== "machine") onPerson()
      else if (isFirst) fork(leaveMessage(session, message))
    },
    ...({
      collectKeys: (options = {}) => alone(keypad().collectKeys(options)),
      sendKeys: (keys) => sendKeys(parts, streams, keys),
      transfer: (to, options) => transfers().transfer(to, options)
    } satisfies Omit<Line["Service"], "call">)
  }
})

export type ActiveLine = Effect.Success<ReturnType<typeof activate>>

/** A call's line. It exists before its session, since tools are given their services as that starts. */
export const makeLine = (settings: LineSettings, call: PhoneCall) => {
  const active = Deferred.makeUnsafe<ActiveLine>()
  const [isUsed, hasPerson] = [Latch.makeUnsafe(), Latch.makeUnsafe()]
  const use = <A, R>(run: (line: ActiveLine) => Effect.Effect<A, PhoneError, R>) =>
    Effect.flatMap(Effect.andThen(isUsed.open, Deferred.await(active)), run)
  return {
    service: {
      call,
      collectKeys: (options) => use((line) => line.collectKeys(options)),
      sendKeys: (keys) => use((line) => line.sendKeys(keys)),
      transfer: (to, options) => use((line) => line.transfer(to, options))
    } satisfies Line["Service"],

    active: Deferred.await(active),
    whenUsed: isUsed.await,
    whenPersonIsOn: hasPerson.await,

    plugin: (isNew: boolean) =>
      Plugin.make("phone line", {
        attach: (session: Session.Session) =>
          Effect.flatMap(
            activate(settings, call, session, isNew, () => hasPerson.openUnsafe()),
            (line) => Deferred.succeed(active, line)
          )
      })
  }
}
