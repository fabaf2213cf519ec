import { Effect, Stream } from "effect"
import { type Harness, Switchboard } from "effect-duplex"
import { sessionError } from "#protocol/checks"
import { checkCommand, followStored, outcomeOf } from "#stores/remoteCalls"
import type { Ask } from "./ipc.ts"
import type { PrimaryMethods } from "./protocol.ts"

/** The live calls of every worker. Those of another are reached through the primary, and followed in the store. */
export const makeSwitchboard = (
  harness: Harness["Service"],
  local: Switchboard["Service"],
  ask: Ask<PrimaryMethods>
) => {
  const notLive = (sessionId: string) => sessionError("NotFound", `No call ${sessionId} is live`)
  const isHere = (sessionId: string) => Effect.map(harness.sessions, (live) => live.some(({ id }) => id === sessionId))
  const sessions = Effect.orElseSucceed(ask("sessions"), () => [])
  return Switchboard.of({
    sessions,
    send: Effect.fnUntraced(function* (sessionId, command) {
      if (yield* isHere(sessionId)) return yield* local.send(sessionId, command)
      const outcome = yield* Effect.orElseSucceed(ask("send", sessionId, yield* checkCommand(command)), () => undefined)
      return yield* outcome === undefined ? notLive(sessionId) : outcomeOf(outcome)
    }),
    events: (sessionId, options) =>
      Stream.unwrap(
        Effect.gen(function* () {
          if (yield* isHere(sessionId)) return local.events(sessionId, options)
          const isLive = (yield* sessions).some((call) => call.sessionId === sessionId)
          return isLive ? followStored(harness.store, sessionId, options) : yield* notLive(sessionId)
        })
      )
  })
}
