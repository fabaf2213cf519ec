import { Clock, Effect, Stream } from "effect"
import type { LogFormat } from "effect-duplex/protocol"
import { lastTimeOf } from "#history/frames"
import type { EventStore } from "../../EventStore.ts"
import { type Note, privateWriter, recall } from "../journal/Journal.ts"
import { SessionState } from "../state/SessionState.ts"
import { type OpenCall, type OpenTask, outcomeUnknown } from "../state/work.ts"
import { after } from "../tools/toolbox.ts"

const reason = "abandoned"

/** The outcome of work that has none yet. */
const settlement = ({ call: { callId }, last }: OpenCall | OpenTask): ReadonlyArray<Note> => {
  if (last.type === "tool.started") return [{ type: "tool.failed", callId, ...outcomeUnknown }]
  if (last.type === "tool.requested" || last.type === "tool.repeated" || last.type === "tool.approval_requested") {
    return [{ type: "tool.cancelled", callId, reason }]
  }
  if (last.type === "task.started") return [{ type: "task.failed", callId, taskId: last.taskId, ...outcomeUnknown }]
  return last.type === "task.accepted" ? [{ type: "task.cancelled", callId, taskId: last.taskId, reason }] : []
}

const lastRecords = ({ work }: SessionState) => [
  ...[...work.calls.values(), ...work.tasks.values()].flatMap((open) =>
    settlement(open).map((body) => ({ ...after(open), ...body }))
  ),
  { type: "session.ended", reason, by: "harness" }
]

const end = Effect.fnUntraced(function* (store: EventStore["Service"], sessionId: string) {
  const writer = privateWriter(store, sessionId, yield* store.takeOver(sessionId, { unlessAlive: true }), true)
  const state = new SessionState()
  const last = yield* recall(store, sessionId, state, writer)
  const recordedAtMs = yield* Clock.currentTimeMillis
  // The call itself was over at its last record.
  const sessionTimeMs = last === undefined ? 0 : lastTimeOf(last)
  const batch = lastRecords(state).map((body, index) => {
    const sequence = writer.lastSequence + 1 + index
    return {
      id: `${sessionId}:${sequence}`,
      sessionId,
      sequence,
      recordedAtMs,
      sessionTimeMs,
      ...body
    } as LogFormat.StoredEvent
  })
  yield* Effect.andThen(writer.append(batch), writer.flush)
}, Effect.scoped)

/** Makes the sweep: an effect that ends sessions with no writer and no record for `graceMs`, and returns their ids. */
export const makeSweep = (store: EventStore["Service"], graceMs: number) => {
  /** When each empty log was first seen, since a log with no record has no timestamp. */
  let emptySince = new Map<string, number>()
  return Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const open = yield* Stream.runCollect(Stream.filter(store.unended, (log) => log.problem === undefined))
    emptySince = new Map(
      open.flatMap(({ sessionId, startedAtMs }) =>
        startedAtMs === undefined ? [[sessionId, emptySince.get(sessionId) ?? now]] : []
      )
    )
    const ended: Array<string> = []
    for (const { durationMs = 0, sessionId, startedAtMs } of open) {
      if ((startedAtMs ?? emptySince.get(sessionId) ?? now) + durationMs + graceMs > now) continue
      yield* (startedAtMs === undefined ? store.remove(sessionId) : end(store, sessionId)).pipe(
        Effect.map(() => ended.push(sessionId)),
        Effect.catch(({ message, reason: { _tag } }) =>
          _tag === "WriterAlive" || _tag === "Ended" || _tag === "TakenOver"
            ? Effect.void
            : Effect.annotateLogs(Effect.logWarning("An abandoned session could not be ended"), {
                sessionId,
                cause: message
              })
        )
      )
    }
    return ended as ReadonlyArray<string>
  })
}
