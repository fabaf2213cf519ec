import { Deferred, Effect, FiberSet, Latch } from "effect"
import { Plugin, type Session } from "effect-duplex"
import type { Line, PhoneCall } from "../../Line.ts"
import type { PhoneError } from "../../PhoneError.ts"
import type { CallStream, Control } from "../carrier.ts"
import type { Destinations } from "../destinations.ts"
import { phoneError } from "../errors.ts"
import { requestsOf, settle } from "../requests.ts"
import { makeKeypad } from "./keypad.ts"
import { sendKeys } from "./sendKeys.ts"
import { type LineParts, makeTether } from "./tether.ts"
import { makeTransfers } from "./transfer.ts"
import { leaveMessage } from "./voicemail.ts"

/** What the lines of one phone have in common. */
export interface LineSettings {
  readonly control: Control
  readonly destinations: Destinations
  readonly tellsKeys: boolean
  readonly returnsWithinMs: number
  readonly onError: (error: unknown) => void
}

/** Joins a line to its session, for the scope. */
const bind = Effect.fnUntraced(function* (
  settings: LineSettings,
  call: PhoneCall,
  session: Session.Session,
  isNew: boolean,
  onPerson: () => void
) {
  const { control, destinations, onError } = settings
  const { state } = session.control
  const runFork = yield* FiberSet.makeRuntime()
  const fork: LineParts["fork"] = (effect) =>
    void runFork(
      Effect.catchCause(Effect.andThen(Effect.yieldNow, effect), (cause) =>
        Effect.sync(() => state.isOpen && onError(cause))
      )
    )
  const parts = { session, call, control, fork, onError }
  const tether = makeTether(parts, settings.returnsWithinMs)
  const keypad = makeKeypad(session, fork, settings.tellsKeys)
  const transfers = makeTransfers(parts, tether, destinations)
  let isInUse = false

  const alone = <A, R>(effect: Effect.Effect<A, PhoneError, R>) =>
    Effect.acquireUseRelease(
      Effect.suspend(() =>
        isInUse || state.openLineRequest !== undefined
          ? Effect.fail(phoneError("InUse", "The line is already collecting keys, sending them or transferring"))
          : Effect.sync(() => (isInUse = true))
      ),
      () => effect,
      () => Effect.sync(() => (isInUse = false))
    )

  if (!isNew) tether.onResumed()
  for (const { asked, settled } of requestsOf(session)) {
    if (settled !== undefined) continue
    if (asked.action === "transfer") transfers.resume(asked)
    else settle(session, asked, { outcome: asked.action === "collect_keys" ? "interrupted" : "unknown" })
  }

  return {
    session,
    tether,
    press: keypad.press,
    onStream(stream: CallStream) {
      const isFirst = tether.streams() === 0
      tether.onStream(stream, isFirst && isNew)
      if (call.answeredBy !== "machine") onPerson()
      else if (isFirst) fork(leaveMessage(session, stream.message))
    },
    ...({
      collectKeys: (options = {}) => alone(keypad.collectKeys(options, onError)),
      sendKeys: (keys) => sendKeys(parts, tether, keys, alone),
      transfer: (to, options = {}) => transfers.transfer(to, options, alone)
    } satisfies Omit<Line["Service"], "call">)
  }
})

export type BoundLine = Effect.Success<ReturnType<typeof bind>>

/** A call's line. It exists before its session, since tools are given their services as that starts. */
export const makeLine = (settings: LineSettings, call: PhoneCall) => {
  const bound = Deferred.makeUnsafe<BoundLine>()
  const [isUsed, hasPerson] = [Latch.makeUnsafe(), Latch.makeUnsafe()]
  const use = <A, R>(run: (line: BoundLine) => Effect.Effect<A, PhoneError, R>) =>
    Effect.flatMap(Effect.andThen(isUsed.open, Deferred.await(bound)), run)
  return {
    service: {
      call,
      collectKeys: (options) => use((line) => line.collectKeys(options)),
      sendKeys: (keys) => use((line) => line.sendKeys(keys)),
      transfer: (to, options) => use((line) => line.transfer(to, options))
    } satisfies Line["Service"],

    bound: Deferred.await(bound),
    whenUsed: isUsed.await,
    whenPersonIsOn: hasPerson.await,

    plugin: (isNew: boolean) =>
      Plugin.make("phone line", {
        attach: Effect.fnUntraced(function* (session: Session.Session) {
          const line = yield* bind(settings, call, session, isNew, () => hasPerson.openUnsafe())
          // A scope that closes on a live call is a server that is stopping. The carrier takes the call to another.
          yield* Effect.addFinalizer(() => Effect.sync(session.control.suspend))
          yield* Deferred.succeed(bound, line)
        })
      })
  }
}
