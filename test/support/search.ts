import { Effect, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { Search } from "effect-duplex/stores"
import { turnBased } from "#protocol/capabilities"

export const said = (text, role = "user") => ({ type: "transcript", role, text })
export const ended = (reason = "closed") => ({ type: "session.ended", reason, by: "host" })

/** Records that continue a log from `sequence`, a millisecond apart. */
export const recordsOf = (sessionId, sequence, startedAtMs, bodies) =>
  bodies.map((body, index) => ({
    id: `${sessionId}:${sequence + index}`,
    sessionId,
    sequence: sequence + index,
    recordedAtMs: startedAtMs + sequence + index - 1,
    sessionTimeMs: sequence + index - 1,
    ...body
  }))

/** Starts a log with those records. Its writer lasts for the scope, and the result adds more. */
export const openLog = Effect.fnUntraced(function* (id, { atMs = 1000, ...heading }, ...bodies) {
  const writer = yield* (yield* EventStore).create(id)
  let written = 0
  const add = (...more) => writer.append(recordsOf(id, (written += more.length) - more.length + 1, atMs, more))
  const started = { formatVersion: 1, provider: "fake", tools: [], capabilities: turnBased, ...heading }
  yield* add({ type: "session.started", ...started }, ...bodies)
  return add
})

export const writeLog = (...given) => Effect.scoped(openLog(...given))

export const found = (filter) =>
  Effect.map(Stream.runCollect(Search.all(filter)), (all) => all.map((each) => each.sessionId))
