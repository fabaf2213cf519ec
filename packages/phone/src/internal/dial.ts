import { Clock, Effect, Option, Schema } from "effect"
import { Harness, Tool, VoiceProvider } from "effect-duplex"
import { LogFormat } from "effect-duplex/protocol"
import { Redaction } from "effect-duplex/stores"
import { Carrier } from "../Carrier.ts"
import type { PhoneCall } from "../Line.ts"
import type { DialOptions, DialResult } from "../Phone.ts"
import { type PhoneError, phoneError } from "../PhoneError.ts"
import { metadataOf, sessionIdOf } from "./callLog.ts"
import { checker, checkNumber, checkWait, Parameters, within, Words } from "./checks.ts"
import type { Destinations } from "./destinations.ts"
import { DialsFor } from "./dialsFor.ts"
import { durable, nextRequest, outcomeOf, record, settle, settling } from "./requests.ts"

const checkOptions = checker(
  "options",
  Schema.Struct({
    parameters: Schema.optional(Parameters),
    message: Schema.optional(Words(400)),
    detectMachine: Schema.optional(Schema.Boolean)
  })
)

/** For the carrier to tell the outcome, beyond the ringing. A machine's greeting is waited for too. */
const slackMs = { plain: 20_000, detecting: 80_000 }

/** A call that nobody answered has no session, and gets a log all the same. */
const logUnanswered = Effect.fnUntraced(function* (
  call: PhoneCall,
  outcome: string,
  startedAtMs: number,
  redact?: Redaction.Redact
) {
  const sessionId = sessionIdOf(call)
  const { capabilities, id: provider } = yield* VoiceProvider
  const tookMs = Math.max(0, (yield* Clock.currentTimeMillis) - startedAtMs)
  const request = { requestId: "request-1", action: "dial" }
  const about = { formatVersion: LogFormat.version, provider, capabilities, tools: [], metadata: metadataOf(call) }
  const records = [
    { type: "session.started", ...about },
    { type: "phone.requested", ...request, to: call.to },
    { type: "phone.settled", ...request, outcome, carrierCallId: call.carrierCallId },
    { type: "session.ended", reason: `dial_${outcome}`, by: "host" }
  ].map((body, index) => {
    const [sequence, sessionTimeMs] = [index + 1, index < 2 ? 0 : tookMs]
    const place = { id: `${sessionId}:${sequence}`, sessionId, sequence }
    return { ...place, recordedAtMs: startedAtMs + sessionTimeMs, sessionTimeMs, ...body } as LogFormat.StoredEvent
  })
  const plain = yield* (yield* Harness).store.create(sessionId)
  const writer = redact === undefined ? plain : Redaction.writer(redact)(plain)
  yield* Effect.andThen(writer.append(records), writer.flush)
}, Effect.scoped)

export const makeDial = Effect.fnUntraced(function* (
  destinations: Destinations,
  onError: (error: unknown) => void,
  redact: Redaction.Redact | undefined
) {
  const { dial: dialling, id } = yield* Carrier
  const { hasRoom, sessions } = yield* Harness
  const services = yield* Effect.context<Harness | VoiceProvider>()
  const reported = (effect: Effect.Effect<unknown, unknown, Harness | VoiceProvider>) =>
    Effect.catch(Effect.provideContext(Effect.timeout(effect, "20 seconds"), services), (error) =>
      Effect.sync(() => onError(error))
    )

  const ring = Effect.fnUntraced(function* (carrier: NonNullable<typeof dialling>, dial: Carrier.Dial) {
    const startedAtMs = yield* Clock.currentTimeMillis
    const limitMs = dial.ringMs + (dial.detectsMachine ? slackMs.detecting : slackMs.plain)
    const [{ carrierCallId, from }, outcome] = yield* Effect.acquireUseRelease(
      carrier.begin(dial),
      (made) =>
        Effect.map(carrier.outcome(made.carrierCallId, dial), (found) => [made, found] as const).pipe(
          within(limitMs, "The carrier did not say how the call went")
        ),
      ({ carrierCallId }, exit) => (exit._tag === "Success" ? Effect.void : reported(carrier.cancel(carrierCallId)))
    )
    const { parameters, to } = dial
    const call = { carrier: id, carrierCallId, direction: "outbound", from, to, parameters } as const
    if (outcome !== "answered" && outcome !== "machine") {
      yield* reported(logUnanswered(call, outcome, startedAtMs, redact))
    }
    return { outcome, carrierCallId, sessionId: sessionIdOf(call) }
  })

  return Effect.fn("Phone.dial")(function* (
    given: string,
    options: DialOptions = {}
  ): Effect.fn.Return<DialResult, PhoneError> {
    if (dialling === undefined) return yield* phoneError("Unsupported", `The carrier ${id} cannot dial`)
    const { detectMachine = false, message, parameters = {} } = yield* checkOptions(options)
    const dial = {
      to: yield* destinations.check(given, options.anywhere),
      from: options.from === undefined ? undefined : yield* checkNumber("from", options.from),
      ringMs: yield* checkWait("timeout", options.timeout ?? "30 seconds", 5),
      parameters,
      message,
      detectsMachine: detectMachine || message !== undefined
    }
    const session = Option.getOrUndefined(yield* Effect.serviceOption(Tool.Call))?.session
    const admit = Effect.gen(function* () {
      if (!(yield* hasRoom)) {
        return yield* phoneError("LimitExceeded", "The harness is full or draining, and takes no call")
      }
      if (session !== undefined) return yield* destinations.take(session)
      const sessionId = yield* DialsFor
      const live = (yield* sessions).find((each) => each.id === sessionId)
      return yield* destinations.takeUnlogged(sessionId, live)
    })
    if (session === undefined) return yield* Effect.andThen(admit, ring(dialling, dial))

    // A tool's dial is also in the log of the call that asked for it.
    const { earlier, ...ids } = yield* nextRequest(session, "dial")
    if (earlier !== undefined) {
      settle(session, earlier.asked, { outcome: "unknown" })
      const { carrierCallId = "", outcome } = yield* outcomeOf(session, earlier)
      return { outcome, carrierCallId, sessionId: sessionIdOf({ carrier: id, carrierCallId }) } as DialResult
    }
    const asked = yield* Effect.andThen(admit, record(session, { action: "dial", to: dial.to }, ids))
    return yield* settling(session, asked, Effect.andThen(durable(session), ring(dialling, dial)))
  })
})
