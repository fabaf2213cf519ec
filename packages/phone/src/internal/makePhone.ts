import { Cause, Context, Deferred, Effect, Option, Predicate, Scope, Stream } from "effect"
import { Agent, Budget, Harness, type Session, type VoiceProvider } from "effect-duplex"
import { givenResampler } from "#audio/converter"
import { resolveLimits } from "#bridge/host"
import { makeServer } from "#bridge/server"
import { withPrivateSpans } from "#common/spans"
import { messageOf } from "#common/text"
import { Carrier } from "../Carrier.ts"
import type { PhoneCall } from "../Line.ts"
import type { Phone } from "../Phone.ts"
import { phoneError } from "../PhoneError.ts"
import { makeAttachedCalls } from "./attachedCalls.ts"
import { sessionIdOf } from "./callLog.ts"
import { makeDestinations } from "./destinations.ts"
import { makeDial } from "./dial.ts"
import type { ActiveLine, LineSettings } from "./line/makeLine.ts"
import { makeMediaStream } from "./mediaStream.ts"
import { type HostOptions, openCall } from "./openCall.ts"
import { requestsOf } from "./requests.ts"

interface StreamStart extends Pick<Carrier.LiveCall, "closeStream"> {
  readonly call: PhoneCall
  readonly isGenuine: boolean | Effect.Effect<boolean>
  readonly message: string | undefined
}

const logError = (error: unknown) =>
  Effect.annotateLogs(Effect.logWarning("A phone call met an error"), { cause: messageOf(error) })

/** The protocol of the socket that is being served. */
const CurrentProtocol = Context.Service<Parameters<Carrier.Host["serve"]>[1]>("effect-duplex/phone/CurrentProtocol")

/** A live session has the summary as it was given, and the store has it as it was redacted. */
const summaryOf = Effect.fnUntraced(function* ({ sessions, store }: Harness["Service"], reference: string) {
  const [, sessionId, place] = /^([\w-]{1,128})\.([1-9]\d{0,14})$/.exec(reference) ?? []
  if (sessionId === undefined) return undefined
  const sequence = Number(place)
  const live = (yield* sessions).find(({ id }) => id === sessionId)
  if (live !== undefined) return requestsOf(live).find(({ asked }) => asked.sequence === sequence)?.asked.summary
  const stored = yield* Stream.runHead(store.read(sessionId, { afterSequence: sequence - 1, pcm: false })).pipe(
    Effect.timeout("5 seconds"),
    Effect.orElseSucceed(() => Option.none())
  )
  return Option.isSome(stored) && stored.value.type === "phone.requested" ? stored.value.summary : undefined
})

export const makePhone = Effect.fnUntraced(function* (asked: HostOptions, key: typeof Phone) {
  // An agent's layer and its after-call hook may dial, once the phone is there.
  const made = Deferred.makeUnsafe<Phone["Service"]>()
  const later = {
    dial: (...given) => Effect.flatMap(Deferred.await(made), ({ dial }) => dial(...given)),
    attach: (call) => Effect.flatMap(Deferred.await(made), ({ attach }) => attach(call))
  } as Phone["Service"]
  const agent = Predicate.isFunction(asked.agent)
    ? asked.agent
    : yield* Effect.provideService(Agent.open(asked.agent), key, later)
  const own = Predicate.isFunction(agent) ? undefined : agent.phone
  const options = { ...asked, agent }
  const { maxDialsPerCall, maxDialsPerMinute, ...limits } = { ...own?.limits, ...asked.limits }
  const [carrier, harness, resampler] = [yield* Carrier, yield* Harness, yield* givenResampler]
  const bounds = yield* resolveLimits(limits)
  const destinations = yield* makeDestinations(asked.allow ?? own?.allow, { maxDialsPerCall, maxDialsPerMinute })
  const given = Context.omit(Scope.Scope)(yield* Effect.context<Harness | VoiceProvider>())
  const withPhone = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.suspend(() => Effect.provideService(withPrivateSpans(effect), key, phone))
  const report = (error: unknown) => withPhone(Effect.suspend(() => (options.onError ?? logError)(error)))
  const onError = (error: unknown) =>
    void Effect.runForkWith(given)(Effect.scoped(report(Cause.isCause(error) ? Cause.squash(error) : error)))
  const settings: LineSettings = {
    carrier,
    destinations,
    tellsKeys: asked.tellKeys ?? own?.tellKeys ?? true,
    reconnectsWithinMs: carrier.reconnectsWithinMs ?? bounds.resumeTimeout,
    onError
  }
  const lines = new WeakMap<Session.Session, ActiveLine>()

  const server = yield* makeServer<StreamStart, void, Harness | VoiceProvider | Scope.Scope>(
    {
      limits,
      onError: report,
      start: ({ call }) =>
        Effect.map(
          withPhone(openCall(options, settings, call)),
          (line) => (lines.set(line.session, line), line.session)
        )
    },
    Effect.fnUntraced(function* (connection) {
      const closeStream = () => connection.lose("socket_closed")
      const protocol = Option.getOrThrow(yield* Effect.serviceOption(CurrentProtocol))
      return yield* makeMediaStream(connection, resampler, protocol, {
        start: (call, isGenuine, message) =>
          connection.open({ type: "join", request: { call, isGenuine, message, closeStream } }),
        key: (pressed) => connection.command((session) => Effect.sync(() => lines.get(session)?.press(pressed))),
        stop: closeStream
      })
    }),
    {
      admit: Effect.fnUntraced(function* ({ call, isGenuine }) {
        if (Predicate.isBoolean(isGenuine) ? isGenuine : yield* isGenuine) return sessionIdOf(call)
        return yield* phoneError("Refused", `A stream did not have the token that ${carrier.id} was given`)
      }),
      onJoined: ({ call, closeStream, message }, session) =>
        lines.get(session)?.onStream({ ...call, closeStream }, message),
      legOf: (session) => lines.get(session)?.streams
    }
  )

  const attach = yield* makeAttachedCalls((call, sideband) =>
    withPhone(openCall(options, settings, call, sideband)).pipe(
      // The bridge does this for a call that has a stream.
      Effect.tap(({ session }) => Budget.attach(session, { idleTimeout: bounds.idleTimeout })),
      Effect.provideContext(given)
    )
  )
  const handle = carrier.route({
    hasRoom: server.hasRoom,
    serve: (socket, protocol) => Effect.provideService(server.serve(socket), CurrentProtocol, protocol),
    summaryOf: (reference) => summaryOf(harness, reference),
    attach,
    onError
  })
  const dial = yield* makeDial(destinations, onError, Predicate.isFunction(agent) ? undefined : agent.redact)
  const phone: Phone["Service"] = {
    dial: (to, dialOptions) => withPrivateSpans(dial(to, dialOptions)),
    attach: (call) => withPrivateSpans(Effect.withSpan(attach(call), "Phone.attach")),
    route: { maxFrameBytes: server.maxFrameBytes, handle }
  }
  yield* Deferred.succeed(made, phone)
  return phone
})
