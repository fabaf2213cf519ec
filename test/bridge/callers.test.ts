// What one caller may take of a bridge.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Tool } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { bridged, connect } from "../support/bridge.ts"
import { pass, silence } from "../support/harness.ts"

const start = { type: "start" }
const reasonOf = (client) => client.closedWith?.[1]

const from = ({ server }, address, ...frames) =>
  Effect.tap(connect(server, undefined, { address }), (client) => client.send(...frames))

it.effect(
  "an address gets 20 places, which connections that have not started take too, and others are not affected",
  () =>
    Effect.gen(function* () {
      const bridge = yield* bridged()
      const calls = yield* Effect.replicateEffect(from(bridge, "203.0.113.1", start), 10)
      const waiting = yield* Effect.replicateEffect(from(bridge, "::ffff:203.0.113.1"), 10)
      const [over, other] = [yield* from(bridge, "203.0.113.1", start), yield* from(bridge, "203.0.113.2", start)]
      expect([...calls, ...waiting, other].filter(reasonOf)).toEqual([])
      expect([reasonOf(over), over.of("error")[0].message, bridge.sessions.length]).toEqual([
        "at_capacity",
        "There are too many calls from your address",
        11
      ])

      yield* Effect.all([calls[0].send({ type: "stop" }), waiting[0].drop, pass(100)])
      const later = yield* Effect.replicateEffect(from(bridge, "203.0.113.1", start), 3)
      expect(later.map(reasonOf)).toEqual([undefined, undefined, "at_capacity"])
    })
)

it.effect(
  "an IPv6 /64 is one address, a socket with none is not limited, and a small server keeps half for others",
  () =>
    Effect.gen(function* () {
      const bridge = yield* bridged({}, { harness: { maxSessions: 4 } })
      const addresses = [
        "2001:db8::1",
        "2001:db8::a:b:c:d",
        "2001:DB8:0:0::2",
        "2001:db8:0:1::1",
        undefined,
        undefined,
        undefined
      ]
      const clients = yield* Effect.forEach(addresses, (address) => from(bridge, address))
      expect(addresses.filter((_, at) => reasonOf(clients[at]))).toEqual(["2001:DB8:0:0::2"])
    })
)

it.effect("a start that fails gives its place back", () =>
  Effect.gen(function* () {
    const bridge = yield* bridged({
      limits: { maxCallsPerAddress: 1 },
      start: () => new Bridge.Refusal({ message: "No" })
    })
    const clients = yield* Effect.replicateEffect(from(bridge, "203.0.113.1", start), 3)
    expect(clients.map(reasonOf)).toEqual(Array(3).fill("start_refused"))
  })
)

it.effect("a call that waits for a resume keeps its place, and its client can come back to it", () =>
  Effect.gen(function* () {
    const bridge = yield* bridged({ limits: { maxCallsPerAddress: 1 } })
    const call = (...frames) => from(bridge, "203.0.113.1", ...frames)
    const first = yield* call({ ...start, resumable: true })
    const { resumeToken, sessionId } = yield* first.until("started")
    yield* first.drop
    expect(reasonOf(yield* call(start))).toBe("at_capacity")

    const [back, extra] = [yield* call(), yield* call()]
    yield* back.send({ type: "resume", sessionId, resumeToken, afterSequence: 0 })
    expect([(yield* back.until("started")).sessionId, reasonOf(extra)]).toEqual([sessionId, "at_capacity"])
    yield* Effect.all([back.drop, pass("61 seconds"), pass(100)])
    expect([reasonOf(yield* call(start)), bridge.sessions.length]).toEqual([undefined, 2])
  })
)

it.effect("a call ends after five idle minutes, whatever silence and pings it sends, and not while a tool works", () =>
  Effect.gen(function* () {
    const slow = Tool.make("slow", { description: "", timeout: "1 hour", handler: () => Effect.never })
    const { fake, open, sessions } = yield* bridged({ session: { tools: [slow] } })
    const [quiet, busy] = [yield* open(), yield* open()]
    yield* (yield* fake.latest).emit({ type: "tool.requested", call: { callId: "c", name: "slow", arguments: {} } })
    const minute = Effect.andThen(quiet.send(silence(20), { type: "ping" }), pass("1 minute"))
    yield* Effect.replicateEffect(minute, 4)
    expect(reasonOf(quiet)).toBeUndefined()
    yield* Effect.andThen(minute, pass("10 seconds"))
    expect([reasonOf(quiet), (yield* sessions[0].awaitEnd).reason, reasonOf(busy)]).toEqual([
      "idle_timeout",
      "idle_timeout",
      undefined
    ])
  })
)

it.effect("the idle limit can be lifted", () =>
  Effect.gen(function* () {
    const { open } = yield* bridged({ limits: { idleTimeout: Infinity } })
    const client = yield* Effect.tap(open(), pass("1 hour"))
    expect([client.of("started").length, reasonOf(client)]).toEqual([1, undefined])
  })
)
