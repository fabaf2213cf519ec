import { Effect, Option } from "effect"
import { type Session, TextToSpeech } from "effect-duplex"
import { messageOf } from "#common/text"
import { phoneError } from "../../PhoneError.ts"
import { durable, record, requestsOf, settling } from "../requests.ts"

/** With no voice of the host's own, the model reads the message out. */
const speak = Effect.fnUntraced(function* (session: Session.Session, message: string) {
  const voice = yield* Effect.serviceOption(TextToSpeech)
  if (Option.isSome(voice)) {
    const { whole } = yield* Effect.provideService(session.say(message), TextToSpeech, voice.value)
    return { outcome: whole ? "left" : "interrupted" }
  }
  const { state, waitUntil } = session.control
  yield* session.requestTurn({
    guidance: `You have reached an answering machine. Leave this message, word for word, and say no more: ${JSON.stringify(message)}`
  })
  const heardAtMs = () => (state.hasAgentSpoken ? Math.max(state.pausedSinceMs, state.agentDoneAtMs) : Infinity)
  yield* waitUntil(heardAtMs)
  return { outcome: "left" }
})

/** Leaves a message on the machine that has answered, at most once, and ends the call. */
export const leaveMessage = Effect.fnUntraced(function* (session: Session.Session, message: string | undefined) {
  // What a machine says is not for the model to answer.
  session.control.muteCaller(Infinity)
  const hasBegun = requestsOf(session).some(({ asked }) => asked.action === "leave_message")
  if (message !== undefined && !hasBegun) {
    const asked = yield* record(session, { action: "leave_message" })
    const spoken = Effect.mapError(Effect.timeout(speak(session, message), "2 minutes"), (error) =>
      phoneError("Refused", `The message could not be spoken: ${messageOf(error)}`)
    )
    yield* Effect.ignore(settling(session, asked, Effect.andThen(durable(session), spoken)))
  }
  yield* session.close("answered_by_machine")
})
