import { Cause, Context, Deferred, Effect, Option, Predicate, Scope, Stream } from "effect"
import { Agent, Budget, Harness, type Session, type VoiceProvider } from "effect-duplex"
import { givenResampler } from "#audio/converter"
import { KeyToneFilter } from "#audio/keyTones"
import { resolveLimits } from "#bridge/host"
import { makeServer } from "#bridge/server"
import { withPrivateSpans } from "#common/spans"
import { messageOf } from "#common/text"
import { Carrier } from "../Carrier.ts"
import type { Phone } from "../Phone.ts"
import { type CallStream, sessionIdOf } from "./carrier.ts"
import { makeDestinations } from "./destinations.ts"
import { makeDial } from "./dial.ts"
import { phoneError } from "./errors.ts"
import type { BoundLine, LineSettings } from "./line/makeLine.ts"
import { makeAttachedCalls } from "./openAi/attachedCalls.ts"
import { type HostOptions, openCall } from "./openCall.ts"
import { requestsOf } from "./requests.ts"
import { withWaitingTone } from "./waitingTone.ts"

const logError = (error: unknown) =>
  Effect.annotateLogs(Effect.logWarning("A phone call met an error"), { cause: messageOf(error) })

const noWire = () => Effect.die("A carrier that has no audio takes no socket")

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
  const dialLater: Phone["Service"]["dial"] = (...given) =>
    Effect.flatMap(Deferred.await(made), ({ dial }) => dial(...given))
  const agent = Predicate.isFunction(asked.agent)
    ? asked.agent
    : yield* Effect.provideService(Agent.open(asked.agent), key, { dial: dialLater } as Phone["Service"])
  const own = Predicate.isFunction(agent) ? undefined : agent.phone
  const options: HostOptions = {
    ...asked,
    agent,
    allow: asked.allow ?? own?.allow,
    tellKeys: asked.tellKeys ?? own?.tellKeys,
    limits: { ...own?.limits, ...asked.limits }
  }
  const { id, "~parts": carrier } = yield* Carrier
  const harness = yield* Harness
  const resampler = yield* givenResampler
  const { idleTimeout, resumeTimeout } = yield* resolveLimits(options.limits)
  const destinations = yield* makeDestinations(options.allow, options.limits)
  const given = Context.omit(Scope.Scope)(yield* Effect.context<Harness | VoiceProvider>())
  const withPhone = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    Effect.suspend(() => Effect.provideService(withPrivateSpans(effect), key, phone))
  const report = (error: unknown) => withPhone(Effect.suspend(() => (options.onError ?? logError)(error)))
  const onError = (error: unknown) =>
    void Effect.runForkWith(given)(Effect.scoped(report(Cause.isCause(error) ? Cause.squash(error) : error)))
  const settings: LineSettings = {
    control: carrier,
    destinations,
    tellsKeys: options.tellKeys !== false,
    returnsWithinMs: carrier.returnsWithinMs ?? resumeTimeout,
    onError
  }
  const lines = new WeakMap<Session.Session, BoundLine>()

  const server = yield* makeServer<CallStream, void, Harness | VoiceProvider | Scope.Scope>(
    {
      limits: options.limits,
      onError: report,
      start: ({ call }) =>
        Effect.map(
          withPhone(openCall(options, settings, call)),
          (line) => (lines.set(line.session, line), line.session)
        )
    },
    (connection) => {
      const close = () => connection.lose("socket_closed")
      // A carrier tells of a key only after its tone, when it is too late to keep a secret one out of the audio.
      const tones = new KeyToneFilter()
      let hasPerson = false
      const wire = (carrier.makeWire ?? noWire)({
        connection: { ...connection, audio: (audio) => connection.audio({ ...audio, data: tones.push(audio.data) }) },
        resampler,
        open(stream) {
          hasPerson = stream.call.answeredBy !== "machine"
          return connection.open({ type: "join", request: { ...stream, close } })
        },
        onKey: (key) => connection.command((session) => Effect.sync(() => lines.get(session)?.press(key))),
        onStop: close
      })
      return Effect.flatMap(wire, (made) => withWaitingTone(made, () => hasPerson))
    },
    {
      admit: ({ call, isGenuine }) =>
        Effect.flatMap(isGenuine, (genuine) =>
          genuine
            ? Effect.succeed(sessionIdOf(id, call.carrierCallId))
            : Effect.fail(phoneError("Refused", `A stream did not have the token that ${id} was given`))
        ),
      onJoined: (stream, session) => lines.get(session)?.onStream(stream),
      tetherOf: (session) => lines.get(session)?.tether
    }
  )

  const attach = yield* makeAttachedCalls((call, sideband) =>
    withPhone(openCall(options, settings, call, sideband)).pipe(
      // The bridge does this for a call that has a stream.
      Effect.tap(({ session }) => Budget.attach(session, { idleTimeout })),
      Effect.provideContext(given)
    )
  )
  const handle = carrier.connect({
    hasRoom: server.hasRoom,
    serve: (socket) => server.serve(socket, undefined),
    summaryOf: (reference) => summaryOf(harness, reference),
    attach,
    onError
  })
  const dial = yield* makeDial(destinations, onError, Predicate.isFunction(agent) ? undefined : agent.redact)
  const phone: Phone["Service"] = {
    dial: (to, dialOptions) => withPrivateSpans(dial(to, dialOptions)),
    "~attach": attach,
    route: { maxFrameBytes: server.maxFrameBytes, handle }
  }
  yield* Deferred.succeed(made, phone)
  return phone
})
