import { Clock, Effect, FiberSet, Layer, Stream } from "effect"
import { type SessionCommand, Harness, Switchboard } from "effect-duplex"
import { StoreError } from "effect-duplex/protocol"
import * as SqlClient from "effect/sql/SqlClient"
import { providerError, sessionError } from "#protocol/checks"
import { carryOut, checkCommand, followStored, outcomeOf } from "#stores/remoteCalls"
import { goneAfterMs, nodeAt } from "#stores/sql/claims"
import { guarded } from "#stores/sql/connections"
import { once, persistently } from "#stores/sql/errors"
import { sealsOf } from "./seals.ts"

const pollMs = 100

/** For the node that has the call to take a command, and then to carry it out. */
const takeMs = 5000
const answerMs = 60_000

const make = Effect.fnUntraced(function* (node: string) {
  const sql = yield* guarded(yield* SqlClient.SqlClient)
  const { sessions, store } = yield* Harness
  const { seal, unseal } = sealsOf(store)
  const local = yield* Switchboard
  const fork = yield* FiberSet.makeRuntime<never, void, never>()

  const live = Effect.fnUntraced(function* (sessionId?: string) {
    const since = (yield* Clock.currentTimeMillis) - goneAfterMs
    return yield* persistently(
      sql<{ sessionId: string; provider: string; node: string }>`
        SELECT id AS "sessionId", provider, substr(writer, ${nodeAt}) AS node FROM duplex_sessions
        WHERE end_reason IS NULL AND writer IS NOT NULL AND last_sequence > 0 AND writer_seen_at_ms >= ${since}
        ${sessionId === undefined ? sql`` : sql`AND id = ${sessionId}`}`,
      3
    )
  })

  const find = (sessionId: string) =>
    Effect.flatMap(live(sessionId.replaceAll("\0", "")), ([call]) =>
      call === undefined ? sessionError("NotFound", `No call ${sessionId} is live`) : Effect.succeed(call)
    )

  // Taking a command empties it, so it is carried out at most once.
  const serve = Effect.gen(function* () {
    if ((yield* sessions).length === 0) return
    const taken = yield* once(
      sql<{ id: string; session_id: string; command: string }>`UPDATE duplex_commands AS c SET command = NULL
        FROM (SELECT m.id, m.command FROM duplex_commands m JOIN duplex_sessions s ON s.id = m.session_id
          WHERE m.command IS NOT NULL AND substr(s.writer, ${nodeAt}) = ${node} FOR UPDATE OF m SKIP LOCKED) AS old
        WHERE c.id = old.id RETURNING c.id, c.session_id, old.command`
    )
    for (const { command, id, session_id } of taken) {
      const answer = unseal(session_id, command).pipe(
        Effect.flatMap((text) => carryOut(local, session_id, JSON.parse(text))),
        Effect.flatMap((outcome) => seal(session_id, outcome)),
        Effect.flatMap((outcome) => persistently(sql`UPDATE duplex_commands SET outcome = ${outcome} WHERE id = ${id}`))
      )
      fork(Effect.ignore(answer, { log: "Warn" }))
    }
  })
  yield* serve.pipe(
    Effect.catch(() => Effect.sleep(1000)),
    Effect.delay(pollMs),
    Effect.forever,
    Effect.forkScoped
  )

  const post = Effect.fnUntraced(function* (sessionId: string, command: SessionCommand) {
    const [id, now] = [crypto.randomUUID(), yield* Clock.currentTimeMillis]
    // What a sender that died has left behind goes too.
    yield* Effect.addFinalizer(() =>
      Effect.ignore(once(sql`DELETE FROM duplex_commands WHERE id = ${id} OR sent_at_ms < ${now - 2 * answerMs}`))
    )
    yield* persistently(
      sql`INSERT INTO duplex_commands (id, session_id, command, sent_at_ms) VALUES (${id}, ${sessionId}, ${yield* seal(sessionId, JSON.stringify(command))}, ${now}) ON CONFLICT DO NOTHING`
    )
    for (let waitedMs = 0; waitedMs < answerMs; waitedMs += pollMs) {
      yield* Effect.sleep(pollMs)
      const [row] = yield* persistently(
        sql<{ outcome: string | null }>`SELECT outcome FROM duplex_commands WHERE id = ${id}`
      )
      if (row?.outcome != null) return yield* outcomeOf(yield* unseal(sessionId, row.outcome))
      if (waitedMs !== takeMs) continue
      const untaken = yield* persistently(
        sql`DELETE FROM duplex_commands WHERE id = ${id} AND command IS NOT NULL RETURNING id`
      )
      if (untaken.length > 0) {
        return yield* sessionError("NotFound", `The node that had the call ${sessionId} does not answer`)
      }
    }
    return yield* providerError(
      "Timeout",
      `The node that has the call ${sessionId} took the command, and did not say what came of it`
    )
  }, Effect.scoped)

  return Switchboard.of({
    sessions: live(),
    // From the store even for a call of this node, so that a follower stays with it when it moves.
    events: (sessionId, options) => Stream.unwrap(Effect.as(find(sessionId), followStored(store, sessionId, options))),
    send: Effect.fnUntraced(function* (sessionId, given) {
      const command = yield* checkCommand(given)
      const isHere = (yield* sessions).some(({ id }) => id === sessionId)
      // A call of this node can be reached while the database is away.
      const holder = yield* Effect.catchIf(
        Effect.map(find(sessionId), (call) => call.node),
        (error) => isHere && error instanceof StoreError,
        () => Effect.succeed(node)
      )
      yield* holder === node ? local.send(sessionId, command) : post(sessionId, command)
    })
  })
})

/**
 * The fleet's switchboard. A call stays on the node where its socket landed, which no cluster entity can promise, so
 * the store says which node that is, and a command waits in a table for it.
 */
export const layerSwitchboard = (node: string) =>
  Layer.provide(Layer.effect(Switchboard, make(node)), Layer.fresh(Switchboard.layer))
