import { Deferred, Effect, FiberSet, Scope } from "effect"
import type { Session } from "effect-duplex"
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

/** Joins a line to its session, for the scope. `onStarted` is missing if the session was resumed. */
const bind = Effect.fnUntraced(function* (
  settings: LineSettings,
  call: PhoneCall,
  session: Session.Session,
  onStarted: Effect.Effect<unknown, unknown> | undefined
) {
  const { control, destinations, onError } = settings
  const { ending, journal } = session["~parts"]
  const runFork = yield* FiberSet.makeRuntime()
  const fork: LineParts["fork"] = (effect) =>
    void runFork(
      Effect.catchCause(Effect.andThen(Effect.yieldNow, effect), (cause) =>
        Effect.sync(() => ending.refusal === undefined && onError(cause))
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
        isInUse || journal.state.phone.occupiedBy() !== undefined
          ? Effect.fail(phoneError("InUse", "The line is already collecting keys, sending them or transferring"))
          : Effect.sync(() => (isInUse = true))
      ),
      () => effect,
      () => Effect.sync(() => (isInUse = false))
    )

  if (onStarted === undefined) tether.onResumed()
  for (const { asked, settled } of requestsOf(session)) {
    if (settled !== undefined) continue
    if (asked.action === "transfer") transfers.resume(asked)
    else settle(session, asked, { outcome: asked.action === "collect_keys" ? "interrupted" : "unknown" })
  }

  return {
    session,
    tether,
    fork,
    press: keypad.press,
    onStream(stream: CallStream) {
      const isFirst = tether.streams() === 0
      tether.onStream(stream, isFirst && onStarted !== undefined)
      if (isFirst && call.answeredBy === "machine") fork(leaveMessage(session, stream.message))
      else if (isFirst && onStarted !== undefined) fork(onStarted)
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
  const use = <A, R>(run: (line: BoundLine) => Effect.Effect<A, PhoneError, R>) =>
    Effect.flatMap(Deferred.await(bound), run)
  return {
    service: {
      call,
      collectKeys: (options) => use((line) => line.collectKeys(options)),
      sendKeys: (keys) => use((line) => line.sendKeys(keys)),
      transfer: (to, options) => use((line) => line.transfer(to, options))
    } satisfies Line["Service"],

    bind: Effect.fnUntraced(function* (
      session: Session.Session,
      onStarted: Effect.Effect<unknown, unknown> | undefined
    ) {
      const line = yield* bind(settings, call, session, onStarted)
      // A scope that closes on a live call is a server that is stopping. The carrier takes the call to another.
      const suspend = () => session["~parts"].ending.request({ reason: "session_suspended", by: "harness" })
      yield* Scope.addFinalizer(yield* Effect.scope, Effect.sync(suspend))
      yield* Deferred.succeed(bound, line)
      return line
    })
  }
}
